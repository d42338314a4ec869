"""Patterns for MIN, MAX, AND and OR, where one term decides and its position is everything."""

import math
from functools import partial
from typing import Any

import numpy as np

from ..dtypes import Array, bits_of, limits
from ..ops import identity
from ..terms import Terms
from .canvas import EVERY_SEAM, Canvas, Pattern, Tier, constant, nans, planted
from .integers import between


def _neighbours(value: float, terms: Terms) -> Array:
    """A float and the next few towards zero."""
    start = bits_of(np.array([value], terms.dtype))
    steps: Array = start - np.arange(4, dtype=start.dtype)
    return steps.view(terms.dtype)


def _float_pools(terms: Terms) -> dict[str, Any]:
    largest, normal = terms.element.largest, terms.element.smallest_normal
    pools = {
        "negative": [-1.5, -2, -3, -7, -100],
        "positive": [1.5, 2, 3, 7, 100],
        "close": _neighbours(1.7, terms),
        "close negative": _neighbours(-1.7, terms),
        "highest": _neighbours(largest, terms),
        "lowest": _neighbours(-largest, terms),
        "mixed": [-largest, -3, -0.5, 0.25, 2, largest],
        "one negative": [-3, 2, 7],
        "one positive": [-7, -2, 3],
        "zero or below": [-2, -1, -0.0],
        "zero or above": [0.0, 1, 2],
        "infinite": [-math.inf, -1, 1, math.inf],
        "tiny": [-2 * normal, -normal, normal, 2 * normal],
    }
    if not terms.flushes:
        pools["subnormal"] = np.array([-3, -2, -1, 0, 1, 2, 3]) * terms.element.smallest
    return pools


