"""Patterns for MUL on floats. Few terms differ from 1 or -1, so that no order overflows."""

import math
from functools import partial

import numpy as np

from ..arrays.dtypes import Array
from ..model.rules import Rules
from .accuracy import reproducibility_patterns
from .patterns import Headroom, Pattern, RowMaker, Tier, constant, nans, planted

_INF, _NAN = math.inf, math.nan


def product_patterns(rules: Rules) -> list[Pattern]:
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
