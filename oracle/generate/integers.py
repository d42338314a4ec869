"""Patterns for ADD, SQUARE_ADD and MUL on integers and bool."""

import math
from functools import partial

from ..dtypes import Array, is_float, limits
from ..terms import Terms
from .canvas import EVERY_SEAM, Canvas, Pattern, Tier, constant, planted


def between(c: Canvas, least: int, greatest: int, width: int | None = None) -> Array:
    return c.noise(
        lambda k: c.rng.integers(least, greatest, k, c.terms.dtype, endpoint=True), width
    )


def _ceiling(terms: Terms) -> int | None:
    """The largest result that is defined, unless results wrap."""
    if is_float(terms.result):
        return 2**24
    wraps = terms.overflow == "wrap" or terms.result.kind == "b"
    return None if wraps else int(limits(terms.result)[1] * (1 - 2.0**-20))


def integer_sum_patterns(terms: Terms, *, squares: bool = False) -> list[Pattern]:
    least, greatest = map(int, limits(terms.dtype))
    ceiling = _ceiling(terms)

    def within(c: Canvas, low: int, high: int, width: int | None = None) -> Array:
        """Terms from `low` to `high`, or as near as keeps the sum defined."""
        k = c.length if width is None else width
        top = greatest + 1
        if ceiling is not None:
            k = min(k, ceiling)
            top = math.isqrt(ceiling // k) if squares else ceiling // k
        low, high = (min(max(end, least, -top), greatest, top) for end in (low, high))
        block = between(c, low, high, k)
        return c.plant(c.blank(), block[:, 0].squeeze()) if width == 1 else c.scatter(block)

    return [
        Pattern("any", partial(within, low=least, high=greatest), Tier.CORE),
        Pattern("greatest", partial(within, low=greatest, high=greatest), Tier.CORE),
        Pattern("lone", partial(within, low=greatest // 2 + 1, high=greatest, width=1), Tier.CORE),
        Pattern("least", partial(within, low=least, high=least)),
        Pattern("small", partial(within, low=1, high=9)),
        Pattern("negative", partial(within, low=least // 2, high=-1), Tier.MINOR),
        Pattern("middling", partial(within, low=-(2**28), high=2**28), Tier.MINOR),
    ]


def integer_product_patterns(terms: Terms) -> list[Pattern]:
    least, greatest = map(int, limits(terms.dtype))
    ceiling = _ceiling(terms)
    if terms.dtype.kind == "b":
        return [
            constant("ones", 1, Tier.CORE),
            planted("lone", Canvas.blank, 0, tier=Tier.CORE, spots=EVERY_SEAM),
        ]

    def signs(c: Canvas) -> Array:
        return c.among([1, max(least, -1) or 1])

    def few(c: Canvas) -> Array:
        k = min(c.length, int(math.log(ceiling or 2**62, 7)))
        return c.scatter(between(c, 2, 7, k), signs(c))

    def odd(c: Canvas) -> Array:
        """Odd factors never wrap to zero, so each one shows at any length."""
        rows = between(c, least, greatest)
        rows |= 1
        return rows

    top = min(greatest, ceiling or greatest)
    defined = [
        Pattern("few", few, Tier.CORE),
        planted("lone", signs, top, tier=Tier.CORE, spots=2),
        planted("zero", few, 0, spots=2),
        planted("high half", signs, min(1 << 4 * terms.dtype.itemsize, top)),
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
