"""From a geometry to the calls that a contract allows there."""

import math
import random
from collections.abc import Iterator, Sequence

from ..arrays.axes import Axis, matrix_shape
from ..model.rules import Rules
from .geometries import Coverage, Geometry
from .layouts import layout_named, with_unit_stride
from .limits import legal_shape
from .patterns import EVERY_SEAM, LAST, Pattern, Tier
from .recipe import Recipe

_SPELLINGS = ("plain", "negative", "tuple", "shuffled", "shuffled")

Filling = Sequence[tuple[str, int | None]]
"""The patterns of one call, each with the spot where it plants."""


def recipes(
    geometry: Geometry, rules: Rules, patterns: Sequence[Pattern], rng: random.Random
) -> Iterator[Recipe]:
    if (fitted := _fit(geometry, rules, rng)) is None:
        return
    geometry, axis, keepdims = fitted
    shape = geometry.shape
    layout = with_unit_stride(
        layout_named(geometry.layout, shape, rng), shape, geometry.unit_stride, rng
    )
    if not rules.allows_layout(layout):
        return
    made = []
    for filling in _fillings(geometry, patterns, rng):
        names, spots = zip(*filling, strict=True)
        made.append(Recipe(shape, axis, keepdims, names, rng.getrandbits(48), layout, spots))
    yield from made
    offered = offered_options(rules)
    for options in _option_sets(geometry, offered, len(made), rng) if offered and made else ():
        yield rng.choice(made)._replace(options=options, seed=rng.getrandbits(48))


def offered_options(rules: Rules) -> list[str]:
    """Those that a call may either pass or leave out."""
    return [
        name for name in rules.options if name in rules.op.options and name not in rules.required
    ]


def _option_sets(
    geometry: Geometry, offered: list[str], calls: int, rng: random.Random
) -> list[tuple[str, ...]]:
    """Mostly one option at a time, so that no other hides its fault."""
    size = math.prod(geometry.shape)
    by_chance = ("none", "none", "none", "one", "several") if size < 200_000 else ("none",)
    level = geometry.options or rng.choice(by_chance)
    if level == "several":
        return [tuple(rng.sample(offered, rng.randint(min(2, len(offered)), len(offered))))]
    singly: list[tuple[str, ...]] = [(name,) for name in rng.sample(offered, len(offered))]
    if level == "each":
        return singly * (1 + calls // 12) if size < 2000 else singly[: 2 if size < 50_000 else 1]
    return singly[:1] if level == "one" else []


def _spellings(geometry: Geometry, rng: random.Random) -> list[Axis]:
    """Ways to name the geometry's axes, in the order to try them."""
    rank, axes = len(geometry.shape), geometry.axes
    negative = tuple([i - rank for i in axes])
    whole: list[Axis] = [None] if len(axes) == rank else []
    plain: list[Axis] = [*whole, axes[0], negative[0], axes] if len(axes) == 1 else [*whole, axes]
    match geometry.spelling or rng.choice(_SPELLINGS):
        case "negative":
            return [negative[0] if len(axes) == 1 else negative, *plain]
        case "tuple":
            return [axes, *plain[len(whole) :], *whole]
        case "shuffled":
            return [
                tuple([i - rank * rng.getrandbits(1) for i in rng.sample(axes, len(axes))]),
                *plain,
            ]
    return plain


def _stand_ins(geometry: Geometry, rules: Rules) -> Iterator[Geometry]:
    """The geometry, then others with the same rows that a stricter contract may allow."""
    yield geometry
    rank, (outputs, length) = len(geometry.shape), matrix_shape(geometry.shape, geometry.axes)

    def padded(shape: tuple[int, ...], axes: tuple[int, ...]) -> Geometry:
        extra = min((r - len(shape) for r in rules.ranks or () if r >= len(shape)), default=0)
        return geometry._replace(shape=(1,) * extra + shape, axes=tuple(i + extra for i in axes))

    yield padded(geometry.shape, geometry.axes)
    if len(geometry.axes) == rank:
        whole = padded(geometry.shape, ())
        yield whole._replace(axes=tuple(range(len(whole.shape))))
        yield padded((length,), (0,))
    elif length * outputs < 2000 and rules.axes == "all":
        yield geometry._replace(axes=tuple(range(rank)), coverage=Coverage.ONCE)
    # Where only one path is left, the others' sizes and layouts are still worth a call.
    if geometry.axes and (geometry.spelling or rank == 1 or not length * outputs):
        yield padded((outputs, length), (1,))
        yield padded((length, outputs), (0,))


def _fit(
    geometry: Geometry, rules: Rules, rng: random.Random
) -> tuple[Geometry, Axis, bool] | None:
    wanted = geometry.keepdims
    if wanted is None:
        wanted = rng.random() < (0.2 if geometry.spelling else 0.5)
    keepdims = wanted and rules.keepdims and rules.op.form.passes_keepdims
    for each in _stand_ins(geometry, rules):
        if rules.lengths is not None or rules.outputs is not None:
            each = each._replace(shape=legal_shape(each.shape, each.axes, rules))
            if not rules.allows_sizes(*matrix_shape(each.shape, each.axes)):
                continue
        for axis in _spellings(each, rng):
            if rules.allows_axes(len(each.shape), axis, keepdims):
                return each, axis, keepdims
    return None


def _fillings(
    geometry: Geometry, patterns: Sequence[Pattern], rng: random.Random
) -> Iterator[Filling]:
    outputs, length = matrix_shape(geometry.shape, geometry.axes)
    first: Filling = [(patterns[0].name, None)]
    match geometry.coverage:
        case Coverage.ONCE:
            yield first
        case Coverage.FEW:
            yield from (first, [("lone", 0)], [(rng.choice(patterns[1:]).name, None)])
        case Coverage.MIXED:
            yield from [[*first, ("lone", 0)]] if outputs > 1 else (first, [("lone", 0)])
        case Coverage.LONE:
            yield [("lone", None)]
        case Coverage.CORNER:
            yield from ([(each.name, LAST)] for each in patterns if each.name in ("lone", "nan"))
        case Coverage.SEAMS:
            if any(each.spots >= EVERY_SEAM for each in patterns):
                yield [("lone", LAST)]
        case _ if outputs:
            yield from _in_turn(geometry.coverage, patterns, outputs, length)


def _in_turn(
    coverage: Coverage, patterns: Sequence[Pattern], outputs: int, length: int
) -> Iterator[Filling]:
    """The rows take the patterns in turn. Long rows, which cost more, go without the minor ones."""
    tier = Tier.CORE if coverage is Coverage.CORE else Tier.MINOR if length < 16384 else Tier.USUAL
    most = min(length, EVERY_SEAM if tier > Tier.CORE and outputs == 1 and length > 16 else 3)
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
        elif outputs > 2 * len(turns) and not len(turns) % 2:  # so that each meets every lane
            turns += turns[:1]
        yield from (turns[start : start + outputs] for start in range(0, len(turns), outputs))
