"""The cases that put a contract's promises of depth and reproducibility to the test."""

import random
from collections.abc import Iterator
from itertools import product

import numpy as np

from ..axes import PATHS, Axis, Shape, from_rows, normalize_axes, path_of
from ..case import Case
from ..dtypes import Array
from ..layout import PLAIN, Layout, strides_for
from ..terms import Terms
from .accuracy import DEPTH_PATTERNS, ORDER_SENSITIVE
from .catalogue import patterns_for
from .recipe import Recipe, expand

# A row's length, and the most rows to try it with.
_BATCHES = [(5, 600), (67, 4100), (300, 2100), (1030, 1100), (4100, 300), (33000, 40), (140_000, 9)]
_FEW_BATCHES = [(1030, 600), (9000, 40)]
_SIZES = [1, 2, 1, 3, 4, 8, 13, 16, 32, 47, 64, 128, 256, 300, 512, 1024, 1100, 2048, 4096]
_FEW_SIZES = [1, 2, 8, 33, 128, 512]


def geometry(terms: Terms, path: str, outputs: int, length: int) -> tuple[Shape, Axis] | None:
    """A shape and an axis for rows on this path, if the contract allows any."""
    options: list[tuple[Shape, Axis]] = {
        "full": [((length,), None), ((length,), -1)],
        "last": [((outputs, length), -1)],
        "other": [((length, outputs), -2)],
    }[path]  # type: ignore[assignment]
    for (sides, axis), rank in product(options, terms.ranks or (1, 2)):
        shape = (1,) * (rank - len(sides)) + sides
        allowed = len(shape) == rank and terms.allows_axes(rank, axis, False)
        if allowed and path_of(normalize_axes(axis, rank), rank) == path:
            return shape, axis
    return None


def depth_cases(terms: Terms, path: str, length: int, *, strided: bool = False) -> Iterator[Case]:
    if found := geometry(terms, path, 2, length):
        shape, axis = found
        layout = Layout(strides_for(shape, gaps={len(shape) - 1: 1})) if strided else PLAIN
        for name in DEPTH_PATTERNS:
            if name in patterns_for(terms) and terms.allows_layout(layout):
                yield expand(Recipe(shape, axis, False, (name,), 0, layout), terms)


def promised(terms: Terms, seed: int, thrifty: bool) -> Iterator[Case]:
    """`thrifty` is for quick runs, and for targets that compile each shape."""
    for path in PATHS if terms.depth else ():
        if depth := getattr(terms.depth, path):
            longest = max(1 << (18 if thrifty else 20), min(16 * depth, 1 << 22))
            for length in (min(40 * depth, longest), longest + 7):
                yield from depth_cases(terms, path, length)
            # Strided input often takes a plain loop.
            yield from depth_cases(terms, path, longest // 8, strided=True)
    rng = random.Random(f"{seed} {terms.op} {terms.dtype} batches")
    for path in PATHS if terms.reproducible else ():
        for length, most in _FEW_BATCHES if thrifty else _BATCHES:
            sizes = [size for size in (_FEW_SIZES if thrifty else _SIZES) if size <= most]
            if terms.reproducible == "runs" or path == "full":
                sizes = [1, 1, 1] if path == "full" else [8, sizes[-1]]
            yield from _batches(terms, path, length, sizes, rng.getrandbits(32))


def _batches(terms: Terms, path: str, length: int, sizes: list[int], seed: int) -> Iterator[Case]:
    """Batches of which each shares rows with the one before, at other places."""
    patterns = patterns_for(terms)
    name = ORDER_SENSITIVE if ORDER_SENSITIVE in patterns else next(iter(patterns))

    def rows_of(pattern: str, count: int) -> Array:
        return expand(Recipe((count, length), 1, False, (pattern,), seed), terms).x

    def batch(rows: Array) -> Iterator[Case]:
        if found := geometry(terms, path, len(rows), length):
            shape, axis = found
            x = from_rows(rows, shape, normalize_axes(axis, len(shape)))
            yield Case(terms.op, np.ascontiguousarray(x), axis, layout=PLAIN)

    pool = rows_of(name, max(sizes))
    for turn, size in enumerate(sizes):
        yield from batch(pool[:size][::-1] if turn % 2 else pool[:size])
    if terms.reproducible == "batches" and path != "full" and length < 5000:
        # The same rows again, among neighbours of every other kind.
        rows = pool[:8].copy()
        for other in patterns:
            rows[1::2] = rows_of(other, len(rows) // 2)
            yield from batch(rows.copy())
