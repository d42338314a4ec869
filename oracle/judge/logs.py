"""LOG_ADD."""

import math

import numpy as np

from ..arrays.dtypes import FLOAT64, Array
from ..model.rules import Rules
from .accepted import INFLATION, Accepted, within_depth
from .grids import split
from .selections import extreme
from .tiles import Measures, count, scan, total

_FAINTEST = -700
"""A gap below this is as good as infinite, and exp is slow where it underflows."""

_GRID = 2.0**-24  # on which any number of weights up to 1 add up exactly


def _weights(tile: Array, peak: Array) -> Measures:
    gaps = tile - peak[:, None]
    gaps[gaps < _FAINTEST] = _FAINTEST
    return count(tile != -np.inf), total(np.exp(gaps, out=gaps))


def log_add(rows: Array, rules: Rules, depth: int) -> Accepted:
    working = rules.working
    peak = extreme(np.maximum, rows, -np.inf).astype(np.float64)
    finite = np.isfinite(peak)
    m, weight = scan(_weights, rows, peak)
    value = np.where(finite, peak + np.log(weight), peak)
    size = np.where(finite, np.maximum(abs(value), abs(peak)), 0)
    m *= finite
    a = Accepted(value, doubt=FLOAT64.unit * (5 * m + size))
    error = (within_depth(m, rules) + (1 + rules.narrowing) * finite) * working.unit * INFLATION
    a.radius = error * (size + 8)
    if rules.logs == "relative" or rules.most_roundings:
        _sharpen(a, rows, peak, m, error, rules)
    if rules.flushes:
        a.radius += 2 * rules.floor * finite
    a.undecided = a.radius > 0.5 * np.maximum(size, 1)
    if rules.narrowing or 2 * rows.shape[1] > working.largest:
        # The sum of the weights can overflow, and so can a term on its way in.
        a.plus_inf = finite & ((2 * m > working.largest) | (peak > working.largest))
        a.minus_inf = finite & (peak < -working.largest)
    return a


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
