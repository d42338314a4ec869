"""MIN and MAX, where one term decides and its position is everything."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..arrays.dtypes import (
    Array,
    bits_of,
    format_of,
    limits,
)
from ..generate.integers import between
from ..generate.patterns import EVERY_SEAM, Pattern, RowMaker, Tier, constant, nans
from ..judge.accepted import (
    Accepted,
)
from ..judge.gradients import limits_of_backward
from ..judge.tiles import as_float64, extreme
from ..model.rows import Rows
from ..model.rules import Rules
from ..reference import folds, slopes
from .gradients import UPSTREAM
from .options import INITIAL, OUT, WHERE
from .reducer import Reducer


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


def _patterns(rules: Rules) -> list[Pattern]:
    start = rules.identity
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


class Extremum(Reducer):
    fields = frozenset({"nan", "empty"})
    options = {"initial": INITIAL, "where": WHERE, "out": OUT, "upstream": UPSTREAM}
    selects = needs_terms = assumed = True
    ufunc: np.ufunc
    pick: Callable[[Any, Any], Any]

    def fold(self, rules: Rules, bits: int) -> folds.Fold:
        return folds.Running(self.identity(rules.dtype).item(), self.pick)

    def bound(self, terms: Array, rules: Rules, rows: Rows) -> Accepted:
        winners = extreme(self.ufunc, terms, self.identity(rules.dtype))
        return _around(winners, terms, rules, partial(extreme, np.maximum, start=0))

    def bound_prefixes(self, terms: Array, rules: Rules) -> Accepted:
        x = as_float64(terms) if rules.floating and terms.itemsize == 2 else terms
        a = _around(self.ufunc.accumulate(x, 1), x, rules, partial(np.maximum.accumulate, axis=1))
        return a.flattened(terms.shape)

    def patterns(self, rules: Rules) -> list[Pattern]:
        return _patterns(rules)

    def slopes(self, terms: list[Any], bits: int) -> slopes.Slope:
        return slopes.shared_by(terms, folds.Running(self.neutral, self.pick).extend(terms).result)

    def bound_gradient(self, rows: Array, upstream: Array, rules: Rules, axes: int) -> Accepted:
        """Nothing for a loser. A tied winner gets a share, and `unfair` adds those up."""
        _, normal, _ = limits_of_backward(rules)
        winner = self.ufunc.reduce(rows, 1, keepdims=True)
        tied = rows == winner
        ties = tied.sum(1, keepdims=True)
        a = Accepted(upstream * tied / ties, sign=np.sign(upstream))
        a.radius = abs(upstream) * tied * (ties > 1)
        a.anything = np.isnan(winner) | (rules.flushes & (abs(winner) < normal))
        return a


def _around(
    winners: Array, terms: Array, rules: Rules, largest: Callable[[Array], Array]
) -> Accepted:
    """`largest` finds the maximum of each winner's terms."""
    a = Accepted(winners)
    if rules.floating and rules.nan == "unspecified":
        a.anything = np.isnan(winners)
    if rules.floating and rules.flushes:
        # Hardware that reads subnormals as zero finds them all equal, and may return any of them.
        floor = max(rules.element.smallest_normal, format_of(rules.result).smallest_normal)
        value = winners.astype(np.float64)
        if (tied := abs(value) < floor).any():
            sizes = abs(terms.astype(np.float64))
            a.value, a.anchored = np.where(tied, 0, value), tied
            a.radius = np.where(tied, largest(np.where(sizes < floor, sizes, 0)), 0)
    return a


class Min(Extremum):
    names, aliases = ("min", "amin"), ("minimum",)
    neutral, spoiler = math.inf, -math.inf
    ufunc, pick = np.minimum, staticmethod(folds.lesser)


class Max(Extremum):
    names, aliases = ("max", "amax"), ("maximum",)
    neutral, spoiler = -math.inf, math.inf
    ufunc, pick = np.maximum, staticmethod(folds.greater)


MIN, MAX = Min("MIN"), Max("MAX")
