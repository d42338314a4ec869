"""ADD. Most of its patterns are exact in any order."""

from collections.abc import Iterator, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from ..arrays.dtypes import Array, DType
from ..generate.accuracy import (
    cancelling_noise,
    depth_patterns,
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
from ..judge.accepted import Accepted
from ..judge.gradients import rounded
from ..judge.sums import accept_prefix_sums, accept_sums, bound_of_sum
from ..judge.tiles import scan, total
from ..judge.usual.drift import runs
from ..judge.usual.orders import EVERY_ORDER, Order
from ..judge.usual.simulation import Simulation, Trial
from ..judge.usual.summation import Summation, underflow
from ..model.operation import widened
from ..model.rows import Rows
from ..model.rules import Rules
from ..reference import folds, slopes
from .gradients import UPSTREAM
from .options import DTYPE, INITIAL, OUT, WHERE
from .reducer import ARITHMETIC, Reducer, exact_where_possible


def sum_patterns(rules: Rules, *, divides: bool = False) -> list[Pattern]:
    """With `divides` no result is exact, so rows hold few enough terms for each to show."""
    room = Headroom.of(rules)
    p = room.accumulator_bits
    most = room.few if divides else 1 << (p - 2)

    def magnitude(make: RowMaker, bits: int = room.bits) -> tuple[int, int]:
        """How many terms to use, and the most bits each can have for an exact sum."""
        k = min(make.length, most)
        return k, min(p - bits_to_count(k), bits)

    def positive(make: RowMaker, sign: int = 1) -> Array:
        k, bits = magnitude(make)
        bits = (bits, min(bits, 4))[make.below(2)]
        unit = sign * 2.0 ** min(0, room.exponent - bits_to_count(k) - bits)
        return make.scatter(make.noise(lambda count: make.whole(count, 2.0**bits) * unit, k))

    def cancelling(make: RowMaker, k: int, bits: int, unit: float) -> Array:
        half = make.noise(
            lambda count: make.signed(make.whole(count, 2.0**bits) * unit), (k + 1) // 2
        )
        shift = make.below(k // 2)
        # Flipping the sign bit is much faster than negating the 16-bit types.
        sign = np.array(-0.0, rules.dtype).view(f"u{half.itemsize}")
        mirror = (half[:, : k // 2].view(sign.dtype) ^ sign).view(rules.dtype)
        return make.scatter(np.concatenate([half, mirror[:, shift:], mirror[:, :shift]], 1))

    def balanced(make: RowMaker) -> Array:
        """A total near zero, so that even a 16-bit result shows every term."""
        k, bits = magnitude(make)
        return cancelling(make, k, bits, 2.0 ** min(0, room.exponent - bits_to_count(k) - bits))

    def probe(make: RowMaker) -> Array:
        """Small terms between two huge ones, which any narrower accumulator loses."""
        k = min(make.length, 9 if divides else 1 << (p - 4))
        gap = min(p - (8 if divides else 1), 2 * room.exponent - 2)
        top = min(max(gap, 2), room.exponent - (rules.working.max_exponent == room.exponent))
        return make.plant(cancelling(make, k, 2, 2.0 ** (top - max(gap, 2))), 2.0**top, -(2.0**top))

    def heavy(make: RowMaker, second_half: int) -> Array:
        """As large as the accumulator can sum, which a narrower partial result cannot hold."""
        k = min(make.length, most)
        size = 2.0 ** min(room.exponent, rules.working.max_exponent - bits_to_count(k))
        block = np.full((make.outputs, k), size, rules.dtype)
        block[:, (k + 1) // 2 :] = second_half * size
        return make.scatter(block)

    def subnormal(make: RowMaker) -> Array:
        k, bits = magnitude(make, room.bits - 1)
        bits, unit = room.bits - 1 if divides else bits, rules.element.smallest
        return make.scatter(make.noise(lambda count: make.whole(count, 2.0**bits - 1) * unit, k))

    def uniform(make: RowMaker) -> Array:
        return make.scatter(make.noise(make.rng.random, min(make.length, 1 << (p - 4))))

    patterns = [
        Pattern("balanced", balanced, Tier.CORE),
        Pattern("positive", positive, Tier.CORE),
        Pattern("lone", partial(room.lone, reach=min(room.exponent - 2, 40)), Tier.CORE),
        Pattern("probe", probe, Tier.CORE, spots=2),
        Pattern("negative", partial(positive, sign=-1)),
        Pattern("heavy halves", partial(heavy, second_half=-1)),
        Pattern("heavy", partial(heavy, second_half=1)),
        Pattern("noise", partial(wide_noise, width=room.few, reach=1)),
        Pattern("wide", partial(wide_noise, width=4, reach=room.exponent - 3), Tier.MINOR),
        Pattern("uniform", uniform),
        Pattern("ones", lambda make: make.scatter(make.among([1], min(make.length, 1 << (p - 2))))),
        planted("largest", RowMaker.blank, -room.largest, tier=Tier.MINOR),
        planted("overflow", RowMaker.blank, room.largest, room.largest, tier=Tier.MINOR),
        constant("negative zeros", -0.0, Tier.MINOR),
        rounding_pattern(rules, float),
        *depth_patterns(rules, float, cancels=True),
        *reproducibility_patterns(rules, cancelling_noise),
        *specials(positive),
    ]
    if not (rules.flushes or rules.narrowing):
        patterns.append(Pattern("subnormal", subnormal))
    return patterns


class SumOrders(Simulation):
    def scale(self, proven: Accepted) -> Array:
        assert proven.mass is not None
        return proven.mass

    def size(self, proven: Accepted) -> Array:
        assert proven.size is not None
        return proven.size

    def plain_loop(self, columns: Array) -> Array:
        return np.asarray(reduce(np.add, columns))

    def trials(self, axis_orders: Sequence[Order]) -> Iterator[Trial]:
        yield from runs(Summation, [*EVERY_ORDER, *axis_orders])
        yield partial(underflow, Summation)


class Add(Reducer):
    names, aliases = ("sum",), ("add",)
    fields = ARITHMETIC | {"depth", "overflow"}
    options = {"initial": INITIAL, "where": WHERE, "dtype": DTYPE, "out": OUT, "upstream": UPSTREAM}
    assumed = True
    simulation = SumOrders()

    def default_result(self, dtype: DType) -> DType:
        return widened(dtype)

    def fold(self, rules: Rules, bits: int) -> folds.Fold:
        return folds.Sum()

    def bound(self, terms: Array, rules: Rules, rows: Rows) -> Accepted:
        if rules.rounds:
            return accept_sums(bound_of_sum, terms, rules)
        highest = lowest = None
        if integers.may_misbehave(rules):
            highest, lowest = scan(
                lambda t: (total(np.maximum(t, 0)), total(np.minimum(t, 0))), terms
            )
        (wrapped,) = scan(lambda tile: (total(tile),), terms, dtype=np.int64)
        return integers.accepted(wrapped, rules, highest, lowest)

    def bound_prefixes(self, terms: Array, rules: Rules) -> Accepted:
        if rules.rounds:
            whole = accept_sums(bound_of_sum, terms, rules)
            return exact_where_possible(
                whole, np.add, terms, partial(accept_prefix_sums, rules=rules)
            )
        highest = lowest = None
        if integers.may_misbehave(rules):
            x = terms.astype(np.float64)
            highest, lowest = np.maximum(x, 0).cumsum(1), np.minimum(x, 0).cumsum(1)
        wrapped = terms.cumsum(1, np.int64)
        return integers.accepted(wrapped, rules, highest, lowest).flattened(terms.shape)

    def patterns(self, rules: Rules) -> list[Pattern]:
        return sum_patterns(rules) if rules.floating else integer_sum_patterns(rules)

    def slopes(self, terms: list[Any], bits: int) -> slopes.Slope:
        return slopes.of_sum(terms, bits)

    def bound_gradient(self, rows: Array, upstream: Array, rules: Rules, axes: int) -> Accepted:
        if rules.narrowing or rules.flushes:
            return rounded(upstream, rules.narrowing, rules)
        return Accepted(upstream)


ADD = Add("ADD")
