"""Patterns for LOG_ADD."""

import math
from functools import partial

import numpy as np

from ..arrays.dtypes import Array
from ..model.rules import Rules
from .accuracy import depth_patterns, normal_noise, reproducibility_patterns
from .patterns import Headroom, Pattern, RowMaker, Tier, constant, nans, planted

_INF = math.inf


def log_patterns(rules: Rules) -> list[Pattern]:
    room = Headroom.of(rules)
    p = room.accumulator_bits
    most = max(1 << (p - 6), 2)  # more terms than this leave the result undecided

    def spread(make: RowMaker, centre: float = 0, width: float = 4) -> Array:
        k = min(make.length, most)
        return make.scatter(
            make.noise(lambda count: centre + (make.rng.random(count) - 0.5) * width, k)
        )

    def counted(make: RowMaker) -> Array:
        """Terms of like weight and a result near zero, so that it shows each one."""
        k = min(make.length, room.few // 2)
        return make.scatter(make.noise(lambda count: make.rng.random(count) - 0.5 - math.log(k), k))

    def ramp(make: RowMaker, rise: float) -> Array:
        """The running maximum moves at every step, or never."""
        slope = np.linspace(-rise / 2, rise / 2, min(make.length, most)) - abs(rise) / 2
        return make.scatter(np.tile(slope.astype(rules.dtype), (make.outputs, 1)))

    def faint(make: RowMaker) -> Array:
        """A term that only just shows, which a cut-off would drop."""
        return make.plant(
            make.blank(), 0, -max(p - 6, 1) * math.log(2) * (1 - make.rng.random() / 8)
        )

    def late_start(make: RowMaker) -> Array:
        rows = spread(make)
        rows[:, : make.length - 1 - make.below(make.length // 2)] = -_INF
        return rows

    def near_zero(make: RowMaker) -> Array:
        """A result so small that adding it to 1 loses most of its bits."""
        bits = min(p * (0.6 + 0.6 * make.rng.random()), room.exponent - 3)
        return make.plant(make.blank(), 0, -bits * math.log(2))

    far = room.largest / 4
    relative = [Pattern("near zero", near_zero, Tier.CORE)] if rules.logs == "relative" else []
    return [
        Pattern("spread", spread, Tier.CORE),
        Pattern("counted", counted, Tier.CORE),
        Pattern("lone", partial(room.lone, reach=6), Tier.CORE, spots=2),
        planted("peak", partial(spread, centre=-1000), 2, tier=Tier.CORE, spots=4),
        Pattern("high", partial(spread, centre=1000), Tier.CORE),
        Pattern("low", partial(spread, centre=-1000), Tier.CORE),
        # Each exponential just fits the accumulator, but not their sum; or is just subnormal.
        Pattern("warm", partial(spread, centre=math.log(rules.working.largest) - 2.5, width=1)),
        Pattern("cool", partial(spread, centre=math.log(rules.working.smallest) + 3), Tier.MINOR),
        Pattern("highest", partial(spread, centre=far, width=far)),
        Pattern("lowest", partial(spread, centre=-3 * far, width=far)),
        Pattern("level", partial(spread, centre=-1, width=0)),
        Pattern("rising", partial(ramp, rise=12)),
        Pattern("soaring", partial(ramp, rise=3000), Tier.MINOR),
        Pattern("falling", partial(ramp, rise=-12), Tier.MINOR),
        Pattern("faint", faint),
        Pattern("late start", late_start, Tier.MINOR),
        planted("far apart", RowMaker.blank, 3 * far, -3 * far, tier=Tier.MINOR),
        constant("all -inf", -_INF),
        planted("-inf", spread, -_INF, spots=2),
        planted("inf", spread, _INF),
        planted("inf among identities", RowMaker.blank, _INF, tier=Tier.MINOR),
        planted("two infinities", spread, _INF, _INF),
        constant("all inf", _INF, Tier.MINOR),
        *relative,
        *depth_patterns(rules, math.log),
        *reproducibility_patterns(rules, normal_noise),
        *nans(spread),
    ]
