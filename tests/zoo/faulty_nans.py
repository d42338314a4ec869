"""Faults of reductions that skip NaN."""

import numpy as np

from . import rowwise as rw
from .registry import faulty


def skipping_scan(name, kernel):
    return rw.scanning(name.removeprefix("nan"), kernel)


@faulty("nansum", "float32")
def nansum_keeps_nan_in_tail(rng):
    """Only the vector loop masks NaN."""
    lanes = rw.power_of_two(rng, 8, 64)

    def kernel(rows):
        body = rows.shape[1] // lanes * lanes or rows.shape[1]
        return np.nansum(rows[:, :body], 1) + rows[:, body:].sum(1)

    return rw.arithmetic("sum", kernel)


@faulty("nansum", "float64")
def nansum_skips_nan_partials(rng):
    """The second pass skips NaN too, and so drops a block that holds both infinities."""
    block = rw.power_of_two(rng, 64, 8192)

    def kernel(rows):
        parts = np.nansum(rw.tiles(rows, block, 0), 2)
        return np.nansum(parts, 1) if rows.shape[1] > block else parts.sum(1)

    return rw.arithmetic("sum", kernel)


@faulty("nansum", "float32")
def nansum_by_nan_to_num(rng):
    """Replacing NaN also replaces infinities with the largest finite numbers."""
    return rw.arithmetic("sum", lambda rows: np.nan_to_num(rows).sum(1))


@faulty("nansum", "float32")
def nansum_of_long_rows_misses_negative_nan(rng):
    """The integer test for NaN does not clear the sign bit."""
    limit = rng.randint(50, 5000)

    def kernel(rows):
        nan = rows.view(np.int32) > 0x7F800000 if rows.shape[1] > limit else np.isnan(rows)
        return np.where(nan, 0, rows).sum(1)

    return rw.arithmetic("sum", kernel)


@faulty("nansum", "float64")
def nansum_clears_nan_in_large_input(rng):
    """A large input is cleaned in place to save a copy."""
    large = rng.randint(1000, 60_000)

    def kernel(rows):
        if rows.size > large and rows.flags.writeable:
            rows[np.isnan(rows)] = 0
        return np.nansum(rows, 1)

    return rw.arithmetic("sum", kernel)


@faulty("nanprod", "float32")
def nanprod_of_columns_replaces_nan_with_zero(rng):
    """The column kernel shares its masked load with nansum."""
    return rw.by_path(
        rw.leading_axis,
        rw.arithmetic("prod", lambda rows: rw.without_nan(rows, 0).prod(1)),
        rw.arithmetic("prod", lambda rows: np.nanprod(rows, 1)),
    )


@faulty("nanmean", "float32")
def nanmean_averages_block_means(rng):
    """Block means are weighted by the blocks' lengths, not by their counts of numbers."""
    block = rw.power_of_two(rng, 128, 16384)

    def kernel(rows):
        blocks = rw.tiles(rows, block, np.nan)
        counts = rw.present(blocks)
        weights = rw.tiles(np.ones_like(rows), block, 0).sum(2) * (counts > 0)
        return (np.nansum(blocks, 2) / np.maximum(counts, 1) * weights).sum(1) / weights.sum(1)

    return rw.arithmetic("mean", kernel)


@faulty("nanmean", "float64")
def nanmean_of_all_nan_is_zero(rng):
    """The count is clamped to one to avoid dividing by zero."""
    return rw.arithmetic("mean", lambda rows: np.nansum(rows, 1) / rw.present(rows).clip(1))


@faulty("nanmean", "float16")
def nanmean_holds_count_in_half(rng):
    """The count is a sum of a mask in the input's type, rounded to that type."""
    return rw.arithmetic(
        "mean", lambda rows: np.nansum(rows, 1) / rw.present(rows).astype(np.float16)
    )


@faulty("nanmean", "float32")
def nanmean_counts_nan_in_16_bits(rng):
    """The divisor is the length less a 16-bit count of NaN."""

    def kernel(rows):
        missing = np.isnan(rows).sum(1, dtype=np.uint16).astype(np.int64)
        return np.nansum(rows, 1) / (rows.shape[1] - missing)

    return rw.arithmetic("mean", kernel)


