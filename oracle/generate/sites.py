"""The shapes, axes and layouts that a sweep visits, and how densely each is filled."""

import enum
import itertools
import random
from collections.abc import Iterator
from typing import NamedTuple

from ..axes import Shape
from .layouts import LAYOUTS


class Fill(enum.Enum):
    """Which patterns a site gets."""

    ONCE = enum.auto()  # the one that shows every term
    BRIEFLY = enum.auto()  # that, one live value at the end, and one more by lot
    MIXED = enum.auto()  # that and one live value, in alternate rows of one call
    LONE = enum.auto()  # one live value, at another position in each row
    SEAMS = enum.auto()  # the same at the last positions, for ops that need it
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

_ADJACENT = ("leading", "trailing")  # several axes, which can be read as one

_BLOCKS = (96, 128, 192, 256, 384, 512, 768, 1000, 1024, 2048, 3072, 4096, 8192, 10000, 16384)
_LONG = 140_000  # past 2**17, and long enough for 127s to outgrow a float32
_MEBIBYTE = 1 << 20
_NEED_TWO_AXES = ("transposed", "permuted", "padded", "flipped", "tangled")


def _ragged(n: int, rng: random.Random) -> int:
    """An odd length a little over `n`, so that every vector loop has a tail."""
    return (n + rng.randint(2, 2 + min(n // 4, 60))) | 1


def _along(path: str, outputs: int, length: int, fill: Fill, rng: random.Random) -> Site:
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


def _axis_forms(rng: random.Random) -> Iterator[Site]:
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


def _empties(rng: random.Random) -> Iterator[Site]:
    for shape in [(0,), (0, 3), (3, 0), (0, 0), (0, 1), (2, 0, 3), (0, 2, 3), (2, 3, 0)]:
        for axes in _subsets(len(shape)):
            yield Site(shape, axes)
    yield from (Site((0, 5000), (1,)), Site((5000, 0), (1,)), Site((2, 1, 0, 2, 3), (0, 2)))


def _tiny(rng: random.Random) -> Iterator[Site]:
    yield Site((), (), Fill.CORE)
    yield Site((67,), (), Fill.ALL)
    for length in (1, 2, 3):
        yield Site((length,), (0,), Fill.ALL if length < 3 else Fill.USUAL)
    for length in (1, 2, 3, 4, 8):  # rows enough for each pattern in every position
        yield _along(rng.choice(PATHS[:2]), 40 * length + 1, length, Fill.ALL, rng)


def _lengths(rng: random.Random, blocks: Shape, most: int) -> Iterator[Site]:
    near = [block + step for block in blocks for step in (-1, 0, 1)]
    for length in [*range(4, most), *near]:
        yield Site((length,), (0,), Fill.BRIEFLY)
    for n in [*range(4, most, 3), *(n for n in near if n < 4100)]:
        outputs, length = (n, rng.randint(2, 9))[:: rng.choice((1, -1))]
        yield _along(rng.choice(PATHS[:2]), outputs, length, Fill.ONCE, rng)


def _squares(rng: random.Random, sides: Shape, paths: tuple[str, ...]) -> Iterator[Site]:
    """As many outputs as terms: one call tries every lane and seam."""
    for side, path in itertools.product(sides, paths):
        n = _ragged(side, rng)
        yield _along(path, n + 4, n, Fill.LONE, rng)


def _seams(longest: int) -> Iterator[Site]:
    """Every position of the top octave: each smaller block size has a multiple there."""
    for end in range(longest, longest // 2, -256):
        yield Site((260, end + 3), (1,), Fill.SEAMS, plainly=True)


def _windows(rng: random.Random, ratio: float) -> Iterator[Site]:
    """Sizes in small steps, for paths that a tuning table picks in one range only."""
    size = 33.0
    while (size := size * ratio) < _LONG:
        n = round(size * rng.uniform(1, ratio**0.5))
        yield Site((n,), (0,))
        yield _along(rng.choice(PATHS), 2, n, Fill.ONCE, rng)
        if n < 40_000:
            yield _along(rng.choice(PATHS), n, rng.randint(2, 5), Fill.ONCE, rng)


def _oblongs(rng: random.Random) -> Iterator[Site]:
    """Many outputs of long rows in every proportion, and axes of very unlike lengths."""
    for outputs in (70, 260, 4100, 16400):
        for path in PATHS[:2]:
            yield _along(path, outputs, _ragged(_MEBIBYTE // outputs, rng), Fill.ONCE, rng)
    for length, outputs in ((3, 33000), (4, 33000), (8, 4100), (16, 4100), (32, 4100)):
        yield _along("last", _ragged(outputs, rng), length, Fill.ONCE, rng)
    for long in (_ragged(64, rng), _ragged(16384, rng)):
        yield from (Site(shape, (1,)) for shape in ((2, 3, long), (long, 3, 2)))
        yield from (Site((2, long, 3), axes) for axes in ((0, 2), (0, 1), (1, 2)))
        yield from (Site((long, 2, 3), (1, 2)), Site((2, 3, long), (0, 1)))
        yield from (Site((long, 1), (0,), Fill.BRIEFLY), Site((1, long), (1,), Fill.BRIEFLY))


def _ladder(rng: random.Random, lengths: Shape, paths: tuple[str, ...]) -> Iterator[Site]:
    """Every pattern at every scale, on every path."""
    for scale in lengths:
        fill = Fill.ALL if scale < 5000 else Fill.USUAL
        yield Site((_ragged(scale, rng),), (0,), fill, plainly=True)
        for path in paths:
            outputs = 7 if scale > 40_000 else 41 if scale > 1000 else 101
            yield _along(path, outputs, _ragged(scale, rng), fill, rng)


def _crowds(rng: random.Random, sizes: list[tuple[int, int]]) -> Iterator[Site]:
    for (outputs, length), path in itertools.product(sizes, PATHS[:2]):
        ragged = _ragged(length, rng) if length > 3 else length
        yield _along(path, _ragged(outputs, rng), ragged, Fill.USUAL, rng)


def _small_strided(rng: random.Random, sizes: list[tuple[int, int]]) -> Iterator[Site]:
    for layout, (outputs, length) in itertools.product(LAYOUTS[1:], sizes):
        n = _ragged(length, rng)
        sites = [_along(path, outputs, n, Fill.MIXED, rng) for path in PATHS + _ADJACENT]
        sites.append(Site((2, n // 6 + 2, 3), (0, 1, 2), Fill.BRIEFLY))
        if layout not in _NEED_TWO_AXES:
            sites.append(Site((n,), (0,), Fill.BRIEFLY))
        yield from (site._replace(layout=layout) for site in sites)


def _large_strided(rng: random.Random) -> Iterator[Site]:
    """Layouts crossed with sizes, and with every pattern."""
    for layout in LAYOUTS[1:]:
        sites = [_along(rng.choice(PATHS[:2]), 41, _ragged(1024, rng), Fill.ALL, rng)]
        if layout not in _NEED_TWO_AXES:
            sites.append(Site((_ragged(1 << 17, rng),), (0,)))
        if layout in ("offset", "stepped", "reversed"):
            sites.append(Site((_ragged(128, rng),), (0,), Fill.CORE))
        if layout not in ("unaligned", "read-only"):
            sites.append(Site((2, _ragged(1 << 14, rng), 5), (0, 1, 2)))
        if layout not in ("unaligned", "read-only", "permuted"):  # a matrix has one permutation
            paths = zip(rng.sample(PATHS[:2], 2), (Fill.MIXED, Fill.CORE), strict=True)
            sites += [
                _along(rng.choice(PATHS[:2]), 2, _ragged(100_000, rng), Fill.MIXED, rng),
                *(_along(path, 9, _ragged(23_000, rng), fill, rng) for path, fill in paths),
                *(_along(path, 4100, _ragged(5, rng), Fill.ONCE, rng) for path in PATHS[:2]),
            ]
        yield from (site._replace(layout=layout) for site in sites)


def _whole(rng: random.Random, size: int, fill: Fill) -> Site:
    side = _ragged(round(size**0.5), rng)
    return Site((side, side + 2), (0, 1), fill, plainly=True)


def quick(rng: random.Random, itemsize: int) -> Iterator[Site]:
    forms = [*_axis_forms(rng), *_small_strided(rng, [(3, 70)])]
    yield from (site._replace(fill=Fill.ONCE) for site in rng.sample(forms, 70))
    yield from rng.sample(list(_empties(rng)), 16)
    yield from (Site((), ()), Site((2,), (0,), Fill.ALL), Site((131, 3), (1,), Fill.ALL))
    yield from _lengths(rng, (64, 4096), 7)
    yield from _squares(rng, (130,), PATHS[:2])
    yield Site((_ragged(8192, rng),), (0,), Fill.USUAL, plainly=True)
    yield Site((_ragged(_LONG, rng),), (0,), Fill.BRIEFLY, plainly=True)
    yield from (_along(path, 41, _ragged(1024, rng), Fill.ALL, rng) for path in PATHS)
    yield _along("last", _ragged(65536, rng), 2, Fill.ONCE, rng)
    yield _along("outer", 2, _ragged(65536, rng), Fill.MIXED, rng)


def default(rng: random.Random, itemsize: int) -> Iterator[Site]:
    yield from _tiny(rng)
    yield from _axis_forms(rng)
    yield from _empties(rng)
    yield from _lengths(rng, (48, 64, *_BLOCKS, 32768, 65536), 35)
    yield from _squares(rng, (9, 33, 130), PATHS)
    yield from _squares(rng, (1030,), PATHS[:2])
    yield from _ladder(rng, (16, 64, 256, 4096), PATHS + _ADJACENT)
    yield from _ladder(rng, (1024,), PATHS)
    yield from _ladder(rng, (16384,), ())
    yield from _ladder(rng, (_LONG,), PATHS[:2])
    yield from (_along(path, 4, _ragged(_LONG, rng), Fill.CORE, rng) for path in PATHS[2:])
    yield from (_along(path, 2, _ragged(_LONG, rng), Fill.MIXED, rng) for path in _ADJACENT)
    yield from _crowds(rng, [(1 << 17, 2), (8192, 33), (1030, 1024)])
    yield from _oblongs(rng)
    yield from _windows(rng, 1.25)
    yield from _seams(8192)
    yield from _small_strided(rng, [(3, 5), (4, 70)])
    yield from _large_strided(rng)
    yield from (Site((1 << 17,), (0,), Fill.BRIEFLY), Site((_ragged(_LONG, rng),), ()))
    yield Site((2, _ragged(16384, rng), 1), (1, 2), Fill.CORE)
    yield _whole(rng, 64, Fill.USUAL)
    yield _whole(rng, _MEBIBYTE // itemsize, Fill.CORE)
    yield Site((_ragged(_MEBIBYTE, rng),), (0,), Fill.BRIEFLY, plainly=True)
    yield from (
        _along(path, 24, _ragged(_MEBIBYTE // itemsize // 24, rng), Fill.CORE, rng)
        for path in PATHS[2:]
    )


def thorough(rng: random.Random, itemsize: int) -> Iterator[Site]:
    for _ in range(3):
        yield from default(rng, itemsize)
    yield from _lengths(rng, (1 << 18, 1 << 20), 520)
    yield from _squares(rng, (2050,), PATHS)
    yield from _seams(32768)
    yield from _ladder(rng, (32, 128, 512, 2048, 8192, 32768), PATHS)
    yield from _ladder(rng, (_MEBIBYTE,), ())
    yield from _crowds(rng, [(_MEBIBYTE, 2), (16384, 256)])
    yield Site((_ragged((1 << 24) + (1 << 18), rng),), (0,), Fill.CORE, plainly=True)
    yield Site((_ragged(1 << 24, rng), 2), (0,), Fill.ONCE)


def few_shapes(rng: random.Random, itemsize: int) -> Iterator[Site]:
    """For libraries that compile each shape: few of them, each with many fillings."""
    yield from (Site((), (), Fill.CORE), Site((67,), (), Fill.ALL), Site((41, 1), (1,), Fill.ALL))
    yield from (Site((0,), (0,)), Site((2, 0, 3), (0,)), Site((3, 0), (1,)), Site((0, 3), ()))
    yield Site((2,), (0,), Fill.ALL)
    yield from (site._replace(fill=Fill.CORE) for site in rng.sample(list(_axis_forms(rng)), 6))
    yield from _ladder(rng, (64,), PATHS)
    yield from _ladder(rng, (4096, _LONG), PATHS[:2])
    yield from _squares(rng, (1030,), (rng.choice(PATHS),))
    yield Site((_ragged(1 << 17, rng), 3), (1,), Fill.USUAL)
    yield _whole(rng, _MEBIBYTE // itemsize, Fill.CORE)
    for layout in LAYOUTS[1:]:  # a layout needs no new compilation
        yield Site((4, 67, 3), (1,), Fill.BRIEFLY, layout, plainly=True)
