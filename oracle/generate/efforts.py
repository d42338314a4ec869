"""Which sites each effort visits."""

import random
from collections.abc import Iterator

from .layouts import LAYOUTS
from .sites import (
    ADJACENT,
    BLOCKS,
    LONG,
    MEBIBYTE,
    PATHS,
    Fill,
    Site,
    along,
    axis_forms,
    by_lot,
    crowds,
    empties,
    general,
    ladder,
    large_strided,
    lengths,
    oblongs,
    ragged,
    seams,
    small_strided,
    squares,
    tiny,
    whole,
    windows,
)


def quick(rng: random.Random, itemsize: int) -> Iterator[Site]:
    forms = [*axis_forms(rng), *small_strided(rng, [(3, 70)])]
    yield from (site._replace(fill=Fill.ONCE) for site in rng.sample(forms, 70))
    yield from rng.sample(list(empties(rng)), 16)
    yield from (Site((), ()), Site((2,), (0,), Fill.ALL), Site((131, 3), (1,), Fill.ALL))
    yield from lengths(rng, (64, 4096), 7)
    yield from squares(rng, (130,), PATHS[:2])
    yield Site((ragged(8192, rng),), (0,), Fill.USUAL, plainly=True)
    yield Site((ragged(LONG, rng),), (0,), Fill.BRIEFLY, plainly=True)
    yield from (along(path, 41, ragged(1024, rng), Fill.ALL, rng) for path in PATHS)
    yield along("last", ragged(65536, rng), 2, Fill.ONCE, rng)
    yield along("outer", 2, ragged(65536, rng), Fill.MIXED, rng)


def default(rng: random.Random, itemsize: int) -> Iterator[Site]:
    yield from tiny(rng)
    yield from axis_forms(rng)
    yield from empties(rng)
    yield from lengths(rng, (48, 64, *BLOCKS, 32768, 65536), 35)
    yield from squares(rng, (9, 33, 130), PATHS)
    yield from squares(rng, (1030,), PATHS[:2])
    yield from ladder(rng, (16, 64, 256, 4096), PATHS + ADJACENT)
    yield from ladder(rng, (1024,), PATHS)
    yield from ladder(rng, (16384,), ())
    yield from ladder(rng, (LONG,), PATHS[:2])
    yield from (along(path, 4, ragged(LONG, rng), Fill.CORE, rng) for path in PATHS[2:])
    yield from (along(path, 2, ragged(LONG, rng), Fill.MIXED, rng) for path in ADJACENT)
    yield from crowds(rng, [(1 << 17, 2), (4100, 64), (1030, 1024)])
    yield along("last", 260, ragged(4096, rng), Fill.USUAL, rng)
    yield along("last", 34, ragged(24_000, rng), Fill.CORE, rng)
    yield Site((2, ragged(64, rng), ragged(1024, rng)), (1,), Fill.USUAL)
    yield from (along(path, 7, ragged(32768, rng), Fill.USUAL, rng) for path in PATHS[2:])
    yield from (Site((132, 8192 // itemsize), (axis,)) for axis in (0, 1))  # rows a page apart
    yield from general(rng)
    yield from by_lot(rng, 20)
    yield from oblongs(rng)
    yield from windows(rng, 1.25)
    yield from seams(8192)
    yield from small_strided(rng, [(3, 5), (4, 70)])
    yield from large_strided(rng)
    yield from (Site((1 << 17,), (0,), Fill.BRIEFLY), Site((ragged(LONG, rng),), ()))
    yield Site((2, ragged(16384, rng), 1), (1, 2), Fill.CORE)
    yield whole(rng, 64, Fill.USUAL)
    yield whole(rng, MEBIBYTE // itemsize, Fill.CORE)
    yield Site((ragged(MEBIBYTE, rng),), (0,), Fill.BRIEFLY, plainly=True)
    yield from (
        along(path, 24, ragged(MEBIBYTE // itemsize // 24, rng), Fill.CORE, rng)
        for path in PATHS[2:]
    )


def thorough(rng: random.Random, itemsize: int) -> Iterator[Site]:
    for _ in range(3):
        yield from default(rng, itemsize)
    yield from lengths(rng, (1 << 18, 1 << 20), 520)
    yield from squares(rng, (2050,), PATHS)
    yield from seams(32768)
    yield from by_lot(rng, 1000)
    yield from ladder(rng, (32, 128, 512, 2048, 8192, 32768), PATHS)
    yield from ladder(rng, (MEBIBYTE,), ())
    yield from crowds(rng, [(MEBIBYTE, 2), (16384, 256)])
    yield Site((ragged((1 << 24) + (1 << 18), rng),), (0,), Fill.CORE, plainly=True)
    yield Site((ragged(1 << 24, rng), 2), (0,), Fill.ONCE)


def few_shapes(rng: random.Random, itemsize: int) -> Iterator[Site]:
    """For libraries that compile each shape: few of them, each with many fillings."""
    yield from (Site((), (), Fill.CORE), Site((67,), (), Fill.ALL), Site((41, 1), (1,), Fill.ALL))
    yield from (Site((0,), (0,)), Site((2, 0, 3), (0,)), Site((3, 0), (1,)), Site((0, 3), ()))
    yield Site((2,), (0,), Fill.ALL)
    yield from (site._replace(fill=Fill.CORE) for site in rng.sample(list(axis_forms(rng)), 6))
    yield from ladder(rng, (64,), PATHS)
    yield from ladder(rng, (4096, LONG), PATHS[:2])
    yield from squares(rng, (1030,), (rng.choice(PATHS),))
    yield Site((ragged(1 << 17, rng), 3), (1,), Fill.USUAL)
    yield whole(rng, MEBIBYTE // itemsize, Fill.CORE)
    for layout in LAYOUTS[1:]:  # a layout needs no new compilation
        yield Site((4, 67, 3), (1,), Fill.BRIEFLY, layout, plainly=True)
