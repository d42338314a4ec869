"""The shapes, axes and layouts that a sweep visits, and how densely each is filled."""

import enum
import itertools
import math
import random
from collections.abc import Iterator
from typing import NamedTuple

from ..axes import Shape, matrix_shape
from .layouts import LAYOUTS


class Fill(enum.Enum):
    """Which patterns a site gets."""

    ONCE = enum.auto()  # the one that shows every term
    BRIEFLY = enum.auto()  # that, one live value at the end, and one more by lot
    MIXED = enum.auto()  # that and one live value, in alternate rows of one call
    LONE = enum.auto()  # one live value, at another position in each row
    SEAMS = enum.auto()  # the same at the last positions, for ops that need it
    CORNER = enum.auto()  # one live value, then NaN, with the last row's at its very end
    CORE = enum.auto()
    USUAL = enum.auto()
    ALL = enum.auto()


class Site(NamedTuple):
    shape: Shape
    axes: Shape
    fill: Fill = Fill.ONCE
    layout: str = "contiguous"
    plainly: bool = False  # spell the axes in the commonest way
    keepdims: bool | None = None  # by default, by lot


PATHS = ("last", "outer", "middle", "fused")
"""Kernels have separate code for these places of the reduced axes."""

ADJACENT = ("leading", "trailing")  # several axes, which can be read as one

BLOCKS = (96, 128, 192, 256, 384, 512, 768, 1000, 1024, 2048, 3072, 4096, 8192, 10000, 16384)
LONG = 140_000  # past 2**17, and long enough for 127s to outgrow a float32
MEBIBYTE = 1 << 20
_NEED_TWO_AXES = ("transposed", "permuted", "padded", "flipped", "overlapping", "tangled")
_STRIDES = tuple(name for name in LAYOUTS if name not in ("offset", "unaligned", "read-only"))


