"""What a covering design cannot reach: faults at one small shape, one length or one position."""

import itertools
import random
from collections.abc import Iterator

from ..arrays.axes import Shape
from ..arrays.sizes import Sizes, below, nearest
from ..model.rules import Rules
from .geometries import PATHS, Coverage, Geometry, along, ragged, with_rank
from .layouts import LAYOUTS

BLOCKS = [48, 64, 96, 128, 192, 256, 384, 512, 768, 1000, 1024, 2048, 3072, 4096, 8192, 10000]
BLOCKS += [16384, 32768, 65536]
MEBIBYTE = 1 << 20
_MATRIX = ("last", "outer")
_STRIDED = LAYOUTS[LAYOUTS.index("transposed") :]


def _subsets(rank: int) -> list[Shape]:
    return [axes for k in range(rank + 1) for axes in itertools.combinations(range(rank), k)]


def scalars() -> Iterator[Geometry]:
    for keepdims, spelling in itertools.product((False, True), ("plain", "tuple")):
        yield Geometry((), (), Coverage.FEW, spelling=spelling, keepdims=keepdims)


def small_shapes(rng: random.Random) -> Iterator[Geometry]:
    """Every set of axes up to rank 4, with unlike sides, equal ones, and one of length 1."""
    yield Geometry((67,), (), Coverage.ALL)
    yield from (Geometry((67, 1), (0,), Coverage.CORE), Geometry((1, 67), (1,), Coverage.FEW))
    for rank in range(1, 5):
        for axes in _subsets(rank):
            unlike = rng.sample(range(2, 7), rank)
            yield Geometry(tuple(unlike), axes, Coverage.MIXED)
            # A mix-up of equal axes keeps the shape right.
            for keepdims in (False, True) if rank < 4 else (None,):
                yield Geometry((3,) * rank, axes, keepdims=keepdims)
            for i in range(rank) if rank < 4 or len(axes) == 1 else [rng.randrange(rank)]:
                shape = (*unlike[:i], 1, *unlike[i + 1 :])
                yield Geometry(shape, axes)
                if len(axes) == 1 and (rank < 4 or i in axes):
                    yield Geometry(shape, axes, spelling="negative")
                if rank in (2, 3):
                    yield Geometry(shape, axes, unit_stride="odd", spelling="plain")
            yield Geometry((1,) * rank, axes)
    for rank in range(5, 9):
        every = tuple(range(rank))
        for axes in [every, every[::2], every[1::2], *((i,) for i in rng.sample(every, 4))]:
            yield Geometry(tuple(rng.choices((2, 2, 3), k=rank)), axes)


def one_shape() -> Iterator[Geometry]:
    """In one layout after another, for a launch plan that is kept by shape alone."""
    for layout in ("transposed", "contiguous", "transposed", "padded", "reversed"):
        yield Geometry((5, 7), (1,), layout=layout, spelling="plain", keepdims=False)


def every_layout(rng: random.Random) -> Iterator[Geometry]:
    for layout in ("stepped", "reversed", "offset"):  # vectors, which may go to BLAS
        yield Geometry((ragged(4200, rng),), (0,), Coverage.MIXED, layout, options="each")
    for axes in (2, 3), (0, 2, 3), (1,):  # as in pooling, batch norm and a softmax of channels
        yield Geometry((2, 19, 4, 5), axes, Coverage.MIXED, "channels last", spelling="plain")
    for layout in _STRIDED:  # a whole matrix, whose axes may be merged
        yield Geometry((rng.randint(5, 9), ragged(40, rng)), (0, 1), layout=layout)
    for path, layout in itertools.product(("outer", "last"), LAYOUTS[1:]):
        length, coverage = (110, Coverage.CORNER) if path == "last" else (40, Coverage.MIXED)
        yield along(path, 150, ragged(length, rng), coverage, rng)._replace(layout=layout)
    for layout in ("offset", "unaligned"):
        yield along("last", 90, ragged(300, rng), Coverage.ALL, rng)._replace(layout=layout)
    for layout in (*_STRIDED, "first axis flipped"):  # a batch, whose kept axes may be merged
        yield Geometry((3, 5, ragged(1100, rng)), (2,), Coverage.MIXED, layout)
        yield Geometry((ragged(70, rng), 3, 5), (0,), Coverage.MIXED, layout)
    for layout, length in itertools.product(("reversed", "stepped"), (5, 37)):
        yield Geometry((length,), (0,), Coverage.MIXED, layout, options="each")


def empties() -> Iterator[Geometry]:
    for shape in [(0,), (0, 3), (3, 0), (0, 0), (0, 1), (2, 0, 3), (0, 2, 3), (2, 3, 0)]:
        yield from (Geometry(shape, axes) for axes in _subsets(len(shape)))
    yield from (Geometry(shape, (1,)) for shape in ((0, 5000), (5000, 0)))
    yield Geometry((2, 1, 0, 2, 3), (0, 2))


def edges(sizes: Sizes | None, most: int) -> list[int]:
    """The legal sizes next to each block size and under `most`, after the ends of the range."""
    near = [n for block in BLOCKS for n in (block, block + 1)] + list(range(4, most))
    found = [nearest(sizes, n) for n in near] + [below(sizes, block) for block in BLOCKS]
    ends = [] if sizes is None else [sizes[0], sizes[-1]]
    return list(dict.fromkeys(filter(None, [*ends, *found])))


