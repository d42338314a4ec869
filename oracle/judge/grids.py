"""Whether a sum is exact in every order: it is when all its terms lie on one coarse enough grid."""

import numpy as np

from ..arrays.dtypes import FLOAT32, FLOAT64, Array
from ..model.rules import Rules
from .accepted import OWN_UNIT
from .tiles import Measures, count, scan, total

_EXPONENT_BITS = 0x7FF << 52


def grid_for(peak: Array, m: Array, rules: Rules) -> Array:
    """The finest power of two whose multiples up to `peak` all survive in the accumulator."""
    precision = rules.working.precision
    # At 53 bits `peak` is itself a rounded sum of `m` terms, so lean the safe way.
    peak = peak * (1 + 4 * OWN_UNIT * m if precision == 53 else 1 - 2 * FLOAT64.unit)
    leading = (np.minimum(peak, FLOAT64.largest).view(np.int64) & _EXPONENT_BITS).view(np.float64)
    grid: Array = np.maximum(leading * 2.0 ** (1 - precision), rules.floor)
    return grid


def _snapped(tile: Array, grid: Array) -> Array:
    steps: Array = tile / grid[:, None]
    np.trunc(steps, out=steps)
    steps *= grid[:, None]
    return steps


def off_grid(rows: Array, grid: Array) -> Array:
    """Which rows have a term that is no multiple of `grid`."""

    def measure(tile: Array, grid: Array) -> Measures:
        return (np.logical_or.reduce(_snapped(tile, grid) != tile, 1),)

    dtype = np.float64 if rows.itemsize == 8 else np.float32  # scaling is exact in either
    if dtype is np.float32:
        grid = np.maximum(grid, FLOAT32.smallest).astype(dtype)
    return scan(measure, rows, grid, dtype=dtype)[0].astype(bool, copy=False)


def split(tile: Array, grid: Array) -> Measures:
    """How many terms are off the grid, and the sum in two parts: one exact, one tiny."""
    part = _snapped(tile, grid)
    high = total(part)
    np.subtract(tile, part, out=part)
    return count(part != 0), high, total(part)


def lowest_bits(x: Array) -> Array:
    """The largest power of two that divides each float64; infinity for zero and for specials."""
    bits = x.view(np.uint64)
    without = (bits & (bits - np.uint64(1))).view(np.float64)
    is_power = bits << np.uint64(12) == 0
    lowest: Array = np.where(is_power, abs(x), abs(x - without))
    lowest[(x == 0) | ~np.isfinite(x)] = np.inf
    return lowest
