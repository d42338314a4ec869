"""An adapter for plain functions, found by their names and called as their signatures allow."""

import copy
import inspect
import re
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from inspect import Parameter
from typing import Any, Self

from ..arrays.dtypes import as_dtype
from ..errors import UsageError
from ..model.case import Case
from ..model.contract import Contract, Setting
from ..model.operation import Op, every_op
from ..model.scopes import Scope
from .loading import UNNAMED, importable, name_of
from .protocol import Source
from .search_path import is_library
from .spelling import Spell, for_numpy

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
    kind = Parameter.POSITIONAL_OR_KEYWORD
    return [Parameter(name, kind, default=None) for name in names if name.islower()]


class Function:
    """A function for an op, and the names under which it takes each argument, if at all."""

    def __init__(
        self, op: Op, call: Callable[..., Any], source: Source | None = None, name: str = ""
    ) -> None:
        self.op, self.call, self.source, self.name = op, call, source, name
        self.namesakes: list[Function] = []  # all of its module's functions for this op
        parameters = _parameters(call)
        self.has_signature = parameters is not None
        if parameters is None:
            parameters = [Parameter("kwargs", Parameter.VAR_KEYWORD)]
        named = [each for each in parameters if each.kind not in _VARIADIC]
        takes_x_by_name = bool(parameters) and parameters[0].kind not in _VARIADIC
        self._names = [each.name for each in named[1 if takes_x_by_name else 0 :]]
        self._without_default = {each.name for each in named if each.default is each.empty}
        self._open_ended = any(each.kind is Parameter.VAR_KEYWORD for each in parameters)
        self._positional = [p.name for p in named if p.kind is Parameter.POSITIONAL_ONLY]
        self.names_axis = any(name in self._names for name in _AXIS_NAMES)
        self.axis = self._keyword(_AXIS_NAMES) if op.form.passes_axis else None
        self.keepdims = self._keyword(_KEEP_NAMES) if op.form.passes_keepdims else None
        self._keywords = {
            name: self._named(name) for name in (*op.operands, *op.params, *op.options)
        }
        needed = [*op.operands, *(name for name, p in op.params.items() if p.default is None)]
        # These go by position if the function has other names for any of them.
        self._by_position = [] if all(self._keywords[name] for name in needed) else needed

    def _keyword(self, spellings: tuple[str, ...]) -> str | None:
        for name in spellings:
            if name in self._names:
                return name
        return spellings[0] if self._open_ended else None

    def _named(self, argument: str) -> str | None:
        spellings = argument, *self.op.argument(argument).spellings
        return next((name for name in spellings if name in self._names), None)

    def offers(self, listed: Collection[str] | None) -> list[str]:
        """The options and params to pass: those in the signature, unless a contract lists them."""
        op = self.op
        named = [name for name in (*op.params, *op.options) if self._keywords[name]]
        if listed is None:
            return [name for name in named if name != "upstream"]
        for name in listed:
            if name in self._keywords and name not in named and not self._open_ended:
                raise UsageError(
                    f"the contract lists the option {name}, but the function for {op} has no "
                    "such parameter"
                )
        return [
            name
            for name in self._keywords
            if name in listed or (name in named and name in op.params)
        ]

    @property
    def required(self) -> tuple[str, ...]:
        """The options that it cannot be called without."""
        options = (name for name in self.op.options if name != "upstream")
        return tuple(name for name in options if self._keywords[name] in self._without_default)

    @property
    def unpassed(self) -> list[str]:
        """Parameters that may be meant for the axis or keepdims, under a name that we lack."""
        form = self.op.form
        lacks_axis = form.passes_axis and self.axis not in self._names
        lacks_keepdims = form.passes_keepdims and self.keepdims not in self._names
        if not (lacks_axis or lacks_keepdims):
            return []
        passed = (
            self.axis,
            self.keepdims,
            *self._keywords.values(),
            *getattr(self.call, "keywords", ()),
        )
        return [name for name in self._names[len(self._by_position) :] if name not in passed]

    def _arguments(
        self, case: Case, value_of: Callable[[str], Any], plain: Callable[[Any], Any]
    ) -> tuple[list[Any], dict[str, Any]]:
        given = {self.axis: plain(case.axis), self.keepdims: plain(case.keepdims)}
        for name, value in case.arguments.items():
            if name == "upstream" or name in self._by_position:
                continue
            at_default = name in self.op.params and value == self.op.params[name].default
            if self._keywords[name] or not at_default:
                given[self._keywords[name] or name] = value_of(name)
        named = {name: value for name, value in given.items() if name is not None}
        positional = [named.pop(name) for name in self._positional if name in named]
        return [*map(value_of, self._by_position), *positional], named

    def __call__(self, x: Any, case: Case) -> Any:
        def value_of(name: str) -> Any:
            return as_dtype(case.arguments[name]) if name == "dtype" else case.arguments[name]

        positional, named = self._arguments(case, value_of, lambda value: value)
        return self.call(x, *positional, **named)

    def spelled(self, callee: str, x: str, case: Case, spell: Spell = for_numpy) -> str:
        """The call that `__call__` makes, as Python."""
        positional, named = self._arguments(case, partial(spell, case), repr)
        written = [x, *positional, *(f"{key}={value}" for key, value in named.items())]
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
            for dtype in op.dtypes:
                here = Scope(op, dtype)
                offered = function.offers(contract.setting("options", op, dtype))
                settings.append(Setting("options", tuple(offered), here))
                if function.axis is None and op.form.passes_axis:
                    settings.append(Setting("axes", _without_axis(contract, op, dtype), here))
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


