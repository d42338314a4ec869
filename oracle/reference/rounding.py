"""Rounding a true value once, straight to the result type."""

import math
from collections.abc import Callable

from ..arrays.dtypes import DType, Format, format_of, is_float, limits
from .folds import Between, Exact


def round_float(value: Exact, to: Format) -> float:
    """The nearest value of a format, ties to even."""
    if value == 0 or (isinstance(value, float) and not math.isfinite(value)):
        return float(value)
    top, bottom = map(abs, value.as_integer_ratio())
    exponent = top.bit_length() - bottom.bit_length()
    if top << max(-exponent, 0) < bottom << max(exponent, 0):
        exponent -= 1  # so that it is the floor of log2(top / bottom)
    last = max(exponent, 1 - to.max_exponent) + 1 - to.precision  # the place of the last bit
    top, bottom = top << max(-last, 0), bottom << max(last, 0)
    units, rest = divmod(top, bottom)
    if 2 * rest > bottom or (2 * rest == bottom and units % 2):
        units += 1
    overflows = units.bit_length() + last > to.max_exponent + 1
    nearest = math.inf if overflows else math.ldexp(units, last)
    return nearest if value > 0 else -nearest


def to_result(value: Exact, result: DType) -> float | int:
    """Floats round and integers wrap."""
    if is_float(result):
        return round_float(value, format_of(result))
    if result.kind == "b":
        return value != 0
    least, greatest = limits(result)
    return int((int(value) - least) % (greatest - least + 1) + least)


def settle(bounds: Callable[[int], Between], result: DType) -> float | int:
    """Raise the precision until both bounds round to the same value."""
    bits = 128
    while True:
        low, high = bounds(bits)
        rounded = to_result(low, result)
        if low is high or rounded != rounded or rounded == to_result(high, result):
            return rounded
        bits *= 2