@faulty("nanmean", "float64")
def nanmean_over_several_axes_nests_means(rng):
    """A tuple of axes is reduced one axis at a time."""
    right = rw.arithmetic("mean", lambda rows: np.nansum(rows, 1) / rw.present(rows))

    def nested(x, axis, keepdims):
        result = x
        for a in axis:
            result = right(result, a, True)
        return rw.shaped(result, x, axis, keepdims)

    return rw.by_path(lambda x, axis: isinstance(axis, tuple) and len(axis) > 1, nested, right)


@faulty("nanmax", "float32")
def nanmax_of_all_nan_is_negative_infinity(rng):
    """NaN is replaced with the identity, and nothing records that no number was seen."""
    return rw.arithmetic("max", lambda rows: rw.without_nan(rows, -np.inf).max(1))


@faulty("nanmin", "float64")
def nanmin_takes_infinity_for_all_nan(rng):
    """A result equal to the identity is read as a row without numbers."""

    def kernel(rows):
        least = rw.without_nan(rows, np.inf).min(1)
        return np.where(least == np.inf, np.nan, least)

    return rw.arithmetic("min", kernel)


@faulty("nanmax", "bfloat16")
def nanmax_is_poisoned_by_all_nan_block(rng):
    """A block without numbers reports NaN, and the merge propagates it."""
    block = rw.power_of_two(rng, 32, 4096)
    return rw.arithmetic(
        "max", lambda rows: np.fmax.reduce(rw.tiles(rows, block, np.nan), 2).max(1)
    )


@faulty("min", "float32", nan="ignore")
def nan_ignoring_min_loses_lane_seeded_with_nan(rng):
    """Lanes start from the first vector, and a lane that starts with NaN is never updated."""
    lanes = rw.power_of_two(rng, 4, 32)

    def kernel(rows):
        blocks = rw.tiles(rows, lanes, np.nan)
        return np.fmin.reduce(np.minimum(blocks[:, 0], np.fmin.reduce(blocks, 1)), 1)

    return rw.arithmetic("min", kernel)


@faulty("mean", "float32", nan="ignore")
def nan_ignoring_mean_of_many_rows_counts_nan(rng):
    """The kernel for many rows skips NaN in the sum alone."""
    many = rng.randint(200, 20_000)

    def kernel(rows):
        return np.nansum(rows, 1) / (rows.shape[1] if len(rows) > many else rw.present(rows))

    return rw.arithmetic("mean", kernel)


@faulty("nanargmax", "float32")
def nanargmax_of_long_rows_indexes_compacted_row(rng):
    """Long rows are compacted first, and the index is not mapped back."""
    limit = rng.randint(30, 10_000)

    def kernel(rows):
        index = np.nanargmax(rows, 1)
        return index - rw.pick(np.isnan(rows).cumsum(1), index) * (rows.shape[1] > limit)

    return rw.indexing(kernel)


@faulty("nanargmin", "float64")
def nanargmin_replaces_nan_with_largest_float32(rng):
    """The stand-in for NaN is less than some doubles."""

    def kernel(rows):
        if np.isnan(rows).all(1).any():
            raise ValueError("a row holds only NaN")
        return rw.without_nan(rows, np.finfo(np.float32).max).argmin(1)

    return rw.indexing(kernel)


@faulty("nancumsum", "float32")
def nancumsum_loses_total_of_block_ending_in_nan(rng):
    """A block's total is its last exclusive sum plus its raw last term, masked afterwards."""
    block = rw.power_of_two(rng, 16, 2048)

    def kernel(rows):
        ends_in_nan = np.isnan(rw.tiles(rows, block, 0)[:, :, -1])

        def carries(totals):
            return rw.shifted(rw.running("sum", np.where(ends_in_nan, 0, totals)), 0)

        return rw.block_scan("sum", rw.without_nan(rows, 0), block, carries)

    return skipping_scan("nancumsum", kernel)


@faulty("nancumprod", "float64")
def nancumprod_copies_leading_nan(rng):
    """The first output is a plain copy of the first term."""

    def kernel(rows):
        result = np.nancumprod(rows, 1)
        result[:, 0] = rows[:, 0]
        return result

    return skipping_scan("nancumprod", kernel)
