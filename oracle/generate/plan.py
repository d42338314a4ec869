"""The planned sweep: each site fitted to the contract, spelled, and crossed with the patterns."""

import math
import random
from collections.abc import Iterator

from ..axes import Axis, Shape, matrix_shape
from ..terms import Terms
from . import efforts
from .canvas import EVERY_SEAM, LAST, Pattern, Tier
from .catalogue import patterns_for
from .layouts import layout_named
from .recipe import Recipe
from .sites import Fill, Site

_SITES = {"quick": efforts.quick, "default": efforts.default, "thorough": efforts.thorough}
EFFORTS = tuple(_SITES)

_TIERS = {Fill.CORE: Tier.CORE, Fill.USUAL: Tier.USUAL, Fill.ALL: Tier.MINOR}
_LARGEST_GRADIENT = 300_000  # each element is an output there, with an accepted set of its own


def plan(
    terms: Terms, seed: int, effort: str, *, few_shapes: bool = False, gradient: bool = False
) -> Iterator[Recipe]:
    """The recipes for one op and dtype, cheapest first. The seed decides all of them."""
    rng = random.Random(f"{seed} {terms.op} {terms.dtype}")
    itemsize = terms.dtype.itemsize
    if few_shapes:
        rounds = 4 if effort == "thorough" else 1
        chosen = [site for _ in range(rounds) for site in efforts.few_shapes(rng, itemsize)]
        if effort == "quick":
            chosen = [site for site in chosen[::2] if math.prod(site.shape) < 200_000]
    else:
        chosen = list(_SITES[effort](rng, itemsize))
    patterns = list(patterns_for(terms).values())
    if gradient:
        chosen = [site for site in chosen if math.prod(site.shape) <= _LARGEST_GRADIENT]
        patterns = [pattern for pattern in patterns if not pattern.special]
    # Shuffled within a size class, and small again at the end: state leaks from large to small.
    rng.shuffle(chosen)
    chosen.sort(key=lambda site: max(math.prod(site.shape).bit_length() // 4, 1))
    for site in chosen + ([] if few_shapes else chosen[:8]):
        if fitted := _fit(site, terms, rng, few_shapes):
            site, axis, keepdims = fitted
            layout = layout_named(site.layout, site.shape, rng)
            if terms.allows_layout(layout):
                for filling in _fillings(site, patterns, rng):
                    names, spots = zip(*filling, strict=True)
                    yield Recipe(
                        site.shape, axis, keepdims, names, rng.getrandbits(48), layout, spots
                    )


def _spellings(site: Site, rng: random.Random) -> list[Axis]:
    """Ways to name the site's axes, in the order to try them."""
    rank, axes = len(site.shape), site.axes
    ways: list[Axis] = [None] if len(axes) == rank else []
    if len(axes) == 1:
        ways += rng.sample([axes[0], axes[0] - rank], 2)
    mixed = tuple([i - rank * rng.getrandbits(1) for i in rng.sample(axes, len(axes))])
    ways += [axes, mixed, mixed]
    if not site.plainly:
        rng.shuffle(ways)
    return ways


def _reshaped(site: Site, terms: Terms) -> Iterator[Site]:
    """The site, then stand-ins for it that a stricter contract may allow."""
    yield site
    rank = len(site.shape)
    extra = min((each - rank for each in terms.ranks or () if each >= rank), default=0)
    shape: Shape = (1,) * extra + site.shape
    yield site._replace(shape=shape, axes=tuple(i + extra for i in site.axes))
    if len(site.axes) == rank or math.prod(shape) < 2000:
        fill = site.fill if len(site.axes) == rank else Fill.ONCE
        yield site._replace(shape=shape, axes=tuple(range(len(shape))), fill=fill)
        if len(site.axes) == rank:
            flat = (1,) * (min(terms.ranks or [1]) - 1) + (math.prod(shape),)
            yield site._replace(shape=flat, axes=(len(flat) - 1,))


def _fit(
    site: Site, terms: Terms, rng: random.Random, few_shapes: bool
) -> tuple[Site, Axis, bool] | None:
    steady = few_shapes and site.plainly
    by_lot = not steady and rng.random() < (0.2 if site.plainly else 0.5)
    keepdims = terms.keepdims and (by_lot if site.keepdims is None else site.keepdims)
    for each in _reshaped(site, terms):
        for axis in _spellings(each, rng):
            if terms.allows_axes(len(each.shape), axis, keepdims):
                return each, axis, keepdims
    return None


def _fillings(
    site: Site, patterns: list[Pattern], rng: random.Random
) -> Iterator[list[tuple[str, int | None]]]:
    """For each call at a site, its patterns and the spot where each plants."""
    outputs, length = matrix_shape(site.shape, site.axes)
    if site.fill is Fill.LONE:
        yield [("lone", None)]
        return
    if site.fill is Fill.MIXED:
        both: list[tuple[str, int | None]] = [(patterns[0].name, None), ("lone", 0)]
        yield from [both] if outputs > 1 else ([each] for each in both)
        return
    if site.fill is Fill.CORNER:
        for each in patterns:
            if each.name in ("lone", "nan"):
                yield [(each.name, LAST)]
        return
    if site.fill is Fill.SEAMS:
        if any(each.spots >= EVERY_SEAM for each in patterns):
            yield [("lone", LAST)]
        return
    if site.fill in (Fill.ONCE, Fill.BRIEFLY) or outputs > len(patterns):
        yield [(patterns[0].name, None)]
    if site.fill is Fill.BRIEFLY:
        yield [("lone", 0)]
        yield [(rng.choice(patterns[1:]).name, None)]
    if site.fill not in _TIERS or not outputs:
        return
    tier = _TIERS[site.fill]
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
