"""Measuring a matrix of terms in pieces that fit the cache."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..dtypes import Array

TILE = 1 << 15
"""Elements in a piece. A count within one piece fits 16 bits."""

Measures = Sequence[Array]


def total(tile: Array) -> Array:
    # einsum is the faster along rows, but costs more to call.
    wide = tile.shape[1] >= 64 and tile.flags.c_contiguous
    sums: Array = np.einsum("ij->i", tile) if wide else np.add.reduce(tile, 1)
    return sums


def count(mask: Array) -> Array:
    counts: Array = np.add.reduce(mask.view(np.uint8), 1, np.uint16)
    return counts.astype(np.float64)


def _add_up(parts: Measures) -> Measures:
    return [np.add.reduce(part, 1) for part in parts]


def scan(
    measure: Callable[..., Measures],
    rows: Array,
    *per_row: Array,
    merge: Callable[[Measures], Measures] = _add_up,
    dtype: Any = np.float64,
) -> Measures:
    """`measure(tile, *per_row)` over all of `rows`, which it must not write to.

    A long row takes several tiles. `merge` then gets each measure with one column for each tile.
    """
    outputs, length = rows.shape
    if rows.size <= 256:
        return measure(rows.astype(dtype, copy=False), *per_row)
    height = min(max(TILE // length, 1), outputs)
    # NumPy reduces fastest with the longer side innermost, but transposing has its price too.
    down = height > 4 * length or (height >= 16 and abs(rows.strides[0]) < abs(rows.strides[1]))
    bands = []
    for top in range(0, outputs, height):
        band = slice(top, top + height)
        extra = [each[band] for each in per_row]
        parts = [
            measure(np.asarray(rows[band, left : left + TILE], dtype, "F" if down else "C"), *extra)
            for left in range(0, length, TILE)
        ]
        if len(parts) > 1:
            parts = [merge([np.concatenate(each)[None] for each in zip(*parts, strict=True)])]
        bands.append(parts[0])
    if len(bands) == 1:
        return bands[0]
    return [np.concatenate(each) for each in zip(*bands, strict=True)]


def fold(ufunc: np.ufunc, rows: Array, start: Any, dtype: Any) -> Array:
    """Reduce each row with an exact operation, whose order does not matter."""

    def measure(tile: Array) -> Measures:
        return (ufunc.reduce(tile, 1, dtype, initial=start),)

    inner = int(abs(rows.strides[1]) <= abs(rows.strides[0]) or len(rows) == 1)
    if rows.dtype == dtype and rows.shape[inner] >= 256:
        return measure(rows)[0]  # nothing to convert, and long enough runs for NumPy
    return scan(measure, rows, merge=lambda parts: measure(parts[0]), dtype=dtype)[0]
