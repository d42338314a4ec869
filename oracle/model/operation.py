"""What the engine knows of an op, and how ops are found by name."""

from __future__ import annotations

import math
import os
import runpy
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np

from ..arrays.dtypes import DTYPES, FLOATS, Array, DType, is_float, limits
from ..errors import UnknownOpError, UsageError, unknown
from .forms import PER_ROW, Form

if TYPE_CHECKING:  # an op's methods name the tools that they are written with
    from ..generate.patterns import Pattern
    from ..judge.accepted import Accepted
    from ..reference import Between
    from .arguments import Operand, Param
    from .case import Case
    from .rows import Row, Rows
    from .rules import Rules

_OPS: dict[str, Op] = {}  # by its own name, in the order of definition
_BY_ANY_NAME: dict[str, Op] = {}

_FIELDS_OF_ANY_OP = {"ops", "dtypes", "result_dtype", "options", "reproducible", "subnormals"}
_FIELDS_OF_ANY_OP |= {"axes", "keepdims", "ranks", "layouts", "bad_axis", "lengths", "outputs"}
_FIELDS_OF_ANY_OP |= {"values"}


class _Lookup(type):
    """Lets `Op` be used like an enum: `Op("sum")`, `Op.ADD`, and `for op in Op`."""

    def __call__(cls, name: Any, *arguments: Any, **keywords: Any) -> Any:
        if cls is Op:
            return _find(name)
        op = super().__call__(name, *arguments, **keywords)
        if op.has_own_name:
            _register(op)
        return op

    def __getattr__(cls, name: str) -> Op:
        if name.isupper() and (name in _OPS or name in every_op()):
            return _OPS[name]
        raise AttributeError(name)

    def __getitem__(cls, name: str) -> Op:
        return _find(name)

    def __iter__(cls) -> Iterator[Op]:
        """The ops that a target is taken to have if it does not say."""
        return (op for op in every_op() if op.assumed)

    def __len__(cls) -> int:
        return sum(op.assumed for op in every_op())


