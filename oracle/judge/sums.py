"""ADD, MEAN and SQUARE_ADD on floats."""

import numpy as np

from ..contract import Terms
from ..dtypes import FLOAT64, Array
from .accepted import INFLATION, Accepted
from .tiles import Measures, count, scan, total

_U = FLOAT64.unit * INFLATION  # the rounding error of our own estimates
_HEADROOM = 2.0**64


def _sizes(tile: Array) -> Measures:
    return count(tile != 0), total(tile), total(abs(tile))


def _square_sizes(tile: Array) -> Measures:
    return count(tile != 0), total(tile * tile)


def _snapped(tile: Array, grid: Array) -> Array:
    steps: Array = tile / grid[:, None]
    np.rint(steps, out=steps)
    steps *= grid[:, None]
    return steps


def _off_grid(tile: Array, grid: Array) -> Measures:
    """How many terms are no multiple of `grid`."""
    return (count(_snapped(tile, grid) != tile),)


def _split(tile: Array, grid: Array) -> Measures:
    """`_off_grid`, then the sum in two parts: one on the grid and exact, one tiny."""
    part = _snapped(tile, grid)
    high = total(part)
    np.subtract(tile, part, out=part)
    return count(part != 0), high, total(part)


def _grid(peak: Array, m: Array, terms: Terms) -> Array:
    """The finest power of two whose multiples up to `peak` all survive in the accumulator."""
    precision = terms.working.precision
    # At 53 bits `peak` is itself rounded, so lean the safe way.
    peak = peak * (1 + 4 * _U * m if precision == 53 else 1 - 2 * FLOAT64.unit)
    exponent = np.frexp(np.minimum(peak, FLOAT64.largest))[1]
    grid: Array = np.maximum(np.ldexp(2.0**-precision, exponent), terms.floor)
    return grid


def _lost_below(terms: Terms) -> float:
    """The most that one term and its step lose to underflow or flushing."""
    return terms.floor * (1 + terms.flushes)


def add(rows: Array, terms: Terms, depth: int) -> Accepted:
    return _signed_sum(rows, terms, None)


def mean(rows: Array, terms: Terms, depth: int) -> Accepted:
    return _signed_sum(rows, terms, max(depth, 1))


def _signed_sum(rows: Array, terms: Terms, divisions: int | None) -> Accepted:
    m, value, mass = scan(_sizes, rows)
    u = terms.working.unit * INFLATION
    calm = np.maximum.reduce(mass) * (1 + (rows.shape[1] + 1) * u) < terms.working.largest
    scale: Array | None = None
    if not calm and rows.dtype == np.float64 and np.isinf(mass).any():
        # Only a true infinity stays infinite at this scale. No term may vanish, though.
        scale = np.where(np.isinf(mass), _HEADROOM, 1.0)
        small = rows / scale[:, None]
        rows = np.where((small == 0) & (rows != 0), FLOAT64.smallest, small)
        m, value, mass = scan(_sizes, rows)
    grid = _grid(0.5 * mass + 0.5 * abs(value), m, terms)
    steps = np.maximum(m - 1, 0)
    a = Accepted(value)
    if terms.working is FLOAT64:
        off_grid, a.value, a.residual = scan(_split, rows, grid)
        a.doubt = steps * _U * np.minimum(off_grid * grid, 2 * mass)
    else:
        (off_grid,) = scan(_off_grid, rows, grid)
        a.doubt = steps * _U * mass * (off_grid > 0)
    if calm and divisions is None and not np.count_nonzero(off_grid):
        return Accepted(value)

    roundings = (steps + terms.narrowing * (1 + u)) * (off_grid > 0)
    if divisions is None:
        a.radius = roundings * u * mass
        if terms.flushes or terms.narrowing:
            a.radius += m * _lost_below(terms) * (off_grid > 0)
        typical = mass / m
    else:
        n = rows.shape[1]
        roundings = m + (2 * divisions + terms.narrowing)
        a.value = a.value / n
        a.residual = None if a.residual is None else a.residual / n
        a.doubt = a.doubt / n + _U * abs(a.value) + FLOAT64.smallest
        a.radius = roundings * u * (mass / n) + (m + divisions) * _lost_below(terms)
        typical = mass / m / n
    a.undecided = _vague(a.radius, np.maximum(abs(a.value), typical), terms)
    if not calm:
        _leave_the_range(a, rows, value, mass, 1 + roundings * u, scale, terms)
    return a


def _leave_the_range(
    a: Accepted,
    rows: Array,
    value: Array,
    mass: Array,
    growth: Array,
    scale: Array | None,
    terms: Terms,
) -> None:
    """Amend `a` for infinite and NaN terms, and for orders that overflow."""
    finite, infinite = np.isfinite(mass), np.flatnonzero(np.isinf(value))
    positive, negative = 0.5 * mass + 0.5 * value, 0.5 * mass - 0.5 * value
    if len(infinite):
        part = rows[infinite]
        _, signed, size = scan(_sizes, np.where(np.isfinite(part), part, 0))
        positive[infinite], negative[infinite] = 0.5 * (size + signed), 0.5 * (size - signed)
    largest = terms.working.largest / (1 if scale is None else scale)
    up, down = positive * growth > largest, negative * growth > largest
    a.plus_inf, a.minus_inf = up & finite, down & finite
    a.nan = (up | (value == np.inf)) & (down | (value == -np.inf))
    for name in ("value", "residual", "doubt", "radius"):
        if (each := getattr(a, name)) is not None:
            each = each if scale is None else each * scale
            setattr(a, name, np.where(finite, each, value if name == "value" else 0))


def square_add(rows: Array, terms: Terms, depth: int) -> Accepted:
    m, value = scan(_square_sizes, rows)
    u = terms.working.unit * INFLATION
    grid = _grid(value, m, terms)
    # The squares are on a grid when the terms are on the next power of two from its root.
    (off_grid,) = scan(_off_grid, rows, np.ldexp(1.0, np.frexp(grid)[1] // 2))
    calm = np.maximum.reduce(value) * (1 + (rows.shape[1] + 3) * u) < terms.working.largest
    if calm and not np.count_nonzero(off_grid):
        return Accepted(value)
    finite = np.isfinite(value)
    m = m * ((off_grid > 0) & finite)
    a = Accepted(value, radius=m * _lost_below(terms))
    a.relative = (m + 2 * terms.narrowing * (1 + u) * (m > 0)) * u
    known = np.where(finite, value, 0)
    a.doubt = m * _U * known
    if terms.working is FLOAT64 and m.any():
        _, high, low = scan(lambda tile, grid: _split(tile * tile, grid), rows, grid)
        a.value = np.where(finite & np.isfinite(high), high, value)
        a.residual = np.where(finite & np.isfinite(high), low, 0)
        a.doubt = _U * (known * (m > 0) + m * m * grid) + np.ceil(m / 2) * FLOAT64.smallest
    a.undecided = (a.relative > 0.5) | _vague(a.radius, value, terms)
    if not calm:
        a.plus_inf = value * (1 + a.relative) > terms.working.largest
    return a


def _vague(radius: Array, size: Array, terms: Terms) -> Array:
    """Whether an interval is as wide as what it is about, and not just a few subnormals wide."""
    vague: Array = radius > np.maximum(0.5 * size, 16 * terms.floor)
    return vague
