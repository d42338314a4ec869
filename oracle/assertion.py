"""Asserting that one result is right."""

import dataclasses
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .arrays.axes import AxisLike
from .arrays.dtypes import FLOAT32, FLOAT64
from .arrays.layout import PLAIN
from .judge import Verdict, accepted_for, judge
from .judge.failures import WrongValue
from .model.case import Case
from .model.contract import Contract, with_keywords
from .model.operation import Op, OpLike
from .model.rules import Rules
from .report import describe
from .search import Finding

_DEFAULT = Contract()
_BAND = 1 << 14  # rows that are measured at once


class UndecidedWarning(UserWarning):
    """Nearly any value would have passed for some outputs, so nothing was shown about them."""


def assert_reduction(
    actual: Any,
    op: OpLike,
    x: ArrayLike,
    axis: AxisLike = None,
    keepdims: bool = False,
    *,
    contract: Contract | Mapping[str, Any] | None = None,
    **arguments: Any,
) -> None:
    """Assert that `actual` is as accurate as usual orders of evaluation are, with no tolerance.

    With `Contract(order="any")`, whatever some order could give is accepted. Warns with
    `UndecidedWarning` if the bound that was applied leaves any output nearly unconstrained.
    Other keywords are the op's arguments, or the contract's `ties` and `nan`.
    """
    __tracebackhide__ = True
    contract, arguments = with_keywords(_DEFAULT.overlaid(contract), Op(op), arguments)
    case = Case(op, x, axis, keepdims, layout=PLAIN, **arguments)
    rules = contract.rules(case.op, case.x.dtype)
    verdict = _judge(case, actual, rules)
    if failure := verdict.failure:
        finding = Finding.of(case, failure)
        if isinstance(failure, WrongValue) and failure.drift:
            finding = dataclasses.replace(
                finding,
                looks=f"too far off: usual orders err by about {failure.drift:.2g} here",
                declare='Contract(order="any"), which restores the proven bound for every order',
            )
        raise AssertionError(describe(finding))
    if verdict.undecided:
        warnings.warn(
            f"{verdict.undecided:,} of {sum(verdict[:3]):,} outputs could not be decided, in "
            f"{case.op} of {case.length:,} terms of {case.x.dtype}: rounding, overflow or the "
            f"contract allows nearly any result. {_advice(case, actual, rules)}",
            UndecidedWarning,
            stacklevel=2,
        )


def _judge(case: Case, actual: Any, rules: Rules, confirm: bool = True) -> Verdict:
    return judge(case, actual, rules, confirm, usual=rules.order == "usual")


def _advice(case: Case, actual: Any, rules: Rules) -> str:
    """Ways to end the warning, each of which has been tried on this input."""
    sentences = []
    for key, value in _stricter_settings(rules):
        verdict = _judge(case, actual, rules.replace(**{key: value}), confirm=False)
        if not verdict.failure and not verdict.undecided:
            sentences.append(
                f'If the implementation promises it, declare {key}="{value}" in the contract, '
                "under which this result passes."
            )
            break
    if not case.arguments and (length := _longest_decided(case, rules)):
        sentences.append(f"Shorter input is decided: the first {length:,} of each output's terms.")
    return " ".join(sentences) or "Use input for which the contract specifies a result."


def _stricter_settings(rules: Rules) -> Iterator[tuple[str, str]]:
    if rules.order == "any":
        yield "order", "usual"
    if rules.nan == "unspecified":
        yield "nan", "propagate"
        yield "nan", "ignore"
    if rules.overflow == "unspecified":
        yield "overflow", "wrap"
    if rules.empty == "unspecified":
        yield "empty", "identity"
    if rules.faithful:
        yield "rounding", "nearest"
    if rules.flushes:
        yield "subnormals", "keep"
    if rules.rounds and not rules.working.holds(FLOAT64):
        yield "accumulator", "float64" if rules.working.holds(FLOAT32) else "float32"


def _longest_decided(case: Case, rules: Rules) -> int:
    """How many leading terms, as a power of two, the proven bound decides for every output."""
    rows = case.rows()
    for power in reversed(range(max(case.length - 1, 0).bit_length())):
        bands = (rows[top : top + _BAND, : 2**power] for top in range(0, len(rows), _BAND))
        with np.errstate(all="ignore"):
            if not any(accepted_for(band, rules, len(case.axes)).tally()[1] for band in bands):
                return 1 << power
    return 0
