"""Patterns for ADD, MEAN and SQUARE_ADD on floats. Most are exact in any order."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from ..dtypes import Array
from ..terms import Terms
from .accuracy import (
    cancelling_noise,
    depth_patterns,
    normal_noise,
    reproducibility_patterns,
    rounding_pattern,
)
from .canvas import Canvas, Pattern, Room, Tier, constant, nans, planted

_INF = math.inf


def _bits(count: float) -> int:
    return math.ceil(math.log2(count))


def _wide(c: Canvas, width: int, reach: int) -> Array:
    """Full-precision values of either sign, with exponents spread within `reach`."""

    def make(k: int) -> Array:
        return c.signed(np.exp2((2 * c.rng.random(k) - 1) * reach))

    return c.scatter(c.noise(make, min(c.length, width)))


def sum_patterns(terms: Terms, *, divides: bool = False) -> list[Pattern]:
    """With `divides` no result is exact, so rows hold few enough terms for each to show."""
    room = Room.of(terms)
    p = room.accumulator_bits
    most = room.few if divides else 1 << (p - 2)

    def magnitude(c: Canvas, bits: int = room.bits) -> tuple[int, int]:
        """How many terms to use, and the most bits each can have for an exact sum."""
        k = min(c.length, most)
        return k, min(p - _bits(k), bits)

    def positive(c: Canvas, sign: int = 1) -> Array:
        k, bits = magnitude(c)
        bits = (bits, min(bits, 4))[c.below(2)]
        unit = sign * 2.0 ** min(0, room.exponent - _bits(k) - bits)
        return c.scatter(c.noise(lambda count: c.whole(count, 2.0**bits) * unit, k))

    def cancelling(c: Canvas, k: int, bits: int, unit: float) -> Array:
        half = c.noise(lambda count: c.signed(c.whole(count, 2.0**bits) * unit), (k + 1) // 2)
        shift = c.below(k // 2)
        # Flipping the sign bit is much faster than negating the 16-bit types.
        sign = np.array(-0.0, terms.dtype).view(f"u{half.itemsize}")
        mirror = (half[:, : k // 2].view(sign.dtype) ^ sign).view(terms.dtype)
        return c.scatter(np.concatenate([half, mirror[:, shift:], mirror[:, :shift]], 1))

    def balanced(c: Canvas) -> Array:
        """A total near zero, so that even a 16-bit result shows every term."""
        k, bits = magnitude(c)
        return cancelling(c, k, bits, 2.0 ** min(0, room.exponent - _bits(k) - bits))

    def probe(c: Canvas) -> Array:
        """Small terms between two huge ones, which any narrower accumulator loses."""
        k = min(c.length, 9 if divides else 1 << (p - 4))
        gap = min(p - (8 if divides else 1), 2 * room.exponent - 2)
        top = min(max(gap, 2), room.exponent - (terms.working.max_exponent == room.exponent))
        return c.plant(cancelling(c, k, 2, 2.0 ** (top - max(gap, 2))), 2.0**top, -(2.0**top))

    def heavy(c: Canvas, second_half: int) -> Array:
        """As large as the accumulator can sum, which a narrower partial result cannot hold."""
        k = min(c.length, most)
        size = 2.0 ** min(room.exponent, terms.working.max_exponent - _bits(k))
        block = np.full((c.outputs, k), size, terms.dtype)
        block[:, (k + 1) // 2 :] = second_half * size
        return c.scatter(block)

    def subnormal(c: Canvas) -> Array:
        k, bits = magnitude(c, room.bits - 1)
        bits, unit = room.bits - 1 if divides else bits, terms.element.smallest
        return c.scatter(c.noise(lambda count: c.whole(count, 2.0**bits - 1) * unit, k))

    def uniform(c: Canvas) -> Array:
        return c.scatter(c.noise(c.rng.random, min(c.length, 1 << (p - 4))))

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
        Pattern("ones", lambda c: c.scatter(c.among([1], min(c.length, 1 << (p - 2))))),
        planted("largest", Canvas.blank, -room.largest, tier=Tier.MINOR),
        planted("overflow", Canvas.blank, room.largest, room.largest, tier=Tier.MINOR),
        constant("negative zeros", -0.0, Tier.MINOR),
        rounding_pattern(terms, float),
        *depth_patterns(terms, float, cancels=True),
        *reproducibility_patterns(terms, cancelling_noise),
        *_specials(positive),
    ]
    if not (terms.flushes or terms.narrowing):
        patterns.append(Pattern("subnormal", subnormal))
    return patterns


def square_patterns(terms: Terms) -> list[Pattern]:
    room = Room.of(terms)
    p = room.accumulator_bits

    def dense(c: Canvas, top: int | None = None) -> Array:
        """Exact squares, whose sum stays below `2**top`."""
        k = min(c.length, 1 << (p - 2))
        bits = min((p - _bits(k)) // 2, room.bits)
        used = _bits(k) + 2 * bits
        unit = 2.0 ** (((min(used, room.exponent) if top is None else top) - used) // 2)
        return c.scatter(c.noise(lambda count: c.signed(c.whole(count, 2.0**bits) * unit), k))

    def counted(c: Canvas) -> Array:
        """Few enough that the result's own precision shows each one."""
        return c.scatter(c.among([1, -1], min(c.length, 1 << (room.bits - 1))))

    def probe(c: Canvas) -> Array:
        half = min((p - 2) // 2, room.exponent)
        unit = 2.0 ** min(0, room.exponent // 2 - half)
        small = c.scatter(c.among([unit, -unit], min(c.length, 1 << (p - 2))))
        return c.plant(small, unit * 2.0**half)

    def faint(c: Canvas) -> Array:
        """Squares too small for the element type, where the accumulator can hold them."""
        least = max(terms.element.smallest / 8, terms.floor)
        unit = 2.0 ** math.ceil(math.log2(least) / 2 + 1e-9)
        return c.scatter(c.among([unit, -unit, 3 * unit], min(c.length, 1 << (p - 4))))

    return [
        Pattern("dense", dense, Tier.CORE),
        Pattern("counted", counted, Tier.CORE),
        Pattern("lone", partial(room.lone, reach=min(room.exponent // 2 - 1, 20)), Tier.CORE, 2),
        Pattern("noise", partial(_wide, width=room.few, reach=1), Tier.CORE, spots=3),
        Pattern("probe", probe),
        Pattern("heavy", partial(dense, top=room.exponent)),
        Pattern("faint", faint),
        Pattern("wide", partial(_wide, width=4, reach=room.exponent // 2 - 2), Tier.MINOR),
        Pattern("ones", lambda c: c.scatter(c.among([1], min(c.length, 1 << (p - 2))))),
        planted("overflow", Canvas.blank, -room.largest, tier=Tier.MINOR),
        constant("negative zeros", -0.0, Tier.MINOR),
        rounding_pattern(terms, math.sqrt),
        *depth_patterns(terms, math.sqrt),
        *reproducibility_patterns(terms, normal_noise),
        *_specials(dense),
    ]


def _specials(background: Callable[[Canvas], Array]) -> list[Pattern]:
    return [
        *nans(background),
        planted("inf", background, _INF, spots=2),
        planted("-inf", background, -_INF),
        planted("both infinities", background, _INF, -_INF, spots=2),
        planted("two infinities", background, _INF, _INF, tier=Tier.MINOR),
        constant("all -inf", -_INF, Tier.MINOR),
    ]
