"""The shapes, axes and layouts that a sweep visits, and how densely each is filled."""

import enum
import itertools
import math
import random
from collections.abc import Iterator
from typing import NamedTuple

from ..arrays.axes import Shape, matrix_shape
from .layouts import LAYOUTS


class Coverage(enum.Enum):
    """Which patterns a geometry gets."""

    ONCE = enum.auto()  # the one that shows every term
    FEW = enum.auto()  # that, one live value at the end, and one more at random
    MIXED = enum.auto()  # that and one live value, in alternate rows of one call
    LONE = enum.auto()  # one live value, at another position in each row
    SEAMS = enum.auto()  # the same at the last positions, for ops that need it
    CORNER = enum.auto()  # one live value, then NaN, with the last row's at its very end
    CORE = enum.auto()
    USUAL = enum.auto()
    ALL = enum.auto()


class Geometry(NamedTuple):
    shape: Shape
    axes: Shape
    coverage: Coverage = Coverage.ONCE
    layout: str = "contiguous"
    plain_axis: bool = False  # spell the axes in the commonest way
    keepdims: bool | None = None  # by default, at random


PATHS = ("last", "outer", "middle", "fused")
"""Kernels have separate code for these places of the reduced axes."""

ADJACENT = ("leading", "trailing")  # several axes, which can be read as one

BLOCKS = (96, 128, 192, 256, 384, 512, 768, 1000, 1024, 2048, 3072, 4096, 8192, 10000, 16384)
LONG = 140_000  # past 2**17, and long enough for 127s to outgrow a float32
MEBIBYTE = 1 << 20
_NEED_TWO_AXES = ("transposed", "permuted", "padded", "flipped", "overlapping", "tangled")
_LAYOUTS = LAYOUTS[1:-1]
_STRIDES = tuple(name for name in LAYOUTS[:-1] if name not in ("offset", "unaligned", "read-only"))


