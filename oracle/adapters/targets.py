"""Turning any form of target into an adapter with a name and a contract."""

import importlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from inspect import ismodule
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, TypeVar

from numpy.typing import DTypeLike

from ..errors import UnknownOpError, UsageError, summary
from ..model.arguments import Role
from ..model.case import Case
from ..model.contract import (
    Contract,
    as_list,
    pairs,
    parse_settings,
    refuse_idle_settings,
    settings_in,
    settings_of,
)
from ..model.operation import Op
from ..model.rules import Rules
from ..project import Project
from . import loading, search_path
from .array_api import ArrayApiAdapter, is_namespace
from .functions import Function, FunctionAdapter, in_mapping, in_namespace
from .protocol import Adapter, Source
from .spelling import as_python

T = TypeVar("T")

BUILT_IN = {
    "numpy": ("numpy", None),
    "torch": ("torch", "torch"),
    "jax": ("jax", "jax"),
    "onnxruntime": ("onnxruntime", "onnxruntime"),
    "onnx.reference": ("onnx_reference", "onnx"),
    "dask": ("dask", "dask"),
    "scipy": ("scipy", "scipy"),
    "bottleneck": ("bottleneck", "bottleneck"),
    "numbagg": ("numbagg", "numbagg"),
}
"""For each name, the module of this package that holds its `adapter`, and the extra it needs."""

# Where those libraries keep their reductions. As plain modules they would lack their contracts.
_ALIASES = {"jax.numpy": "jax", "dask.array": "dask", "scipy.special": "scipy"}


@dataclass(frozen=True)
class Target:
    name: str
    spec: str | None  # how the command line names it
    adapter: Adapter
    declared: Contract
    known: tuple[Any, ...]
    reference: Source  # how a script gets hold of the adapter
    folder: Path | None  # where the modules that it imports are looked for first
    on_accelerator: bool
    asked: list[Op] | None  # the ops that the user named
    given: Any  # the object that stands for it
    accepted: tuple[Path, ...]  # files of accepted faults

    @cached_property
    def contract(self) -> Contract:
        """The declared contract, without the calls that the target's functions cannot take."""
        if isinstance(self.adapter, FunctionAdapter):
            return self.adapter.narrow(self.declared)
        return self.declared

    def rules(self, op: Op, dtype: DTypeLike) -> Rules:
        rules, function = self.contract.rules(op, dtype), self.function(op)
        if function is None or not function.required:
            return rules
        options = tuple(dict.fromkeys((*rules.options, *function.required)))
        # An option with a value for each column, such as a weight, goes with the last axis.
        roles = [getattr(op.options[name], "role", None) for name in function.required]
        axes = "last" if Role.COLUMN in roles and rules.axes != "all" else rules.axes
        return rules.replace(options=options, required=function.required, axes=axes)

    def function(self, op: Op) -> Function | None:
        if isinstance(self.adapter, FunctionAdapter):
            return self.adapter.functions.get(op)
        return None

    def function_names(self, op: Op) -> list[str]:
        """Which functions to check, where a module has several for one op."""
        function = self.function(op)
        return [each.name for each in function.namesakes] if function else []

    def ready_for(self, op: Op, function_name: str) -> "Target":
        """The target to call for one check."""
        if self.folder is not None and self.folder.is_dir():
            search_path.prefer(self.folder)
        if not function_name:
            return self
        assert isinstance(self.adapter, FunctionAdapter)
        return replace(self, adapter=self.adapter.calling(op, function_name))

    @property
    def ops(self) -> Iterable[Op] | None:
        """Those that it says it has."""
        listed = getattr(self.adapter, "ops", None)
        return None if listed is None else tuple(map(Op, listed))

    @property
    def few_shapes(self) -> bool:
        return bool(getattr(self.adapter, "compiles_per_shape", False))

    def source(self, case: Case) -> Source:
        """Python that makes the call of `case` on an array `x`."""
        own: Source | None = getattr(self.adapter, "source", lambda _: None)(case)
        if own:
            return own
        made = as_python(case)
        call = f"reduce({made})" if case.upstream is None else f"gradient({made}, upstream)"
        return Source(("import oracle", *self.reference.setup), f"{self.reference.call}.{call}")