def _without_axis(contract: Contract, op: Op, dtype: str) -> str:
    """The axes that a function with no parameter for them can be asked for."""
    axes = contract.setting("axes", op, dtype)
    if axes == "single":
        raise UsageError(
            f"the contract says axes=single, but the function for {op} has no "
            f"parameter named {', '.join(_AXIS_NAMES)}"
        )
    return "last" if axes == "last" or op.form.default_axis(2) == -1 else "all"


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
        if source in (None, UNNAMED):  # a script cannot reach the mapping, but maybe the function
            entry = importable(call) or entry
        functions[Op(key)] = Function(Op(key), call, entry)
    return functions


def in_namespace(namespace: Any, name: str, source: Source | None = None) -> dict[Op, Function]:
    """The functions of a module or other object. `source` gets hold of that object."""
    functions = {}
    for op in every_op():
        found = list(_named_for(op, namespace, source))
        # What `from numpy import *` brought along is checked only for want of anything else.
        own = [each for each in found if not _is_borrowed(each.call, namespace)] or found[:1]
        if own:
            functions[op] = own[0]
            own[0].namesakes = own if len(found) > 1 else []
    if not functions:
        names = ", ".join(op.names[0] for op in every_op())
        raise UsageError(
            f"{name} has no reductions; looked for `adapter` and for functions named {names}, "
            "each also with the prefix reduce_"
        )
    return functions


def _named_for(op: Op, namespace: Any, source: Source | None) -> Iterator[Function]:
    sure = [*op.names, *(f"reduce_{name}" for name in op.names + op.aliases)]
    seen = []
    for name in (*sure, *op.aliases):
        call = getattr(namespace, name, None)
        if callable(call) and call not in seen and not isinstance(call, Op):
            function = Function(op, call, source and source.attribute(name), name)
            # Without an axis, `add` or `maximum` is likely the elementwise one.
            if name in sure or function.names_axis:
                seen.append(call)
                yield function


def _is_borrowed(call: Any, namespace: Any) -> bool:
    """Whether the function is that of a library other than the namespace's own."""
    home = sys.modules.get(getattr(call, "__module__", ""))
    if home is None or getattr(home, name_of(call), None) is not call or not is_library(home):
        return False
    return home.__name__.partition(".")[0] != name_of(namespace).partition(".")[0]
