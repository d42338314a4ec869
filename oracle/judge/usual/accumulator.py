"""Arithmetic at an accumulator's precision, on float64 arrays, with the error of each step.

The range is float64's. Overflow and underflow in a narrower format are for the caller to judge.
"""

import numpy as np

from ...arrays.dtypes import FLOAT64, Array, Format

_SPLITTER = 2.0**27 + 1


def rounded(values: Array, working: Format) -> Array:
    """To nearest even, or towards zero if the format truncates."""
    spare = FLOAT64.precision - working.precision
    if not spare:
        return values
    bits = values.view(np.int64)
    if not working.truncates:
        last_kept = (bits >> spare) & 1
        bits = bits + last_kept + (2 ** (spare - 1) - 1)
    kept: Array = bits & -(2**spare)
    return kept.view(np.float64)


def add(left: Array, right: Array, working: Format) -> tuple[Array, Array]:
    """The rounded sum, and how far it is above the true one."""
    value = left + right
    if working.precision < FLOAT64.precision and not working.truncates:
        result = rounded(value, working)  # float64's own error is too small to matter
        return result, result - value
    from_right = value - left  # Knuth's two-sum
    residual = (left - (value - from_right)) + (right - from_right)
    return _round_pair(value, residual, working)


def multiply(left: Array, right: Array, working: Format) -> tuple[Array, Array]:
    """The rounded product, and how far it is above the true one."""
    value = left * right
    if 2 * working.precision <= FLOAT64.precision:
        result = rounded(value, working)  # `value` is exact
        return result, result - value
    left_high, left_low = _halves(left)  # Dekker's two-product
    right_high, right_low = _halves(right)
    residual = left_high * right_high - value
    residual += left_high * right_low
    residual += left_low * right_high
    residual += left_low * right_low
    return _round_pair(value, residual, working)


def _halves(values: Array) -> tuple[Array, Array]:
    spread = values * _SPLITTER
    high = spread - (spread - values)
    return high, values - high


def _round_pair(value: Array, residual: Array, working: Format) -> tuple[Array, Array]:
    """Round `value + residual`, where `value` is the float64 nearest to that."""
    start = value
    if working.truncates:
        overshoots = residual * np.sign(value) < 0
        next_towards_zero = (value.view(np.int64) - 1).view(np.float64)
        start = np.where(overshoots, next_towards_zero, value)
    result = rounded(start, working)
    return result, (result - value) - residual
