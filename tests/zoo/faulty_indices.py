"""Faults of argmax and argmin."""

import numpy as np

from . import rowwise as rw
from .registry import faulty


def first_max(rows):
    return rows.argmax(1)


def first_min(rows):
    return rows.argmin(1)


def last_max(rows):
    return rows.shape[1] - 1 - rows[:, ::-1].argmax(1)


@faulty("argmax", "float32")
def argmax_breaks_ties_by_lane(rng):
    """The horizontal step prefers the lowest lane, which need not hold the lowest index."""
    lanes = rw.power_of_two(rng, 4, 32)

    def kernel(rows):
        values, index = rw.lane_winners("max", rows, lanes)
        return rw.pick(index, values.argmax(1))

    return rw.indexing(kernel)


@faulty("argmin", "int32")
def argmin_lets_later_block_win_ties(rng):
    """Blocks are merged with <=."""
    block = rw.power_of_two(rng, 256, 16384)

    def kernel(rows):
        values, index = rw.block_winners("min", rows, block)
        return rw.pick(index[:, ::-1], values[:, ::-1].argmin(1))

    return rw.indexing(kernel)


@faulty("argmax", "float64")
def argmax_returns_index_within_tail(rng):
    """The incomplete last block does not add its offset."""
    block = rw.power_of_two(rng, 64, 4096)

    def kernel(rows):
        index, body = rows.argmax(1), rows.shape[1] // block * block
        return np.where(index >= body, index - body, index)

    return rw.indexing(kernel)


@faulty("argmin", "int16")
def argmin_holds_index_in_16_bit_lanes(rng):
    """Index lanes are as wide as value lanes."""
    return rw.indexing(lambda rows: rows.argmin(1).astype(np.uint16))


@faulty("argmax", "uint8")
def argmax_step_counter_wraps_in_byte_lanes(rng):
    """Each lane counts vectors in a byte, and is never spilled."""
    lanes = rw.power_of_two(rng, 16, 64)
    return rw.indexing(lambda rows: rows.argmax(1) % (256 * lanes))


@faulty("argmax", "float16")
def argmax_carries_index_as_half(rng):
    """The index shares a half2 register with the value."""
    return rw.indexing(lambda rows: np.minimum(rows.argmax(1), 65504).astype(np.float16))


@faulty("argmax", "float32")
def argmax_loses_nan_when_merging_blocks(rng):
    """The second pass compares with a bare >."""
    block = rw.power_of_two(rng, 512, 32768)

    def kernel(rows):
        values, index = rw.block_winners("max", rows, block)
        values[:, 1:] = rw.without_nan(values[:, 1:], -np.inf)
        return rw.pick(index, values.argmax(1))

    return rw.indexing(kernel)


@faulty("argmin", "float64")
def argmin_reports_last_nan(rng):
    """A NaN replaces the best so far even when that is a NaN."""

    def kernel(rows):
        nan = np.isnan(rows)
        return np.where(nan.any(1), last_max(nan), rows.argmin(1))

    return rw.indexing(kernel)


@faulty("argmax", "float32")
def argmax_stops_at_first_infinity(rng):
    """An early exit at +inf misses a NaN in a later block."""
    block = rw.power_of_two(rng, 32, 2048)

    def kernel(rows):
        values, index = rw.block_winners("max", rows, block)
        return rw.pick(index, rw.without_nan(values, np.inf).argmax(1))

    return rw.indexing(kernel)


@faulty("argmin", "int64")
def argmin_keeps_sentinel_index(rng):
    """The search starts from (greatest, -1), which a row of greatest values never replaces."""

    def kernel(rows):
        return np.where(rows.min(1) == rw.identity("min", rows.dtype), -1, rows.argmin(1))

    return rw.indexing(kernel)


@faulty("argmax", "float32")
def argmax_of_whole_array_counts_in_memory_order(rng):
    """A Fortran-ordered array is searched as a flat buffer."""
    right = rw.indexing(first_max)
    return rw.by_path(
        lambda x, axis: axis is None and x.flags.f_contiguous,
        lambda x, axis, keepdims: right(x.T, axis, keepdims),
        right,
    )


