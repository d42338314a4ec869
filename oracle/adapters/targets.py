"""Turning any form of target into an adapter with a name and a contract."""

import importlib
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from inspect import ismodule
from pathlib import Path
from types import ModuleType
from typing import Any

from ..case import Case
from ..contract import Contract, as_list
from ..errors import UsageError, summary
from ..ops import Op
from . import loading
from .array_api import ArrayApiAdapter, is_namespace
from .functions import FunctionAdapter, in_mapping, in_namespace
from .protocol import Adapter, Source

BUILT_IN = {
    "numpy": ("numpy", None),
    "torch": ("torch", "torch"),
    "jax": ("jax", "jax"),
    "onnxruntime": ("onnxruntime", "onnxruntime"),
    "onnx.reference": ("onnx_reference", "onnx"),
    "dask": ("dask", "dask"),
    "scipy": ("scipy", "scipy"),
}
"""For each name, the module of this package that holds its `adapter`, and the extra it needs."""

# Where those libraries keep their reductions. As plain modules they would lack their contracts.
_ALIASES = {"jax.numpy": "jax", "dask.array": "dask", "scipy.special": "scipy"}


@dataclass(frozen=True)
class Target:
    name: str
    spec: str | None  # how the command line names it
    adapter: Adapter
    contract: Contract
    known: tuple[Any, ...]
    reference: Source  # how a script gets hold of the adapter

    @property
    def ops(self) -> Iterable[Op]:
        return tuple(map(Op, getattr(self.adapter, "ops", Op)))

    @property
    def few_shapes(self) -> bool:
        return bool(getattr(self.adapter, "compiles_per_shape", False))

    def source(self, case: Case) -> Source:
        """Python that makes the call of `case` on an array `x`."""
        own: Source | None = getattr(self.adapter, "source", lambda _: None)(case)
        if own:
            return own
        extra = "" if case.in_range else ", in_range=False"
        made = f"oracle.Case({str(case.op)!r}, x, {case.axis}, {case.keepdims}{extra})"
        call = f"reduce({made})" if case.upstream is None else f"gradient({made}, upstream)"
        return Source(("import oracle", *self.reference.setup), f"{self.reference.call}.{call}")


def resolve(
    target: Any,
    contract: Contract | Mapping[str, Any] | None = None,
    known: Iterable[Any] = (),
    *,
    settings: Iterable[str] = (),
    ops: Any = None,
) -> Target:
    """A `Contract` replaces the target's own; a mapping of its fields, or `settings`, amend it.

    `ops` says what a lone function computes, where its name does not.
    """
    target = os.fspath(target) if isinstance(target, os.PathLike) else target
    spec, module, thing, reference = _locate(target)
    name = _name(spec, thing)
    if isinstance(thing, ModuleType) and not ismodule(inner := getattr(thing, "adapter", thing)):
        thing, reference = inner, reference._replace(call=f"{reference.call}.adapter")
    if isinstance(thing, type) and hasattr(thing, "reduce"):
        thing, reference = _instance(thing), reference._replace(call=f"{reference.call}()")
    adapter = _adapt(thing, name, reference, ops)

    # An adapter's own word comes first, and a module's stands for the functions in it.
    owners = [thing, module, adapter]
    declared = next(_declared(owners, "contract"), None)
    final = Contract().overlaid(declared).overlaid(contract).with_settings(settings)
    if isinstance(adapter, FunctionAdapter):
        final = adapter.narrow(final)
        if next(_declared(owners, "compiles_per_shape"), False):
            adapter.compiles_per_shape = True
    entries = (*as_list(next(_declared(owners, "known"), ())), *as_list(known))
    return Target(name, spec, adapter, final, entries, reference)


def _locate(target: Any) -> tuple[str | None, ModuleType | None, Any, Source]:
    """The target's spelling, the module it was named in, itself, and a script's way to it."""
    if isinstance(target, ModuleType) and target.__name__ in (*BUILT_IN, *_ALIASES):
        target = target.__name__
    if isinstance(target, ModuleType):
        if target.__spec__ is None:
            return None, target, target, loading.UNNAMED
        return target.__name__, target, target, loading.reference_to(target.__name__)
    if not isinstance(target, str):
        return None, None, target, loading.UNNAMED
    target = _ALIASES.get(target, target)
    if target not in BUILT_IN:
        return target, *loading.load(target)
    home, extra = BUILT_IN[target]
    try:
        module = importlib.import_module(f".{home}", __package__)
    except ImportError as error:
        raise UsageError(
            f"the target {target} needs a library that is missing ({summary(error)}); "
            f"install reduction-oracle with its extra [{extra}]"
        ) from None
    return target, None, module, loading.reference_to(module.__name__)


def _name(spec: str | None, thing: Any) -> str:
    if spec is not None:
        where, attribute = loading.split(spec)
        return (Path(where).stem if where.endswith(".py") else where) + (
            attribute and f".{attribute}"
        )
    if isinstance(thing, Mapping):
        return "functions"
    return str(getattr(thing, "name", None) or getattr(thing, "__name__", type(thing).__name__))


def _instance(kind: type) -> Any:
    try:
        return kind()
    except Exception as error:
        raise UsageError(f"cannot make a {kind.__name__}: {summary(error)}") from error


def _adapt(thing: Any, name: str, reference: Source, ops: Any) -> Any:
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
    asked = [] if ops is None else as_list(ops)
    try:
        op = Op(asked[0] if len(asked) == 1 else name.rpartition(".")[2])
    except UsageError:
        raise UsageError(f"cannot tell which op {name} computes; name exactly one op") from None
    adapter = FunctionAdapter(in_mapping({op: thing}))
    adapter.functions[op].source = reference
    return adapter


def _declared(owners: list[Any], name: str) -> Any:
    found = (getattr(owner, name, None) for owner in owners)
    # A library may have a function or submodule of the same name, for its own ends.
    return (
        each for each in found if each is not None and not callable(each) and not ismodule(each)
    )
