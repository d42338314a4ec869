"""ADD, SQUARE_ADD and MUL on integers: exact, modulo the size of the result type."""

import numpy as np

from ..dtypes import Array, limits
from ..terms import Terms
from .accepted import Accepted
from .tiles import Measures, fold, scan, total


def _accepted(
    wrapped: Array, terms: Terms, highest: Array | None, lowest: Array | None
) -> Accepted:
    """`highest` and `lowest` bound the partial results, if overflow is unspecified."""
    a = Accepted(wrapped.astype(terms.result))
    if highest is not None and lowest is not None:
        least, greatest = limits(terms.result)
        slack = 1 + 2.0**-24 * (terms.result.itemsize == 8)  # the bounds are rounded floats
        a.anything = (highest * slack > greatest) | (lowest * slack < least)
    return a


def _may_misbehave(terms: Terms) -> bool:
    return terms.overflow == "unspecified" and terms.result.kind != "b"


def _signed_totals(tile: Array) -> Measures:
    return total(np.maximum(tile, 0)), total(np.minimum(tile, 0))


def _squares(tile: Array) -> Measures:
    return (total(tile * tile),)


def add(rows: Array, terms: Terms, depth: int) -> Accepted:
    highest, lowest = scan(_signed_totals, rows) if _may_misbehave(terms) else (None, None)
    (wrapped,) = scan(lambda tile: (total(tile),), rows, dtype=np.int64)
    return _accepted(wrapped, terms, highest, lowest)


def square_add(rows: Array, terms: Terms, depth: int) -> Accepted:
    highest = scan(_squares, rows)[0] if _may_misbehave(terms) else None
    return _accepted(scan(_squares, rows, dtype=np.int64)[0], terms, highest, highest)


def multiply(rows: Array, terms: Terms, depth: int) -> Accepted:
    highest = lowest = None
    if _may_misbehave(terms):
        highest = fold(np.multiply, np.maximum(abs(rows.astype(np.float64)), 1), 1, np.float64)
        lowest = -highest * (rows < 0).any(1)
    return _accepted(fold(np.multiply, rows, 1, np.int64), terms, highest, lowest)
