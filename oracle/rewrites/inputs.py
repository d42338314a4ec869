"""The inputs that a graph is run on. They depend on its dims and dtype alone."""

import math
import random
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from ..arrays.axes import Shape
from ..arrays.dtypes import Array
from .graph import Graph

# Dynamic dims are told from each other, from 1 and from the static lengths beside them.
_LENGTHS = {"N": (2, 5, 3, 1, 1), "M": (3, 2, 1, 2, 1), "?": (3, 2, 5, 2, 1)}
_PATTERNS = "mixed", "positive", "negative", "fine", "mixed"


def inputs(graph: Graph, rounds: int = 1) -> Iterator[Array]:
    # The last pattern repeats the first, and adds only other lengths for dynamic dims.
    patterns = _PATTERNS if graph.dynamic else _PATTERNS[:-1]
    for turn in range(rounds):
        for i, pattern in enumerate(patterns):
            shape = tuple(_LENGTHS[d][i] if isinstance(d, str) else d for d in graph.dims)
            yield _filled(shape, graph.dtype, pattern, turn)


@lru_cache(4096)
def _filled(shape: Shape, dtype: str, pattern: str, turn: int) -> Array:
    rng = random.Random(f"{shape} {pattern} {turn}")
    size = math.prod(shape)
    pool = _pool(np.dtype(dtype), pattern, rng)
    x = np.array(rng.sample(pool * (size // len(pool) + 1), size), dtype).reshape(shape)
    x.flags.writeable = False
    return x


def _pool(dtype: np.dtype[np.generic], pattern: str, rng: random.Random) -> list[float]:
    """Quarters, or small integers, sum exactly in any order and give Round its ties."""
    if dtype.kind == "b":
        trues = {"positive": 5, "negative": 1}.get(pattern, 3)
        return [i < trues for i in range(6)]
    if pattern == "fine":  # lost by a detour through a narrower type
        if dtype.kind == "i":
            return [2 ** (8 * dtype.itemsize - 7) + 1, -3, 1, -1, 2, 1]
        return [rng.uniform(-2, 2) for _ in range(24)]
    sizes = [1, 2, 3, 1, 2, 4] if dtype.kind == "i" else [n / 4 for n in range(1, 13)]
    negated = [-size for size in sizes]
    return {"positive": [*sizes], "negative": negated}.get(pattern, [0, *sizes, *negated])
