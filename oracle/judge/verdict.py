"""The judgement of one call: shape, then dtype, then each value."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from ..arrays.axes import Shape, from_rows, to_rows
from ..arrays.dtypes import Array, DType
from ..errors import summary
from ..model.case import Case
from ..model.operation import TRAITS
from ..model.rules import Rules
from ..reference import Between, enclose, enclose_gradient
from .accepted import Accepted, first_misfit
from .failures import DidNotRaise, Failure, Raised, WrongDType, WrongShape, WrongValue
from .gradients import accepted_gradient, unfair
from .outputs import NotAnArray, as_output
from .rules import accepted_for

_OUTPUTS_AT_ONCE = 1 << 14
_TERMS_AT_ONCE = 1 << 16


Narrow = Callable[[Accepted, Array, int], Accepted]
"""From some outputs' proven sets, their values and the first one's position, to tighter sets."""


class Verdict(NamedTuple):
    """How many outputs were allowed no error, a bounded one or nearly any; or a failure."""

    exact: int = 0
    bounded: int = 0
    undecided: int = 0
    failure: Failure | None = None


def expected_form(case: Case, rules: Rules) -> tuple[DType, Shape]:
    """The dtype and the shape of a right result."""
    if case.upstream is None:
        return rules.result, case.output_shape
    return rules.dtype, case.x.shape


def _has_no_value(case: Case) -> bool:
    """Whether each output is a minimum, maximum or mean of nothing."""
    return not case.x.size and not case.length and not TRAITS[case.op].defined_when_empty


@np.errstate(all="ignore")
def judge_raise(case: Case, raised: Raised, rules: Rules) -> Verdict:
    """The verdict on a call that raised."""
    lenient = rules.empty != "identity" and TRAITS[case.op].family == "order"
    if not case.in_range or (_has_no_value(case) and (lenient or rules.empty == "unspecified")):
        return Verdict()
    if _may_overflow(case, rules) is not None:
        return Verdict(undecided=case.outputs)
    return Verdict(failure=raised)


@np.errstate(all="ignore")
def judge(
    case: Case, returned: Any, rules: Rules, confirm: bool = True, narrow: Narrow | None = None
) -> Verdict:
    """The verdict on what a call returned. With `confirm`, the loops vouch for a wrong value."""
    if not case.in_range:
        return Verdict(failure=DidNotRaise("a result", "an error: the axis is out of range"))
    must_raise = rules.empty == "raise" and TRAITS[case.op].family == "order"
    if must_raise and _has_no_value(case) and case.outputs:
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
    if case.upstream is None:
        return _judge_values(case, got, rules, confirm, narrow)
    return _judge_gradient(case, got, rules, confirm)


def _may_overflow(case: Case, rules: Rules) -> Array | None:
    """Which integer outputs the contract leaves open because they may overflow, if any."""
    if rules.overflow != "unspecified" or rules.result.kind not in "iu" or not case.x.size:
        return None
    left_open = accepted_for(case.rows(), rules, len(case.axes)).anything
    return left_open if left_open is not None and left_open.any() else None


def _narrowed(case: Case, got: Array, rules: Rules) -> Array | None:
    """A result that was widened to escape an overflow, in the type that it would have had."""
    left_open = _may_overflow(case, rules)
    if left_open is None or got.dtype.kind not in "iufO":
        return None
    try:
        return np.array(np.where(left_open, 0, got.ravel()).tolist(), rules.result)
    except (OverflowError, TypeError, ValueError):
        return None


class _Row:
    """A row's terms as Python numbers, made a block at a time so that memory stays bounded."""

    def __init__(self, rules: Array) -> None:
        self._terms = rules

    def __len__(self) -> int:
        return len(self._terms)

    def __iter__(self) -> Iterator[Any]:
        for start in range(0, len(self._terms), _TERMS_AT_ONCE):
            yield from self._terms[start : start + _TERMS_AT_ONCE].tolist()


def _true_value(rows: Array, rules: Rules, i: int) -> Between:
    # The accepted set of a long row is far wider than a float's own rounding.
    bits = 128 if rows.shape[1] < _TERMS_AT_ONCE else 53
    return enclose(rules.op, _Row(rows[i]), rules.dtype, rules.result, bits)


def _judge_values(
    case: Case, got: Array, rules: Rules, confirm: bool, narrow: Narrow | None
) -> Verdict:
    got, all_rows, rules = got.ravel(), case.rows(), rules.for_case(case)
    loose = undecided = 0
    for top in range(0, len(got), _OUTPUTS_AT_ONCE):
        rows, part = all_rows[top : top + _OUTPUTS_AT_ONCE], got[top : top + _OUTPUTS_AT_ONCE]
        accepted = accepted_for(rows, rules, len(case.axes))
        if narrow is not None:
            accepted = narrow(accepted, part, top)
        truth = partial(_true_value, rows if accepted.rows is None else accepted.rows, rules)
        if misfit := first_misfit(part, accepted, truth, confirm):
            i, want = misfit
            return Verdict(failure=WrongValue(part[i], want, top + i))
        counts = accepted.tally()
        loose, undecided = loose + counts[0], undecided + counts[1]
    return Verdict(len(got) - loose, loose - undecided, undecided)


def _judge_gradient(case: Case, got: Array, rules: Rules, confirm: bool) -> Verdict:
    assert case.upstream is not None
    rows, upstream, got = case.rows(), case.upstream.ravel(), to_rows(got, case.axes)
    accepted: Accepted = accepted_gradient(rows, upstream, rules, len(case.axes))

    @cache
    def bounds_in(row: int) -> Any:
        return enclose_gradient(rules.op, rows[row].tolist(), float(upstream[row]))

    def truth(i: int) -> Any:
        return bounds_in(i // case.length)(i % case.length)

    def position(i: int) -> int:
        order = from_rows(np.arange(got.size), case.x.shape, case.axes)
        return int(np.argmax(order.ravel() == i))

    if misfit := first_misfit(got.ravel(), accepted, truth, confirm):
        i, want = misfit
        return Verdict(failure=WrongValue(got.flat[i], want, position(i)))
    if shares := unfair(got, upstream, accepted, rules, len(case.axes)):
        return Verdict(failure=WrongValue(*shares))
    loose, undecided = accepted.tally()
    return Verdict(got.size - loose, loose - undecided, undecided)
