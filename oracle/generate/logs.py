"""Patterns for LOG_ADD."""

import math
from functools import partial

import numpy as np

from ..dtypes import Array
from ..terms import Terms
from .accuracy import depth_patterns, normal_noise, reproducibility_patterns
from .canvas import Canvas, Pattern, Room, Tier, constant, nans, planted

_INF = math.inf


def log_patterns(terms: Terms) -> list[Pattern]:
    room = Room.of(terms)
    p = room.accumulator_bits
    most = max(1 << (p - 6), 2)  # more terms than this leave the result undecided

    def spread(c: Canvas, centre: float = 0, width: float = 4) -> Array:
        k = min(c.length, most)
        return c.scatter(c.noise(lambda count: centre + (c.rng.random(count) - 0.5) * width, k))

    def counted(c: Canvas) -> Array:
        """Terms of like weight and a result near zero, so that it shows each one."""
        k = min(c.length, room.few // 2)
        return c.scatter(c.noise(lambda count: c.rng.random(count) - 0.5 - math.log(k), k))

    def ramp(c: Canvas, rise: float) -> Array:
        """The running maximum moves at every step, or never."""
        slope = np.linspace(-rise / 2, rise / 2, min(c.length, most)) - abs(rise) / 2
        return c.scatter(np.tile(slope.astype(terms.dtype), (c.outputs, 1)))

    def faint(c: Canvas) -> Array:
        """A term that only just shows, which a cut-off would drop."""
        return c.plant(c.blank(), 0, -max(p - 6, 1) * math.log(2) * (1 - c.rng.random() / 8))

    def late_start(c: Canvas) -> Array:
        rows = spread(c)
        rows[:, : c.length - 1 - c.below(c.length // 2)] = -_INF
        return rows

    def near_zero(c: Canvas) -> Array:
        """A result so small that adding it to 1 loses most of its bits."""
        bits = min(p * (0.6 + 0.6 * c.rng.random()), room.exponent - 3)
        return c.plant(c.blank(), 0, -bits * math.log(2))

    far = room.largest / 4
    relative = [Pattern("near zero", near_zero, Tier.CORE)] if terms.logs == "relative" else []
    return [
        Pattern("spread", spread, Tier.CORE),
        Pattern("counted", counted, Tier.CORE),
        Pattern("lone", partial(room.lone, reach=6), Tier.CORE, spots=2),
        planted("peak", partial(spread, centre=-1000), 2, tier=Tier.CORE, spots=4),
        Pattern("high", partial(spread, centre=1000), Tier.CORE),
        Pattern("low", partial(spread, centre=-1000), Tier.CORE),
        # Each exponential just fits the accumulator, but not their sum; or is just subnormal.
        Pattern("warm", partial(spread, centre=math.log(terms.working.largest) - 2.5, width=1)),
        Pattern("cool", partial(spread, centre=math.log(terms.working.smallest) + 3), Tier.MINOR),
        Pattern("highest", partial(spread, centre=far, width=far)),
        Pattern("lowest", partial(spread, centre=-3 * far, width=far)),
        Pattern("level", partial(spread, centre=-1, width=0)),
        Pattern("rising", partial(ramp, rise=12)),
        Pattern("soaring", partial(ramp, rise=3000), Tier.MINOR),
        Pattern("falling", partial(ramp, rise=-12), Tier.MINOR),
        Pattern("faint", faint),
        Pattern("late start", late_start, Tier.MINOR),
        planted("far apart", Canvas.blank, 3 * far, -3 * far, tier=Tier.MINOR),
        constant("all -inf", -_INF),
        planted("-inf", spread, -_INF, spots=2),
        planted("inf", spread, _INF),
        planted("inf among identities", Canvas.blank, _INF, tier=Tier.MINOR),
        planted("two infinities", spread, _INF, _INF),
        constant("all inf", _INF, Tier.MINOR),
        *relative,
        *depth_patterns(terms, math.log),
        *reproducibility_patterns(terms, normal_noise),
        *nans(spread),
    ]