def resolve(
    target: Any,
    contract: Contract | Mapping[str, Any] | None = None,
    known: Iterable[Any] = (),
    *,
    settings: Iterable[str] = (),
    ops: Any = None,
    cwd: Path | None = None,
    project: Project | None = None,
) -> Target:
    """A `Contract` replaces the target's own; a mapping of its fields, or `settings`, amend it.

    `ops` says what a lone function computes, where its name does not. `cwd` is the current folder
    from before any target could change it. The `project`'s contract amends the target's own first.
    """
    target = os.fspath(target) if isinstance(target, os.PathLike) else target
    spec, module, thing, reference, folder = _locate(target, cwd or Path.cwd())
    name = _name(spec, thing)
    if ops is not None:  # a target that was just loaded may have defined them anew
        ops = [Op(str(op) if isinstance(target, str) else op) for op in as_list(ops)]
    if isinstance(thing, ModuleType) and not ismodule(inner := getattr(thing, "adapter", thing)):
        thing, reference = inner, reference.attribute("adapter")
    if isinstance(thing, type) and hasattr(thing, "reduce"):
        thing, reference = _instance(thing), reference._replace(call=f"{reference.call}()")
    adapter = _adapt(thing, name, reference, ops)

    # An adapter's own word comes first, and a module's stands for the functions in it.
    owners = [thing, module, adapter]
    if isinstance(thing, FunctionAdapter) and thing.contract == Contract():
        owners.remove(thing)  # it was given no contract
    own = next(_declared(owners, "contract"), None)
    amendments = parse_settings(settings)
    declared = Contract().overlaid(own).amended(settings_of(project))
    declared = declared.overlaid(contract).amended(amendments)
    if isinstance(adapter, FunctionAdapter) and any(_declared(owners, "compiles_per_shape")):
        adapter.compiles_per_shape = True
    entries = (*as_list(next(_declared(owners, "known"), ())), *as_list(known))
    files = tuple(Path(each).absolute() for each in entries if isinstance(each, str | os.PathLike))
    entries = tuple(each for each in entries if not isinstance(each, str | os.PathLike))
    on_accelerator = any(_declared(owners, "on_accelerator"))
    resolved = Target(
        name, spec, adapter, declared, entries, reference, folder, on_accelerator, ops, thing, files
    )
    covered = pairs(resolved.contract, among=resolved.ops)
    covered += pairs(resolved.contract, ops or (), among=resolved.ops)
    refuse_idle_settings(declared, [*settings_in(contract), *amendments], covered, name)
    return resolved


def with_ops_of(target: Any, read: Callable[[], T]) -> T:
    """What `read` returns. If it meets an op that it does not know, the target may define it."""
    try:
        return read()
    except UnknownOpError:
        if not isinstance(target, str | os.PathLike) or target in (*BUILT_IN, *_ALIASES):
            raise
    loading.load(os.fspath(target), Path.cwd())
    return read()


class _Located(NamedTuple):
    spec: str | None
    module: ModuleType | None  # in which the target was named
    thing: Any
    reference: Source
    folder: Path | None = None


def _locate(target: Any, cwd: Path) -> _Located:
    if isinstance(target, ModuleType) and target.__name__ in (*BUILT_IN, *_ALIASES):
        target = target.__name__
    if isinstance(target, ModuleType):
        if target.__spec__ is None:
            return _Located(None, target, target, loading.UNNAMED)
        return _Located(target.__name__, target, target, loading.reference_to(target))
    if not isinstance(target, str):
        return _Located(None, None, target, loading.UNNAMED)
    target = _ALIASES.get(target, target)
    if target not in BUILT_IN:
        return _Located(target, *loading.load(target, cwd))
    home, extra = BUILT_IN[target]
    try:
        module = importlib.import_module(f".{home}", __package__)
    except ImportError as error:
        raise UsageError(
            f"the target {target} needs a library that is missing ({summary(error)}); "
            f"install reduction-oracle with its extra [{extra}]"
        ) from None
    return _Located(target, None, module, loading.reference_to(module))


def _name(spec: str | None, thing: Any) -> str:
    if spec is not None:
        where, attribute = loading.split(spec)
        module = Path(where).stem if where.endswith(".py") else where
        return f"{module}.{attribute}" if attribute else module
    if isinstance(thing, Mapping):
        return "functions"
    return str(getattr(thing, "name", None) or getattr(thing, "__name__", type(thing).__name__))


def _instance(kind: type) -> Any:
    try:
        return kind()
    except Exception as error:
        raise UsageError(f"cannot make a {kind.__name__}: {summary(error)}") from error


def _adapt(thing: Any, name: str, reference: Source, ops: list[Op] | None) -> Any:
    if isinstance(thing, Mapping):
        return FunctionAdapter(in_mapping(thing, reference))
    if is_namespace(thing):
        return ArrayApiAdapter(thing, reference)
    if not isinstance(thing, ModuleType) and not callable(thing) and hasattr(thing, "reduce"):
        return thing
    if isinstance(thing, type) or not callable(thing):
        return FunctionAdapter(in_namespace(thing, name, reference))
    if hasattr(thing, "reduce") and hasattr(thing, "contract"):
        return thing
    try:
        op = Op(ops[0] if ops and len(ops) == 1 else name.rpartition(".")[2])
    except UsageError:
        raise UsageError(f"cannot tell which op {name} computes; name exactly one op") from None
    adapter = FunctionAdapter(in_mapping({op: thing}))
    adapter.functions[op].source = reference
    return adapter


def _declared(owners: list[Any], name: str) -> Iterator[Any]:
    """The attribute of that name, from each of the owners that has it."""
    found = (getattr(owner, name, None) for owner in owners)
    # A library may have a function or submodule of the same name, for its own ends.
    return (
        each for each in found if each is not None and not callable(each) and not ismodule(each)
    )
