"""Logical reductions that are right under the default contract."""

import numpy as np

from .plumbing import FLOATS, bool_result, by_axes, by_rows, chain, pairwise, unsigned_bits, widen
from .registry import correct


def contains(rows, truth, first_chunk):
    """Whether each row has a term of that truth. A row is dropped as soon as one is seen."""
    found = np.zeros(len(rows), bool)
    start, size = 0, first_chunk
    while start < rows.shape[1] and not found.all():
        searching = np.flatnonzero(~found)
        chunk = rows[searching, start : start + size]
        found[searching] = (chunk.astype(bool) == truth).any(axis=1)
        start, size = start + size, 2 * size
    return found


@correct("any", "bool", "int64", "bfloat16", "float32")
def any_with_early_exit(rng):
    """Searches growing chunks from the front for a true term."""
    first_chunk = rng.choice([1, 8, 64])
    return by_rows(lambda rows: contains(rows, True, first_chunk), bool_result)


@correct("all", "bool", "uint8", "float16", "float64")
def all_with_early_exit(rng):
    """Searches growing chunks from the back for a false term."""
    first_chunk = rng.choice([1, 8, 64])
    return by_rows(lambda rows: ~contains(rows[:, ::-1], False, first_chunk), bool_result)


@correct("any", "bool", "int16", "float64")
def any_by_packed_bits(rng):
    """Packs eight truths to a byte and ORs the bytes."""
    return by_rows(
        lambda rows: np.bitwise_or.reduce(np.packbits(rows != 0, axis=1), axis=1), bool_result
    )


@correct("all", "bool", "uint64", "bfloat16", "float32")
def all_by_popcount(rng):
    """Packs eight truths to a byte and checks that the ones number as many as the terms."""

    def kernel(rows):
        return np.bitwise_count(np.packbits(rows != 0, axis=1)).sum(axis=1) == rows.shape[1]

    return by_rows(kernel, bool_result)


@correct("any", *FLOATS)
def any_by_or_of_bit_patterns(rng):
    """ORs the raw bits, then shifts out the sign so that -0.0 is false."""
    return by_rows(lambda rows: np.bitwise_or.reduce(unsigned_bits(rows), axis=1) << 1, bool_result)


@correct("all", "float16", "float32", "float64")
def all_by_smallest_magnitude(rng):
    """The smallest magnitude is not zero. NaN is true, so it must not hide a zero."""

    def kernel(rows):
        magnitudes = np.where(np.isnan(rows), 1, np.abs(widen(rows)))
        return magnitudes.min(axis=1, initial=np.inf) > 0

    return by_rows(kernel, bool_result)


@correct("any", "int8", "int32", "uint16", "uint32")
def any_by_range(rng):
    """The minimum or the maximum is not zero."""
    return by_rows(
        lambda rows: (rows.min(axis=1, initial=0) < 0) | (rows.max(axis=1, initial=0) > 0),
        bool_result,
    )


@correct("all", "bool", "int8", "int32", "float32")
def all_axis_by_axis_or_view(rng):
    """A tree along one axis at a time; gives scalars, and a view of bools left unreduced."""

    def kernel(rows):
        return pairwise(np.logical_and, rows, True)

    general = by_axes(lambda x, axes: chain(kernel, x.astype(bool), axes), bool_result)

    def reduce(x, axis=None, keepdims=False):
        if axis == () and x.dtype == bool:
            return x.view()
        return general(x, axis, keepdims)[()]

    return reduce