class Op(str, metaclass=_Lookup):
    """An op. It equals its name, and `Op("sum")` finds one by any name, in any letter case.

    An op is an instance of a subclass, and is known by name from the moment that it is made.
    """

    names: tuple[str, ...] = ()
    """What a function for it may be called, the usual name first."""
    aliases: tuple[str, ...] = ()
    """Names that a module may also use for an elementwise function."""
    dtypes: tuple[str, ...] = DTYPES
    form: Form = PER_ROW
    ranks: tuple[int, ...] | None = None
    lengths: range | None = None
    """Of a row, if it is not defined for all."""
    operands: Mapping[str, Operand] = {}
    """The arrays that it needs beside `x`."""
    params: Mapping[str, Param] = {}
    options: Mapping[str, Operand | Param] = {}
    """Arguments that a call may add. Each wraps the op in another."""
    fields: frozenset[str] = frozenset()
    """The contract fields that bear on it, beside those that bear on any op."""
    neutral: float = 0
    """The term that changes nothing."""
    spoiler: float = math.nan
    """A term that changes the result of whoever reads it by mistake."""
    selects = False
    """Whether it picks among its terms, and so has no use for a NaN's value."""
    cost = 1
    """About how long it takes to run and judge an element, beside ADD."""
    works_on_each_term = False
    """Whether judging it takes arrays as large as `x`, even for one result a row."""
    assumed = False
    """Whether a target that lists no ops is taken to have it."""
    has_own_name = True

    def __new__(cls, name: Any, *arguments: Any, **keywords: Any) -> Self:
        return super().__new__(cls, name)

    def __init__(self, name: Any) -> None:
        self.names = self.names or (self.lower(),)
        self.origin = origin_of(type(self).__module__)

    def exact(self, row: Row, rules: Rules, bits: int) -> Callable[[int], Between]:
        """By plain loops: from the place of one of a row's results to bounds on its true value."""
        raise NotImplementedError

    def accept(self, rows: Rows, rules: Rules) -> Accepted:
        """The right values of every result of every row, row after row."""
        raise NotImplementedError

    def patterns(self, rules: Rules) -> list[Pattern]:
        """Ways to fill rows. The first shows every term best, and one is called "lone"."""
        raise NotImplementedError

    def seeds(self, rules: Rules) -> Iterable[Case]:
        """Fixed cases, beside those that every op gets."""
        return ()

    def default_result(self, dtype: DType) -> DType:
        """The result's type by NumPy's rules."""
        return dtype

    def same_result(self, dtype: DType) -> DType:
        """The result's type under `result_dtype="same"`."""
        usual = self.default_result(dtype)
        return dtype if is_float(usual) == is_float(dtype) else usual

    def result(self, rules: Rules) -> DType:
        """The result's type in one call, which an option may change."""
        return rules.result

    def assumed_dtypes(self) -> tuple[str, ...]:
        """Those that a target is taken to have if it lists neither ops nor dtypes."""
        return self.dtypes

    def may_raise(self, case: Case, rules: Rules) -> bool:
        return False

    def must_raise(self, case: Case, rules: Rules) -> bool:
        return False

    def objection(self, case: Case) -> str:
        """What is wrong with a call whose arguments have the right form but make no sense."""
        return ""

    def under(self, rules: Rules) -> Op:
        """The op as a contract changes it."""
        return self

    def cross_check(
        self, rows: Rows, results: Array, accepted: Accepted, rules: Rules
    ) -> tuple[Any, Any] | None:
        """What came out and what should have, if results are right one by one but not together."""
        return None

    def among_zeros(self, value: Any, position: int, length: int) -> Any:
        """The result for a row of zeros and one value, if the number of zeros changes it."""
        return None

    def simpler(self, case: Case) -> Iterable[Case]:
        """The case with simpler arguments, in ways that only this op knows."""
        return ()

    def misreadings(self, rules: Rules) -> Mapping[str, Op | Callable[[Array], Array]]:
        """What a faulty kernel may compute in its place: another op, or this one of other rows."""
        return {}

    def identity(self, dtype: DType) -> Any:
        return _clipped(self.neutral, dtype)

    def poison(self, dtype: DType) -> Any:
        """What fills the memory around an input, so that a stray read changes the result."""
        if dtype.kind == "b":
            return ~self.identity(dtype)
        if math.isnan(self.spoiler):
            return dtype.type(math.nan if is_float(dtype) else 101)
        return _clipped(self.spoiler, dtype)

    def heeds(self, key: str, value: Any, dtype: str) -> bool:
        """Whether a contract's setting makes any difference to this op of this dtype."""
        if key == "options":
            return not value or any(name in self.options or name in self.params for name in value)
        if key == "empty" and value == "unspecified":
            return True
        if key == "nan" and value == "unspecified" and not self.selects:
            return False
        if key in ("nan", "subnormals", "depth") and dtype not in FLOATS:
            return False
        if key == "values" and value == "finite" and dtype not in FLOATS:
            return False
        if key == "overflow" and dtype in FLOATS:
            return False
        return key in self.fields or key in _FIELDS_OF_ANY_OP

    def argument(self, name: str) -> Operand | Param:
        for table in (self.options, self.params, self.operands):
            if name in table:
                return table[name]
        listed = ", ".join([*self.operands, *self.params, *self.options]) or "none"
        raise UsageError(f"{self} has no argument {name!r}; it takes {listed}")

    @property
    def name(self) -> str:
        return str(self)

    value = name

    def __eq__(self, other: object) -> bool:
        return self is other if isinstance(other, Op) else str.__eq__(self, other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__

    def __repr__(self) -> str:
        return f"<Op {self}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _found_again, (str(self), self.origin)


OpLike: TypeAlias = Op | str


def every_op() -> list[Op]:
    import_module("..ops", __package__)  # which defines the built-in ones
    return list(_OPS.values())


def is_built_in(op: Op) -> bool:
    return op.origin[0].startswith("oracle.")


def is_taken(name: str) -> bool:
    """Whether a built-in op goes by this name."""
    every_op()
    return name.lower() in _BY_ANY_NAME and is_built_in(_BY_ANY_NAME[name.lower()])


def _register(op: Op) -> None:
    """A user's op replaces an earlier one of its name, but never a built-in one."""
    if not is_built_in(op):
        every_op()
    spellings = [str(op), *op.names, *op.aliases]
    spellings += [f"reduce_{name}" for name in spellings]
    for name in map(str.lower, spellings):
        taken = _BY_ANY_NAME.get(name)
        if taken is not None and taken is not op and is_built_in(taken):
            raise UsageError(f"{name!r} is the name of the built-in op {taken}; choose another")
        _BY_ANY_NAME[name] = op
    _OPS[str(op)] = op


def _find(name: object) -> Op:
    if isinstance(name, Op):
        return name
    if not _OPS or str(name).lower() not in _BY_ANY_NAME:
        ops = every_op()
        if str(name).lower() not in _BY_ANY_NAME:
            listed = (op if op.names[0] == op.lower() else f"{op} ({op.names[0]})" for op in ops)
            own = "for one of your own, import it first or give --op FILE.py:NAME"
            raise UnknownOpError(f"{unknown('op', name, listed)}; {own}")
    return _BY_ANY_NAME[str(name).lower()]


def origin_of(module: str) -> tuple[str, str | None]:
    return module, getattr(sys.modules.get(module), "__file__", None)


def _found_again(name: str, origin: tuple[str, str | None]) -> Op:
    """In another process, a user's op is known once the code that defines it has run."""
    module, file = origin
    if name not in map(str, every_op()):
        try:
            import_module(module)
        except ImportError:
            if file is None:
                raise
            sys.path.append(os.path.dirname(file))  # for the modules beside it
            runpy.run_path(file, run_name=module)
    return _find(name)


@cache
def _clipped(value: float, dtype: DType) -> Any:
    least, greatest = limits(dtype)
    return dtype.type(min(max(value, least), greatest))


def widened(dtype: DType) -> DType:
    """The type in which NumPy sums and multiplies: its own for floats, else 64 bits."""
    if is_float(dtype):
        return dtype
    return np.dtype(np.uint64 if dtype.kind == "u" else np.int64)


def floated(dtype: DType) -> DType:
    """The type in which NumPy divides: its own for floats, else float64."""
    return dtype if is_float(dtype) else np.dtype(np.float64)


def refuse_result(op: Op, dtype: DType, result: DType) -> None:
    """Raise if `result` is a lesser kind of number than the op yields."""
    usual = op.default_result(dtype)
    if is_float(result) or usual.kind == "b":
        return
    if is_float(usual) or (result.kind == "b" and dtype.kind != "b"):
        raise UsageError(f"{op} of {dtype} cannot have the result type {result}")
