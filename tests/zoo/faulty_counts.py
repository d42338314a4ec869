"""Faults of count_nonzero and of the mean of integers."""

import numpy as np

from . import rowwise as rw
from .registry import faulty


def counting(test):
    return rw.reduction(lambda rows: test(rows).sum(1, dtype=np.int64))


def averaging(total):
    return rw.reduction(lambda rows: total(rows).astype(np.float64) / rows.shape[1])


def is_nonzero(rows):
    return rows != 0


@faulty("count_nonzero", "bool")
def count_spills_byte_lanes_one_step_late(rng):
    """Byte counters are spilled every 256 vectors, so a full one has wrapped."""
    lanes = rw.power_of_two(rng, 8, 64)

    def kernel(rows):
        steps = rw.tiles(rows != 0, lanes, False).swapaxes(1, 2)
        m, width, n = steps.shape
        counters = rw.tiles(steps.reshape(m * width, n), 256, False).sum(2, dtype=np.uint8)
        return counters.sum(1, dtype=np.int64).reshape(m, width).sum(1)

    return rw.reduction(kernel)


@faulty("count_nonzero", "int32")
def count_of_columns_wraps_at_16_bits(rng):
    """The column kernel has 16-bit counters."""
    narrow = rw.reduction(lambda rows: (rows != 0).sum(1, dtype=np.int64) & 0xFFFF)
    return rw.by_path(rw.leading_axis, narrow, counting(is_nonzero))


@faulty("count_nonzero", "float32")
def count_of_long_rows_includes_negative_zero(rng):
    """The vector path tests bit patterns."""
    limit = rng.randint(16, 5000)
    return counting(lambda rows: (rows.view(np.uint32) if rows.shape[1] > limit else rows) != 0)


@faulty("count_nonzero", "float64")
def count_omits_nan(rng):
    """The comparison with zero is an ordered one."""
    return counting(lambda rows: np.abs(rows) > 0)


@faulty("count_nonzero", "float32")
def count_of_large_input_omits_subnormals(rng):
    """Worker threads run with denormals-are-zero."""
    large = rng.randint(2000, 100_000)
    return counting(
        lambda rows: ~(np.abs(rows) < np.finfo(rows.dtype).tiny) if rows.size > large else rows != 0
    )


@faulty("count_nonzero", "int64")
def count_tests_low_word(rng):
    """Lanes are narrowed to 32 bits before the comparison."""
    return counting(lambda rows: rows.astype(np.int32) != 0)


@faulty("count_nonzero", "float16")
def count_sums_mask_in_half(rng):
    """The count passes through the input's type."""
    return rw.reduction(
        lambda rows: (rows != 0).sum(1).clip(0, 65504).astype(np.float16).astype(np.int64)
    )


@faulty("count_nonzero", "int8")
def count_over_scattered_axes_counts_counts(rng):
    """Axes that are not adjacent take two passes, and the second tests for nonzero again."""
    right = counting(is_nonzero)

    def scattered(x, axis):
        return bool((np.diff(rw.axes_of(x, axis)) > 1).any())

    def twice(x, axis, keepdims):
        return right(right(x, rw.axes_of(x, axis)[-1], True), axis, keepdims)

    return rw.by_path(scattered, twice, right)


@faulty("count_nonzero", "uint8")
def count_over_no_axes_copies_values(rng):
    """With nothing to reduce, the input is only cast."""
    return rw.by_path(
        lambda x, axis: axis == (),
        lambda x, axis, keepdims: x.astype(np.int64),
        counting(is_nonzero),
    )


@faulty("mean", "int64")
def integer_mean_wraps_its_sum(rng):
    """The sum is taken in int64 before the division."""
    return averaging(lambda rows: rows.sum(1))


@faulty("mean", "int16")
def integer_mean_sums_shorts_in_32_bits(rng):
    """A 32-bit accumulator holds only 65536 terms of full size."""
    return averaging(lambda rows: rows.sum(1, dtype=np.int32))


@faulty("mean", "int32")
def integer_mean_of_many_rows_divides_in_float32(rng):
    """The vector epilogue converts the sums to float32."""
    many = rng.randint(16, 10_000)
    return averaging(lambda rows: rows.sum(1).astype(np.float32 if len(rows) > many else np.int64))


@faulty("mean", "uint64")
def integer_mean_converts_unsigned_as_signed(rng):
    """The only conversion to double is the signed one."""
    return averaging(lambda rows: rows.astype(np.int64).sum(1, dtype=np.float64))


@faulty("mean", "uint8")
def integer_mean_floors_block_means(rng):
    """Full blocks of a long row are averaged with a shift."""
    block = rw.power_of_two(rng, 256, 32768)

    def total(rows):
        parts = rw.tiles(rows, block, 0).sum(2, dtype=np.int64)
        parts[:, :-1] -= parts[:, :-1] % block
        return parts.sum(1)

    return averaging(total)
