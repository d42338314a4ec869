"""An adapter for plain functions, found by their names and called as their signatures allow."""

import copy
import inspect
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from inspect import Parameter
from typing import Any, Self

from ..errors import UsageError
from ..model.case import Case
from ..model.contract import Contract, Setting
from ..model.operation import TRAITS, Op
from ..model.scopes import Scope
from .loading import UNNAMED, importable, name_of
from .protocol import Source
from .search_path import is_library

_AXIS_NAMES = ("axis", "dim", "axes", "dims")
_KEEP_NAMES = ("keepdims", "keepdim", "keep_dims")
_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def _parameters(call: Callable[..., Any]) -> list[Parameter] | None:
    """Compiled functions often have no signature, but start their docstring with one."""
    try:
        return list(inspect.signature(call).parameters.values())
    except ValueError:
        written = re.match(r"\s*[\w.]+\((.*)\)", call.__doc__ or "")
    names = re.findall(r"(?:^|,)\s*([A-Za-z_]\w*)", written[1]) if written else []
    if not set(names) & set(_AXIS_NAMES):
        return None
    return [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in names if name.islower()]


class Function:
    """A function, and the names under which it takes the axis and keepdims, if at all."""

    def __init__(
        self, call: Callable[..., Any], source: Source | None = None, name: str = ""
    ) -> None:
        self.call, self.source, self.name = call, source, name
        self.namesakes: list[Function] = []  # all of its module's functions for this op
        parameters = _parameters(call)
        self.has_signature = parameters is not None
        parameters = (
            [Parameter("kwargs", Parameter.VAR_KEYWORD)] if parameters is None else parameters
        )
        self._names = [each.name for each in parameters if each.kind not in _VARIADIC]
        self._open_ended = any(each.kind is Parameter.VAR_KEYWORD for each in parameters)
        self._positional = [p.name for p in parameters if p.kind is Parameter.POSITIONAL_ONLY]
        self.names_axis = any(name in self._names for name in _AXIS_NAMES)
        self.axis, self.keepdims = self._keyword(_AXIS_NAMES), self._keyword(_KEEP_NAMES)

    def _keyword(self, spellings: tuple[str, ...]) -> str | None:
        for name in spellings:
            if name in self._names:
                return name
        return spellings[0] if self._open_ended else None

    @property
    def unpassed(self) -> list[str]:
        """Parameters that may be meant for the axis or keepdims, under a name that we lack."""
        if self.axis in self._names and self.keepdims in self._names:
            return []
        return [name for name in self._names[1:] if name not in (self.axis, self.keepdims)]

    def arguments(self, case: Case) -> tuple[list[Any], dict[str, Any]]:
        given = {self.axis: case.axis, self.keepdims: case.keepdims}
        named = {name: value for name, value in given.items() if name is not None}
        return [named.pop(name) for name in self._positional if name in named], named

    def __call__(self, x: Any, case: Case) -> Any:
        positional, named = self.arguments(case)
        return self.call(x, *positional, **named)

    def spelled(self, callee: str, x: str, case: Case) -> str:
        """The call that `__call__` makes, as Python."""
        positional, named = self.arguments(case)
        written = [x, *map(repr, positional), *(f"{key}={value!r}" for key, value in named.items())]
        return f"{callee}({', '.join(written)})"


class FunctionAdapter:
    """Subclass it to convert arrays on the way in and out."""

    compiles_per_shape = False

    def __init__(self, functions: Mapping[Op, Function], contract: Contract | None = None) -> None:
        self.functions = functions
        self.ops = tuple(functions)
        self.contract = contract or Contract()

    def narrow(self, contract: Contract) -> Contract:
        """Leave out the calls that a signature cannot take."""
        settings = []
        for op, function in self.functions.items():
            if function.keepdims is None:
                settings.append(Setting("keepdims", False, Scope(op)))
            for _, dtype in Scope(op).pairs() if function.axis is None else ():
                axes = contract.setting("axes", op, dtype)
                if axes == "single":
                    raise UsageError(
                        f"the contract says axes=single, but the function for {op} has no "
                        f"parameter named {', '.join(_AXIS_NAMES)}"
                    )
                if axes != "last":  # the one axis that a function need not be told
                    settings.append(Setting("axes", "all", Scope(op, dtype)))
        return contract.amended(settings)

    def calling(self, op: Op, name: str) -> Self:
        """This adapter with the module's function of that name for `op`."""
        (function,) = (each for each in self.functions[op].namesakes if each.name == name)
        adapter = copy.copy(self)
        adapter.functions = {**self.functions, op: function}
        return adapter

    def function(self, op: Op) -> Function:
        if op not in self.functions:
            raise NotImplementedError(f"there is no function for {op}")
        return self.functions[op]

    def reduce(self, case: Case) -> Any:
        return self.function(case.op)(case.x, case)

    def source(self, case: Case) -> Source | None:
        function = self.functions.get(case.op)
        if function is None or function.source is None or case.upstream is not None:
            return None
        return function.source._replace(call=function.spelled(function.source.call, "x", case))


def in_mapping(mapping: Mapping[Any, Any], source: Source | None = None) -> dict[Op, Function]:
    """The functions of a mapping from op names. `source` gets hold of the mapping."""
    if not mapping:
        raise UsageError("the mapping of ops to functions is empty")
    functions = {}
    for key, call in mapping.items():
        if not callable(call):
            raise UsageError(f"the entry for {key!r} is not a function: {call!r}")
        if Op(key) in functions:
            raise UsageError(f"the mapping has two entries for {Op(key)}")
        entry = source and source._replace(call=f"{source.call}[{str(key)!r}]")
        functions[Op(key)] = Function(
            call, entry if source not in (None, UNNAMED) else importable(call) or entry
        )
    return functions


def in_namespace(namespace: Any, name: str, source: Source | None = None) -> dict[Op, Function]:
    """The functions of a module or other object. `source` gets hold of that object."""
    functions = {}
    for op in TRAITS:
        found = list(_named_for(op, namespace, source))
        # What `from numpy import *` brought along is checked only for want of anything else.
        own = [each for each in found if not _is_borrowed(each.call, namespace)] or found[:1]
        if own:
            functions[op] = own[0]
            own[0].namesakes = own if len(found) > 1 else []
    if not functions:
        names = ", ".join(each for t in TRAITS.values() for each in (*t.first, t.usual, *t.others))
        raise UsageError(
            f"{name} has no reductions; looked for `adapter` and for functions named {names}, "
            "each also with the prefix reduce_"
        )
    return functions


def _named_for(op: Op, namespace: Any, source: Source | None) -> Iterator[Function]:
    traits, seen = TRAITS[op], []
    for name in traits.functions + traits.aliases:
        call = getattr(namespace, name, None)
        if callable(call) and call not in seen:
            function = Function(call, source and source.attribute(name), name)
            # Without an axis, `add` or `maximum` is likely the elementwise one.
            if name in traits.functions or function.names_axis:
                seen.append(call)
                yield function


def _is_borrowed(call: Any, namespace: Any) -> bool:
    """Whether the function is that of a library other than the namespace's own."""
    home = sys.modules.get(getattr(call, "__module__", ""))
    if home is None or getattr(home, name_of(call), None) is not call or not is_library(home):
        return False
    return home.__name__.partition(".")[0] != name_of(namespace).partition(".")[0]
