"""SQUARE_ADD on floats."""

import numpy as np

from ..arrays.dtypes import FLOAT64, Array
from ..model.rules import Rules
from .accepted import INFLATION, OWN_UNIT, Accepted, lost_below, vague, within_depth
from .grids import grid_for, off_grid, split
from .tiles import Measures, count, scan, total


def _sizes(tile: Array) -> Measures:
    return count(tile != 0), total(tile * tile)


def square_add(rows: Array, rules: Rules, depth: int) -> Accepted:
    working = rules.working
    m, value = scan(_sizes, rows)
    grid = grid_for(value, m, rules)
    # The squares are on a grid when the terms are on the next power of two from its root.
    rounds = off_grid(rows, np.ldexp(1.0, np.frexp(grid)[1] // 2))
    if not rules.floating:
        rounds |= value >= 2.0**106  # reading such integers may have rounded them already
    if rules.squares == "scaled":
        rounds = m > 0
    calm = np.maximum.reduce(value) < working.largest / (2 + 4 * rows.shape[1] * working.unit)
    if calm and not np.count_nonzero(rounds):
        return Accepted(value)

    finite = in_reach = np.isfinite(value)
    if not calm and rows.dtype == np.float64 and np.isinf(value).any():
        # Our order overflowed. Another need not, unless it would with room to spare.
        in_reach = np.isfinite(scan(lambda tile: _sizes(0.5 * tile), rows)[1])
        rounds |= ~finite
    m = m * (rounds & in_reach)
    u = working.unit * INFLATION
    radius = m * lost_below(rules)
    a = Accepted(value, radius=radius, sign=np.ones(len(rows)))
    steps = within_depth(m - 1, rules) + 1  # the square is one more
    a.relative = steps * u
    if rules.squares == "scaled":  # a new scale rounds a ratio, its square and a product
        a.relative = np.expm1(np.minimum((5 * steps + 2 * (m > 0)) * u, 700))
    if rules.narrowing:  # a factor of (1 + u) ** 2 on each square
        a.relative += (2 + u) * u * (1 + a.relative) * (m > 0)
    known = value if calm else np.where(finite, value, 0)
    underflow = np.ceil(m / 2) * FLOAT64.smallest if rows.itemsize == 8 else 0
    a.doubt = m * OWN_UNIT * known + underflow
    if working.precision == 53 and np.count_nonzero(m):
        _, high, low = scan(lambda tile, grid: split(tile * tile, grid), rows, grid)
        usable = np.isfinite(high) & finite
        a.value, a.residual = np.where(usable, high, value), np.where(usable, low, 0)
        # Each square was rounded, and so was the sum of the tiny parts.
        fine = OWN_UNIT * (known * (m > 0) + m * np.minimum(m * grid, known)) + underflow
        a.doubt = np.where(usable, fine, a.doubt)
    a.undecided = (a.relative > 0.5) | vague(radius, value, rules)
    if not calm:
        a.plus_inf = in_reach & (value * (1 + a.relative + m * OWN_UNIT) > working.largest)
    return a
