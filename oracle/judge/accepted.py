"""The set of values that an output may take, and the test of an output against it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from ..arrays.dtypes import FLOAT32, FLOAT64, Array, DType, format_of, is_float
from ..arrays.formatting import number
from ..model.rules import Rules
from ..reference import Between, Exact, exactly, round_float, to_result

INFLATION = 1 + 2.0**-8
"""Mixed precisions round twice in one step, which costs a little more than one unit."""

OWN_UNIT = FLOAT64.unit * INFLATION
"""The relative error of one step in our own estimates."""


def lost_below(rules: Rules) -> float:
    """The most that one term and its step lose to underflow or flushing."""
    return rules.floor * (1 + rules.flushes)


def within_depth(roundings: Array, rules: Rules) -> Array:
    """A count of roundings, each worth one unit, lowered to what the promised depth allows."""
    if rules.most_roundings is None:
        return roundings
    u = rules.working.unit * INFLATION
    compounded = math.expm1(min(rules.most_roundings * math.log1p(u), 700)) / u
    lowered: Array = np.minimum(roundings, compounded)
    return lowered


def vague(radius: Array, size: Array, rules: Rules) -> Array:
    """Whether an interval is as wide as what it is about, and not just a few subnormals wide."""
    wide: Array = radius > np.maximum(0.5 * size, 16 * rules.floor)
    return wide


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
    sign: Array | None = None  # an output times this is never negative
    nan: Array | None = None
    plus_inf: Array | None = None
    minus_inf: Array | None = None
    undecided: Array | None = None  # the set says next to nothing
    anything: Array | None = None  # the contract leaves the value open
    rows: Array | None = None  # the terms, for a simulation of usual orders
    among: Array | None = None  # for an index: a matrix of which ones are right
    anchored: Array | None = None  # the set lies around `value`, whatever `y` is
    drift: Array | None = None  # how far usual orders err, where none explains the result
    gain: Array | None = None  # of a mean: how much a mask raises the weight of each term
    capped: bool | None = None  # rounding an end of the interval yields no infinity
    faithful: bool | None = None  # the ends are rounded outwards, and not to the nearest
    mass: Array | None = None  # of a sum: the result if no term were negative
    size: Array | None = None  # of a sum: what `radius` was held against for `undecided`

    def tally(self) -> tuple[int, int]:
        """How many outputs are allowed any error, and how many of those are undecided."""
        undecided = union(self.undecided, self.anything)
        loose = union(
            undecided, self.radius, self.relative, self.nan, self.plus_inf, self.minus_inf
        )
        return _count(loose), _count(undecided)

    def flattened(self, shape: tuple[int, ...]) -> "Accepted":
        """Sets that were worked out in a matrix, or broadcast over one, as a vector."""
        for name in _PER_OUTPUT:
            if (each := getattr(self, name)) is not None:
                whole = each if each.shape == shape else np.broadcast_to(each, shape)
                setattr(self, name, whole.ravel())
        return self

    @classmethod
    def joined(cls, parts: Sequence[tuple[Array, "Accepted"]], size: int) -> "Accepted":
        """The sets of `size` outputs, from parts that each come with their flat positions."""
        fields = {}
        for name in _PER_OUTPUT:
            given = [(at, each) for at, a in parts if (each := getattr(a, name)) is not None]
            if given:
                fields[name] = np.zeros(size, np.result_type(*(each for _, each in given)))
                for at, each in given:
                    fields[name][at] = each
        return cls(**fields, capped=parts[0][1].capped, faithful=parts[0][1].faithful)


_PER_OUTPUT = ["value", "residual", "doubt", "radius", "relative", "sign", "nan", "plus_inf"]
_PER_OUTPUT += ["minus_inf", "undecided", "anything", "anchored", "drift"]


def for_a_float_result(a: Accepted, rules: Rules) -> Accepted:
    """Add what the rules say about rounding the ends of the intervals."""
    # If the result type has the accumulator's range, only an overflow there gives an infinity.
    a.capped = format_of(rules.result).largest >= rules.working.largest
    if rules.faithful:
        a.faithful = True
        # A truncated overflow stops at the largest number, and what follows may be anything.
        a.anything = union(a.anything, a.plus_inf, a.minus_inf, a.nan)
    return a


def union(*masks: Array | None) -> Array | None:
    union = None
    for mask in masks:
        if mask is not None:
            union = mask if union is None else np.logical_or(union, mask)
    return union


def _count(mask: Array | None) -> int:
    return 0 if mask is None else int(np.count_nonzero(mask.astype(bool, copy=False)))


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
        more = [f"one of {len(self.also) - 5:,} more"] if len(self.also) > 5 else []
        return " or ".join([band, *map(str, self.also[:5]), *more])


def first_misfit(
    got: Array, accepted: Accepted, truth: Callable[[int], Between], confirm: bool
) -> tuple[int, Want] | None:
    """The first output outside its set, and that set. `truth` asks the loops about one output.

    Without `confirm`, an output that is far outside is returned on the estimate's word.
    """
    if accepted.among is not None:
        return _first_wrong_index(got, accepted.among, accepted.anything)
    inside = _within(got, accepted, -1)
    if np.count_nonzero(inside) == len(got):
        return None
    inside = _with_specials(inside, got, accepted)
    if not confirm and not inside.all():
        far = ~(inside | _within(got, accepted, +1))
        for i in map(int, np.flatnonzero(far)[:1]):
            estimate = accepted.value[i].item()
            if accepted.residual is not None:
                estimate += accepted.residual[i].item()
            return i, want_of(Between(estimate, estimate), accepted, i, got.dtype)
    for i in map(int, np.flatnonzero(~inside)):
        anchored = accepted.anchored is not None and accepted.anchored[i]
        y = exactly(accepted.value[i].item()) if anchored else truth(i)
        want = want_of(y, accepted, i, got.dtype)
        if got[i] not in want:
            return i, want
    return None


def contains(got: Array, accepted: Accepted, *, surely: bool) -> Array:
    """Which outputs are surely in their sets, or else possibly so, on the estimate's word."""
    inside = _within(got, accepted, -1 if surely else +1)
    return inside if inside.all() else _with_specials(inside, got, accepted)


