"""Patterns on which a sum's order and its way of rounding show as much as they can."""

import math
from collections.abc import Callable

import numpy as np

from ..arrays.dtypes import Array, format_of
from ..model.rules import Rules
from .patterns import Headroom, Pattern, RowMaker, Tier

ORDER_SENSITIVE = "order-sensitive"
DEPTH_PATTERNS = ("spike first", "spike last", "tenths")

Term = Callable[[float], float]
"""The input that adds a given amount to the sum, such as its root for a sum of squares."""


def _spike(rules: Rules, term: Term) -> float:
    """A power of four, so large that a term under its last place is still a normal number."""
    spike = 1.0
    while abs(term(spike * rules.working.unit / 2)) < rules.element.smallest_normal:
        if 8 * spike > min(rules.working.largest, rules.element.largest):
            break
        spike *= 4
    return spike


def depth_patterns(rules: Rules, term: Term, *, cancels: bool = False) -> list[Pattern]:
    """Each rounding errs by nearly all that it may, in one direction, so the error counts them."""
    if rules.depth is None:
        return []
    spike = _spike(rules, term)
    lost = spike * rules.working.unit * (1 - 2.0**-5)
    hidden = format_of(rules.result).precision < rules.working.precision

    def spiked(make: RowMaker, at: int) -> Array:
        rows = make.full(term(lost))
        if cancels and hidden:  # or the result's own rounding would cover the error
            rows[:, -1 - at] = -spike
        rows[:, at] = term(spike)
        return rows

    def tenths(make: RowMaker) -> Array:
        return make.full(
            term(0.1 * 2.0 ** min(0, Headroom.of(rules).exponent - make.length.bit_length()))
        )

    fills = (lambda make: spiked(make, 0)), (lambda make: spiked(make, -1)), tenths
    return [Pattern(name, fill) for name, fill in zip(DEPTH_PATTERNS, fills, strict=True)]


def rounding_pattern(rules: Rules, term: Term) -> Pattern:
    """Terms just under a spike's last place. Rounding to the nearest keeps them, and truncation
    loses each. At powers of two from the spike, they meet it one by one in most trees."""
    spike = _spike(rules, term)
    last_place = spike * 2.0 ** (1 - rules.working.precision)

    def fill(make: RowMaker) -> Array:
        rows = make.blank()
        places = [1 << power for power in range((make.length - 1).bit_length())]
        rows[:, places[-2 - make.below(8) :]] = term(last_place * (0.8 + 0.18 * make.rng.random()))
        rows[:, 0] = term(spike)
        return rows

    return Pattern("under the last place", fill)


def reproducibility_patterns(rules: Rules, draw: Callable[[RowMaker], Array]) -> list[Pattern]:
    """Dense and inexact, for a promise that the bits stay the same."""
    return [Pattern(ORDER_SENSITIVE, draw, Tier.CORE)] if rules.reproducible else []


def cancelling_noise(make: RowMaker) -> Array:
    """Terms of many sizes and their negatives, so that a sum is nothing but its rounding errors."""
    shape = make.outputs, (make.length + 1) // 2
    # Large, so that even a 16-bit mean of those errors does not vanish.
    top = min(
        Headroom.of(make.rules).exponent - 3,
        make.rules.working.max_exponent - make.length.bit_length(),
        12,
    )
    half = make.rng.standard_normal(shape) * np.exp2(top - 16 * make.rng.random(shape))
    mirror = -half[:, make.rng.permutation(shape[1])]
    return np.hstack([half, mirror])[:, : make.length].astype(make.rules.dtype)


def normal_noise(make: RowMaker) -> Array:
    scale = min(1, 2.0 ** (Headroom.of(make.rules).exponent / 2 - 2) / math.sqrt(make.length))
    return (scale * make.rng.standard_normal((make.outputs, make.length))).astype(make.rules.dtype)
