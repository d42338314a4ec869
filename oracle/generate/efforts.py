"""Which geometries each effort visits."""

import random
from collections.abc import Iterator

from .geometries import (
    ADJACENT,
    BLOCKS,
    LONG,
    MEBIBYTE,
    PATHS,
    Coverage,
    Geometry,
    along,
    at_random,
    axis_forms,
    empties,
    every_pattern,
    general,
    large_strided,
    lengths,
    lopsided,
    many_outputs,
    ragged,
    seams,
    small_strided,
    squares,
    tiny,
    whole,
    windows,
)
from .layouts import LAYOUTS


def quick(rng: random.Random, itemsize: int) -> Iterator[Geometry]:
    forms = [*axis_forms(rng), *small_strided(rng, [(3, 70)])]
    yield from (geometry._replace(coverage=Coverage.ONCE) for geometry in rng.sample(forms, 70))
    yield from rng.sample(list(empties(rng)), 16)
    yield from (
        Geometry((), ()),
        Geometry((2,), (0,), Coverage.ALL),
        Geometry((131, 3), (1,), Coverage.ALL),
    )
    yield from lengths(rng, (64, 4096), 7)
    yield from squares(rng, (130,), PATHS[:2])
    yield Geometry((ragged(8192, rng),), (0,), Coverage.USUAL, plain_axis=True)
    yield Geometry((ragged(LONG, rng),), (0,), Coverage.FEW, plain_axis=True)
    yield from (along(path, 41, ragged(1024, rng), Coverage.ALL, rng) for path in PATHS)
    yield along("last", ragged(65536, rng), 2, Coverage.ONCE, rng)
    yield along("outer", 2, ragged(65536, rng), Coverage.MIXED, rng)


def default(rng: random.Random, itemsize: int) -> Iterator[Geometry]:
    yield from tiny(rng)
    yield from axis_forms(rng)
    yield from empties(rng)
    yield from lengths(rng, (48, 64, *BLOCKS, 32768, 65536), 35)
    yield from squares(rng, (9, 33, 130), PATHS)
    yield from squares(rng, (1030,), PATHS[:2])
    yield from every_pattern(rng, (16, 64, 256, 4096), PATHS + ADJACENT)
    yield from every_pattern(rng, (1024,), PATHS)
    yield from every_pattern(rng, (16384,), ())
    yield from every_pattern(rng, (LONG,), PATHS[:2])
    yield from (along(path, 4, ragged(LONG, rng), Coverage.CORE, rng) for path in PATHS[2:])
    yield from (along(path, 2, ragged(LONG, rng), Coverage.MIXED, rng) for path in ADJACENT)
    yield from many_outputs(rng, [(1 << 17, 2), (4100, 64), (1030, 1024)])
    yield along("last", 260, ragged(4096, rng), Coverage.USUAL, rng)
    yield along("last", 34, ragged(24_000, rng), Coverage.CORE, rng)
    yield Geometry((2, ragged(64, rng), ragged(1024, rng)), (1,), Coverage.USUAL)
    yield from (along(path, 7, ragged(32768, rng), Coverage.USUAL, rng) for path in PATHS[2:])
    yield from (Geometry((132, 8192 // itemsize), (axis,)) for axis in (0, 1))  # rows a page apart
    yield from general(rng)
    yield from at_random(rng, 20)
    yield from lopsided(rng)
    yield from windows(rng, 1.25)
    yield from seams(8192)
    yield from small_strided(rng, [(3, 5), (4, 70)])
    yield from large_strided(rng)
    yield from (Geometry((1 << 17,), (0,), Coverage.FEW), Geometry((ragged(LONG, rng),), ()))
    yield Geometry((2, ragged(16384, rng), 1), (1, 2), Coverage.CORE)
    yield whole(rng, 64, Coverage.USUAL)
    yield whole(rng, MEBIBYTE // itemsize, Coverage.CORE)
    yield Geometry((ragged(MEBIBYTE, rng),), (0,), Coverage.FEW, plain_axis=True)
    yield from (
        along(path, 24, ragged(MEBIBYTE // itemsize // 24, rng), Coverage.CORE, rng)
        for path in PATHS[2:]
    )


def thorough(rng: random.Random, itemsize: int) -> Iterator[Geometry]:
    for _ in range(3):
        yield from default(rng, itemsize)
    yield from lengths(rng, (1 << 18, 1 << 20), 520)
    yield from squares(rng, (2050,), PATHS)
    yield from seams(32768)
    yield from at_random(rng, 1000)
    yield from every_pattern(rng, (32, 128, 512, 2048, 8192, 32768), PATHS)
    yield from every_pattern(rng, (MEBIBYTE,), ())
    yield from many_outputs(rng, [(MEBIBYTE, 2), (16384, 256)])
    yield Geometry((ragged((1 << 24) + (1 << 18), rng),), (0,), Coverage.CORE, plain_axis=True)
    yield Geometry((ragged(1 << 24, rng), 2), (0,), Coverage.ONCE)


def few_shapes(rng: random.Random, itemsize: int) -> Iterator[Geometry]:
    """For libraries that compile each shape: few of them, each with many fillings."""
    yield from (
        Geometry((), (), Coverage.CORE),
        Geometry((67,), (), Coverage.ALL),
        Geometry((41, 1), (1,), Coverage.ALL),
    )
    yield from (
        Geometry((0,), (0,)),
        Geometry((2, 0, 3), (0,)),
        Geometry((3, 0), (1,)),
        Geometry((0, 3), ()),
    )
    yield Geometry((2,), (0,), Coverage.ALL)
    yield from (
        geometry._replace(coverage=Coverage.CORE)
        for geometry in rng.sample(list(axis_forms(rng)), 6)
    )
    yield from every_pattern(rng, (64,), PATHS)
    yield from every_pattern(rng, (4096, LONG), PATHS[:2])
    yield from squares(rng, (1030,), (rng.choice(PATHS),))
    yield Geometry((ragged(1 << 17, rng), 3), (1,), Coverage.USUAL)
    yield whole(rng, MEBIBYTE // itemsize, Coverage.CORE)
    for layout in LAYOUTS[1:]:  # a layout needs no new compilation
        yield Geometry((4, 67, 3), (1,), Coverage.FEW, layout, plain_axis=True)
