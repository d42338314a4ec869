"""LOG_ADD, or logsumexp. An error in it is a relative error in the sum of the exponentials."""

import math
from functools import partial
from typing import Any

import numpy as np

from ..arrays.dtypes import (
    FLOAT64,
    FLOATS,
    Array,
    DType,
)
from ..generate.accuracy import depth_patterns, normal_noise, reproducibility_patterns
from ..generate.patterns import (
    Headroom,
    Pattern,
    RowMaker,
    Tier,
    constant,
    nans,
    planted,
)
from ..judge.accepted import (
    INFLATION,
    Accepted,
    within_depth,
)
from ..judge.gradients import limits_of_backward, underflow_of_backward
from ..judge.grids import split
from ..judge.tiles import Measures, as_float64, count, extreme, scan, total
from ..judge.usual.exponentials import LogSumOrders
from ..model.operation import floated
from ..model.rows import Rows
from ..model.rules import Rules
from ..reference import folds, slopes
from .gradients import UPSTREAM
from .options import DTYPE, INITIAL, OUT, WHERE
from .reducer import ARITHMETIC, Reducer

_INF = math.inf

_FAINTEST = -700
"""A gap below this is as good as infinite, and exp is slow where it underflows."""


_GRID = 2.0**-24  # on which any number of weights up to 1 add up exactly


def _weights(tile: Array, peak: Array) -> Measures:
    gaps = tile - peak[:, None]
    gaps.clip(_FAINTEST, 0, out=gaps)
    return count(tile != -np.inf), total(np.exp(gaps, out=gaps))


def _bound(rows: Array, rules: Rules) -> Accepted:
    peak = extreme(np.maximum, rows, -np.inf).astype(np.float64)
    m, weight = scan(_weights, rows, peak)
    sharpen = rules.logs == "relative" or rules.most_roundings
    return _around(peak + np.log(weight), peak, m, rules, rows if sharpen else None)


def _around(
    value: Array, peak: Array, m: Array, rules: Rules, rows: Array | None = None
) -> Accepted:
    """The sets around an estimate. Given the `rows`, it is made close enough for a promise."""
    working, finite = rules.working, np.isfinite(peak)
    size = np.maximum(abs(value), abs(peak))
    if finite.all():
        steps = within_depth(m, rules) + (1 + rules.narrowing)
    else:
        value, size, m = np.where(finite, value, peak), np.where(finite, size, 0), m * finite
        steps = within_depth(m, rules) + (1 + rules.narrowing) * finite
    a = Accepted(value, doubt=FLOAT64.unit * (5 * m + size))
    error = steps * (working.unit * INFLATION)
    a.radius = error * (size + 8)
    if rows is not None:
        _sharpen(a, rows, peak, m, error, rules)
    if rules.flushes:
        a.radius += 2 * rules.floor * finite
    if (wide := a.radius > 0.5).any():
        a.undecided = wide & (a.radius > 0.5 * size)
    if rules.narrowing or 2 * m.max() > working.largest:
        # The sum of the weights can overflow, and so can a term on its way in.
        a.plus_inf = finite & ((2 * m > working.largest) | (peak > working.largest))
        a.minus_inf = finite & (peak < -working.largest)
    return a


def _bound_prefixes(x: Array, rules: Rules) -> Accepted:
    peak, m = np.maximum.accumulate(x, 1), np.cumsum(x != -np.inf, 1, np.float64)
    # One shift serves a whole row unless its maximum rises far, and is much faster than a chain.
    finite = np.isfinite(peak)
    shift = np.max(peak, 1, where=finite, initial=-FLOAT64.largest)[:, None]
    chained = (shift[:, 0] - np.min(peak, 1, where=finite, initial=np.inf) > 500) | (
        rules.working.precision == 53
    )
    value = np.empty_like(x)
    value[chained] = np.logaddexp.accumulate(x[chained], 1)
    gaps = np.maximum(x[~chained] - shift[~chained], _FAINTEST)
    value[~chained] = np.log(np.exp(gaps).cumsum(1)) + shift[~chained]
    a = _around(value, peak, m, rules)
    assert a.radius is not None
    # The estimate's own error is allowed for, since asking the loops would take quadratic time.
    own_error = FLOAT64.unit * (m * (abs(value) + 3) + np.where(chained, 0, 1500)[:, None])
    a.radius, a.doubt = a.radius + np.where(finite, own_error, 0), None
    return a.flattened(x.shape)


