"""Rounding a true value once, straight to the result type."""

import math
from collections.abc import Callable
from fractions import Fraction

from ..dtypes import DType, Format, format_of, is_float, limits
from .folds import Between, Exact


def round_float(value: Exact, to: Format) -> float:
    """The nearest value of a format, ties to even."""
    if value == 0 or (isinstance(value, float) and not math.isfinite(value)):
        return float(value)
    magnitude = abs(Fraction(value))
    exponent = magnitude.numerator.bit_length() - magnitude.denominator.bit_length()
    if magnitude < Fraction(2) ** exponent:
        exponent -= 1
    spacing = Fraction(2) ** (max(exponent, 1 - to.max_exponent) + 1 - to.precision)
    rounded = round(magnitude / spacing) * spacing
    nearest = math.inf if rounded > to.largest else float(rounded)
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
