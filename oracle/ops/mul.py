"""MUL. Few terms of a pattern differ from 1 or -1, so that no order overflows."""

import math
from functools import partial
from typing import Any

import numpy as np

from ..arrays.dtypes import (
    FLOAT64,
    Array,
    DType,
    is_float,
    limits,
)
from ..generate.accuracy import reproducibility_patterns
from ..generate.integers import between, largest_defined
from ..generate.patterns import (
    EVERY_SEAM,
    Headroom,
    Pattern,
    RowMaker,
    Tier,
    constant,
    nans,
    planted,
)
from ..judge import integers
from ..judge.accepted import INFLATION, OWN_UNIT, Accepted
from ..judge.factors import Factors, factors, prefix_factors
from ..judge.gradients import limits_of_backward, rounded
from ..judge.tiles import fold
from ..judge.usual.products import ProductOrders
from ..model.operation import widened
from ..model.rows import Rows
from ..model.rules import Rules
from ..reference import folds, slopes
from .gradients import UPSTREAM
from .options import DTYPE, INITIAL, OUT, WHERE
from .reducer import ARITHMETIC, Reducer, exact_where_possible

_INF, _NAN = math.inf, math.nan
_SLACK = 1e-9  # in a sum of logarithms


def _bound(f: Factors, rules: Rules) -> Accepted:
    working = rules.working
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


