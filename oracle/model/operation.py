"""The reductions: their names, identities and element types."""

import enum
import math
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, TypeAlias

import numpy as np

from ..arrays.dtypes import DTYPES, FLOATS, DType, is_float, limits, name_of
from ..errors import UsageError, unknown


class Op(enum.StrEnum):
    """A reduction. `Op("sum")` looks one up by any of its names, in any letter case."""

    ADD = "ADD"
    SQUARE_ADD = "SQUARE_ADD"
    LOG_ADD = "LOG_ADD"
    MUL = "MUL"
    MIN = "MIN"
    MAX = "MAX"
    AND = "AND"
    OR = "OR"
    MEAN = "MEAN"

    @classmethod
    def _missing_(cls, value: object) -> "Op":
        for op, traits in TRAITS.items():
            if str(value).lower() in traits.functions + traits.aliases:
                return op
        raise unknown("op", value, (f"{op} ({TRAITS[op].usual})" for op in cls))


OpLike: TypeAlias = Op | str


@dataclass(frozen=True)
class Traits:
    """What the rest of the package needs to know about an op."""

    family: Literal["arithmetic", "order", "logic"]
    identity: float
    poison: float  # a value that spoils the result of whoever reads it by mistake
    usual: str
    first: tuple[str, ...] = ()  # function names that win over the usual one
    others: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()  # names that a module may also use for elementwise functions
    dtypes: tuple[str, ...] = DTYPES
    defined_when_empty: bool = True
    partials: Op | None = None  # the op that combines partial results, if not this one

    @property
    def functions(self) -> tuple[str, ...]:
        """The names that a module's function may have, best first."""
        plain = (*self.first, self.usual, *self.others)
        return (*plain, *(f"reduce_{name}" for name in plain + self.aliases))


_NAN, _INF = math.nan, math.inf

TRAITS = {
    Op.ADD: Traits("arithmetic", 0, _NAN, "sum", aliases=("add",)),
    Op.SQUARE_ADD: Traits(
        "arithmetic",
        0,
        _NAN,
        "sum_of_squares",
        others=("sum_squares", "sum_square", "sumsq", "sum_sq", "square_sum"),
        aliases=("square_add",),
        partials=Op.ADD,
    ),
    Op.LOG_ADD: Traits(
        "arithmetic",
        -_INF,
        _NAN,
        "logsumexp",
        others=("log_sum_exp",),
        aliases=("log_add", "logaddexp"),
        dtypes=FLOATS,
    ),
    Op.MUL: Traits("arithmetic", 1, _NAN, "prod", others=("product",), aliases=("mul", "multiply")),
    Op.MIN: Traits(
        "order", _INF, -_INF, "min", first=("amin",), aliases=("minimum",), defined_when_empty=False
    ),
    Op.MAX: Traits(
        "order", -_INF, _INF, "max", first=("amax",), aliases=("maximum",), defined_when_empty=False
    ),
    Op.AND: Traits("logic", 1, 0, "all", aliases=("and", "logical_and")),
    Op.OR: Traits("logic", 0, 1, "any", aliases=("or", "logical_or")),
    Op.MEAN: Traits(
        "arithmetic", 0, _NAN, "mean", aliases=("average",), dtypes=FLOATS, defined_when_empty=False
    ),
}


@cache
def identity(op: Op, dtype: DType) -> Any:
    """The term that changes nothing, as a value of `dtype`."""
    least, greatest = limits(dtype)
    return dtype.type(min(max(TRAITS[op].identity, least), greatest))


@cache
def poison(op: Op, dtype: DType) -> Any:
    """What fills the memory around an input, so that a stray read changes the result."""
    value = TRAITS[op].poison
    if dtype.kind == "b":
        return ~identity(op, dtype)
    if math.isnan(value):
        return dtype.type(value if is_float(dtype) else 101)
    least, greatest = limits(dtype)
    return dtype.type(min(max(value, least), greatest))


def default_result(op: Op, dtype: DType) -> DType:
    """The result type by NumPy's rules."""
    traits = TRAITS[op]
    if traits.family == "logic":
        return np.dtype(bool)
    if traits.family == "order" or is_float(dtype):
        return dtype
    if name_of(dtype) not in traits.dtypes:
        return np.dtype(np.float64)
    return np.dtype(np.uint64 if dtype.kind == "u" else np.int64)


def refuse_result(op: Op, dtype: DType, result: DType) -> None:
    """Raise if `result` is a lesser kind of number than the reduction yields."""
    usual = default_result(op, dtype)
    if is_float(result) or usual.kind == "b":
        return
    if is_float(usual) or (result.kind == "b" and dtype.kind != "b"):
        raise UsageError(f"{op} of {dtype} cannot have the result type {result}")