def _lesser_weights(tile: Array, peak: Array) -> Measures:
    gaps = np.maximum(tile - peak[:, None], _FAINTEST)
    weights = np.exp(gaps) * (gaps < 0)
    _, high, low = split(weights, np.full(len(tile), _GRID))
    return count(gaps == 0), high, low, total(weights * -gaps)


def _sharpen(a: Accepted, rows: Array, peak: Array, m: Array, error: Array, rules: Rules) -> None:
    """Estimate the value as `peak + log1p(rest)`, which is close enough for a promise's bound."""
    assert a.radius is not None
    finite, faintest = np.isfinite(peak), rows.shape[1] * math.exp(_FAINTEST + 1)
    ties, high, low, gaps = scan(_lesser_weights, rows, peak)
    rest = (ties - 1) + high + low
    a.value = np.where(finite, peak + np.log1p(rest), peak)
    size = np.maximum(abs(a.value), abs(peak))
    # The rounding of a gap moves its weight in proportion to the gap.
    own_error = size + np.log1p(rest) + (3 * rest + gaps + m * low) / (1 + rest)
    a.doubt = np.where(finite, FLOAT64.unit * own_error + faintest, 0)
    if rules.logs == "relative":
        underflow = max(rows.shape[1] * rules.working.smallest_normal, 2 * faintest)
        radius = error * (size + (8 * rest + 2 * gaps) / (1 + rest)) + underflow
        a.radius = np.where(finite, np.minimum(radius, a.radius), 0)