def _float_patterns(rules: Rules) -> list[Pattern]:
    room = Headroom.of(rules)
    span = min(rules.working.max_exponent - 3, 1000)  # octaves that partial products may cover
    if rules.flushes:
        span = min(span, room.exponent - 3)

    def signs(make: RowMaker) -> Array:
        return make.among([1, -1])

    def odd(make: RowMaker) -> Array:
        k = min(make.length, int(room.accumulator_bits / math.log2(7)))
        return make.scatter(make.among([0.75, 1.25, -1.5, 0.875, 1.75], k), signs(make))

    def octaves(make: RowMaker) -> Array:
        pool = np.resize([2, -0.5, 0.5, 2, -2, 0.5], min(make.length, 2 * span - 2))
        return make.scatter(
            np.tile(make.rng.permutation(pool).astype(rules.dtype), (make.outputs, 1))
        )

    def near_one(make: RowMaker) -> Array:
        k = min(make.length, room.few)
        reach = min(0.5, span / k, 4 / math.sqrt(k))
        return make.scatter(
            make.noise(lambda count: np.exp2((2 * make.rng.random(count) - 1) * reach), k)
        )

    def there_and_back(make: RowMaker) -> Array:
        """Out of the element type's range and back, where the accumulator's is wider."""
        step = min(room.exponent - 1, span // 2)
        k = min(make.length // 2, span // step, 4)
        far = 2.0 ** (step if make.below(2) else -step)
        block = np.array([far] * k + [1 / far] * k or [far], rules.dtype)
        return make.scatter(np.tile(block, (make.outputs, 1)))

    def dense(make: RowMaker) -> Array:
        reach = min(0.5, span / make.length)
        return np.exp2(make.rng.uniform(-reach, reach, (make.outputs, make.length))).astype(
            rules.dtype
        )

    huge, tiny = 2.0**room.exponent, 2.0 ** (1 - room.exponent)
    patterns = [
        Pattern("odd", odd, Tier.CORE, spots=2),
        Pattern("octaves", octaves, Tier.CORE),
        Pattern("lone", partial(room.lone, reach=min(room.exponent - 2, 40)), Tier.CORE),
        Pattern("near one", near_one, Tier.CORE),
        Pattern("signs", signs, spots=2),
        Pattern("there and back", there_and_back, spots=2),
        constant("minus ones", -1),
        planted("barely", RowMaker.blank, 1 + 2.0 ** (1 - room.bits)),
        planted("zero", odd, 0),
        planted("negative zero", signs, -0.0, tier=Tier.MINOR),
        planted("largest", signs, room.largest, tier=Tier.MINOR),
        planted("overflow", signs, huge, huge, tier=Tier.MINOR),
        planted("underflow", signs, tiny, tiny, tier=Tier.MINOR),
        planted("zero, inf", signs, 0, _INF, spots=2),
        planted("inf, zero", signs, _INF, 0),
        planted("zero, nan", signs, 0, _NAN, spots=2),
        planted("nan, zero", signs, _NAN, 0),
        planted("inf", signs, _INF),
        planted("two infinities", signs, -_INF, _INF, tier=Tier.MINOR),
        constant("zeros", 0, Tier.MINOR),
        *reproducibility_patterns(rules, dense),
        *nans(signs),
    ]
    if not (rules.flushes or rules.narrowing):
        patterns += [
            planted("subnormal term", signs, 3 * rules.element.smallest, huge),
            planted("subnormal result", signs, tiny, 0.375, tier=Tier.MINOR),
        ]
    return patterns


def _integer_patterns(rules: Rules) -> list[Pattern]:
    least, greatest = map(int, limits(rules.dtype))
    ceiling = largest_defined(rules)
    if rules.dtype.kind == "b":
        return [
            constant("ones", 1, Tier.CORE),
            planted("lone", RowMaker.blank, 0, tier=Tier.CORE, spots=EVERY_SEAM),
        ]

    def signs(make: RowMaker) -> Array:
        return make.among([1, max(least, -1) or 1])

    def few(make: RowMaker) -> Array:
        k = min(make.length, int(math.log(ceiling or 2**62, 7)))
        return make.scatter(between(make, 2, 7, k), signs(make))

    def odd(make: RowMaker) -> Array:
        """Odd factors never wrap to zero, so each one shows at any length."""
        rows = between(make, least, greatest)
        rows |= 1
        return rows

    top = min(greatest, ceiling or greatest)
    defined = [
        Pattern("few", few, Tier.CORE),
        planted("lone", signs, top, tier=Tier.CORE, spots=2),
        planted("zero", few, 0, spots=2),
        planted("high half", signs, min(1 << 4 * rules.dtype.itemsize, top)),
        Pattern("signs", signs),
    ]
    if ceiling is not None:
        return defined
    return [
        Pattern("odd", odd, Tier.CORE),
        *defined,
        constant("greatest", greatest, Tier.MINOR),
        constant("twos", 2, Tier.MINOR),
        planted("least", odd, least or greatest - 1, tier=Tier.MINOR),
    ]


class Mul(Reducer):
    names, aliases = ("prod", "product"), ("mul", "multiply")
    neutral = 1
    fields = ARITHMETIC | {"overflow"}  # it has no depth: every order suffers every rounding
    options = {"initial": INITIAL, "where": WHERE, "dtype": DTYPE, "out": OUT, "upstream": UPSTREAM}
    assumed = True
    simulation = ProductOrders()

    def default_result(self, dtype: DType) -> DType:
        return widened(dtype)

    def fold(self, rules: Rules, bits: int) -> folds.Fold:
        if is_float(rules.result):
            return folds.Product(max(bits, 128))  # each term costs a cut
        return folds.Running(1, lambda product, term: product * term % 2**64)

    def bound(self, terms: Array, rules: Rules, rows: Rows) -> Accepted:
        if rules.rounds:
            return _bound(factors(terms, rules.working.precision), rules)
        highest = lowest = None
        if integers.may_misbehave(rules):
            highest = fold(np.multiply, np.maximum(abs(terms.astype(np.float64)), 1), 1, np.float64)
            lowest = -highest * (terms < 0).any(1)
        return integers.accepted(fold(np.multiply, terms, 1, np.int64), rules, highest, lowest)

    def bound_prefixes(self, terms: Array, rules: Rules) -> Accepted:
        if rules.rounds:
            precision = rules.working.precision
            whole = _bound(factors(terms, precision), rules)
            return exact_where_possible(
                whole, np.multiply, terms, lambda x: _bound(prefix_factors(x, precision), rules)
            )
        highest = lowest = None
        if integers.may_misbehave(rules):
            highest = np.maximum(abs(terms.astype(np.float64)), 1).cumprod(1)
            lowest = -highest * np.logical_or.accumulate(terms < 0, 1)
        wrapped = terms.cumprod(1, np.int64)
        return integers.accepted(wrapped, rules, highest, lowest).flattened(terms.shape)

    def patterns(self, rules: Rules) -> list[Pattern]:
        return _float_patterns(rules) if rules.floating else _integer_patterns(rules)

    def slopes(self, terms: list[Any], bits: int) -> slopes.Slope:
        return slopes.of_product(terms, bits)

    def bound_gradient(self, rows: Array, upstream: Array, rules: Rules, axes: int) -> Accepted:
        """The product of the other terms, whether by two scans or by dividing the whole."""
        _, normal, largest = limits_of_backward(rules)
        zero = rows == 0
        ordinary = np.where(zero, 1, rows)
        f = factors(ordinary, 53)
        whole = np.ldexp(
            f.fraction * (1 + f.correction), np.clip(f.exponent, -4000, 4000).astype(int)
        )
        alive = zero.sum(1, keepdims=True) == zero
        roundings = (f.rough[:, None] + 2 * max(axes, 1)) * (1 + rules.narrowing)
        a = rounded(upstream * (whole[:, None] / ordinary) * alive, roundings, rules)
        assert a.relative is not None
        a.doubt = FLOAT64.unit * abs(a.value) * np.minimum(f.rough[:, None], 3)
        reach = (f.up - f.down)[:, None] + abs(np.log2(abs(upstream) + (upstream == 0))) + 2
        a.anything = (reach > min(math.log2(largest), -math.log2(normal))) | (
            f.special[:, None] != 1
        )
        a.undecided = (a.relative > 0.5) & alive
        return a


MUL = Mul("MUL")
