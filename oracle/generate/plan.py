"""The planned sweep. There is one plan, the most telling calls first, and an effort is a prefix."""

import heapq
import math
import random
from collections.abc import Iterable, Iterator
from itertools import chain, islice, product
from operator import itemgetter

from ..model.rules import Rules
from . import exhaustive, factors
from .fitting import offered_options, recipes
from .geometries import Coverage, Geometry, along
from .patterns import patterns_for
from .recipe import Recipe

# In the units of `factors.CALL`.
_QUICK, DESIGN, _MOST_FOR_DEFAULT = 13e6, 11e6, 150e6
LARGEST_DESIGNED, _LARGEST = 140_000, 2_200_000

_SHAPES = {"quick": 14, "default": 36, "thorough": 150}  # for a target that compiles each
_COMPILATION = 3_000_000


def plan(rules: Rules, seed: int, effort: str, *, few_shapes: bool = False) -> Iterator[Recipe]:
    """The recipes for one op and dtype. The seed decides all of them."""
    sweep = _Sweep(rules, random.Random(f"{seed} {rules.op} {rules.dtype}"))
    if few_shapes:
        return sweep.for_compilers(_SHAPES[effort])
    if effort == "quick":
        return sweep.round(0, _QUICK)
    most = _MOST_FOR_DEFAULT * sweep.allowance
    default = chain(sweep.round(0, most), sweep.options_on_long_rows())
    if effort == "thorough":
        rounds = (sweep.round(number, most) for number in range(1, 4))
        return chain(default, chain.from_iterable(rounds), sweep.larger())
    return default


class _Sweep:
    def __init__(self, rules: Rules, rng: random.Random) -> None:
        self._rules, self._rng = rules, rng
        self._patterns = [
            each for each in patterns_for(rules).values() if not (rules.gradient and each.special)
        ]
        # Some ops take longer to judge. They get more time, but also fewer large cases.
        self._per_element = max(rules.op.cost, 8 if rules.gradient else 1)
        self.allowance = min(self._per_element, 1.9)

    def _space(self, largest: int, per_shape: int = 0) -> factors.Space:
        return factors.space_of(self._rules, self._per_element, largest, per_shape)

    def _priced(
        self, geometries: Iterable[Geometry], largest: int
    ) -> Iterator[tuple[float, list[Recipe]]]:
        for geometry in geometries:
            made = list(recipes(geometry, self._rules, self._patterns, self._rng))
            if made and (size := math.prod(made[0].shape)) <= largest:
                calls = sum(not each.options for each in made)
                yield calls * (factors.CALL + self._per_element * size), made

    def _paced(
        self, geometries: Iterable[Geometry], share: float, largest: int
    ) -> Iterator[tuple[float, float, list[Recipe]]]:
        """Each geometry with the time at which it is due, if its list gets this share of all."""
        spent = 0.0
        for cost, made in self._priced(geometries, largest):
            yield (spent + cost / 2) / share, cost, made
            spent += cost

    def _shuffled(self, geometries: Iterable[Geometry]) -> list[Geometry]:
        """At random, but the large ones late."""
        return sorted(
            geometries, key=lambda each: self._rng.random() * (factors.CALL + math.prod(each.shape))
        )

    def _lighter(self, geometries: Iterable[Geometry]) -> Iterator[Geometry]:
        """For a costly op, only the core patterns where there are many terms."""
        for each in geometries:
            size = math.prod(each.shape) * self._per_element
            if size < 4_000_000:
                yield (
                    each._replace(coverage=Coverage.CORE)
                    if size > 600_000 and len(each.shape) == 1
                    else each
                )

    def round(self, number: int, most: float) -> Iterator[Recipe]:
        rules, rng, heavy = self._rules, self._rng, self._per_element > 1
        space = self._space(LARGEST_DESIGNED)
        design = factors.rows_of(space, DESIGN * self.allowance, number)
        lengths = exhaustive.lengths(rng, rules, 35 if number == 0 else 130 * number)
        positions = exhaustive.positions(rng, 1024 if heavy else 4096 << number)
        # Each list with its share of the time. The design's must let it end at default effort.
        lists = [
            (factors.geometries(design, rng), 12 if heavy else 7),
            (self._shuffled(exhaustive.small_shapes(rng)), 2.5),
            (exhaustive.scalars(), 0.5),
            (self._shuffled(exhaustive.empties()), 0.6),
            (exhaustive.every_layout(rng), 1.5),
            (self._shuffled(lengths), 1.5),
            (self._shuffled(exhaustive.ladder(rng)), 0.5),
            (self._shuffled(positions), 2),
            (self._lighter(exhaustive.every_pattern(rng)), 4),
            (exhaustive.large(rng, rules.dtype.itemsize), 1.6),
        ]
        largest = max(2 * space.largest, _LARGEST)
        first = self._priced(chain(self._limits(), exhaustive.one_shape()), largest)
        yield from chain.from_iterable(made for _, made in first)
        spent, paced = 0.0, (self._paced(each, share, largest) for each, share in lists)
        for count, (_, cost, made) in enumerate(heapq.merge(*paced, key=itemgetter(0))):
            if spent > most and count > 8:
                return
            yield from made
            spent += cost

    def _limits(self) -> Iterator[Geometry]:
        """Whatever the effort, the ends of a declared range and the sizes next to each block's."""
        rules = self._rules
        declared = rules.lengths is not None and rules.lengths != rules.op.lengths
        for n in exhaustive.edges(rules.lengths, 0) if declared else ():
            yield along("last", 3, n, Coverage.MIXED, self._rng)
        for n in exhaustive.edges(rules.outputs, 0) if rules.outputs is not None else ():
            yield along("last", n, 5, Coverage.MIXED, self._rng)

    def options_on_long_rows(self) -> Iterator[Recipe]:
        """A kernel that splits a row into blocks may apply an option to only one of its stages."""
        rules, rng = self._rules, self._rng
        for path in ("last", "outer") * 3:
            geometry = along(path, 14, rng.randrange(8200, 9000), Coverage.ALL, rng)
            made = recipes(geometry._replace(options="none"), rules, self._patterns, rng)
            for recipe, name in product(islice(made, 1), offered_options(rules)):
                yield recipe._replace(options=(name,), seed=rng.getrandbits(48))

    def larger(self) -> Iterator[Recipe]:
        """Millions of terms, and millions of outputs."""
        heavy = self._per_element > 1
        design = factors.rows_of(self._space(1 << (22 if heavy else 23)), 14 * DESIGN, 0)
        sizable = (
            each
            for each in factors.geometries(design, self._rng)
            if math.prod(each.shape) > _LARGEST // 2
        )
        geometries = chain(sizable, () if heavy else exhaustive.past_float32(self._rng))
        return chain.from_iterable(made for _, made in self._priced(geometries, 1 << 26))

    def for_compilers(self, shapes: int) -> Iterator[Recipe]:
        space = self._space(LARGEST_DESIGNED, _COMPILATION)
        design = factors.geometries(factors.rows_of(space, 1e9, 0), self._rng)
        fixed = list(exhaustive.for_compilers(self._rng))
        geometries = [*islice(self._limits(), 2), *fixed[: 5 if shapes < 20 else None]]
        geometries += islice(design, shapes - min(len(geometries), 12))
        for i, geometry in enumerate(geometries):
            if geometry.options != "none":  # each set of options is another compilation
                geometries[i] = geometry._replace(options=("one", "none", "several", "none")[i % 4])
        return chain.from_iterable(made for _, made in self._priced(geometries, 2 * space.largest))
