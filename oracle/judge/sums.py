"""The bound on a floating-point sum, of whole rows or of each of their prefixes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..arrays.dtypes import FLOAT64, Array
from ..model.rules import Rules
from .accepted import INFLATION, OWN_UNIT, Accepted, lost_below, vague, within_depth
from .grids import grid_for, lowest_bits, off_grid, split
from .tiles import Measures, count, scan, total

_HEADROOM = 2.0**64


class Measured(NamedTuple):
    m: Array  # how many terms are not zero
    mass: Array  # the sum of their magnitudes
    rounds: Array  # whether any order may round
    estimate: Accepted  # of the true sum, as yet with no bound


def bound_of_sum(s: Measured, rules: Rules) -> Accepted:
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


def _sizes(tile: Array) -> Measures:
    return count(tile != 0), total(tile), total(abs(tile))


def _sum(rows: Array, m: Array, value: Array, mass: Array, rules: Rules) -> Measured:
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
        return Measured(m, mass, rounds, Accepted(value))
    a.doubt = (m - 1) * rounds * OWN_UNIT * summed
    return Measured(m, mass, rounds, a)


def accept_sums(
    bound: Callable[[Measured, Rules], Accepted], rows: Array, rules: Rules
) -> Accepted:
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


def accept_prefix_sums(x: Array, rules: Rules) -> Accepted:
    """The sets of every prefix of float64 rows."""
    finite = np.isfinite(x)
    specials = None if finite.all() else np.where(finite, 0, x).cumsum(1)
    x = x if specials is None else np.where(finite, x, 0)
    m, value, mass = np.cumsum(x != 0, 1, np.float64), x.cumsum(1), abs(x).cumsum(1)
    reach = 0.5 * mass + 0.5 * abs(value)  # of the terms of one sign
    rounds = np.minimum.accumulate(lowest_bits(x), 1) < grid_for(reach, m, rules)
    if not rules.floating:
        rounds |= mass >= 2.0**53  # reading such integers may have rounded them already
    estimate = Accepted(value, doubt=m * rounds * OWN_UNIT * mass)
    if rules.working.precision == 53:
        # Each step's error is recovered exactly (Knuth's two-sum), and those are summed apart.
        errors, step = np.zeros_like(x), np.diff(value, axis=1)
        errors[:, 1:] = (value[:, :-1] - (value[:, 1:] - step)) + (x[:, 1:] - step)
        estimate.residual = errors.cumsum(1)
        estimate.doubt = m * rounds * OWN_UNIT * abs(errors).cumsum(1)
    a = bound_of_sum(Measured(m, mass, rounds, estimate), rules)
    growth = 1 + (m - 1 + rules.narrowing) * rounds * (rules.working.unit * INFLATION + OWN_UNIT)
    if not (reach[:, -1] * growth[:, -1] < rules.working.largest / 2).all():
        up, down = (0.5 * (mass + s * value) * growth > rules.working.largest for s in (1, -1))
        tail = 0 if specials is None else specials
        a.plus_inf, a.minus_inf = up & (tail == 0), down & (tail == 0)
        a.nan = (up | (tail == np.inf)) & (down | (tail == -np.inf))
        a.anything = np.isinf(mass + abs(value))  # our own sums overflowed
    if specials is not None:
        ordinary = specials == 0
        a.value = np.where(ordinary, a.value, specials)
        a.radius, a.doubt, a.residual = (
            None if each is None else np.where(ordinary, each, 0)
            for each in (a.radius, a.doubt, a.residual)
        )
        a.undecided = None if a.undecided is None else a.undecided & ordinary
    return a.flattened(x.shape)
