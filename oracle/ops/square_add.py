"""SQUARE_ADD, the sum of squares."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from ..arrays.dtypes import (
    FLOAT64,
    Array,
    DType,
)
from ..generate.accuracy import (
    depth_patterns,
    normal_noise,
    reproducibility_patterns,
    rounding_pattern,
)
from ..generate.integers import integer_sum_patterns
from ..generate.patterns import (
    Headroom,
    Pattern,
    RowMaker,
    Tier,
    bits_to_count,
    constant,
    planted,
    specials,
    wide_noise,
)
from ..judge import integers
from ..judge.accepted import INFLATION, OWN_UNIT, Accepted, lost_below, vague, within_depth
from ..judge.gradients import limits_of_backward, rounded
from ..judge.grids import grid_for, off_grid, split
from ..judge.tiles import Measures, count, scan, total
from ..judge.usual.drift import runs
from ..judge.usual.orders import EVERY_ORDER, Order
from ..judge.usual.simulation import Simulation, Trial
from ..judge.usual.summation import Summation, underflow
from ..model.operation import Op, widened
from ..model.rows import Rows
from ..model.rules import Rules
from ..reference import folds, slopes
from .add import ADD
from .gradients import UPSTREAM
from .options import DTYPE, OUT, WHERE
from .reducer import ARITHMETIC, Reducer


def _sizes(tile: Array) -> Measures:
    return count(tile != 0), total(tile * tile)


def _bound(rows: Array, rules: Rules) -> Accepted:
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


def _patterns(rules: Rules) -> list[Pattern]:
    room = Headroom.of(rules)
    p = room.accumulator_bits

    def dense(make: RowMaker, top: int | None = None) -> Array:
        """Exact squares, whose sum stays below `2**top`."""
        k = min(make.length, 1 << (p - 2))
        bits = min((p - bits_to_count(k)) // 2, room.bits)
        used = bits_to_count(k) + 2 * bits
        unit = 2.0 ** (((min(used, room.exponent) if top is None else top) - used) // 2)
        return make.scatter(
            make.noise(lambda count: make.signed(make.whole(count, 2.0**bits) * unit), k)
        )

    def counted(make: RowMaker) -> Array:
        """Few enough that the result's own precision shows each one."""
        return make.scatter(make.among([1, -1], min(make.length, 1 << (room.bits - 1))))

    def probe(make: RowMaker) -> Array:
        half = min((p - 2) // 2, room.exponent)
        unit = 2.0 ** min(0, room.exponent // 2 - half)
        small = make.scatter(make.among([unit, -unit], min(make.length, 1 << (p - 2))))
        return make.plant(small, unit * 2.0**half)

    def faint(make: RowMaker) -> Array:
        """Squares too small for the element type, where the accumulator can hold them."""
        least = max(rules.element.smallest / 8, rules.floor)
        unit = 2.0 ** math.ceil(math.log2(least) / 2 + 1e-9)
        return make.scatter(make.among([unit, -unit, 3 * unit], min(make.length, 1 << (p - 4))))

    return [
        Pattern("dense", dense, Tier.CORE),
        Pattern("counted", counted, Tier.CORE),
        Pattern("lone", partial(room.lone, reach=min(room.exponent // 2 - 1, 20)), Tier.CORE, 2),
        Pattern("noise", partial(wide_noise, width=room.few, reach=1), Tier.CORE, spots=3),
        Pattern("probe", probe),
        Pattern("heavy", partial(dense, top=room.exponent)),
        Pattern("faint", faint),
        Pattern("wide", partial(wide_noise, width=4, reach=room.exponent // 2 - 2), Tier.MINOR),
        Pattern("ones", lambda make: make.scatter(make.among([1], min(make.length, 1 << (p - 2))))),
        planted("overflow", RowMaker.blank, -room.largest, tier=Tier.MINOR),
        constant("negative zeros", -0.0, Tier.MINOR),
        rounding_pattern(rules, math.sqrt),
        *depth_patterns(rules, math.sqrt),
        *reproducibility_patterns(rules, normal_noise),
        *specials(dense),
    ]


class SumOfSquares(Summation):
    def operands(self, window: Array) -> Array:
        return window * window


class SquareOrders(Simulation):
    def scale(self, proven: Accepted) -> Array:
        return proven.value

    def size(self, proven: Accepted) -> Array:
        return proven.value

    def roundings(self, length: int) -> float:
        return super().roundings(length) + 2  # the square, which also doubles its term's error

    def plain_loop(self, columns: Array) -> Array:
        return np.asarray(reduce(np.add, np.square(columns)))

    def trials(self, axis_orders: Sequence[Order]) -> Iterator[Trial]:
        yield from runs(SumOfSquares, [*EVERY_ORDER, *axis_orders])
        yield partial(underflow, SumOfSquares)


def _squares(tile: Array) -> Measures:
    return (total(tile * tile),)


class SquareAdd(Reducer):
    names = ("sum_of_squares", "sum_squares", "sum_square", "sumsq", "sum_sq", "square_sum")
    aliases = ("square_add", "ss")
    fields = ARITHMETIC | {"depth", "overflow", "squares"}
    options = {"where": WHERE, "dtype": DTYPE, "out": OUT, "upstream": UPSTREAM}
    assumed = True
    simulation = SquareOrders()
    combiner = ADD

    def default_result(self, dtype: DType) -> DType:
        return widened(dtype)

    def fold(self, rules: Rules, bits: int) -> folds.Fold:
        return folds.Sum(power=2)

    def bound(self, terms: Array, rules: Rules, rows: Rows) -> Accepted:
        if rules.rounds:
            return _bound(terms, rules)
        highest = scan(_squares, terms)[0] if integers.may_misbehave(rules) else None
        return integers.accepted(scan(_squares, terms, dtype=np.int64)[0], rules, highest, highest)

    def patterns(self, rules: Rules) -> list[Pattern]:
        return _patterns(rules) if rules.floating else integer_sum_patterns(rules, squares=True)

    def misreadings(self, rules: Rules) -> Mapping[str, Op | Callable[[Array], Array]]:
        return {"the terms are not squared": ADD, "the terms are squared twice": np.square}

    def slopes(self, terms: list[Any], bits: int) -> slopes.Slope:
        return slopes.of_squares(terms, bits)

    def bound_gradient(self, rows: Array, upstream: Array, rules: Rules, axes: int) -> Accepted:
        a = rounded(2 * (rows * upstream), 1 + 2 * rules.narrowing, rules)
        a.doubt = FLOAT64.unit * abs(a.value) * (rules.element is FLOAT64)
        _, normal, largest = limits_of_backward(rules)
        peak = np.maximum(abs(a.value), 2 * np.maximum(abs(rows), abs(upstream)))
        a.anything = (peak > largest / 2) | ((abs(rows) < normal) & (rows != 0))
        return a


SQUARE_ADD = SquareAdd("SQUARE_ADD")
