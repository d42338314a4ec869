"""MIN, MAX, AND and OR, which never round."""

from typing import Any

import numpy as np

from ..arrays.dtypes import Array, bits_of, format_of, is_float
from ..model.operation import identity
from ..model.rules import Rules
from .accepted import Accepted
from .tiles import fold


def extreme(ufunc: np.ufunc, rows: Array, start: Any) -> Array:
    slow = rows.itemsize == 2 and is_float(rows.dtype)
    return fold(ufunc, rows, start, np.float64 if slow else rows.dtype)


def select(ufunc: np.ufunc, rows: Array, rules: Rules, depth: int) -> Accepted:
    start = identity(rules.op, rules.dtype)
    a = Accepted(extreme(ufunc, rows, start))
    if not rules.floating:
        return a
    if rules.nan == "unspecified":
        a.anything = np.isnan(a.value)
    elif rules.nan == "ignore" and np.isnan(a.value).any():
        # With nothing but NaN, some give NaN and others the value they started from.
        missing = np.isnan(rows)
        a.rows, a.nan = np.where(missing, start, rows), np.logical_and.reduce(missing, 1)
        a.value = extreme(ufunc, a.rows, start)
    if rules.flushes:
        _flush(a, rows if a.rows is None else a.rows, rules)
    return a


def _flush(a: Accepted, rows: Array, rules: Rules) -> None:
    """Hardware that reads subnormals as zero finds them all equal, and may return any of them."""
    floor = max(rules.element.smallest_normal, format_of(rules.result).smallest_normal)
    value = a.value.astype(np.float64)
    tied = abs(value) < floor
    if tied.any():
        rows = rows.astype(np.float64)
        tiny = abs(rows) < floor
        a.rows, a.value = np.where(tiny, 0, rows), np.where(tied, 0, value)
        a.radius = np.where(tied, extreme(np.maximum, np.where(tiny, abs(rows), 0), 0), 0)


def truth(ufunc: np.ufunc, rows: Array, rules: Rules, depth: int) -> Accepted:
    start = ufunc.identity
    if not rules.floating:
        return Accepted(fold(ufunc, rows if rows.dtype == bool else rows != 0, start, bool))
    magnitudes = bits_of(rows) << 1  # without the sign, and fast for the 16-bit types too
    a = Accepted(fold(ufunc, magnitudes != 0, start, bool))
    if rules.flushes:
        normal = bits_of(np.array(rules.element.smallest_normal, rows.dtype)) << 1
        a.anything = a.value != fold(ufunc, magnitudes >= normal, start, bool)
    return a
