"""Patterns for ADD, SQUARE_ADD and MUL on integers and bool."""

import math
from functools import partial

from ..arrays.dtypes import Array, is_float, limits
from ..model.rules import Rules
from .patterns import EVERY_SEAM, Pattern, RowMaker, Tier, constant, planted


def between(make: RowMaker, least: int, greatest: int, width: int | None = None) -> Array:
    return make.noise(
        lambda k: make.rng.integers(least, greatest, k, make.rules.dtype, endpoint=True), width
    )


def _ceiling(rules: Rules) -> int | None:
    """The largest result that is defined, unless results wrap."""
    if is_float(rules.result):
        return 2**24
    wraps = rules.overflow == "wrap" or rules.result.kind == "b"
    return None if wraps else int(limits(rules.result)[1] * (1 - 2.0**-20))


def integer_sum_patterns(rules: Rules, *, squares: bool = False) -> list[Pattern]:
    least, greatest = map(int, limits(rules.dtype))
    ceiling = _ceiling(rules)

    def within(make: RowMaker, low: int, high: int, width: int | None = None) -> Array:
        """Terms from `low` to `high`, or as near as keeps the sum defined."""
        k = make.length if width is None else width
        top = greatest + 1
        if ceiling is not None:
            k = min(k, ceiling)
            top = math.isqrt(ceiling // k) if squares else ceiling // k
        low, high = (min(max(end, least, -top), greatest, top) for end in (low, high))
        block = between(make, low, high, k)
        return (
            make.plant(make.blank(), block[:, 0].squeeze()) if width == 1 else make.scatter(block)
        )

    return [
        Pattern("any", partial(within, low=least, high=greatest), Tier.CORE),
        Pattern("greatest", partial(within, low=greatest, high=greatest), Tier.CORE),
        Pattern("lone", partial(within, low=greatest // 2 + 1, high=greatest, width=1), Tier.CORE),
        Pattern("least", partial(within, low=least, high=least)),
        Pattern("small", partial(within, low=1, high=9)),
        Pattern("negative", partial(within, low=least // 2, high=-1), Tier.MINOR),
        Pattern("middling", partial(within, low=-(2**28), high=2**28), Tier.MINOR),
    ]


def integer_product_patterns(rules: Rules) -> list[Pattern]:
    least, greatest = map(int, limits(rules.dtype))
    ceiling = _ceiling(rules)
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
