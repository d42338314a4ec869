"""The planned sweep: each geometry fitted to the contract, spelled, and filled with patterns."""

import math
import random
from collections.abc import Iterator, Sequence

from ..arrays.axes import Axis, Shape, matrix_shape
from ..model.rules import Rules
from . import efforts
from .geometries import Coverage, Geometry
from .layouts import layout_named
from .patterns import EVERY_SEAM, LAST, Pattern, Tier, patterns_for
from .recipe import Recipe

_GEOMETRIES = {"quick": efforts.quick, "default": efforts.default, "thorough": efforts.thorough}
EFFORTS = tuple(_GEOMETRIES)

_TIERS = {Coverage.CORE: Tier.CORE, Coverage.USUAL: Tier.USUAL, Coverage.ALL: Tier.MINOR}
_LARGEST_GRADIENT = 300_000  # each element is an output there, with an accepted set of its own


def plan(rules: Rules, seed: int, effort: str, *, few_shapes: bool = False) -> Iterator[Recipe]:
    """The recipes for one op and dtype, cheapest first. The seed decides all of them."""
    rng = random.Random(f"{seed} {rules.op} {rules.dtype}")
    itemsize = rules.dtype.itemsize
    if few_shapes:
        rounds = 4 if effort == "thorough" else 1
        chosen = [geometry for _ in range(rounds) for geometry in efforts.few_shapes(rng, itemsize)]
        if effort == "quick":
            chosen = [geometry for geometry in chosen[::2] if math.prod(geometry.shape) < 200_000]
    else:
        chosen = list(_GEOMETRIES[effort](rng, itemsize))
    patterns = list(patterns_for(rules).values())
    if rules.gradient:
        chosen = [geometry for geometry in chosen if math.prod(geometry.shape) <= _LARGEST_GRADIENT]
        patterns = [pattern for pattern in patterns if not pattern.special]
    elif rules.op.form.per_element or not rules.op.form.passes_axis:
        chosen = [each for each in chosen if few_shapes or _is_worth_its_results(each, rng)]
    options = () if rules.gradient else [name for name in rules.options if name in rules.op.options]
    # Shuffled within a size class, and small again at the end: state leaks from large to small.
    rng.shuffle(chosen)
    chosen.sort(key=lambda geometry: max(math.prod(geometry.shape).bit_length() // 4, 1))
    for geometry in chosen + ([] if few_shapes else chosen[:8]):
        if fitted := _fit(geometry, rules, rng, few_shapes):
            geometry, axis, keepdims = fitted
            layout = layout_named(geometry.layout, geometry.shape, rng)
            if rules.allows_layout(layout):
                for filling in _fillings(geometry, patterns, rng):
                    names, spots = zip(*filling, strict=True)
                    seed = rng.getrandbits(48)
                    recipe = Recipe(geometry.shape, axis, keepdims, names, seed, layout, spots)
                    yield recipe
                    if options and rng.random() < _share_with_options(geometry, few_shapes):
                        yield recipe._replace(options=_some_of(options, rng))


def _is_worth_its_results(geometry: Geometry, rng: random.Random) -> bool:
    """Where a row has many results, each costs as much as a row, so large shapes are sampled.

    Every vector stays, for the carries between blocks.
    """
    calls = {Coverage.CORE: 2, Coverage.USUAL: 3, Coverage.ALL: 4}.get(geometry.coverage, 1)
    plain_vector = len(geometry.shape) == 1 and geometry.plain_axis
    if geometry.coverage is Coverage.SEAMS:
        return False
    return plain_vector or rng.random() * math.prod(geometry.shape) * calls < 100_000


def _share_with_options(geometry: Geometry, few_shapes: bool) -> float:
    if few_shapes:  # each set of options is another compilation
        return 0.12
    return 0.4 if math.prod(geometry.shape) < 50_000 else 0.15


def _some_of(options: Sequence[str], rng: random.Random) -> tuple[str, ...]:
    """Mostly one option, so that no other hides its fault."""
    count = 1 if rng.random() < 0.55 else rng.randint(1, len(options))
    return tuple(rng.sample(options, count))


def _spellings(geometry: Geometry, rng: random.Random) -> list[Axis]:
    """Ways to name the geometry's axes, in the order to try them."""
    rank, axes = len(geometry.shape), geometry.axes
    ways: list[Axis] = [None] if len(axes) == rank else []
    if len(axes) == 1:
        ways += rng.sample([axes[0], axes[0] - rank], 2)
    mixed = tuple([i - rank * rng.getrandbits(1) for i in rng.sample(axes, len(axes))])
    ways += [axes, mixed, mixed]
    if not geometry.plain_axis:
        rng.shuffle(ways)
    return ways


def _reshaped(geometry: Geometry, rules: Rules) -> Iterator[Geometry]:
    """The geometry, then stand-ins for it that a stricter contract may allow."""
    yield geometry
    rank = len(geometry.shape)
    extra = min((each - rank for each in rules.ranks or () if each >= rank), default=0)
    shape: Shape = (1,) * extra + geometry.shape
    yield geometry._replace(shape=shape, axes=tuple(i + extra for i in geometry.axes))
    if not rules.op.form.passes_axis and geometry.axes:  # the same rows, along axis 0
        outputs, length = matrix_shape(geometry.shape, geometry.axes)
        yield geometry._replace(shape=(length, outputs) if outputs > 1 else (length,), axes=(0,))
    if len(geometry.axes) == rank or math.prod(shape) < 2000:
        coverage = geometry.coverage if len(geometry.axes) == rank else Coverage.ONCE
        yield geometry._replace(shape=shape, axes=tuple(range(len(shape))), coverage=coverage)
        if len(geometry.axes) == rank:
            flat = (1,) * (min(rules.ranks or [1]) - 1) + (math.prod(shape),)
            yield geometry._replace(shape=flat, axes=(len(flat) - 1,))


def _fit(
    geometry: Geometry, rules: Rules, rng: random.Random, few_shapes: bool
) -> tuple[Geometry, Axis, bool] | None:
    steady = few_shapes and geometry.plain_axis
    at_random = not steady and rng.random() < (0.2 if geometry.plain_axis else 0.5)
    wanted = at_random if geometry.keepdims is None else geometry.keepdims
    keepdims = wanted and rules.keepdims and rules.op.form.passes_keepdims
    for each in _reshaped(geometry, rules):
        for axis in _spellings(each, rng):
            if rules.allows_axes(len(each.shape), axis, keepdims):
                return each, axis, keepdims
    return None


def _fillings(
    geometry: Geometry, patterns: list[Pattern], rng: random.Random
) -> Iterator[list[tuple[str, int | None]]]:
    """For each call at a geometry, its patterns and the spot where each plants."""
    outputs, length = matrix_shape(geometry.shape, geometry.axes)
    if geometry.coverage is Coverage.LONE:
        yield [("lone", None)]
        return
    if geometry.coverage is Coverage.MIXED:
        both: list[tuple[str, int | None]] = [(patterns[0].name, None), ("lone", 0)]
        yield from [both] if outputs > 1 else ([each] for each in both)
        return
    if geometry.coverage is Coverage.CORNER:
        for each in patterns:
            if each.name in ("lone", "nan"):
                yield [(each.name, LAST)]
        return
    if geometry.coverage is Coverage.SEAMS:
        if any(each.spots >= EVERY_SEAM for each in patterns):
            yield [("lone", LAST)]
        return
    if geometry.coverage in (Coverage.ONCE, Coverage.FEW) or outputs > len(patterns):
        yield [(patterns[0].name, None)]
    if geometry.coverage is Coverage.FEW:
        yield [("lone", 0)]
        yield [(rng.choice(patterns[1:]).name, None)]
    if geometry.coverage not in _TIERS or not outputs:
        return
    tier = _TIERS[geometry.coverage]
    most = min(length, EVERY_SEAM if tier > Tier.CORE and outputs == 1 else 3)
    # Specials keep to calls of their own, since kernels may take another path when they see one.
    for special in (False, True):
        turns = [
            (each.name, spot if each.spots > 1 else None)
            for each in patterns
            if each.tier <= tier and each.special == special
            for spot in range(min(each.spots, most))
        ]
        if special and turns and outputs > 1:  # and must not leak into a neighbour
            turns.insert(1, (patterns[0].name, None))
        yield from (turns[start : start + outputs] for start in range(0, len(turns), outputs))
