"""An op that changes another in one way, and is like it in every other."""

from collections.abc import Callable
from typing import Any, Self

from ..arrays.dtypes import DType
from ..generate.patterns import Pattern
from ..judge.accepted import Accepted
from ..model.case import Case
from ..model.operation import Op
from ..model.rows import Row, Rows
from ..model.rules import Rules
from ..reference import Between

_COPIED = (
    "dtypes",
    "form",
    "operands",
    "params",
    "options",
    "fields",
    "neutral",
    "spoiler",
    "selects",
    "cost",
)


class Wrapper(Op):
    """With no `name`, it stands in for the op during one call, and cannot be looked up."""

    def __new__(cls, inner: Op, name: str | None = None) -> Self:
        return super().__new__(cls, name or inner)

    def __init__(self, inner: Op, name: str | None = None) -> None:
        super().__init__(name or inner)
        self.inner, self.has_own_name = inner, name is not None
        for attribute in _COPIED:
            if getattr(type(self), attribute) is getattr(Op, attribute):  # the class has no say
                setattr(self, attribute, getattr(inner, attribute))

    def exact(self, row: Row, rules: Rules, bits: int) -> Callable[[int], Between]:
        return self.inner.exact(row, rules, bits)

    def accept(self, rows: Rows, rules: Rules) -> Accepted:
        return self.inner.accept(rows, rules)

    def patterns(self, rules: Rules) -> list[Pattern]:
        return self.inner.patterns(rules)

    def default_result(self, dtype: DType) -> DType:
        return self.inner.default_result(dtype)

    def same_result(self, dtype: DType) -> DType:
        return self.inner.same_result(dtype)

    def result(self, rules: Rules) -> DType:
        return self.inner.result(rules)

    def may_raise(self, case: Case, rules: Rules) -> bool:
        return self.inner.may_raise(case, rules)

    def must_raise(self, case: Case, rules: Rules) -> bool:
        return self.inner.must_raise(case, rules)

    def among_zeros(self, value: Any, position: int, length: int) -> Any:
        return self.inner.among_zeros(value, position, length)

    def objection(self, case: Case) -> str:
        return self.inner.objection(case)


class AlwaysDefined(Wrapper):
    """Has a result for an empty row, even where the inner op would raise."""

    def may_raise(self, case: Case, rules: Rules) -> bool:
        return False

    def must_raise(self, case: Case, rules: Rules) -> bool:
        return False
