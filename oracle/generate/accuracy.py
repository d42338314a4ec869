"""Patterns on which a sum's order and its way of rounding show as much as they can."""

import math
from collections.abc import Callable

import numpy as np

from ..dtypes import Array, format_of
from ..terms import Terms
from .canvas import Canvas, Pattern, Room, Tier

ORDER_SENSITIVE = "order-sensitive"
DEPTH_PATTERNS = ("spike first", "spike last", "tenths")

Term = Callable[[float], float]
"""The input that adds a given amount to the sum, such as its root for a sum of squares."""


def _spike(terms: Terms, term: Term) -> float:
    """A power of four, so large that a term under its last place is still a normal number."""
    spike = 1.0
    while abs(term(spike * terms.working.unit / 2)) < terms.element.smallest_normal:
        if 8 * spike > min(terms.working.largest, terms.element.largest):
            break
        spike *= 4
    return spike


def depth_patterns(terms: Terms, term: Term, *, cancels: bool = False) -> list[Pattern]:
    """Each rounding errs by nearly all that it may, in one direction, so the error counts them."""
    if terms.depth is None:
        return []
    spike = _spike(terms, term)
    lost = spike * terms.working.unit * (1 - 2.0**-5)
    hidden = format_of(terms.result).precision < terms.working.precision

    def spiked(c: Canvas, at: int) -> Array:
        rows = c.full(term(lost))
        if cancels and hidden:  # or the result's own rounding would cover the error
            rows[:, -1 - at] = -spike
        rows[:, at] = term(spike)
        return rows

    def tenths(c: Canvas) -> Array:
        return c.full(term(0.1 * 2.0 ** min(0, Room.of(terms).exponent - c.length.bit_length())))

    paints = (lambda c: spiked(c, 0)), (lambda c: spiked(c, -1)), tenths
    return [Pattern(name, paint) for name, paint in zip(DEPTH_PATTERNS, paints, strict=True)]


def rounding_pattern(terms: Terms, term: Term) -> Pattern:
    """Terms just under a spike's last place. Rounding to the nearest keeps them, and truncation
    loses each. At powers of two from the spike, they meet it one by one in most trees."""
    spike = _spike(terms, term)
    last_place = spike * 2.0 ** (1 - terms.working.precision)

    def paint(c: Canvas) -> Array:
        rows = c.blank()
        places = [1 << power for power in range((c.length - 1).bit_length())]
        rows[:, places[-2 - c.below(8) :]] = term(last_place * (0.8 + 0.18 * c.rng.random()))
        rows[:, 0] = term(spike)
        return rows

    return Pattern("under the last place", paint)


def reproducibility_patterns(terms: Terms, make: Callable[[Canvas], Array]) -> list[Pattern]:
    """Dense and inexact, for a promise that the bits stay the same."""
    return [Pattern(ORDER_SENSITIVE, make, Tier.CORE)] if terms.reproducible else []


def cancelling_noise(c: Canvas) -> Array:
    """Terms of many sizes and their negatives, so that a sum is nothing but its rounding errors."""
    shape = c.outputs, (c.length + 1) // 2
    # Large, so that even a 16-bit mean of those errors does not vanish.
    top = min(
        Room.of(c.terms).exponent - 3, c.terms.working.max_exponent - c.length.bit_length(), 12
    )
    half = c.rng.standard_normal(shape) * np.exp2(top - 16 * c.rng.random(shape))
    mirror = -half[:, c.rng.permutation(shape[1])]
    return np.hstack([half, mirror])[:, : c.length].astype(c.terms.dtype)


def normal_noise(c: Canvas) -> Array:
    scale = min(1, 2.0 ** (Room.of(c.terms).exponent / 2 - 2) / math.sqrt(c.length))
    return (scale * c.rng.standard_normal((c.outputs, c.length))).astype(c.terms.dtype)
