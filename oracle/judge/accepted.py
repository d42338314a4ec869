"""The set of values that an output may take, and the test of an output against it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from ..dtypes import FLOAT32, FLOAT64, Array, DType, format_of, is_float
from ..reference import Between, Exact, round_float, to_result
from ..wording import number

INFLATION = 1 + 2.0**-8
"""Mixed precisions round twice in one step, which costs a little more than one unit."""


@dataclass(slots=True)
class Accepted:
    """For each output, `[round(y - E), round(y + E)]` and perhaps some special values.

    The true value `y` is within `doubt` of `value + residual`, and `E = radius + relative * |y|`.
    Both the vectorised test and the loops take `E` from here. None stands for zero or false.
    """

    value: Array
    residual: Array | None = None
    doubt: Array | None = None
    radius: Array | None = None
    relative: Array | None = None
    sign: Array | None = None  # a finite output times this is never negative
    nan: Array | None = None
    plus_inf: Array | None = None
    minus_inf: Array | None = None
    undecided: Array | None = None  # the set says next to nothing
    anything: Array | None = None  # the contract leaves the value open
    rows: Array | None = None  # the terms that define `y`, where they are not the input's

    def tally(self) -> tuple[int, int]:
        """How many outputs have more than one right value, and how many of those are undecided."""
        undecided = _union(self.undecided, self.anything)
        loose = _union(
            undecided, self.radius, self.relative, self.nan, self.plus_inf, self.minus_inf
        )
        return _count(loose), _count(undecided)


def _union(*masks: Array | None) -> Array | None:
    union = None
    for mask in masks:
        if mask is not None:
            union = mask if union is None else np.logical_or(union, mask)
    return union


def _count(mask: Array | None) -> int:
    return 0 if mask is None else int(np.count_nonzero(mask))


@dataclass(frozen=True)
class Want:
    """The right values of one output: `low` to `high`, and those in `also`."""

    low: Any
    high: Any
    also: tuple[float, ...] = ()

    def __contains__(self, value: Any) -> bool:
        if value != value:
            return any(each != each for each in (self.low, *self.also))
        return bool(self.low <= value <= self.high or value in self.also)

    def __str__(self) -> str:
        low, high = number(self.low), number(self.high)
        band = low if self.low == self.high or low == high else f"{low} to {high}"
        return " or ".join([band, *map(str, self.also)])


def first_misfit(
    got: Array, accepted: Accepted, truth: Callable[[int], Between], confirm: bool
) -> tuple[int, Want] | None:
    """The first output outside its set, and that set. `truth` asks the loops about one output.

    Without `confirm`, an output that is far outside is returned on the estimate's word.
    """
    inside = _within(got, accepted, -1)
    if np.count_nonzero(inside) == len(got):
        return None
    inside = _with_specials(inside, got, accepted)
    if not confirm and not inside.all():
        near = inside | _within(got, accepted, +1)
        if is_float(got.dtype):  # an estimate that overflowed proves nothing
            near |= np.isinf(accepted.value) & (abs(got) > FLOAT64.largest / 2)
        for i in map(int, np.flatnonzero(~near)[:1]):
            estimate = accepted.value[i].item()
            return i, _want(Between(estimate, estimate), accepted, i, got.dtype)
    for i in map(int, np.flatnonzero(~inside)):
        want = _want(truth(i), accepted, i, got.dtype)
        if got[i] not in want:
            return i, want
    return None


def interval(a: Accepted, result: DType, benefit: int) -> tuple[Array, Array]:
    """The ends of what is surely (-1) or possibly (+1) in each output's interval."""
    spread = a.radius
    if a.relative is not None:
        part = a.relative * np.minimum(abs(a.value), FLOAT64.largest)
        spread = part if spread is None else spread + part
    if spread is None:
        value = a.value.astype(result, copy=False)
        return value, value
    if a.doubt is not None:
        spread = spread - a.doubt if benefit < 0 else spread + a.doubt
    below, above = -spread, spread
    if a.residual is not None:
        below, above = below + a.residual, above + a.residual
    low, high = ((a.value + end).astype(result, copy=False) for end in (below, above))
    return low, high


def _within(got: Array, a: Accepted, benefit: int) -> Array:
    low, high = interval(a, got.dtype, benefit)
    within: Array
    if low is high:
        within = low == got
        return within
    within = (low <= got) & (got <= high)
    return within if a.sign is None else within & ~(got * a.sign < 0)


def _with_specials(inside: Array, got: Array, a: Accepted) -> Array:
    if a.anything is not None:
        inside = inside | a.anything
    if is_float(got.dtype):
        got = got.astype(np.float64, copy=False)
        inside = inside | (np.isnan(got) & _union(np.isnan(a.value), a.nan))
        for allowed, infinity in ((a.plus_inf, math.inf), (a.minus_inf, -math.inf)):
            if allowed is not None:
                inside |= allowed & (got == infinity)
    return inside


def _want(y: Between, a: Accepted, i: int, result: DType) -> Want:
    if not is_float(result):
        value = result.type(to_result(y.low, result))
        return Want(value, value)
    radius, relative, sign = (
        0.0 if each is None else float(each[i]) for each in (a.radius, a.relative, a.sign)
    )
    low, high = y
    if not isinstance(low, float) or math.isfinite(low):
        if math.isfinite(radius + relative):
            spread = Fraction(radius) + Fraction(relative) * abs(Fraction(low))
            low, high = Fraction(low) - spread, Fraction(high) + spread
        else:
            low, high = -math.inf, math.inf
        low, high = (max(low, 0) if sign > 0 else low), (min(high, 0) if sign < 0 else high)
    low, high = min(_roundings(low, result)), max(_roundings(high, result))
    band = Want(result.type(low), result.type(high))
    specials = (a.plus_inf, math.inf), (a.minus_inf, -math.inf), (a.nan, math.nan)
    also = [s for allowed, s in specials if allowed is not None and allowed[i] and s not in band]
    return Want(band.low, band.high, tuple(also))


def _roundings(value: Exact, result: DType) -> list[float]:
    """Libraries convert float64 to a 16-bit type by way of float32, so both routes count."""
    routes = [value, round_float(value, FLOAT32)] if result.itemsize == 2 else [value]
    return [round_float(route, format_of(result)) for route in routes]
