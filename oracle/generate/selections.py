"""Patterns for MIN, MAX, AND and OR, where one term decides and its position is everything."""

import math
from functools import partial
from typing import Any

import numpy as np

from ..arrays.dtypes import Array, bits_of, limits
from ..model.operation import identity
from ..model.rules import Rules
from .integers import between
from .patterns import EVERY_SEAM, Pattern, RowMaker, Tier, constant, nans, planted


def _neighbours(value: float, rules: Rules) -> Array:
    """A float and the next few towards zero."""
    start = bits_of(np.array([value], rules.dtype))
    steps: Array = start - np.arange(4, dtype=start.dtype)
    return steps.view(rules.dtype)


def _float_pools(rules: Rules) -> dict[str, Any]:
    largest, normal = rules.element.largest, rules.element.smallest_normal
    pools = {
        "negative": [-1.5, -2, -3, -7, -100],
        "positive": [1.5, 2, 3, 7, 100],
        "close": _neighbours(1.7, rules),
        "close negative": _neighbours(-1.7, rules),
        "highest": _neighbours(largest, rules),
        "lowest": _neighbours(-largest, rules),
        "mixed": [-largest, -3, -0.5, 0.25, 2, largest],
        "one negative": [-3, 2, 7],
        "one positive": [-7, -2, 3],
        "zero or below": [-2, -1, -0.0],
        "zero or above": [0.0, 1, 2],
        "infinite": [-math.inf, -1, 1, math.inf],
        "tiny": [-2 * normal, -normal, normal, 2 * normal],
    }
    if not rules.flushes:
        pools["subnormal"] = np.array([-3, -2, -1, 0, 1, 2, 3]) * rules.element.smallest
    return pools


def _integer_pools(rules: Rules) -> dict[str, Any]:
    least, greatest = map(int, limits(rules.dtype))
    middle, half = (least + greatest + 1) // 2, 1 << 4 * rules.dtype.itemsize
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
    return {"positive": [0, 1]} if rules.dtype.kind == "b" else pools


def order_patterns(rules: Rules) -> list[Pattern]:
    start = identity(rules.op, rules.dtype)
    rising = start == limits(rules.dtype)[0]

    def ranked(pool: Any) -> Array:
        """From the surest loser to the winner."""
        values = np.array(sorted(np.array(pool, rules.dtype).tolist()), rules.dtype)
        return values if rising else values[::-1]

    def contest(make: RowMaker, pool: Array, winners: int = 1) -> Array:
        return make.plant(make.among(pool[:-1]), *[pool[-1]] * winners)

    def noise(make: RowMaker) -> Array:
        if rules.floating:
            return make.noise(lambda k: make.rng.standard_normal(k) * 30)
        return between(make, *map(int, limits(rules.dtype)))

    def distinct(make: RowMaker) -> Array:
        """Another winner in each row, in case outputs are mixed up."""
        if rules.dtype.kind == "b":
            return make.plant(make.blank(), make.among([0, 1], 1).squeeze())
        losers, winners = (
            (range(1, 20), range(20, 120)) if rising else (range(101, 120), range(1, 101))
        )
        return make.plant(make.among(losers), make.among(winners, 1).squeeze())

    def ramp(make: RowMaker, step: int) -> Array:
        steps = np.arange(make.length) * 127 // make.length
        return np.tile(steps[::step].astype(rules.dtype), (make.outputs, 1))

    pools = _float_pools(rules) if rules.floating else _integer_pools(rules)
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
    if rules.floating:
        patterns.append(constant("negative zeros", -0.0))
        if rules.nan != "unspecified":
            first, *others = nans(partial(contest, pool=usual))
            patterns += [first._replace(spots=8), *others]
    return patterns


def _truths(rules: Rules) -> dict[str, Any]:
    """True values that some cast, sum or product would take for false."""
    if rules.floating:
        element = rules.element
        truths = {"half": 0.5, "negative": -1, "256": 256, "huge": 2.0**element.max_exponent}
        truths |= {"tiny": element.smallest_normal, "nan": math.nan, "-inf": -math.inf}
        return truths if rules.flushes else truths | {"subnormal": element.smallest}
    least, greatest = map(int, limits(rules.dtype))
    if rules.dtype.kind == "b":
        return {}
    return {"two": 2, "top bit": least or greatest // 2 + 1, "every bit": -1 if least else greatest}


def logic_patterns(rules: Rules) -> list[Pattern]:
    truths = _truths(rules)
    wants_all = bool(identity(rules.op, rules.dtype))
    false = [0.0, -0.0] if rules.floating else [0]
    true = [1, *truths.values()]

    def neutral(make: RowMaker) -> Array:
        return make.among(true if wants_all else false)

    def decisive(make: RowMaker) -> Any:
        return make.among(false if wants_all else true, 1).squeeze()

    def sometimes(make: RowMaker) -> Array:
        """Outputs of both kinds, in case they are mixed up."""
        return make.plant(neutral(make), make.among([0, 1], 1).squeeze())

    def counted(make: RowMaker, live: bool) -> Array:
        """So many terms of one kind that a narrow count of them wraps to zero."""
        k = max((n for n in (2, 256, 65536) if n <= make.length), default=1)
        return make.scatter(np.full((make.outputs, k), live, rules.dtype), make.full(not live))

    patterns = [
        Pattern("sometimes", sometimes, Tier.CORE),
        Pattern(
            "lone", lambda make: make.plant(make.blank(), not wants_all), Tier.CORE, EVERY_SEAM
        ),
        Pattern("neutral", neutral, Tier.CORE),
        Pattern(
            "odd one out",
            lambda make: make.plant(neutral(make), decisive(make)),
            Tier.CORE,
            spots=3,
        ),
        constant("ones", 1, Tier.CORE),
        constant("zeros", 0, Tier.CORE),
        Pattern("counted", partial(counted, live=not wants_all)),
    ]
    for name, value in truths.items():
        patterns.append(constant(f"all {name}", value, Tier.USUAL if wants_all else Tier.MINOR))
        if wants_all:
            patterns.append(
                planted(
                    f"zero among {name}", partial(RowMaker.full, value=value), 0, tier=Tier.MINOR
                )
            )
        patterns.append(
            planted(name, RowMaker.blank, value, tier=Tier.MINOR if wants_all else Tier.USUAL)
        )
    if rules.floating:
        patterns += [
            constant("negative zeros", -0.0),
            planted("negative zero", RowMaker.blank, -0.0),
        ]
    if rules.dtype.kind != "b":
        opposite = limits(rules.dtype)[1] if rules.dtype.kind == "u" else -1
        patterns.append(planted("cancelling", RowMaker.blank, 1, opposite))
    return patterns
