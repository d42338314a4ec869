"""Which ops and dtypes a contract's setting is for, and where each field has any effect."""

from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any, NamedTuple

from ..arrays.axes import PATHS
from ..arrays.dtypes import FLOATS, dtype_name
from ..errors import UsageError
from .operation import TRAITS, Op


class Scope(NamedTuple):
    """An op, a dtype's name and, for `depth`, one of `PATHS`. None stands for all of them."""

    op: Op | None = None
    dtype: str | None = None
    path: str | None = None

    def covers(self, op: Op | None, dtype: str | None, path: str | None = None) -> bool:
        return self.op in (None, op) and self.dtype in (None, dtype) and self.path in (None, path)

    def pairs(self) -> Iterator[tuple[Op, str]]:
        every = ((op, dtype) for op in Op for dtype in TRAITS[op].dtypes)
        return (pair for pair in every if self.covers(*pair, self.path))

    def widenings(self) -> Iterator["Scope"]:
        """This scope and those around it, in the order in which their settings win."""
        for op, dtype, path in product((self.op, None), (self.dtype, None), (self.path, None)):
            yield Scope(op, dtype, path)

    def __str__(self) -> str:
        return " of ".join(str(part) for part in self if part is not None)


EVERYWHERE = Scope()


def scopes_of(key: Any) -> list[Scope]:
    """The scopes that a mapping's key names: each of its ops with each of its dtypes."""
    ops: list[Op | None] = []
    dtypes: list[str | None] = []
    paths: list[str | None] = []
    for part in key if isinstance(key, tuple) else (key,):
        if part is None or (isinstance(part, str) and part == "*"):
            continue
        if isinstance(part, str) and part in PATHS:
            paths.append(part)
            continue
        try:
            ops.append(Op(part))
        except UsageError as not_an_op:
            try:
                dtypes.append(dtype_name(part))
            except UsageError as not_a_dtype:
                also = f"for depth, also {', '.join(PATHS)}"
                raise UsageError(f"{not_an_op}; or {not_a_dtype}; {also}") from None
    return [Scope(*parts) for parts in product(ops or [None], dtypes or [None], paths or [None])]


_REACH = {
    "accumulator": "ops that round",
    "rounding": "ops that round",
    "order": "ops that round",
    "depth": "ADD, SQUARE_ADD, LOG_ADD and MEAN of floats",
    "logs": "LOG_ADD",
    "squares": "SQUARE_ADD",
    "nan": "MIN and MAX of floats",
    "overflow": "ADD, SQUARE_ADD and MUL of integers",
    "subnormals": "floats",
    "empty": "MIN and MAX",
}


def has_effect(key: str, value: Any, op: Op, dtype: str) -> bool:
    """Whether the judge or the inputs of this op and dtype take any notice of the setting."""
    family = TRAITS[op].family
    match key:
        case "accumulator" | "rounding" | "order":
            return family == "arithmetic"
        case "depth":  # a product suffers every rounding, in whatever order
            return family == "arithmetic" and op is not Op.MUL and dtype in FLOATS
        case "logs":
            return op is Op.LOG_ADD
        case "squares":
            return op is Op.SQUARE_ADD
        case "nan":
            return family == "order" and dtype in FLOATS
        case "overflow":
            return family == "arithmetic" and dtype not in FLOATS
        case "subnormals":
            return dtype in FLOATS
        case "empty":
            return family == "order" or value == "unspecified"
    return True


def refuse_idle(key: str, value: Any, pairs: Iterable[tuple[Op, str]], where: object) -> None:
    """Raise if a setting has no effect on any of these ops and dtypes, which `where` names."""
    if not any(has_effect(key, value, *pair) for pair in pairs):
        reach = f"; it applies only to {_REACH[key]}" if key in _REACH else ""
        raise UsageError(f"the setting {key}={value} can have no effect on {where}{reach}")