def _first_wrong_index(got: Array, among: Array, anything: Array | None) -> tuple[int, Want] | None:
    within = (got >= 0) & (got < among.shape[1])
    right = within & among[np.arange(len(got)), np.where(within, got, 0).astype(np.intp)]
    for i in map(int, np.flatnonzero(~right if anything is None else ~(right | anything))[:1]):
        first, *others = np.flatnonzero(among[i]).tolist()
        return i, Want(first, first, tuple(others))
    return None


def interval(a: Accepted, result: DType, benefit: int) -> tuple[Array, Array]:
    """The ends of what is surely (-1) or possibly (+1) in each output's interval."""
    spread: Any = a.radius
    if a.relative is not None:
        part = a.relative * _size(a)
        spread = part if spread is None else spread + part
    two_routes = benefit > 0 and result.itemsize == 2 and is_float(result)  # see `_roundings`
    if spread is None and not (two_routes or a.faithful):
        value = a.value.astype(result, copy=False)
        return value, value
    spread = 0.0 if spread is None else spread
    doubt: Any = 0.0 if a.doubt is None else a.doubt
    if two_routes:
        rounded = (spread > 0) | (a.value.astype(np.float32) != a.value)
        doubt = doubt + rounded * (2 * FLOAT32.unit * _size(a) + FLOAT32.smallest)
    elif a.residual is not None and result.itemsize < 8:  # the ends are rounded to float64 first
        doubt = doubt + 2 * OWN_UNIT * (spread > 0) * _size(a)
    spread = spread * (1 + benefit * 2.0**-20)  # for the roundings in this function
    margin = spread - doubt if benefit < 0 else spread + doubt
    if a.residual is None:
        low, high = a.value - margin, a.value + margin
    else:
        low, high = a.value + (a.residual - margin), a.value + (a.residual + margin)
    if benefit > 0:  # an estimate that overflowed proves nothing
        lost = np.isinf(a.value) & (spread > 0)
        low, high = np.where(lost, -np.inf, low), np.where(lost, np.inf, high)
    if a.faithful:
        return _outwards(low, result, -np.inf), _outwards(high, result, np.inf)
    if result.itemsize == 2:  # the faster of the two routes
        low, high = low.astype(np.float32), high.astype(np.float32)
    return low.astype(result, copy=False), high.astype(result, copy=False)


