"""A shape with its axes and layout, and how densely a sweep fills it."""

import enum
import random
from typing import NamedTuple

from ..arrays.axes import Shape


class Coverage(enum.Enum):
    """Which patterns a geometry gets."""

    ONCE = enum.auto()  # the one that shows every term
    FEW = enum.auto()  # that, one live value at the end, and one more at random
    MIXED = enum.auto()  # that and one live value, in alternate rows of one call
    LONE = enum.auto()  # one live value, at another position in each row
    SEAMS = enum.auto()  # the same at the last positions, for ops that need it
    CORNER = enum.auto()  # one live value, then NaN, with the last row's at its very end
    CORE = enum.auto()
    ALL = enum.auto()


class Geometry(NamedTuple):
    """What is None is left to chance."""

    shape: Shape
    axes: Shape
    coverage: Coverage = Coverage.ONCE
    layout: str = "contiguous"
    unit_stride: str = "plain"  # of the axes of length 1
    spelling: str | None = None
    keepdims: bool | None = None
    options: str | None = None


PATHS = {
    "last": "kr",
    "outer": "rk",
    "middle": "krk",
    "fused": "rkr",
    "leading": "rrk",
    "trailing": "krr",
    "interleaved": "rkrkr",
}
"""Kernels have separate code for these orders of kept and reduced axes."""


def ragged(n: int, rng: random.Random) -> int:
    """An odd length a little over `n`, so that every vector loop has a tail."""
    return (n + rng.randint(2, 2 + min(n // 4, 60))) | 1


def _sides(size: int, count: int, rng: random.Random) -> list[int]:
    """So many sides whose product is `size` or a little more, and odd only if that is."""
    if count == 1:
        return [size]
    even = size >= 256 and rng.random() < 0.35  # or else one side is far the longest
    first = round(size ** (1 / count) * rng.uniform(0.7, 1.3)) if even else rng.choice((2, 3, 5))
    first = first if size > 9 else 2
    rest = _sides(max(-(-size // first) | (size % 2 if size > 9 else 0), 2), count - 1, rng)
    rest.insert(rng.randint(0, len(rest)), first)
    return rest


def along(path: str, outputs: int, length: int, coverage: Coverage, rng: random.Random) -> Geometry:
    """At least so many outputs of at least that length, reduced along the named path."""
    kinds = PATHS[path] if outputs > 1 else PATHS[path].replace("k", "")
    sides = {
        kind: iter(_sides(size, max(kinds.count(kind), 1), rng))
        for kind, size in (("k", outputs), ("r", length))
    }
    shape = tuple(next(sides[kind]) for kind in kinds)
    axes = tuple(i for i, kind in enumerate(kinds) if kind == "r")
    return Geometry(shape, axes, coverage, spelling="plain")


def with_rank(geometry: Geometry, rank: int, unit_axis: str, rng: random.Random) -> Geometry:
    """The same rows with an axis of length 1, and with axes split in two until there are `rank`."""
    axes = [(n, i in geometry.axes) for i, n in enumerate(geometry.shape)]
    if unit_axis != "none":
        place = rng.choice((len(axes), rng.randint(0, len(axes))))
        axes.insert(place, (1, unit_axis == "reduced"))
    # A single reduced axis stays single, since ops and kernels treat it apart.
    several = len(geometry.axes) > 1
    while len(axes) < rank:
        long = [i for i, (n, reduced) in enumerate(axes) if n > 3 and (several or not reduced)]
        if long:
            i = rng.choice(long)
            n, reduced = axes[i]
            axes[i : i + 1] = rng.sample([(2, reduced), (-(-n // 2), reduced)], 2)
        else:
            small = (
                geometry.shape
                and max(geometry.shape) < 64
                and len(geometry.axes) < len(geometry.shape)
            )
            axes.insert(rng.randint(0, len(axes) - 1), (2 if small else 1, False))
    reduced_axes = tuple(i for i, (_, reduced) in enumerate(axes) if reduced)
    return geometry._replace(shape=tuple(n for n, _ in axes), axes=reduced_axes)
