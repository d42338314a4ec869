"""Patterns for sums of integers and bool."""

import math
from functools import partial

from ..arrays.dtypes import Array, is_float, limits
from ..model.rules import Rules
from .patterns import Pattern, RowMaker, Tier


def between(make: RowMaker, least: int, greatest: int, width: int | None = None) -> Array:
    return make.noise(
        lambda k: make.rng.integers(least, greatest, k, make.rules.dtype, endpoint=True), width
    )


def largest_defined(rules: Rules) -> int | None:
    """The largest result that is defined, unless results wrap."""
    if is_float(rules.result):
        return 2**24
    wraps = rules.overflow == "wrap" or rules.result.kind == "b"
    return None if wraps else int(limits(rules.result)[1] * (1 - 2.0**-20))


def integer_sum_patterns(rules: Rules, *, squares: bool = False) -> list[Pattern]:
    least, greatest = map(int, limits(rules.dtype))
    ceiling = largest_defined(rules)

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