def _outwards(end: Array, result: DType, direction: float) -> Array:
    nearest = end.astype(result)
    inside = nearest.astype(np.float64) * np.sign(direction) < end * np.sign(direction)
    return np.where(inside, np.nextafter(nearest, result.type(direction)), nearest)


def _size(a: Accepted) -> Array:
    size: Array = np.minimum(abs(a.value), FLOAT64.largest, dtype=np.float64)
    return size


def _within(got: Array, a: Accepted, benefit: int) -> Array:
    low, high = interval(a, got.dtype, benefit)
    within: Array = low == got if low is high else (low <= got) & (got <= high)
    if a.sign is not None:
        within &= ~(got * a.sign < 0)
    if a.capped and low is not high and np.count_nonzero(infinite := np.isinf(got)):
        within &= ~infinite | np.isinf(a.value)
    return within


def _with_specials(inside: Array, got: Array, a: Accepted) -> Array:
    if a.anything is not None:
        inside = inside | a.anything
    if is_float(got.dtype):
        got = got.astype(np.float64, copy=False)
        inside = inside | (np.isnan(got) & union(np.isnan(a.value), a.nan))
        for allowed, infinity in ((a.plus_inf, math.inf), (a.minus_inf, -math.inf)):
            if allowed is not None:
                inside |= allowed & (got == infinity)
    return inside


def want_of(y: Between, a: Accepted, i: int, result: DType) -> Want:
    if not is_float(result):
        value = result.type(to_result(y.low, result))
        return Want(value, value)
    radius, relative, sign = (
        0.0 if each is None else float(each[i]) for each in (a.radius, a.relative, a.sign)
    )
    specials = (a.plus_inf, math.inf), (a.minus_inf, -math.inf), (a.nan, math.nan)
    allowed = [special for mask, special in specials if mask is not None and mask[i]]
    low, high = y
    if not isinstance(low, float) or math.isfinite(low):
        if math.isfinite(radius + relative):
            spread = Fraction(radius) + Fraction(relative) * abs(Fraction(low))
            low, high = Fraction(low) - spread, Fraction(high) + spread
        else:
            low, high = -math.inf, math.inf
        low, high = (max(low, 0) if sign > 0 else low), (min(high, 0) if sign < 0 else high)
    if a.faithful:
        low, high = _beyond(low, result, -math.inf), _beyond(high, result, math.inf)
    else:
        low, high = min(_roundings(low, result)), max(_roundings(high, result))
    if a.capped and math.isfinite(a.value[i]):
        largest = format_of(result).largest
        low = low if -math.inf in allowed else max(low, -largest)
        high = high if math.inf in allowed else min(high, largest)
    band = Want(result.type(low), result.type(high))
    return Want(band.low, band.high, tuple(each for each in allowed if each not in band))


def _roundings(value: Exact, result: DType) -> list[float]:
    """Libraries convert float64 to a 16-bit type by way of float32, so both routes count."""
    routes = [value, round_float(value, FLOAT32)] if result.itemsize == 2 else [value]
    return [round_float(route, format_of(result)) for route in routes]


def _beyond(value: Exact, result: DType, direction: float) -> float:
    """The value if the type holds it, and else its neighbour in that direction."""
    nearest = round_float(value, format_of(result))
    if nearest > value if direction < 0 else nearest < value:
        return float(np.nextafter(result.type(nearest), result.type(direction)))
    return nearest
