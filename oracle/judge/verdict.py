"""The judgement of one call: shape, then dtype, then each value."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..arrays.axes import Shape
from ..arrays.dtypes import Array, DType
from ..errors import summary
from ..model.case import Case
from ..model.operation import Op
from ..model.rows import Rows
from ..model.rules import Rules
from ..reference import Between
from .accepted import Accepted, first_misfit
from .failures import DidNotRaise, Failure, Raised, WrongDType, WrongShape, WrongValue
from .outputs import NotAnArray, as_output

_OUTPUTS_AT_ONCE, _TERMS_AT_ONCE = 1 << 14, 1 << 16
_LONG_ROW = 1 << 16


class Verdict(NamedTuple):
    """How many outputs were allowed no error, a bounded one or nearly any; or a failure."""

    exact: int = 0
    bounded: int = 0
    undecided: int = 0
    failure: Failure | None = None


def expected_form(case: Case, rules: Rules) -> tuple[DType, Shape]:
    """The dtype and the shape of a right result."""
    op = rules.operation(case)
    written = case.destination if case.arguments else None
    return op.result(rules) if written is None else written.dtype, op.form.output_shape(case)


def accepted_for(terms: Array, rules: Rules, axes: int) -> Accepted:
    """The accepted sets of a matrix of terms that were flattened from so many axes."""
    shape = (1,) * (axes - 1) + terms.shape[1:] if axes else ()
    return rules.contracted.accept(Rows(terms, shape), rules)


def may_raise(case: Case, rules: Rules) -> bool:
    """Whether any error is a right answer to this call."""
    return not case.in_range or rules.operation(case).may_raise(case, rules)


@np.errstate(all="ignore")
def judge_raise(case: Case, raised: Raised, rules: Rules) -> Verdict:
    """The verdict on a call that raised."""
    if may_raise(case, rules):
        return Verdict()
    # To turn down one type for `dtype` or `out` is no different from turning it down for `x`.
    if raised.may_be_meant and expected_form(case, rules)[0] != rules.result:
        return Verdict() if case.upstream is None else Verdict(failure=raised)
    if (left_open := _may_overflow(case, rules)) is not None:
        return Verdict(undecided=left_open.size)
    return Verdict(failure=raised)


@np.errstate(all="ignore")
def judge(
    case: Case, returned: Any, rules: Rules, confirm: bool = True, *, usual: bool = False
) -> Verdict:
    """The verdict on what a call returned.

    With `confirm`, the loops vouch for a wrong value. With `usual`, only what usual orders of
    evaluation come near is right.
    """
    op = rules.operation(case)
    if not case.in_range:
        return Verdict(failure=DidNotRaise("a result", "an error: the axis is out of range"))
    if op.must_raise(case, rules):
        return Verdict(failure=DidNotRaise("a result", "an error: there is nothing to reduce"))
    dtype, shape = expected_form(case, rules)
    try:
        got = as_output(returned, dtype, shape)
    except Exception as error:  # a runner converts as part of the call, so this is a user's value
        got = NotAnArray(f"a {type(returned).__name__} that cannot be converted ({summary(error)})")
    if isinstance(got, NotAnArray):
        if rules.empty == "unspecified" and not case.x.size:
            return Verdict(undecided=case.outputs)
        return Verdict(failure=WrongDType(got.description, dtype))
    if got.shape != shape:
        return Verdict(failure=WrongShape(got.shape, shape))
    if got.dtype != dtype:
        narrowed = _narrowed(case, got, rules)
        if narrowed is None:
            return Verdict(failure=WrongDType(got.dtype, dtype))
        got = narrowed
    if not got.size:
        return Verdict()
    if got.dtype.kind == "b":
        got = got.view(np.uint8) != 0  # any nonzero byte is true, but would not compare equal
    rows, results = Rows.of(case), op.form.to_rows(got, case)
    rows.results = results if usual else None
    verdict = judge_rows(op, rows, results, rules.for_case(case), confirm)
    failure = verdict.failure
    if isinstance(failure, WrongValue) and failure.index is not None:
        position = op.form.position(case, *divmod(failure.index, results.shape[1]))
        return Verdict(failure=dataclasses.replace(failure, index=position))
    return verdict


def judge_rows(op: Op, rows: Rows, results: Array, rules: Rules, confirm: bool) -> Verdict:
    """The verdict on a matrix of results. A wrong value's index is its position in that matrix."""
    width = results.shape[1]
    height = max(_OUTPUTS_AT_ONCE // width, 1)
    if op.works_on_each_term:
        height = max(_TERMS_AT_ONCE // max(width, rows.x.shape[1]), 1)
    loose = undecided = 0
    for top in range(0, len(results), height):
        band, got = rows.band(top, top + height), results[top : top + height]
        accepted = op.accept(band, rules)
        if misfit := first_misfit(got.ravel(), accepted, _Truth(op, band, rules, width), confirm):
            i, want = misfit
            drift = 0.0 if accepted.drift is None else float(accepted.drift[i])
            return Verdict(failure=WrongValue(got.flat[i], want, top * width + i, drift))
        if mismatch := op.cross_check(band, got, accepted, rules):
            return Verdict(failure=WrongValue(mismatch[0], mismatch[1].from_row(top)))
        counts = accepted.tally()
        loose, undecided = loose + counts[0], undecided + counts[1]
    return Verdict(results.size - loose, loose - undecided, undecided)


class _Truth:
    """Asks the loops about one result. They are asked in order, so the last row's loop is kept."""

    def __init__(self, op: Op, rows: Rows, rules: Rules, width: int) -> None:
        self._op, self._rows, self._rules, self._width = op, rows, rules, width
        self._last: tuple[int, Callable[[int], Between]] | None = None

    def __call__(self, position: int) -> Between:
        row, column = divmod(position, self._width)
        if self._last is None or self._last[0] != row:
            # The accepted set of a long row is far wider than a float's own rounding.
            bits = 128 if self._rows.x.shape[1] < _LONG_ROW else 53
            self._last = row, self._op.exact(self._rows.row(row), self._rules, bits)
        return self._last[1](column)


def _may_overflow(case: Case, rules: Rules) -> Array | None:
    """Which integer results the contract leaves open because they may overflow, if any."""
    op = rules.operation(case)
    if rules.overflow != "unspecified" or op.result(rules).kind not in "iu" or not case.x.size:
        return None
    left_open = op.accept(Rows.of(case), rules).anything if "overflow" in op.fields else None
    if left_open is None or not left_open.any():
        return None
    return op.form.from_rows(left_open.reshape(case.outputs, -1), case)


def _narrowed(case: Case, got: Array, rules: Rules) -> Array | None:
    """A result that was widened to escape an overflow, in the type that it would have had."""
    left_open = _may_overflow(case, rules)
    if left_open is None or got.dtype.kind not in "iufO":
        return None
    try:
        return np.array(np.where(left_open, 0, got).tolist(), expected_form(case, rules)[0])
    except (OverflowError, TypeError, ValueError):
        return None
