"""The judgement of one call: shape, then dtype, then each value."""

import enum
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from ..axes import from_rows, to_rows
from ..case import Case
from ..dtypes import Array
from ..ops import TRAITS
from ..reference import Between, enclose, enclose_gradient
from ..terms import Terms
from .accepted import Accepted, first_misfit
from .gradients import accepted_gradient, unfair
from .outputs import NotAnArrayError, as_output
from .rules import accepted_for

_OUTPUTS_AT_ONCE = 1 << 14

Narrow = Callable[[Accepted, Array, int], Accepted]
"""From some outputs' proven sets, their values and the first one's position, to tighter sets."""


class Kind(enum.StrEnum):
    """The ways in which a call goes wrong."""

    VALUE = "value"
    SHAPE = "shape"
    DTYPE = "dtype"
    RAISED = "raised"
    DID_NOT_RAISE = "did not raise"
    CRASHED = "crashed"
    TIMED_OUT = "timed out"
    INPUT_CHANGED = "input changed"
    RESULT_CHANGED = "result changed"
    INVALID = "invalid graph"  # what a graph rewrite returned
    MISSING_OUTPUT = "missing output"
    UNREADABLE_OUTPUT = "unreadable output"


@dataclass(frozen=True)
class Failure:
    """What came out and what should have. `index` is the flat position of a wrong value."""

    kind: Kind
    got: Any
    want: Any
    index: int | None = None
    frames: str = ""  # the target's own traceback


class Verdict(NamedTuple):
    """How many outputs were allowed no error, a bounded one or nearly any; or a failure."""

    exact: int = 0
    bounded: int = 0
    undecided: int = 0
    failure: Failure | None = None


def _failed(kind: Kind, got: Any, want: Any, index: int | None = None) -> Verdict:
    return Verdict(failure=Failure(kind, got, want, index))


def _has_no_value(case: Case) -> bool:
    """Whether each output is a minimum, maximum or mean of nothing."""
    return not case.x.size and not case.length and not TRAITS[case.op].defined_when_empty


def judge_raise(case: Case, error: str, frames: str, terms: Terms) -> Verdict:
    """The verdict on a call that raised."""
    lenient = terms.empty != "identity" and TRAITS[case.op].family == "order"
    if not case.in_range or (_has_no_value(case) and (lenient or terms.empty == "unspecified")):
        return Verdict(exact=1)
    return Verdict(failure=Failure(Kind.RAISED, error, "a result", frames=frames))


@np.errstate(all="ignore")
def judge(
    case: Case, returned: Any, terms: Terms, confirm: bool = True, narrow: Narrow | None = None
) -> Verdict:
    """The verdict on what a call returned. With `confirm`, the loops vouch for a wrong value."""
    if not case.in_range:
        return _failed(Kind.DID_NOT_RAISE, "a result", "an error: the axis is out of range")
    must_raise = terms.empty == "raise" and TRAITS[case.op].family == "order"
    if must_raise and _has_no_value(case) and case.outputs:
        return _failed(Kind.DID_NOT_RAISE, "a result", "an error: there is nothing to reduce")
    forward = case.upstream is None
    shape, dtype = (case.output_shape, terms.result) if forward else (case.x.shape, terms.dtype)
    try:
        got = as_output(returned, dtype)
    except NotAnArrayError as error:
        return _failed(Kind.DTYPE, str(error), dtype)
    if got.shape != shape:
        return _failed(Kind.SHAPE, got.shape, shape)
    if got.dtype != dtype:
        return _failed(Kind.DTYPE, got.dtype, dtype)
    if not got.size:
        return Verdict()
    if got.dtype.kind == "b":
        got = got.view(np.uint8) != 0  # any nonzero byte is true, but would not compare equal
    if forward:
        return _judge_values(case, got, terms, confirm, narrow)
    return _judge_gradient(case, got, terms, confirm)


def _true_value(rows: Array, terms: Terms, i: int) -> Between:
    return enclose(terms.op, rows[i].tolist(), terms.dtype, terms.result)


def _judge_values(
    case: Case, got: Array, terms: Terms, confirm: bool, narrow: Narrow | None
) -> Verdict:
    got, all_rows = got.ravel(), case.rows()
    loose = undecided = 0
    for top in range(0, len(got), _OUTPUTS_AT_ONCE):
        rows, part = all_rows[top : top + _OUTPUTS_AT_ONCE], got[top : top + _OUTPUTS_AT_ONCE]
        accepted = accepted_for(rows, terms, len(case.axes))
        if narrow is not None:
            accepted = narrow(accepted, part, top)
        truth = partial(_true_value, rows if accepted.rows is None else accepted.rows, terms)
        if misfit := first_misfit(part, accepted, truth, confirm):
            i, want = misfit
            return _failed(Kind.VALUE, part[i], want, top + i)
        counts = accepted.tally()
        loose, undecided = loose + counts[0], undecided + counts[1]
    return Verdict(len(got) - loose, loose - undecided, undecided)


def _judge_gradient(case: Case, got: Array, terms: Terms, confirm: bool) -> Verdict:
    assert case.upstream is not None
    rows, upstream, got = case.rows(), case.upstream.ravel(), to_rows(got, case.axes)
    accepted: Accepted = accepted_gradient(rows, upstream, terms, len(case.axes))

    @cache
    def bounds_in(row: int) -> Any:
        return enclose_gradient(terms.op, rows[row].tolist(), float(upstream[row]))

    def truth(i: int) -> Any:
        return bounds_in(i // case.length)(i % case.length)

    def position(i: int) -> int:
        order = from_rows(np.arange(got.size), case.x.shape, case.axes)
        return int(np.argmax(order.ravel() == i))

    if misfit := first_misfit(got.ravel(), accepted, truth, confirm):
        i, want = misfit
        return _failed(Kind.VALUE, got.flat[i], want, position(i))
    if shares := unfair(got, upstream, accepted, terms, len(case.axes)):
        return _failed(Kind.VALUE, *shares)
    loose, undecided = accepted.tally()
    return Verdict(got.size - loose, loose - undecided, undecided)
