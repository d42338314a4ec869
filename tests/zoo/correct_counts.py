"""Right implementations of count_nonzero and of the mean of integers."""

import numpy as np

from . import rowwise as rw
from .registry import correct


@correct("count_nonzero", *rw.FLOATS, *rw.INTEGERS, "bool")
def count_by_ballot(rng):
    """Comparisons are packed into bits, and the bits counted."""
    return rw.reduction(
        lambda rows: np.unpackbits(np.packbits(rows != 0, 1), 1).sum(1, dtype=np.int64)
    )


@correct("count_nonzero", "bool", "int16", "float32")
def count_zeros_in_byte_counters(rng):
    """The length less the zeros, counted in bytes that are spilled in time."""
    block = rng.randint(100, 255)

    def kernel(rows):
        zeros = rw.tiles(rows == 0, block, False).sum(2, dtype=np.uint8)
        return rows.shape[1] - zeros.sum(1, dtype=np.int64)

    return rw.reduction(kernel)


@correct("mean", "bool", "int8", "uint8", "int16", "int32", "uint32")
def integer_mean_by_exact_sum(rng):
    """Narrow integers are summed exactly in 64 bits, and divided once."""
    return rw.reduction(lambda rows: rows.sum(1, dtype=np.int64) / rows.shape[1])


@correct("mean", "int64", "uint64")
def integer_mean_by_word_halves(rng):
    """High and low words are summed apart, so that neither sum wraps."""

    def kernel(rows):
        low = (rows & 0xFFFFFFFF).sum(1)
        high = (rows >> 32).sum(1) + (low >> 32)
        return (high * 2.0**32 + (low & 0xFFFFFFFF)) / rows.shape[1]

    return rw.reduction(kernel)
