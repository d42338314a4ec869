"""MUL on floats."""

import math

import numpy as np

from ..arrays.dtypes import FLOAT64, Array
from ..model.rules import Rules
from .accepted import INFLATION, OWN_UNIT, Accepted
from .factors import Factors
from .factors import factors as factors

_SLACK = 1e-9  # in a sum of logarithms


def multiply(rows: Array, rules: Rules, depth: int) -> Accepted:
    working = rules.working
    f = factors(rows, working.precision)
    value = np.ldexp(f.fraction, np.minimum(np.maximum(f.exponent, -4000), 4000).astype(np.int32))
    rough, rounds = f.rough, f.odd >= 2.0**working.precision
    if not rules.floating:  # reading a large integer may have rounded it, even to a power of two
        rough, rounds = f.active, rounds | (f.up > 52.5)
    a = Accepted(value)
    drift = np.zeros(1)
    if np.count_nonzero(rounds):
        roundings = (rough * (1 + rules.narrowing) - 1) * rounds
        drift = np.minimum(roundings * math.log1p(working.unit * INFLATION), 700)
        a.relative, a.sign = np.expm1(drift), np.sign(f.fraction)
        a.undecided = a.relative > 0.5
        a.doubt = abs(value) * (roundings * OWN_UNIT)
        if working.precision == 53:
            a.residual = value * f.correction
            a.doubt *= 2.0**-20
    reach = np.maximum.reduce(f.up - f.down) + 3 * np.maximum.reduce(drift)
    # Keep so far from the bottom that not even the correction underflows.
    room = min(math.log2(working.largest), -_bottom(rules), 900) - 1
    if reach > room or np.count_nonzero(f.special != 1):
        _leave_the_range(a, f, rounds, drift / math.log(2), rules)
    return a


def _bottom(rules: Rules) -> float:
    """log2 of the magnitude under which a product loses more than a rounding."""
    return math.log2(max(rules.floor, rules.working.smallest_normal))


def _leave_the_range(a: Accepted, f: Factors, rounds: Array, drift: Array, rules: Rules) -> None:
    """Amend `a` for zeros, infinities and NaN, and for orders that overflow or underflow.

    Rounding moves a partial product by at most `drift` octaves.
    """
    drift = drift + _SLACK * (1 + f.up - f.down)
    highest, lowest, floor = f.up + drift, f.down - 2 * drift, math.log2(rules.floor)
    # One term alone is safe, unless it is converted or flushed on its way in.
    over = (f.rising + rules.narrowing > 1) & (highest > math.log2(rules.working.largest))
    under = (f.active + (rules.narrowing or rules.flushes) > 1) & (lowest < _bottom(rules))
    if not rules.flushes:  # a subnormal loses nothing while its lowest bit fits
        under &= rounds | (f.down - np.log2(f.odd) < floor - 0.5)
    # Each step may lose a floor, which the terms still to come then multiply.
    lost = np.log2(f.active * (1 + rules.narrowing)) + floor
    vanishes = under & (lowest < lost)

    ordinary, a.sign = f.special == 1, np.sign(f.fraction)
    a.radius = _only(ordinary & under, np.exp2(lost + highest))
    a.relative = _only(ordinary, a.relative)
    finite = ordinary & np.isfinite(a.value)
    a.residual = None if a.residual is None else _only(finite, a.residual)
    a.doubt = _only(finite, a.doubt) + _only(ordinary & (rounds | under), 2 * FLOAT64.smallest)
    # Where the set reaches down to zero, an estimate that overflowed would only hide that.
    unbounded = (a.relative >= 1) | np.isinf(a.radius)
    a.value = np.where(unbounded & ~finite, a.sign * FLOAT64.largest, a.value)
    a.value = np.where(ordinary, a.value, a.sign * f.special)

    overflows = over & ordinary
    a.plus_inf, a.minus_inf = overflows & (a.sign > 0), overflows & (a.sign < 0)
    a.nan = (over | (f.special == np.inf)) & (vanishes | (f.special == 0)) & ~np.isnan(f.special)
    wide = a.radius > np.maximum(0.5 * abs(a.value), 16 * f.active * rules.floor)
    a.undecided = wide | (a.relative > 0.5) | (a.nan & ordinary)


def _only(where: Array, values: Array | float | None) -> Array:
    return np.where(where, 0.0 if values is None else values, 0.0)