def ragged(n: int, rng: random.Random) -> int:
    """An odd length a little over `n`, so that every vector loop has a tail."""
    return (n + rng.randint(2, 2 + min(n // 4, 60))) | 1


def along(path: str, outputs: int, length: int, fill: Fill, rng: random.Random) -> Site:
    """At least so many outputs of at least that length, reduced along the named path."""

    def halve(n: int) -> tuple[int, int]:
        part = rng.choice((2, 3, 5)) if n > 9 else 2
        pair = part, max(-(-n // part) | (n > 9), 2)
        return pair if rng.random() < 0.5 else pair[::-1]

    if path == "last":
        return Site((outputs, length), (1,), fill, plainly=True)
    if path == "outer":
        return Site((length, outputs), (0,), fill, plainly=True)
    if path == "middle":
        before, after = halve(outputs)
        return Site((before, length, after), (1,), fill, plainly=True)
    first, second = halve(length)
    if path == "fused":
        return Site((first, outputs, second), (0, 2), fill)
    if path == "leading":
        return Site((first, second, outputs), (0, 1), fill)
    return Site((outputs, first, second), (1, 2), fill)


def _subsets(rank: int) -> list[Shape]:
    return [axes for k in range(rank + 1) for axes in itertools.combinations(range(rank), k)]


def axis_forms(rng: random.Random) -> Iterator[Site]:
    for rank in range(5):
        for axes in _subsets(rank):
            unlike = rng.sample(range(2, 7), rank)
            yield Site(tuple(unlike), axes, Fill.BRIEFLY if rank < 4 else Fill.ONCE)
            for keepdims in (False, True):  # a mix-up of equal axes keeps the shape right
                yield Site((3,) * rank, axes, keepdims=keepdims)
            for i in range(rank) if rank < 4 else [rng.randrange(rank)]:
                yield Site((*unlike[:i], 1, *unlike[i + 1 :]), axes)
            yield Site((1,) * rank, axes)
    for rank in range(5, 9):
        every = tuple(range(rank))
        some = [tuple(sorted(rng.sample(every, rng.randint(2, rank - 1)))) for _ in range(3)]
        for axes in [every, every[::2], every[1::2], *some, *((i,) for i in every)]:
            sides = (2, 2, 3) if rng.random() < 0.7 else (1, 2, 3)
            yield Site(tuple(rng.choices(sides, k=rank)), axes)


def empties(rng: random.Random) -> Iterator[Site]:
    for shape in [(0,), (0, 3), (3, 0), (0, 0), (0, 1), (2, 0, 3), (0, 2, 3), (2, 3, 0)]:
        for axes in _subsets(len(shape)):
            yield Site(shape, axes)
    yield from (Site((0, 5000), (1,)), Site((5000, 0), (1,)), Site((2, 1, 0, 2, 3), (0, 2)))


def tiny(rng: random.Random) -> Iterator[Site]:
    yield Site((), (), Fill.CORE)
    yield Site((67,), (), Fill.ALL)
    for length in (1, 2, 3):
        yield Site((length,), (0,), Fill.ALL if length < 3 else Fill.USUAL)
    for length in (1, 2, 3, 4, 8):  # rows enough for each pattern in every position
        yield along(rng.choice(PATHS[:2]), 40 * length + 1, length, Fill.ALL, rng)


def lengths(rng: random.Random, blocks: Shape, most: int) -> Iterator[Site]:
    near = [block + step for block in blocks for step in (-1, 0, 1)]
    for length in [*range(4, most), *near]:
        yield Site((length,), (0,), Fill.BRIEFLY)
    for n in [*range(4, most, 3), *(n for n in near if n < 4100)]:
        outputs, length = (n, rng.randint(2, 9))[:: rng.choice((1, -1))]
        yield along(rng.choice(PATHS[:2]), outputs, length, Fill.ONCE, rng)


def squares(rng: random.Random, sides: Shape, paths: tuple[str, ...]) -> Iterator[Site]:
    """As many outputs as terms: one call tries every lane and seam."""
    for side, path in itertools.product(sides, paths):
        n = ragged(side, rng)
        yield along(path, n + 4, n, Fill.LONE, rng)


def seams(longest: int) -> Iterator[Site]:
    """Every position of the top octave: each smaller block size has a multiple there."""
    for end in range(longest, longest // 2, -256):
        yield Site((260, end + 3), (1,), Fill.SEAMS, plainly=True)


def windows(rng: random.Random, ratio: float) -> Iterator[Site]:
    """Sizes in small steps, for paths that a tuning table picks in one range only."""
    size = 33.0
    while (size := size * ratio) < LONG:
        n = round(size * rng.uniform(1, ratio**0.5))
        yield Site((n,), (0,))
        yield along(rng.choice(PATHS), 2, n, Fill.ONCE, rng)
        if n < 40_000:
            yield along(rng.choice(PATHS), n, rng.randint(2, 5), Fill.ONCE, rng)


def oblongs(rng: random.Random) -> Iterator[Site]:
    """Many outputs of long rows in every proportion, and axes of very unlike lengths."""
    for outputs in (70, 260, 4100, 16400):
        for path in PATHS[:2]:
            yield along(path, outputs, ragged(MEBIBYTE // outputs, rng), Fill.ONCE, rng)
    for length, outputs in ((3, 33000), (4, 33000), (8, 4100), (16, 4100), (32, 4100)):
        yield along("last", ragged(outputs, rng), length, Fill.ONCE, rng)
    for long in (ragged(64, rng), ragged(16384, rng)):
        yield from (Site(shape, (1,)) for shape in ((2, 3, long), (long, 3, 2)))
        yield from (Site((2, long, 3), axes) for axes in ((0, 2), (0, 1), (1, 2)))
        yield from (Site((long, 2, 3), (1, 2)), Site((2, 3, long), (0, 1)))
        yield from (Site((long, 1), (0,), Fill.BRIEFLY), Site((1, long), (1,), Fill.BRIEFLY))


def ladder(rng: random.Random, scales: Shape, paths: tuple[str, ...]) -> Iterator[Site]:
    """Every pattern at every scale, on every path."""
    for scale in scales:
        fill = Fill.ALL if scale < 5000 else Fill.USUAL
        yield Site((ragged(scale, rng),), (0,), fill, plainly=True)
        for path in paths:
            outputs = 7 if scale > 40_000 else 41 if scale > 1000 else 101
            yield along(path, outputs, ragged(scale, rng), fill, rng)


def crowds(rng: random.Random, sizes: list[tuple[int, int]]) -> Iterator[Site]:
    for (outputs, length), path in itertools.product(sizes, PATHS[:2]):
        terms = ragged(length, rng) if length > 3 else length
        site = along(path, ragged(outputs, rng), terms, Fill.USUAL, rng)
        yield from (site, site._replace(fill=Fill.CORNER)) if 3 < length <= 1024 else (site,)


def small_strided(rng: random.Random, sizes: list[tuple[int, int]]) -> Iterator[Site]:
    for layout, (outputs, length) in itertools.product(LAYOUTS[1:], sizes):
        n = ragged(length, rng)
        sites = [along(path, outputs, n, Fill.MIXED, rng) for path in PATHS + ADJACENT]
        sites.append(Site((2, n // 6 + 2, 3), (0, 1, 2), Fill.BRIEFLY))
        if layout not in _NEED_TWO_AXES:
            sites.append(Site((n,), (0,), Fill.BRIEFLY))
        yield from (site._replace(layout=layout) for site in sites)


def large_strided(rng: random.Random) -> Iterator[Site]:
    """Layouts crossed with sizes, and with every pattern."""
    for layout in LAYOUTS[1:]:
        sites = [along(rng.choice(PATHS[:2]), 41, ragged(1024, rng), Fill.ALL, rng)]
        sites.append(along("last", 150, ragged(110, rng), Fill.CORNER, rng))
        if layout not in _NEED_TWO_AXES:
            sites.append(Site((ragged(1 << 17, rng),), (0,), Fill.MIXED))
        if layout in ("offset", "stepped", "reversed"):
            sites.append(Site((ragged(128, rng),), (0,), Fill.CORE))
        if layout not in ("unaligned", "read-only", "permuted"):  # a matrix has one permutation
            sites += [
                *(along(path, 3, ragged(70_000, rng), Fill.MIXED, rng) for path in PATHS[:2]),
                along(rng.choice(PATHS[:2]), 9, ragged(23_000, rng), Fill.CORE, rng),
                *(along(path, 4100, ragged(5, rng), Fill.ONCE, rng) for path in PATHS[:2]),
                whole(rng, 100_000, Fill.MIXED),
            ]
        yield from (site._replace(layout=layout) for site in sites)


def _shape_of(size: float, rank: int, rng: random.Random) -> Shape:
    """Sides of at least 2, in random proportions, whose product is a little over `size`."""
    weights = [rng.random() for _ in range(rank)]
    sides = [max(round(size ** (weight / sum(weights))), 2) for weight in sorted(weights)[:-1]]
    sides.append(max(math.ceil(size / math.prod(sides)), 2) | 1)
    return tuple(rng.sample(sides, rank))


def general(rng: random.Random) -> Iterator[Site]:
    """Large, with several kept and several reduced axes, so that no special path takes them."""
    for layout in _STRIDES:
        for keepdims, axes in zip(
            (True, False), rng.sample([(0, 2, 4), (1, 2, 3)], 2), strict=True
        ):
            kept, reduced = iter(rng.sample([3, 4], 2)), iter(rng.sample([19, 29, 37], 3))
            shape = tuple(next(reduced if i in axes else kept) for i in range(5))
            yield Site(shape, axes, Fill.MIXED, layout, keepdims=keepdims)
    for layout, axis in itertools.product(("contiguous", "transposed"), (0, 1)):
        yield Site((ragged(512, rng),) * 2, (axis,), layout=layout)  # a swap keeps the shape


def by_lot(rng: random.Random, count: int) -> Iterator[Site]:
    """Crosses that nobody planned. Each seed tries others."""
    for _ in range(count):
        rank = rng.randint(2, 6)
        shape = _shape_of(2 ** rng.uniform(10, 17), rank, rng)
        axes = rng.choice(_subsets(rank)[1:])
        fill = Fill.USUAL if matrix_shape(shape, axes)[0] > 20 else Fill.MIXED
        yield Site(shape, axes, fill, rng.choice(_STRIDES))


def whole(rng: random.Random, size: int, fill: Fill) -> Site:
    side = ragged(round(size**0.5), rng)
    return Site((side, side + 2), (0, 1), fill, plainly=True)
