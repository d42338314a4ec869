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

    ops: tuple[Op, ...]
    dtypes: tuple[str, ...]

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
        calls = Calls(witness) if isinstance(witness, Case) else load_calls(witness)
        self._set(reason, calls, when, Kind(kind))
        self.ops = self.ops if op is None else tuple(map(Op, as_list(op)))
        self.dtypes = self.dtypes if dtype is None else tuple(map(dtype_name, as_list(dtype)))
        if not self.matches(calls.case):
            raise UsageError(f"the witness of {self!r} is outside the entry's own match")

    def _set(self, reason: str, witness: Calls, when: Callable[[Case], object], kind: Kind) -> None:
        self.reason, self.witness, self.when, self.kind = reason, witness, when, kind
        self.ops = (witness.case.op,)
        self.dtypes = (witness.case.x.dtype.name,)

    def concerns(self, op: Op, dtype: str, gradient: bool) -> bool:
        same_pass = gradient == (self.witness.case.upstream is not None)
        return same_pass and op in self.ops and dtype in self.dtypes

    def concerns_case(self, case: Case) -> bool:
        return self.concerns(case.op, name_of(case.x.dtype), case.upstream is not None)

    def matches(self, case: Case) -> bool:
        if not self.concerns_case(case):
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
