"""ADD and MEAN on floats."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ..arrays.dtypes import FLOAT64, Array
from ..model.rules import Rules
from .accepted import INFLATION, OWN_UNIT, Accepted, lost_below, vague, within_depth
from .grids import grid_for, off_grid, split
from .tiles import Measures, count, scan, total

_HEADROOM = 2.0**64


class _Sum(NamedTuple):
    m: Array  # how many terms are not zero
    mass: Array  # the sum of their magnitudes
    rounds: Array  # whether any order may round
    estimate: Accepted  # of the true sum, as yet with no bound


def add(rows: Array, rules: Rules, depth: int) -> Accepted:
    return _accepted(_bound_sum, rows, rules)


def mean(rows: Array, rules: Rules, depth: int) -> Accepted:
    n = rows.shape[1]
    return _accepted(_bound_sum if n == 1 else partial(_bound_mean, n, depth), rows, rules)


def _bound_sum(s: _Sum, rules: Rules) -> Accepted:
    a = s.estimate
    if a.doubt is not None:
        u = rules.working.unit * INFLATION
        a.radius = (within_depth(s.m - 1, rules) + rules.narrowing * (1 + u)) * u * s.mass
        if rules.flushes or rules.narrowing:
            a.radius += s.m * lost_below(rules)
        a.radius *= s.rounds
        a.mass, a.size = s.mass, np.maximum(abs(a.value), s.mass / s.m)
        a.undecided = vague(a.radius, a.size, rules)
    return a


def _bound_mean(n: int, depth: int, s: _Sum, rules: Rules) -> Accepted:
    u, live = rules.working.unit * INFLATION, s.m > 0
    a = Accepted(s.estimate.value / n)
    size, mass = abs(a.value), s.mass / n
    a.doubt = OWN_UNIT * size + 2 * FLOAT64.smallest * live
    if s.estimate.doubt is not None:
        a.doubt += s.estimate.doubt / n
    if s.estimate.residual is not None:
        a.residual = s.estimate.residual / n
        a.doubt += OWN_UNIT * abs(a.residual)
    roundings = np.minimum(s.m + _roundings_on_zeros(n, rules), n)
    a.radius = (within_depth(roundings, rules) + (2 * depth + rules.narrowing)) * u * mass
    a.radius += (roundings + depth) * live * lost_below(rules)
    a.mass, a.size = mass, np.maximum(size, mass / s.m)
    a.undecided = vague(a.radius, a.size, rules)
    return a


def _roundings_on_zeros(n: int, rules: Rules) -> float:
    """What the zeros of a row cost a running mean, which rounds on them too.

    Their errors add up as a random walk until a step is only a few units in the last place, and
    from there in one direction. Truncation goes in one direction from the start.
    """
    if rules.working.truncates:
        return n
    return 8 * math.sqrt(n) + n * n * rules.working.unit


def _sizes(tile: Array) -> Measures:
    return count(tile != 0), total(tile), total(abs(tile))


def _sum(rows: Array, m: Array, value: Array, mass: Array, rules: Rules) -> _Sum:
    grid = grid_for(0.5 * mass + 0.5 * abs(value), m, rules)
    if rules.working.precision == 53:
        # A plain float64 sum errs as much as such an accumulator may, so add in two parts.
        off, high, low = scan(split, rows, grid)
        a, rounds, summed = Accepted(high, low), off != 0, np.minimum(off * grid, mass)
    else:
        a, rounds, summed = Accepted(value), off_grid(rows, grid), mass
    if not rules.floating:
        rounds |= mass >= 2.0**53  # reading such integers may have rounded them already
    if not np.count_nonzero(rounds):
        return _Sum(m, mass, rounds, Accepted(value))
    a.doubt = (m - 1) * rounds * OWN_UNIT * summed
    return _Sum(m, mass, rounds, a)


def _accepted(bound: Callable[[_Sum, Rules], Accepted], rows: Array, rules: Rules) -> Accepted:
    m, value, mass = scan(_sizes, rows)
    limit = rules.working.largest / (2 + 4 * rows.shape[1] * rules.working.unit)
    if np.maximum.reduce(mass) < limit:
        return bound(_sum(rows, m, value, mass, rules), rules)

    # Some term is infinite or NaN, or some order may overflow.
    risky, scale = np.flatnonzero(mass >= limit), np.ones(len(rows))
    if rows.dtype == np.float64 and len(risky):
        # Only a true infinity stays infinite at this scale. No term may vanish, though.
        scale[mass > FLOAT64.largest / _HEADROOM] = _HEADROOM
        small = rows / scale[:, None]
        small[(small == 0) & (rows != 0)] = FLOAT64.smallest
        m, value, mass = scan(_sizes, rows := small)
    s, finite = _sum(rows, m, value, mass, rules), np.isfinite(mass)
    a = bound(s, rules)
    a.value = np.where(finite, a.value * scale, value)
    a.residual, a.doubt, a.radius, a.mass, a.size = (
        None if each is None else np.where(finite, each * scale, 0)
        for each in (a.residual, a.doubt, a.radius, a.mass, a.size)
    )
    if len(risky):
        up, down = np.zeros((2, len(rows)), bool)
        reach = _reach(rows if len(risky) == len(rows) else rows[risky], s.rounds[risky], rules)
        up[risky], down[risky] = reach * scale[risky] > rules.working.largest
        a.plus_inf, a.minus_inf = up & finite, down & finite
        a.nan = (up | (value == np.inf)) & (down | (value == -np.inf)) & ~np.isnan(value)
    return a


def _sides(tile: Array) -> Measures:
    tile = np.where(np.isinf(tile), 0, tile)
    return count(tile > 0), count(tile < 0), total(np.maximum(tile, 0)), total(np.minimum(tile, 0))


def _reach(rows: Array, rounds: Array, rules: Rules) -> Array:
    """How far up, and how far down, a partial sum of each row's finite terms can get.

    Rounding is monotonic, so no order gets further than it would with the terms of one sign alone.
    """
    counts, sums = np.reshape(scan(_sides, rows), (2, 2, -1))
    u = rules.working.unit * INFLATION + OWN_UNIT
    reach: Array = abs(sums) * (1 + (counts - 1 + rules.narrowing) * rounds * u)
    return reach
