"""ADD, SQUARE_ADD and MUL on integers: exact, modulo the size of the result type."""

import numpy as np

from ..arrays.dtypes import Array, limits
from ..model.rules import Rules
from .accepted import Accepted
from .tiles import Measures, fold, scan, total


def _accepted(
    wrapped: Array, rules: Rules, highest: Array | None, lowest: Array | None
) -> Accepted:
    """`highest` and `lowest` bound the partial results, if overflow is unspecified."""
    a = Accepted(wrapped.astype(rules.result))
    if highest is not None and lowest is not None:
        least, greatest = limits(rules.result)
        slack = 1 + 2.0**-24 * (rules.result.itemsize == 8)  # the bounds are rounded floats
        a.anything = (highest * slack > greatest) | (lowest * slack < least)
    return a


def _may_misbehave(rules: Rules) -> bool:
    return rules.overflow == "unspecified" and rules.result.kind != "b"


def _signed_totals(tile: Array) -> Measures:
    return total(np.maximum(tile, 0)), total(np.minimum(tile, 0))


def _squares(tile: Array) -> Measures:
    return (total(tile * tile),)


def add(rows: Array, rules: Rules, depth: int) -> Accepted:
    highest, lowest = scan(_signed_totals, rows) if _may_misbehave(rules) else (None, None)
    (wrapped,) = scan(lambda tile: (total(tile),), rows, dtype=np.int64)
    return _accepted(wrapped, rules, highest, lowest)


def square_add(rows: Array, rules: Rules, depth: int) -> Accepted:
    highest = scan(_squares, rows)[0] if _may_misbehave(rules) else None
    return _accepted(scan(_squares, rows, dtype=np.int64)[0], rules, highest, highest)


def multiply(rows: Array, rules: Rules, depth: int) -> Accepted:
    highest = lowest = None
    if _may_misbehave(rules):
        highest = fold(np.multiply, np.maximum(abs(rows.astype(np.float64)), 1), 1, np.float64)
        lowest = -highest * (rows < 0).any(1)
    return _accepted(fold(np.multiply, rows, 1, np.int64), rules, highest, lowest)
