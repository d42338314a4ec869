"""The tools with which a pattern fills a matrix of terms, one row for each output."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..arrays.dtypes import Array, limits
from ..model.limits import ends_of
from ..model.rules import Rules

_PERIOD = 2039
"""Noise repeats after this many elements. It is prime, so that no block size stays in step."""

EVERY_SEAM = 24
"""The spots of a pattern in which a single term decides, so that no call can test two positions."""

LAST = -1
"""The spot that stands for the last positions, one for each row."""


class Tier(IntEnum):
    """The larger a shape is, the fewer tiers it is filled with."""

    CORE = 0
    USUAL = 1
    MINOR = 2


class Pattern(NamedTuple):
    """A way to fill rows. `spots` is how many positions its planted values deserve to try."""

    name: str
    fill: Callable[["RowMaker"], Array]
    tier: Tier = Tier.USUAL
    spots: int = 1
    special: bool = False  # holds NaN or an infinity


@lru_cache(maxsize=512)
def seams(length: int) -> Array:
    """Positions where kernels go wrong, the likeliest first: ends, then edges of blocks."""
    last = length - 1
    edges = [last, 0, length // 2]
    # A multiple of many block sizes is an edge of them all.
    for block in (2**20, 2**12 * 15, 2**8 * 375, 2**10 * 3, 2**4 * 125, 2**6 * 15, 96, 20):
        edge = last // block * block
        edges += [edge, edge - 1] if edge and (block < 100 or length < 40 * block) else []
    edges += [1, last - 1, length // 2 - 1]
    for shift in reversed(range(1, length.bit_length())):
        edges += [1 << shift, (1 << shift) - 1, last >> shift << shift]
    for step in (10**power for power in range(2, 7)):
        edges += [step, step - 1]
    return np.array([at for at in dict.fromkeys(edges) if 0 <= at < length])


@dataclass(slots=True)
class RowMaker:
    rules: Rules
    outputs: int
    length: int
    rng: np.random.Generator
    spot: int | None = None  # which batch of seams the rows plant at

    def below(self, bound: int) -> int:
        return int(self.rng.random() * bound)

    def full(self, value: Any) -> Array:
        rows = np.empty((self.outputs, self.length), self.rules.dtype)
        rows.fill(value)
        return rows

    def blank(self) -> Array:
        return self.full(self.rules.identity)

    def noise(self, draw: Callable[[int], Array], width: int | None = None) -> Array:
        """Rows of `width` values, by default whole rows, out of `draw(count)`."""
        width = self.length if width is None else width
        size = self.outputs * width
        values = draw(min(size, _PERIOD)).astype(self.rules.dtype, copy=False)
        if size > _PERIOD:
            values = values[None].repeat(math.ceil(size / _PERIOD), 0).ravel()[:size]
        return values.reshape(self.outputs, width)

    def among(self, pool: Any, width: int | None = None) -> Array:
        pool = np.asarray(pool, self.rules.dtype)
        return self.noise(lambda k: pool[(self.rng.random(k) * len(pool)).astype(np.intp)], width)

    def whole(self, count: int, top: float) -> Array:
        """Whole numbers from 1 to `top`, as floats."""
        values: Array = np.floor(self.rng.random(count) * top) + 1
        return values

    def signed(self, values: Array) -> Array:
        flipped: Array = np.copysign(values, self.rng.random(len(values)) - 0.5)
        return flipped

    def _positions(self) -> Any:
        n, outputs, spot = self.length, self.outputs, self.spot
        if spot == LAST:
            return np.arange(n - outputs, n) % n
        if outputs >= n:
            return (np.arange(outputs) + self.below(n)) % n
        edges = seams(n)
        start = self.below(min(len(edges), 3 + self.below(30))) if spot is None else spot * outputs
        if outputs == 1:
            return edges[start] if start < len(edges) else self.below(n)
        at, ahead = self.rng.integers(0, n, outputs), edges[start : start + outputs]
        at[: len(ahead)] = ahead
        if spot is None and outputs > 3:  # both ends, where loops are peeled
            at[-2:] = 0, n - 1
        return at

    def _distance(self, widest: int) -> int:
        """At the first spots, in another block or close by; else often in the same lane."""
        if self.spot in (0, 2):
            return max(widest // 2, 1)
        if self.spot == 1:
            return min(1 << self.below(5), widest)
        return min(1 << self.below(7), widest) if self.below(2) else 1 + self.below(widest)

    def plant(self, rows: Array, *values: Any) -> Array:
        """Put each value once in every row, at other positions from row to row."""
        n = self.length
        at = self._positions()
        index = np.arange(self.outputs) if self.outputs > 1 else 0
        widest = max((n - 1) // max(len(values) - 1, 1), 1)
        for i, value in enumerate(values[:n]):
            if i:
                at = (at + self._distance(widest)) % n
            rows[index, at] = value
        return rows

    def scatter(self, block: Array, background: Array | None = None) -> Array:
        """Spread a narrower block over the rows, in order, by default among identities."""
        n = self.length
        width: int = block.shape[1]
        if width == n:
            return block
        rows = self.blank() if background is None else background
        if self.outputs * width >= n:  # enough to reach every position
            columns = np.arange(width) * n // width + np.arange(self.outputs)[:, None]
            rows[np.arange(self.outputs)[:, None], columns % n] = block
        elif width:
            edges = seams(n)
            edges = edges[self.below(len(edges)) if width < 8 else 0 :]
            drawn = self.rng.choice(n, width, replace=False)
            taken = np.zeros(n, bool)
            taken[edges] = True
            chosen = np.concatenate([edges, drawn[~taken[drawn]]])
            rows[:, np.sort(chosen[:width])] = block
        return rows


@lru_cache(maxsize=256)
def patterns_for(rules: Rules) -> dict[str, Pattern]:
    """The patterns by name. The first shows every term best, and one is always called "lone"."""
    patterns = rules.contracted.patterns(rules)
    if isinstance(rules.values, tuple):
        patterns = [*patterns, *_across_the_range(rules)]
    return {pattern.name: pattern for pattern in patterns}


def _across_the_range(rules: Rules) -> list[Pattern]:
    low, high = ends_of(rules)

    def between(make: RowMaker) -> Array:
        return make.noise(lambda k: (share := make.rng.random(k)) * high + (1 - share) * low)

    return [
        constant("at the low end", low),
        constant("at the high end", high),
        Pattern("at both ends", lambda make: make.among([low, high]), Tier.CORE),
        Pattern("across the range", between, Tier.CORE),
    ]


def planted(
    name: str, background: Callable[[RowMaker], Array], *values: float, **options: Any
) -> Pattern:
    special = not all(map(math.isfinite, values))
    return Pattern(
        name, lambda make: make.plant(background(make), *values), special=special, **options
    )


def constant(name: str, value: Any, tier: Tier = Tier.USUAL) -> Pattern:
    return Pattern(name, lambda make: make.full(value), tier, special=not math.isfinite(value))


def nans(background: Callable[[RowMaker], Array]) -> list[Pattern]:
    """NaN in every company, for an op that must propagate it."""

    def every_bit_set(make: RowMaker) -> Array:
        return make.plant(
            background(make),
            np.full(make.rules.dtype.itemsize, 255, "u1").view(make.rules.dtype)[0],
        )

    nan, inf = math.nan, math.inf
    return [
        planted("nan", background, nan, tier=Tier.CORE, spots=3),
        Pattern("negative nan", every_bit_set, special=True),
        planted("nan, inf", background, nan, inf, tier=Tier.MINOR),
        planted("inf, nan", background, inf, nan, spots=3),
        planted("-inf, nan", background, -inf, nan, tier=Tier.MINOR),
        planted("nan among identities", RowMaker.blank, nan, tier=Tier.MINOR),
        constant("all nan", nan, Tier.MINOR),
    ]


class Headroom(NamedTuple):
    """How much of a float every stage of a reduction can hold."""

    accumulator_bits: int
    bits: int  # of a term
    exponent: int

    @classmethod
    def of(cls, rules: Rules) -> "Headroom":
        formats = rules.working, rules.element
        return cls(
            min(rules.working.precision, 52),  # the judge is cautious about the 53rd
            min(each.precision for each in formats),
            min(each.max_exponent for each in formats),
        )

    @property
    def largest(self) -> float:
        return math.ldexp(2 - 2.0 ** (1 - self.bits), self.exponent)

    @property
    def few(self) -> int:
        """So many terms that each still shows above the bound on all their roundings."""
        return max(1 << (self.accumulator_bits // 2 - 2), 4)

    def lone(self, make: RowMaker, reach: int) -> Array:
        """One value in each row, with every bit in use and an exponent within `reach`."""
        k = min(make.outputs, _PERIOD)
        odd = 2.0 ** (self.bits - 1) + 2 * make.whole(k, 2.0 ** (self.bits - 2)) - 1
        values = make.signed(odd * 2.0 ** (make.whole(k, 2 * reach) - reach - self.bits))
        return make.plant(
            make.blank(), np.resize(values, make.outputs) if make.outputs > 1 else values[0]
        )


def bits_to_count(count: float) -> int:
    return math.ceil(math.log2(count))


def wide_noise(make: RowMaker, width: int, reach: int) -> Array:
    """Full-precision values of either sign, with exponents spread within `reach`."""

    def draw(k: int) -> Array:
        return make.signed(np.exp2((2 * make.rng.random(k) - 1) * reach))

    return make.scatter(make.noise(draw, min(make.length, width)))


def specials(background: Callable[[RowMaker], Array]) -> list[Pattern]:
    return [
        *nans(background),
        planted("inf", background, math.inf, spots=2),
        planted("-inf", background, -math.inf),
        planted("both infinities", background, math.inf, -math.inf, spots=2),
        planted("two infinities", background, math.inf, math.inf, tier=Tier.MINOR),
        constant("all -inf", -math.inf, Tier.MINOR),
    ]


def general_patterns(rules: Rules) -> list[Pattern]:
    """For an op that has none of its own."""
    least, greatest = limits(rules.dtype)

    def small(make: RowMaker) -> Array:
        return make.among([value for value in range(-9, 10) if least <= value <= greatest])

    def any_value(make: RowMaker) -> Array:
        if rules.floating:
            return make.noise(make.rng.standard_normal)
        return make.noise(lambda k: make.rng.integers(least, greatest, k, rules.dtype, True))

    patterns = [
        Pattern("any", any_value, Tier.CORE),
        planted("lone", RowMaker.blank, 3, tier=Tier.CORE, spots=EVERY_SEAM),
        Pattern("small", small, Tier.CORE),
        Pattern("identities", RowMaker.blank),
    ]
    if rules.floating:
        return patterns + specials(small)
    return [*patterns, constant("least", least), constant("greatest", greatest)]
