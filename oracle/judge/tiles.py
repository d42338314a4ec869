"""Measuring a matrix of terms in pieces that fit the cache."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from ..arrays.dtypes import Array, bits_of, is_float

TILE = 1 << 15
"""Elements in a piece."""

Measures = Sequence[Array]


def total(tile: Array) -> Array:
    # einsum is the faster along rows, but costs more to call.
    wide = tile.shape[1] >= 16 and tile.size > 256 and tile.flags.c_contiguous
    sums: Array = np.einsum("ij->i", tile) if wide else np.add.reduce(tile, 1)
    return sums


def count(mask: Array) -> Array:
    narrowest = np.min_scalar_type(mask.shape[1])
    counts: Array = np.add.reduce(mask.view(np.uint8), 1, narrowest)
    return counts.astype(np.float64)


def add_up(*parts: Measures) -> Measures:
    return [np.add.reduce(each) for each in zip(*parts, strict=True)]


def scan(
    measure: Callable[..., Measures],
    rows: Array,
    *per_row: Array,
    merge: Callable[..., Measures] = add_up,
    dtype: Any = np.float64,
) -> Measures:
    """`measure(tile, *per_row)` over all of `rows`, which it must not write to.

    A long row takes several tiles, and `merge` joins their measures.
    """
    outputs, length = rows.shape
    if rows.size <= 256:
        return measure(rows.astype(dtype, copy=False), *per_row)
    # Where rows interleave in memory, read many at once, so that no cache line is fetched twice.
    interleaved = abs(rows.strides[0]) < abs(rows.strides[1])
    height = min(max(TILE // length, 512 if interleaved else 1), outputs)
    width = min(TILE // height, length)
    # NumPy reduces fastest with the longer side innermost, but transposing has its price too.
    order = "F" if height > 4 * width or (interleaved and height >= 128) else "C"
    bands = []
    for top in range(0, outputs, height):
        band, extra = rows[top : top + height], [each[top : top + height] for each in per_row]
        tiles = (band[:, left : left + width] for left in range(0, length, width))
        parts = [measure(_convert(tile, dtype, order), *extra) for tile in tiles]
        bands.append(merge(*parts) if len(parts) > 1 else parts[0])
    if len(bands) == 1:
        return bands[0]
    return [np.concatenate(each) for each in zip(*bands, strict=True)]


def _convert(tile: Array, dtype: Any, order: Any) -> Array:
    if tile.dtype != np.float16:
        return np.asarray(tile, dtype, order)
    # NumPy converts float16 in software, with branches that a table does without.
    table, bits = _halves(dtype), bits_of(tile)
    return table.take(bits) if order == "C" else table.take(bits.T).T


@cache
def _halves(dtype: Any) -> Array:
    return np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(dtype)


def fold(ufunc: np.ufunc, rows: Array, start: Any, dtype: Any) -> Array:
    """Reduce each row with an exact operation, whose order does not matter."""

    def measure(tile: Array) -> Measures:
        return (ufunc.reduce(tile, 1, dtype, initial=start),)

    def merge(*parts: Measures) -> Measures:
        return measure(np.concatenate(parts).T)

    inner = int(abs(rows.strides[1]) <= abs(rows.strides[0]) or len(rows) == 1)
    if rows.dtype == dtype and rows.shape[inner] >= 256:
        return measure(rows)[0]  # nothing to convert, and long enough runs for NumPy
    return scan(measure, rows, merge=merge, dtype=dtype)[0]


def extreme(ufunc: np.ufunc, rows: Array, start: Any) -> Array:
    """The minimum or maximum of each row."""
    slow = rows.itemsize == 2 and is_float(rows.dtype)
    return fold(ufunc, rows, start, np.float64 if slow else rows.dtype)


def as_float64(rows: Array) -> Array:
    return _convert(rows, np.float64, "C")