@faulty("argmax", "int32")
def argmax_of_reversed_axis_takes_last_tie(rng):
    """A negative stride is flipped and the index mirrored, but the tie rule is not."""
    return rw.by_path(
        lambda x, axis: any(x.strides[a] < 0 for a in rw.axes_of(x, axis)),
        rw.indexing(last_max),
        rw.indexing(first_max),
    )


@faulty("argmax", "float32")
def argmax_by_packed_key_orders_zeros(rng):
    """Long rows use an atomic on integer keys, in which +0 beats an earlier -0."""
    limit = rw.power_of_two(rng, 128, 8192)

    def kernel(rows):
        if rows.shape[1] <= limit:
            return rows.argmax(1)
        bits = rows.view(np.int32)
        keys = np.where(bits < 0, bits ^ 0x7FFFFFFF, bits)
        return np.where(np.isnan(rows), 0x7FFFFFFF, keys).argmax(1)

    return rw.indexing(kernel)


@faulty("argmin", "int8")
def argmin_is_argmax_of_negation(rng):
    """The least integer is its own negation."""
    return rw.indexing(lambda rows: (-rows).argmax(1))


@faulty("argmax", "int64")
def argmax_of_columns_compares_as_double(rng):
    """The column kernel converts to double, in which large neighbours tie."""
    special = rw.indexing(lambda rows: rows.astype(np.float64).argmax(1))
    return rw.by_path(rw.leading_axis, special, rw.indexing(first_max))


@faulty("argmax", "float32", ties="last")
def argmax_for_last_tie_ignores_ties_in_tail(rng):
    """The vector loop compares with >= and the scalar tail with >."""
    lanes = rw.power_of_two(rng, 8, 64)

    def kernel(rows):
        body = rows.shape[1] // lanes * lanes
        first = rows.argmax(1)
        index = np.where(first < body, last_max(rows[:, :body]), first) if body else last_max(rows)
        return np.where(np.isnan(rows).any(1), first, index)

    return rw.indexing(kernel)


@faulty("argmin", "float32", ties="any")
def argmin_merges_tied_indices_by_adding(rng):
    """The winning block's index is selected by a masked sum, as if only one could win."""
    block = rw.power_of_two(rng, 128, 8192)

    def kernel(rows):
        values, index = rw.block_winners("min", rows, block)
        total = (index * (values == values.min(1, keepdims=True))).sum(1)
        return np.where(np.isnan(values).any(1), rows.argmin(1), total)

    return rw.indexing(kernel)


@faulty("argmax", "bfloat16", ties="any")
def argmax_second_pass_reads_one_warp(rng):
    """Only the first 32 blocks reach the final comparison."""
    block = rw.power_of_two(rng, 256, 4096)
    return rw.indexing(lambda rows: rows[:, : 32 * block].argmax(1))


@faulty("argmin", "uint32")
def argmin_of_many_rows_compares_as_signed(rng):
    """The kernel for many rows has only a signed comparison."""
    many = rng.randint(500, 20_000)
    return rw.indexing(lambda rows: (rows.view(np.int32) if len(rows) > many else rows).argmin(1))


@faulty("argmin", "float32")
def argmin_of_empty_row_is_zero(rng):
    """Nothing checks that there is a first element."""
    return rw.reduction(
        lambda rows: rows.argmin(1) if rows.shape[1] else np.zeros(len(rows), np.int64)
    )


@faulty("argmin", "float64")
def argmin_of_tall_columns_returns_int32(rng):
    """The column kernel hands back its own index buffer."""
    tall = rng.randint(100, 5000)
    right = rw.indexing(first_min)
    return rw.by_path(
        lambda x, axis: rw.leading_axis(x, axis) and x.shape[axis] > tall,
        lambda x, axis, keepdims: right(x, axis, keepdims).astype(np.int32),
        right,
    )
