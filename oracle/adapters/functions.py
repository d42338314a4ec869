"""An adapter for plain functions, found by their names and called as their signatures allow."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from ..case import Case
from ..contract import Contract
from ..errors import UsageError
from ..ops import TRAITS, Op
from .loading import UNNAMED
from .protocol import Source

_AXIS_NAMES = ("axis", "dim", "axes", "dims")
_KEEP_NAMES = ("keepdims", "keepdim", "keep_dims")


class Function:
    """A function, and the names under which it takes the axis and keepdims, if at all."""

    def __init__(self, call: Callable[..., Any], source: Source | None = None) -> None:
        self.call, self.source = call, source
        try:
            parameters = dict(inspect.signature(call).parameters)
        except ValueError:  # many compiled functions publish no signature
            parameters = {}
            open_ended = True
        else:
            open_ended = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
        self.names_axis = any(name in parameters for name in _AXIS_NAMES)
        self.axis, self.keepdims = (
            next((name for name in names if name in parameters), names[0] if open_ended else None)
            for names in (_AXIS_NAMES, _KEEP_NAMES)
        )
        self._positional = [name for name, p in parameters.items() if p.kind is p.POSITIONAL_ONLY]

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
        for op, function in self.functions.items():
            if function.axis is None:
                contract = contract.amended("axes", "all", op)
            if function.keepdims is None:
                contract = contract.amended("keepdims", False, op)
        return contract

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


def importable(thing: Any) -> Source | None:
    """How a script can get hold of a function by importing its module, if it can."""
    module, name = inspect.getmodule(thing), getattr(thing, "__name__", "")
    if module is None or module.__name__ == "__main__" or getattr(module, name, None) is not thing:
        return None
    return Source((f"import {module.__name__}",), f"{module.__name__}.{name}")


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
    for op, traits in TRAITS.items():
        for attribute in traits.functions + traits.aliases:
            if callable(call := getattr(namespace, attribute, None)):
                entry = source and source._replace(call=f"{source.call}.{attribute}")
                function = Function(call, entry)
                # Without an axis, `add` or `maximum` is likely the elementwise one.
                if attribute in traits.functions or function.names_axis:
                    functions[op] = function
                    break
    if not functions:
        names = ", ".join(each for t in TRAITS.values() for each in (*t.first, t.usual, *t.others))
        raise UsageError(
            f"{name} has no reductions; looked for `adapter` and for functions named {names}, "
            "each also with the prefix reduce_"
        )
    return functions