def _integer_pools(terms: Terms) -> dict[str, Any]:
    least, greatest = map(int, limits(terms.dtype))
    middle, half = (least + greatest + 1) // 2, 1 << 4 * terms.dtype.itemsize
    pools = {
        "negative": [-2, -3, -7, -100] if least else [2, 3, 7, 100],
        "positive": [2, 3, 7, 100],
        "highest": range(greatest - 3, greatest + 1),
        "lowest": range(least, least + 4),
        "mixed": [least, least + 1, middle - 1, middle, greatest - 1, greatest],
        "one negative": [middle - 3, middle + 2, middle + 7],  # or, unsigned, below the top bit
        "one positive": [middle - 7, middle - 2, middle + 3],
        "across the halves": [half - 1, half, half + half // 2 - 1, half + half // 2, 2 * half],
        "across the low sign bit": [half + 1, half + half // 2 - 1, half + half // 2],
    }
    return {"positive": [0, 1]} if terms.dtype.kind == "b" else pools


def order_patterns(terms: Terms) -> list[Pattern]:
    start = identity(terms.op, terms.dtype)
    rising = start == limits(terms.dtype)[0]

    def ranked(pool: Any) -> Array:
        """From the surest loser to the winner."""
        values = np.array(sorted(np.array(pool, terms.dtype).tolist()), terms.dtype)
        return values if rising else values[::-1]

    def contest(c: Canvas, pool: Array, winners: int = 1) -> Array:
        return c.plant(c.among(pool[:-1]), *[pool[-1]] * winners)

    def noise(c: Canvas) -> Array:
        if terms.floating:
            return c.noise(lambda k: c.rng.standard_normal(k) * 30)
        return between(c, *map(int, limits(terms.dtype)))

    def distinct(c: Canvas) -> Array:
        """Another winner in each row, in case outputs are mixed up."""
        if terms.dtype.kind == "b":
            return c.plant(c.blank(), c.among([0, 1], 1).squeeze())
        losers, winners = (
            (range(1, 20), range(20, 120)) if rising else (range(101, 120), range(1, 101))
        )
        return c.plant(c.among(losers), c.among(winners, 1).squeeze())

    def ramp(c: Canvas, step: int) -> Array:
        steps = np.arange(c.length) * 127 // c.length
        return np.tile(steps[::step].astype(terms.dtype), (c.outputs, 1))

    pools = _float_pools(terms) if terms.floating else _integer_pools(terms)
    pools = {name: ranked(pool) for name, pool in pools.items()}
    # Where zero would win, a kernel that starts from it or pads with it is seen.
    usual = pools["negative" if rising and "negative" in pools else "positive"]
    core = ("close", "highest", "lowest", "one positive" if rising else "one negative")
    patterns = [
        Pattern("distinct", distinct, Tier.CORE),
        Pattern("lone", partial(contest, pool=usual), Tier.CORE, EVERY_SEAM),
        *(
            Pattern(name, partial(contest, pool=pool), Tier.CORE if name in core else Tier.USUAL)
            for name, pool in pools.items()
        ),
        Pattern("noise", noise),
        Pattern("tied", partial(contest, pool=usual, winners=3), Tier.MINOR),
        Pattern("rising", partial(ramp, step=1), Tier.MINOR),
        Pattern("falling", partial(ramp, step=-1), Tier.MINOR),
        constant("identities", start, Tier.CORE),
        constant("winners", usual[-1], Tier.MINOR),
    ]
    if terms.floating:
        patterns.append(constant("negative zeros", -0.0))
        if terms.nan != "unspecified":
            first, *others = nans(partial(contest, pool=usual))
            patterns += [first._replace(spots=8), *others]
    return patterns


def _truths(terms: Terms) -> dict[str, Any]:
    """True values that some cast, sum or product would take for false."""
    if terms.floating:
        element = terms.element
        truths = {"half": 0.5, "negative": -1, "256": 256, "huge": 2.0**element.max_exponent}
        truths |= {"tiny": element.smallest_normal, "nan": math.nan, "-inf": -math.inf}
        return truths if terms.flushes else truths | {"subnormal": element.smallest}
    least, greatest = map(int, limits(terms.dtype))
    if terms.dtype.kind == "b":
        return {}
    return {"two": 2, "top bit": least or greatest // 2 + 1, "every bit": -1 if least else greatest}


def logic_patterns(terms: Terms) -> list[Pattern]:
    truths = _truths(terms)
    wants_all = bool(identity(terms.op, terms.dtype))
    false = [0.0, -0.0] if terms.floating else [0]
    true = [1, *truths.values()]

    def neutral(c: Canvas) -> Array:
        return c.among(true if wants_all else false)

    def decisive(c: Canvas) -> Any:
        return c.among(false if wants_all else true, 1).squeeze()

    def sometimes(c: Canvas) -> Array:
        """Outputs of both kinds, in case they are mixed up."""
        return c.plant(neutral(c), c.among([0, 1], 1).squeeze())

    def counted(c: Canvas, live: bool) -> Array:
        """So many terms of one kind that a narrow count of them wraps to zero."""
        k = max((n for n in (2, 256, 65536) if n <= c.length), default=1)
        return c.scatter(np.full((c.outputs, k), live, terms.dtype), c.full(not live))

    patterns = [
        Pattern("sometimes", sometimes, Tier.CORE),
        Pattern("lone", lambda c: c.plant(c.blank(), not wants_all), Tier.CORE, EVERY_SEAM),
        Pattern("neutral", neutral, Tier.CORE),
        Pattern("odd one out", lambda c: c.plant(neutral(c), decisive(c)), Tier.CORE, spots=3),
        constant("ones", 1, Tier.CORE),
        constant("zeros", 0, Tier.CORE),
        Pattern("counted", partial(counted, live=not wants_all)),
    ]
    for name, value in truths.items():
        patterns.append(constant(f"all {name}", value, Tier.USUAL if wants_all else Tier.MINOR))
        if wants_all:
            patterns.append(
                planted(f"zero among {name}", partial(Canvas.full, value=value), 0, tier=Tier.MINOR)
            )
        patterns.append(
            planted(name, Canvas.blank, value, tier=Tier.MINOR if wants_all else Tier.USUAL)
        )
    if terms.floating:
        patterns += [constant("negative zeros", -0.0), planted("negative zero", Canvas.blank, -0.0)]
    if terms.dtype.kind != "b":
        opposite = limits(terms.dtype)[1] if terms.dtype.kind == "u" else -1
        patterns.append(planted("cancelling", Canvas.blank, 1, opposite))
    return patterns