def _patterns(rules: Rules) -> list[Pattern]:
    room = Headroom.of(rules)
    p = room.accumulator_bits
    most = max(1 << (p - 6), 2)  # more terms than this leave the result undecided

    def spread(make: RowMaker, centre: float = 0, width: float = 4) -> Array:
        k = min(make.length, most)
        return make.scatter(
            make.noise(lambda count: centre + (make.rng.random(count) - 0.5) * width, k)
        )

    def counted(make: RowMaker) -> Array:
        """Terms of like weight and a result near zero, so that it shows each one."""
        k = min(make.length, room.few // 2)
        return make.scatter(make.noise(lambda count: make.rng.random(count) - 0.5 - math.log(k), k))

    def ramp(make: RowMaker, rise: float) -> Array:
        """The running maximum moves at every step, or never."""
        slope = np.linspace(-rise / 2, rise / 2, min(make.length, most)) - abs(rise) / 2
        return make.scatter(np.tile(slope.astype(rules.dtype), (make.outputs, 1)))

    def faint(make: RowMaker) -> Array:
        """A term that only just shows, which a cut-off would drop."""
        return make.plant(
            make.blank(), 0, -max(p - 6, 1) * math.log(2) * (1 - make.rng.random() / 8)
        )

    def late_start(make: RowMaker) -> Array:
        rows = spread(make)
        rows[:, : make.length - 1 - make.below(make.length // 2)] = -_INF
        return rows

    def near_zero(make: RowMaker) -> Array:
        """A result so small that adding it to 1 loses most of its bits."""
        bits = min(p * (0.6 + 0.6 * make.rng.random()), room.exponent - 3)
        return make.plant(make.blank(), 0, -bits * math.log(2))

    far = room.largest / 4
    relative = [Pattern("near zero", near_zero, Tier.CORE)] if rules.logs == "relative" else []
    return [
        Pattern("spread", spread, Tier.CORE),
        Pattern("counted", counted, Tier.CORE),
        Pattern("lone", partial(room.lone, reach=6), Tier.CORE, spots=2),
        planted("peak", partial(spread, centre=-1000), 2, tier=Tier.CORE, spots=4),
        Pattern("high", partial(spread, centre=1000), Tier.CORE),
        Pattern("low", partial(spread, centre=-1000), Tier.CORE),
        # Each exponential just fits the accumulator, but not their sum; or is just subnormal.
        Pattern("warm", partial(spread, centre=math.log(rules.working.largest) - 2.5, width=1)),
        Pattern("cool", partial(spread, centre=math.log(rules.working.smallest) + 3), Tier.MINOR),
        Pattern("highest", partial(spread, centre=far, width=far)),
        Pattern("lowest", partial(spread, centre=-3 * far, width=far)),
        Pattern("level", partial(spread, centre=-1, width=0)),
        Pattern("rising", partial(ramp, rise=12)),
        Pattern("soaring", partial(ramp, rise=3000), Tier.MINOR),
        Pattern("falling", partial(ramp, rise=-12), Tier.MINOR),
        Pattern("faint", faint),
        Pattern("late start", late_start, Tier.MINOR),
        planted("far apart", RowMaker.blank, 3 * far, -3 * far, tier=Tier.MINOR),
        constant("all -inf", -_INF),
        planted("-inf", spread, -_INF, spots=2),
        planted("inf", spread, _INF),
        planted("inf among identities", RowMaker.blank, _INF, tier=Tier.MINOR),
        planted("two infinities", spread, _INF, _INF),
        constant("all inf", _INF, Tier.MINOR),
        *relative,
        *depth_patterns(rules, math.log),
        *reproducibility_patterns(rules, normal_noise),
        *nans(spread),
    ]


class LogAdd(Reducer):
    names, aliases = ("logsumexp", "log_sum_exp"), ("log_add", "logaddexp")
    dtypes = FLOATS
    neutral = -math.inf
    fields = ARITHMETIC | {"depth", "logs"}
    options = {"initial": INITIAL, "where": WHERE, "dtype": DTYPE, "out": OUT, "upstream": UPSTREAM}
    assumed = True
    simulation = LogSumOrders()

    def default_result(self, dtype: DType) -> DType:
        return floated(dtype)

    def fold(self, rules: Rules, bits: int) -> folds.Fold:
        return folds.LogSum(bits) if bits > 53 else folds.LogSumInFloats()

    def bound(self, terms: Array, rules: Rules, rows: Rows) -> Accepted:
        return _bound(terms, rules)

    def bound_prefixes(self, terms: Array, rules: Rules) -> Accepted:
        return _bound_prefixes(as_float64(terms), rules)

    def patterns(self, rules: Rules) -> list[Pattern]:
        return _patterns(rules)

    def slopes(self, terms: list[Any], bits: int) -> slopes.Slope:
        return slopes.of_log_sum(terms, bits)

    def bound_gradient(self, rows: Array, upstream: Array, rules: Rules, axes: int) -> Accepted:
        """exp(x - y), with `y` stored as an element: an error in the exponent becomes a factor."""
        u, _, _ = limits_of_backward(rules)
        forward = _bound(rows, rules)
        assert forward.radius is not None
        y, peak = forward.value[:, None], rows.max(1, keepdims=True)
        gaps = np.maximum(rows - peak, -1600)
        weights = np.exp(gaps)
        error = forward.radius[:, None] + u * (abs(y) + abs(y - peak) + 2 * abs(gaps) + 8)
        a = Accepted(upstream * weights / weights.sum(1, keepdims=True))
        a.relative = np.expm1(np.minimum(error, 700))
        a.radius = (2 + abs(upstream)) * underflow_of_backward(rules) * (1 + a.relative)
        a.doubt = FLOAT64.unit * (rows.shape[1] * (weights > 0).mean() + 4 - gaps) * abs(a.value)
        a.undecided = a.relative > 0.5
        a.anything = ~np.isfinite(y) | (error > 1)
        return a


LOG_ADD = LogAdd("LOG_ADD")
