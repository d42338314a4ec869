"""The cases that put a contract's promises of depth and reproducibility to the test."""

import math
import random
from collections.abc import Iterator
from itertools import product

import numpy as np

from ..arrays.axes import PATHS, Axis, Shape, from_rows, normalize_axes, path_of
from ..arrays.dtypes import Array
from ..arrays.sizes import nearest
from ..model.case import Case
from ..model.rules import Rules
from .accuracy import DEPTH_PATTERNS, ORDER_SENSITIVE
from .arguments import make_case
from .layouts import layout_named
from .limits import legal_shape
from .patterns import RowMaker, patterns_for
from .recipe import Recipe, expand

_LARGEST_BATCH = 1 << 23  # elements, unless the declared sizes leave no choice

# A row's length, and the most rows to try it with.
_BATCHES = [(5, 600), (67, 4100), (300, 2100), (1030, 1100), (4100, 300), (33000, 40), (140_000, 9)]
_FEW_BATCHES = [(1030, 600), (9000, 40)]
_SIZES = [1, 2, 1, 3, 4, 8, 13, 16, 32, 47, 64, 128, 256, 300, 512, 1024, 1100, 2048, 4096]
_DEPTH_LAYOUTS = ("contiguous", "transposed", "stepped", "padded", "reversed", "unaligned")
_FEW_SIZES = [1, 2, 8, 33, 128, 512]


def shape_on_path(rules: Rules, path: str, outputs: int, length: int) -> tuple[Shape, Axis] | None:
    """A shape and an axis for rows on this path, if the contract allows any."""
    options: list[tuple[Shape, Axis]] = {
        "full": [((length,), None), ((length,), -1), ((length,), 0)],
        "last": [((outputs, length), -1)],
        "other": [((length, outputs), -2), ((length, outputs), 0)],
    }[path]  # type: ignore[assignment]
    for (sides, axis), rank in product(options, rules.ranks or (1, 2)):
        shape = (1,) * (rank - len(sides)) + sides
        allowed = len(shape) == rank and rules.allows_axes(rank, axis, False)
        if allowed and path_of(normalize_axes(axis, rank), rank) == path:
            return legal_shape(shape, normalize_axes(axis, rank), rules), axis
    return None


def depth_cases(rules: Rules, path: str, length: int) -> Iterator[Case]:
    if found := shape_on_path(rules, path, 2, length):
        for name in DEPTH_PATTERNS:
            yield expand(Recipe(*found, False, (name,), 0), rules)


def _deep_in_other_forms(
    rules: Rules, path: str, length: int, every_layout: bool
) -> Iterator[Case]:
    """A strided input, or several axes, often get a plain loop where a vector gets a tree."""
    part = length // 5
    forms: list[tuple[Shape, Axis]] = [((part, 5), None), ((5, part), None), ((3, length), -1)]
    forms += [((length, 3), 0), ((3, length, 2), 1), ((part, 3, 5), (0, 2)), ((5, 3, part), (0, 2))]
    forms += [((part, 5, 3), (0, 1)), ((3, part, 5), (1, 2)), ((length, 41), 0)]
    rng = random.Random(0)
    for shape, axis in dict.fromkeys(
        [*filter(None, [shape_on_path(rules, path, 3, length)]), *forms]
    ):
        rank = len(shape)
        if (
            rules.allows_axes(rank, axis, False)
            and path_of(normalize_axes(axis, rank), rank) == path
        ):
            for name in _DEPTH_LAYOUTS if every_layout else _DEPTH_LAYOUTS[:2]:
                layout = layout_named(name, shape, rng)
                if rules.allows_layout(layout):
                    # With a single output, each pattern needs a call of its own.
                    turns = (
                        [(each,) for each in DEPTH_PATTERNS] if path == "full" else [DEPTH_PATTERNS]
                    )
                    yield from (
                        expand(Recipe(shape, axis, False, t, 0, layout), rules) for t in turns
                    )


def promised(rules: Rules, seed: int, thrifty: bool) -> Iterator[Case]:
    """`thrifty` is for quick runs, and for targets that compile each shape."""
    for path in PATHS if rules.depth else ():
        if depth := getattr(rules.depth, path):
            longest = max(1 << (18 if thrifty else 20), min(16 * depth, 1 << 22))
            for length in (min(40 * depth, longest), longest + 7):
                yield from depth_cases(rules, path, length)
            yield from _deep_in_other_forms(rules, path, min(1000 * depth, 50_000), not thrifty)
    rng = random.Random(f"{seed} {rules.op} {rules.dtype} batches")
    for path in PATHS if rules.reproducible else ():
        for length, most in _FEW_BATCHES if thrifty else _BATCHES:
            sizes = [size for size in (_FEW_SIZES if thrifty else _SIZES) if size <= most]
            if rules.reproducible == "runs" or path == "full":
                sizes = [1, 1, 1] if path == "full" else [8, sizes[-1]]
            yield from _batches(rules, path, length, sizes, rng.getrandbits(32))


def _batches(rules: Rules, path: str, length: int, sizes: list[int], seed: int) -> Iterator[Case]:
    """Batches of which each shares rows with the one before, at other places."""
    patterns, length = patterns_for(rules), nearest(rules.lengths, length)
    if path != "full":
        sizes = [nearest(rules.outputs, size) for size in sizes]
        length = nearest(rules.lengths, min(length, max(1, _LARGEST_BATCH // min(sizes))))
        sizes = [size for size in sizes if size * length <= _LARGEST_BATCH] or [min(sizes)]
    name = ORDER_SENSITIVE if ORDER_SENSITIVE in patterns else next(iter(patterns))

    def rows_of(pattern: str, count: int) -> Array:
        maker = RowMaker(rules, count, length, np.random.default_rng(seed))
        with np.errstate(all="ignore"):
            return patterns[pattern].fill(maker)

    def batch(rows: Array) -> Iterator[Case]:
        if (found := shape_on_path(rules, path, len(rows), length)) and math.prod(
            found[0]
        ) == rows.size:
            shape, axis = found
            x = from_rows(rows, shape, normalize_axes(axis, len(shape)))
            yield make_case(rules, np.ascontiguousarray(x), axis)

    pool = rows_of(name, max(sizes))
    for turn, size in enumerate(sizes):
        yield from batch(pool[:size][::-1] if turn % 2 else pool[:size])
    if rules.reproducible == "batches" and path != "full" and length < 5000:
        # The same rows again, among neighbours of every other kind.
        rows = pool[:8].copy()
        for other in patterns:
            rows[1::2] = rows_of(other, len(rows) // 2)
            yield from batch(rows.copy())