def lengths(rng: random.Random, rules: Rules, most: int) -> Iterator[Geometry]:
    for n in edges(rules.lengths, most):
        yield Geometry((n,), (0,), Coverage.MIXED)
    for n in edges(rules.outputs, most)[:: 1 if rules.outputs else 2]:
        if n < 4100 or rules.outputs:
            yield along(rng.choice(_MATRIX), n, rng.randint(2, 9), Coverage.ONCE, rng)


def ladder(rng: random.Random) -> Iterator[Geometry]:
    """Sizes in small steps, for paths that a tuning table picks in one range only."""
    size, paths = 33.0, list(PATHS)[:4]
    while (size := size * 1.25) < 140_000:
        n = round(size * rng.uniform(1, 1.12))
        yield Geometry((n,), (0,))
        if n < 40_000:
            yield along(rng.choice(paths), 2, n, Coverage.ONCE, rng)
        if n < 10_000:
            yield along(rng.choice(paths), n, rng.randint(2, 5), Coverage.ONCE, rng)


def positions(rng: random.Random, longest: int) -> Iterator[Geometry]:
    """One live value at every position, with as many outputs as terms."""
    for side, paths in (33, 4), (130, 4), (1030, 2):
        for path in list(PATHS)[:paths]:
            n = ragged(side, rng)
            yield along(path, n + 4, n, Coverage.LONE, rng)
    for path in _MATRIX:
        yield along(path, ragged(330, rng), ragged(1024, rng), Coverage.CORNER, rng)
    # In the top octave, each smaller block size has a multiple.
    for end in range(longest, longest // 2, -256):
        yield Geometry((260, end + 3), (1,), Coverage.SEAMS, spelling="plain")


def every_pattern(rng: random.Random) -> Iterator[Geometry]:
    """A kernel for more than so many rows and terms shows at the largest in each proportion."""
    yield from (along(path, 41, ragged(1024, rng), Coverage.ALL, rng) for path in _MATRIX)
    for length in (ragged(4096, rng), 2):
        yield Geometry((length,), (0,), Coverage.ALL, spelling="plain")
    yield Geometry((2, ragged(3, rng), ragged(8192, rng)), (1,), Coverage.ALL)
    yield Geometry((ragged(64, rng),), (0,), Coverage.ALL, spelling="plain")
    for layout in ("stepped", "reversed", "broadcast", "offset"):
        yield Geometry((ragged(52_000, rng),), (0,), Coverage.CORE, layout)
    yield Geometry((ragged(140_000, rng),), (0,), Coverage.ALL, spelling="plain")
    sizes = [(4100, 64), (1 << 17, 2), (33_000, 4), (260, 4096), (40, 16384), (5, 70_000)]
    for (outputs, length), path in itertools.product(sizes, _MATRIX):
        terms = ragged(length, rng) if length > 4 else length
        yield along(path, ragged(outputs, rng) - 2, terms, Coverage.ALL, rng)


def large(rng: random.Random, itemsize: int) -> Iterator[Geometry]:
    """Past 2**16, a mebibyte and 2**20 elements, where threads and further passes set in."""
    side = ragged(round((MEBIBYTE // itemsize) ** 0.5), rng)
    yield Geometry((side, side + 2), (0, 1), Coverage.MIXED, spelling="plain")
    for layout in ("padded", "transposed", "stepped", "flipped"):
        yield Geometry((ragged(330, rng), ragged(330, rng)), (0, 1), Coverage.MIXED, layout)
    for axis in (0, 1):
        yield Geometry((132, 8192 // itemsize), (axis,))  # rows a page apart
        # A swap of the axes keeps the shape.
        yield Geometry((ragged(512, rng),) * 2, (axis,), Coverage.MIXED, "transposed")
    # The design's longest rows mostly come one at a time, which costs least.
    yield along("fused", 12, ragged(32768, rng), Coverage.ALL, rng)
    yield along("last", 2, ragged(52_000, rng), Coverage.MIXED, rng)._replace(layout="stepped")
    yield Geometry((ragged(50, rng), 64, 65), (1,), Coverage.MIXED, "transposed", keepdims=True)
    yield Geometry((ragged(460, rng), 460), (1,), Coverage.MIXED, "reversed")
    yield Geometry((ragged(MEBIBYTE, rng),), (0,), Coverage.MIXED, spelling="plain")
    yield Geometry((ragged(140_000, rng),), ())


def past_float32(rng: random.Random) -> Iterator[Geometry]:
    """More terms than a float32 can count."""
    yield Geometry((ragged((1 << 24) + (1 << 18), rng),), (0,), Coverage.CORE, spelling="plain")
    yield Geometry((ragged(1 << 24, rng), 2), (0,))


def for_compilers(rng: random.Random) -> Iterator[Geometry]:
    """The few of all these that are worth a compilation each."""
    yield Geometry((ragged(4096, rng),), (0,), Coverage.ALL, spelling="plain", keepdims=False)
    yield from (
        Geometry((67,), (), Coverage.ALL),
        Geometry((3, 0), (1,)),
        Geometry((), (), Coverage.CORE),
    )
    for rank in (7, 8, 6, 5):
        middle = along("middle", 2100, 2 + rank % 2, Coverage.CORE, rng)
        yield with_rank(middle, rank, "kept", rng)
    yield Geometry((19, 41), (0, 1), Coverage.ALL, spelling="plain")  # tiles may reorder its terms
    yield from (Geometry((0,), (0,)), Geometry((2, 0, 3), (0,)), Geometry((0, 3), ()))
    yield Geometry((ragged(140_000, rng),), (0,), Coverage.ALL, spelling="plain")
    for layout in LAYOUTS[1:]:  # a layout needs no new compilation
        yield Geometry((4, 67, 3), (1,), Coverage.FEW, layout, "plain", "plain", False, "none")
