"""Faults that their owner knows of, and does not want to hear about again."""

import os
from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import DTypeLike

from ..arrays.dtypes import dtype_name, name_of
from ..errors import UsageError, summary, unknown
from ..files.cases import Calls, load_calls
from ..judge import Kind
from ..model.case import Case
from ..model.contract import as_list
from ..model.operation import Op, OpLike


class Known:
    """A known fault: a reason, a narrow match, and a witness that shows it.

    It matches failures of one `kind` on cases for which `when(case)` is true. `op` and `dtype`,
    one or several, default to the witness's. The witness is a `Case` or a case file, and is run
    first: once it passes, the entry is reported as stale and hides nothing.
    """

    def __init__(
        self,
        reason: str,
        *,
        witness: Case | str | os.PathLike[str],
        when: Callable[[Case], object],
        op: Iterable[OpLike] | OpLike | None = None,
        dtype: Iterable[DTypeLike] | DTypeLike | None = None,
        kind: str = "value",
    ) -> None:
        if kind not in list(Kind):
            raise unknown("kind", kind, Kind)
        self.reason, self.when, self.kind = reason, when, Kind(kind)
        self.witness = Calls(witness) if isinstance(witness, Case) else load_calls(witness)
        case = self.witness.case
        self.ops = tuple(map(Op, as_list(case.op if op is None else op)))
        self.dtypes = tuple(map(dtype_name, as_list(case.x.dtype if dtype is None else dtype)))
        if not self.matches(case):
            raise UsageError(f"the witness of {self!r} is outside the entry's own match")

    def concerns(self, op: Op, dtype: str, gradient: bool) -> bool:
        same_pass = gradient == (self.witness.case.upstream is not None)
        return same_pass and op in self.ops and dtype in self.dtypes

    def matches(self, case: Case) -> bool:
        if not self.concerns(case.op, name_of(case.x.dtype), case.upstream is not None):
            return False
        try:
            answer = self.when(case.placed())
        except Exception as error:
            raise UsageError(f"`when` of {self!r} raised {summary(error)} on {case}") from error
        if not isinstance(answer, bool | np.bool_):  # a method that was not called is always true
            raise UsageError(
                f"`when` of {self!r} must return a bool, not a {type(answer).__name__}"
            )
        return bool(answer)

    def __repr__(self) -> str:
        return f"Known({self.reason!r})"
