"""Patterns for ADD, MEAN and SQUARE_ADD on floats. Most are exact in any order."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from ..arrays.dtypes import Array
from ..model.rules import Rules
from .accuracy import (
    cancelling_noise,
    depth_patterns,
    normal_noise,
    reproducibility_patterns,
    rounding_pattern,
)
from .patterns import Headroom, Pattern, RowMaker, Tier, constant, nans, planted

_INF = math.inf


def _bits(count: float) -> int:
    return math.ceil(math.log2(count))


def _wide(make: RowMaker, width: int, reach: int) -> Array:
    """Full-precision values of either sign, with exponents spread within `reach`."""

    def draw(k: int) -> Array:
        return make.signed(np.exp2((2 * make.rng.random(k) - 1) * reach))

    return make.scatter(make.noise(draw, min(make.length, width)))


def sum_patterns(rules: Rules, *, divides: bool = False) -> list[Pattern]:
    """With `divides` no result is exact, so rows hold few enough terms for each to show."""
    room = Headroom.of(rules)
    p = room.accumulator_bits
    most = room.few if divides else 1 << (p - 2)

    def magnitude(make: RowMaker, bits: int = room.bits) -> tuple[int, int]:
        """How many terms to use, and the most bits each can have for an exact sum."""
        k = min(make.length, most)
        return k, min(p - _bits(k), bits)

    def positive(make: RowMaker, sign: int = 1) -> Array:
        k, bits = magnitude(make)
        bits = (bits, min(bits, 4))[make.below(2)]
        unit = sign * 2.0 ** min(0, room.exponent - _bits(k) - bits)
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
        return cancelling(make, k, bits, 2.0 ** min(0, room.exponent - _bits(k) - bits))

    def probe(make: RowMaker) -> Array:
        """Small terms between two huge ones, which any narrower accumulator loses."""
        k = min(make.length, 9 if divides else 1 << (p - 4))
        gap = min(p - (8 if divides else 1), 2 * room.exponent - 2)
        top = min(max(gap, 2), room.exponent - (rules.working.max_exponent == room.exponent))
        return make.plant(cancelling(make, k, 2, 2.0 ** (top - max(gap, 2))), 2.0**top, -(2.0**top))

    def heavy(make: RowMaker, second_half: int) -> Array:
        """As large as the accumulator can sum, which a narrower partial result cannot hold."""
        k = min(make.length, most)
        size = 2.0 ** min(room.exponent, rules.working.max_exponent - _bits(k))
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
        Pattern("noise", partial(_wide, width=room.few, reach=1)),
        Pattern("wide", partial(_wide, width=4, reach=room.exponent - 3), Tier.MINOR),
        Pattern("uniform", uniform),
        Pattern("ones", lambda make: make.scatter(make.among([1], min(make.length, 1 << (p - 2))))),
        planted("largest", RowMaker.blank, -room.largest, tier=Tier.MINOR),
        planted("overflow", RowMaker.blank, room.largest, room.largest, tier=Tier.MINOR),
        constant("negative zeros", -0.0, Tier.MINOR),
        rounding_pattern(rules, float),
        *depth_patterns(rules, float, cancels=True),
        *reproducibility_patterns(rules, cancelling_noise),
        *_specials(positive),
    ]
    if not (rules.flushes or rules.narrowing):
        patterns.append(Pattern("subnormal", subnormal))
    return patterns


def square_patterns(rules: Rules) -> list[Pattern]:
    room = Headroom.of(rules)
    p = room.accumulator_bits

    def dense(make: RowMaker, top: int | None = None) -> Array:
        """Exact squares, whose sum stays below `2**top`."""
        k = min(make.length, 1 << (p - 2))
        bits = min((p - _bits(k)) // 2, room.bits)
        used = _bits(k) + 2 * bits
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
        Pattern("noise", partial(_wide, width=room.few, reach=1), Tier.CORE, spots=3),
        Pattern("probe", probe),
        Pattern("heavy", partial(dense, top=room.exponent)),
        Pattern("faint", faint),
        Pattern("wide", partial(_wide, width=4, reach=room.exponent // 2 - 2), Tier.MINOR),
        Pattern("ones", lambda make: make.scatter(make.among([1], min(make.length, 1 << (p - 2))))),
        planted("overflow", RowMaker.blank, -room.largest, tier=Tier.MINOR),
        constant("negative zeros", -0.0, Tier.MINOR),
        rounding_pattern(rules, math.sqrt),
        *depth_patterns(rules, math.sqrt),
        *reproducibility_patterns(rules, normal_noise),
        *_specials(dense),
    ]


def _specials(background: Callable[[RowMaker], Array]) -> list[Pattern]:
    return [
        *nans(background),
        planted("inf", background, _INF, spots=2),
        planted("-inf", background, -_INF),
        planted("both infinities", background, _INF, -_INF, spots=2),
        planted("two infinities", background, _INF, _INF, tier=Tier.MINOR),
        constant("all -inf", -_INF, Tier.MINOR),
    ]