def ragged(n: int, rng: random.Random) -> int:
    """An odd length a little over `n`, so that every vector loop has a tail."""
    return (n + rng.randint(2, 2 + min(n // 4, 60))) | 1


def along(path: str, outputs: int, length: int, coverage: Coverage, rng: random.Random) -> Geometry:
    """At least so many outputs of at least that length, reduced along the named path."""

    def halve(n: int) -> tuple[int, int]:
        part = rng.choice((2, 3, 5)) if n > 9 else 2
        pair = part, max(-(-n // part) | (n > 9), 2)
        return pair if rng.random() < 0.5 else pair[::-1]

    if path == "last":
        return Geometry((outputs, length), (1,), coverage, plain_axis=True)
    if path == "outer":
        return Geometry((length, outputs), (0,), coverage, plain_axis=True)
    if path == "middle":
        before, after = halve(outputs)
        return Geometry((before, length, after), (1,), coverage, plain_axis=True)
    first, second = halve(length)
    if path == "fused":
        return Geometry((first, outputs, second), (0, 2), coverage)
    if path == "leading":
        return Geometry((first, second, outputs), (0, 1), coverage)
    return Geometry((outputs, first, second), (1, 2), coverage)


def _subsets(rank: int) -> list[Shape]:
    return [axes for k in range(rank + 1) for axes in itertools.combinations(range(rank), k)]


def axis_forms(rng: random.Random) -> Iterator[Geometry]:
    for rank in range(5):
        for axes in _subsets(rank):
            unlike = rng.sample(range(2, 7), rank)
            yield Geometry(tuple(unlike), axes, Coverage.FEW if rank < 4 else Coverage.ONCE)
            for keepdims in (False, True):  # a mix-up of equal axes keeps the shape right
                yield Geometry((3,) * rank, axes, keepdims=keepdims)
            for i in range(rank) if rank < 4 else [rng.randrange(rank)]:
                for layout in ("contiguous", "unit strides"):
                    yield Geometry((*unlike[:i], 1, *unlike[i + 1 :]), axes, layout=layout)
            yield Geometry((1,) * rank, axes)
    for rank in range(5, 9):
        every = tuple(range(rank))
        some = [tuple(sorted(rng.sample(every, rng.randint(2, rank - 1)))) for _ in range(3)]
        for axes in [every, every[::2], every[1::2], *some, *((i,) for i in every)]:
            sides = (2, 2, 3) if rng.random() < 0.7 else (1, 2, 3)
            yield Geometry(tuple(rng.choices(sides, k=rank)), axes)


def empties(rng: random.Random) -> Iterator[Geometry]:
    for shape in [(0,), (0, 3), (3, 0), (0, 0), (0, 1), (2, 0, 3), (0, 2, 3), (2, 3, 0)]:
        for axes in _subsets(len(shape)):
            yield Geometry(shape, axes)
    yield from (
        Geometry((0, 5000), (1,)),
        Geometry((5000, 0), (1,)),
        Geometry((2, 1, 0, 2, 3), (0, 2)),
    )


def tiny(rng: random.Random) -> Iterator[Geometry]:
    yield Geometry((), (), Coverage.CORE)
    yield Geometry((67,), (), Coverage.ALL)
    for length in (1, 2, 3):
        yield Geometry((length,), (0,), Coverage.ALL if length < 3 else Coverage.USUAL)
    for length in (1, 2, 3, 4, 8):  # rows enough for each pattern in every position
        yield along(rng.choice(PATHS[:2]), 40 * length + 1, length, Coverage.ALL, rng)


def lengths(rng: random.Random, blocks: Shape, most: int) -> Iterator[Geometry]:
    near = [block + step for block in blocks for step in (-1, 0, 1)]
    for length in [*range(4, most), *near]:
        yield Geometry((length,), (0,), Coverage.FEW)
    for n in [*range(4, most, 3), *(n for n in near if n < 4100)]:
        outputs, length = (n, rng.randint(2, 9))[:: rng.choice((1, -1))]
        yield along(rng.choice(PATHS[:2]), outputs, length, Coverage.ONCE, rng)


def squares(rng: random.Random, sides: Shape, paths: tuple[str, ...]) -> Iterator[Geometry]:
    """As many outputs as terms: one call tries every lane and seam."""
    for side, path in itertools.product(sides, paths):
        n = ragged(side, rng)
        yield along(path, n + 4, n, Coverage.LONE, rng)


def seams(longest: int) -> Iterator[Geometry]:
    """Every position of the top octave: each smaller block size has a multiple there."""
    for end in range(longest, longest // 2, -256):
        yield Geometry((260, end + 3), (1,), Coverage.SEAMS, plain_axis=True)


def windows(rng: random.Random, ratio: float) -> Iterator[Geometry]:
    """Sizes in small steps, for paths that a tuning table picks in one range only."""
    size = 33.0
    while (size := size * ratio) < LONG:
        n = round(size * rng.uniform(1, ratio**0.5))
        yield Geometry((n,), (0,))
        yield along(rng.choice(PATHS), 2, n, Coverage.ONCE, rng)
        if n < 40_000:
            yield along(rng.choice(PATHS), n, rng.randint(2, 5), Coverage.ONCE, rng)


def lopsided(rng: random.Random) -> Iterator[Geometry]:
    """Many outputs of long rows in every proportion, and axes of very unlike lengths."""
    for outputs in (70, 260, 4100, 16400):
        for path in PATHS[:2]:
            yield along(path, outputs, ragged(MEBIBYTE // outputs, rng), Coverage.ONCE, rng)
    for length, outputs in ((3, 33000), (4, 33000), (8, 4100), (16, 4100), (32, 4100)):
        yield along("last", ragged(outputs, rng), length, Coverage.ONCE, rng)
    for long in (ragged(64, rng), ragged(16384, rng)):
        yield from (Geometry(shape, (1,)) for shape in ((2, 3, long), (long, 3, 2)))
        yield from (Geometry((2, long, 3), axes) for axes in ((0, 2), (0, 1), (1, 2)))
        yield from (Geometry((long, 2, 3), (1, 2)), Geometry((2, 3, long), (0, 1)))
        yield from (
            Geometry((long, 1), (0,), Coverage.FEW),
            Geometry((1, long), (1,), Coverage.FEW),
        )


def every_pattern(rng: random.Random, scales: Shape, paths: tuple[str, ...]) -> Iterator[Geometry]:
    """Every pattern at every scale, on every path."""
    for scale in scales:
        coverage = Coverage.ALL if scale < 5000 else Coverage.USUAL
        yield Geometry((ragged(scale, rng),), (0,), coverage, plain_axis=True)
        for path in paths:
            outputs = 7 if scale > 40_000 else 41 if scale > 1000 else 101
            yield along(path, outputs, ragged(scale, rng), coverage, rng)


def many_outputs(rng: random.Random, sizes: list[tuple[int, int]]) -> Iterator[Geometry]:
    for (outputs, length), path in itertools.product(sizes, PATHS[:2]):
        terms = ragged(length, rng) if length > 3 else length
        geometry = along(path, ragged(outputs, rng), terms, Coverage.USUAL, rng)
        yield from (
            (geometry, geometry._replace(coverage=Coverage.CORNER))
            if 3 < length <= 1024
            else (geometry,)
        )


def small_strided(rng: random.Random, sizes: list[tuple[int, int]]) -> Iterator[Geometry]:
    for layout, (outputs, length) in itertools.product(_LAYOUTS, sizes):
        n = ragged(length, rng)
        geometries = [along(path, outputs, n, Coverage.MIXED, rng) for path in PATHS + ADJACENT]
        geometries.append(Geometry((2, n // 6 + 2, 3), (0, 1, 2), Coverage.FEW))
        if layout not in _NEED_TWO_AXES:
            geometries.append(Geometry((n,), (0,), Coverage.FEW))
        yield from (geometry._replace(layout=layout) for geometry in geometries)


def large_strided(rng: random.Random) -> Iterator[Geometry]:
    """Layouts crossed with sizes, and with every pattern."""
    for layout in _LAYOUTS:
        geometries = [along(rng.choice(PATHS[:2]), 41, ragged(1024, rng), Coverage.ALL, rng)]
        geometries.append(along("last", 150, ragged(110, rng), Coverage.CORNER, rng))
        if layout not in _NEED_TWO_AXES:
            geometries.append(Geometry((ragged(1 << 17, rng),), (0,), Coverage.MIXED))
        if layout in ("offset", "stepped", "reversed"):
            geometries.append(Geometry((ragged(128, rng),), (0,), Coverage.CORE))
        if layout not in ("unaligned", "read-only", "permuted"):  # a matrix has one permutation
            geometries += [
                *(along(path, 3, ragged(70_000, rng), Coverage.MIXED, rng) for path in PATHS[:2]),
                along(rng.choice(PATHS[:2]), 9, ragged(23_000, rng), Coverage.CORE, rng),
                *(along(path, 4100, ragged(5, rng), Coverage.ONCE, rng) for path in PATHS[:2]),
                whole(rng, 100_000, Coverage.MIXED),
            ]
        yield from (geometry._replace(layout=layout) for geometry in geometries)


def _shape_of(size: float, rank: int, rng: random.Random) -> Shape:
    """Sides of at least 2, in random proportions, whose product is a little over `size`."""
    weights = [rng.random() for _ in range(rank)]
    sides = [max(round(size ** (weight / sum(weights))), 2) for weight in sorted(weights)[:-1]]
    sides.append(max(math.ceil(size / math.prod(sides)), 2) | 1)
    return tuple(rng.sample(sides, rank))


def general(rng: random.Random) -> Iterator[Geometry]:
    """Large, with several kept and several reduced axes, so that no special path takes them."""
    for layout in _STRIDES:
        for keepdims, axes in zip(
            (True, False), rng.sample([(0, 2, 4), (1, 2, 3)], 2), strict=True
        ):
            kept, reduced = iter(rng.sample([3, 4], 2)), iter(rng.sample([19, 29, 37], 3))
            shape = tuple(next(reduced if i in axes else kept) for i in range(5))
            yield Geometry(shape, axes, Coverage.MIXED, layout, keepdims=keepdims)
    for layout, axis in itertools.product(("contiguous", "transposed"), (0, 1)):
        yield Geometry((ragged(512, rng),) * 2, (axis,), layout=layout)  # a swap keeps the shape


def at_random(rng: random.Random, count: int) -> Iterator[Geometry]:
    """Crosses that nobody planned. Each seed tries others."""
    for _ in range(count):
        rank = rng.randint(2, 6)
        shape = _shape_of(2 ** rng.uniform(10, 17), rank, rng)
        axes = rng.choice(_subsets(rank)[1:])
        coverage = Coverage.USUAL if matrix_shape(shape, axes)[0] > 20 else Coverage.MIXED
        yield Geometry(shape, axes, coverage, rng.choice(_STRIDES))


def whole(rng: random.Random, size: int, coverage: Coverage) -> Geometry:
    side = ragged(round(size**0.5), rng)
    return Geometry((side, side + 2), (0, 1), coverage, plain_axis=True)
