"""Sums that are right under the default contract."""

import numpy as np

from .plumbing import (
    FLOATS,
    blocks,
    butterfly,
    by_axes,
    by_rows,
    chain,
    in_lanes,
    numpy_result,
    pairwise,
    sequential,
    shuffler,
    sort_by_magnitude,
    split,
    widen,
)
from .registry import correct


@correct("sum", *FLOATS)
def sum_sequential(rng):
    """One accumulator, left to right."""
    return by_rows(lambda rows: sequential(np.add, widen(rows), 0))


@correct("sum", "bfloat16", "float32", "int64")
def sum_reversed(rng):
    """One accumulator, right to left."""
    return by_rows(lambda rows: sequential(np.add, widen(rows)[:, ::-1], 0))


@correct("sum", "float16", "float32", "float64", "uint8")
def sum_pairwise(rng):
    """A tree of neighbours all the way down."""
    return by_rows(lambda rows: pairwise(np.add, widen(rows), 0))


@correct("sum", "float16", "float32", "float64", "int32")
def sum_in_lanes(rng):
    """SIMD lanes over whole vectors, a horizontal add, then a scalar loop over the tail."""
    lanes = rng.choice([4, 8, 16, 32])

    def kernel(rows):
        rows = widen(rows)
        whole = rows.shape[1] // lanes * lanes
        body = in_lanes(np.add, rows[:, :whole], lanes, 0)
        return sequential(np.add, np.column_stack([body, rows[:, whole:]]), 0)

    return by_rows(kernel)


@correct("sum", "bfloat16", "float32", "uint64")
def sum_blocked(rng):
    """A tree inside each block, then the blocks in order."""
    size = rng.choice([7, 32, 100, 256, 1024])

    def kernel(rows):
        return sequential(np.add, butterfly(np.add, blocks(widen(rows), size, 0), 0), 0)

    return by_rows(kernel)


@correct("sum", "float16", "float32", "float64")
def sum_split_k(rng):
    """A few long slices, whose sums arrive in another order on each call."""
    parts, shuffle = rng.choice([2, 3, 8, 24]), shuffler(rng)

    def kernel(rows):
        partials = sequential(np.add, split(widen(rows), parts, 0), 0)
        return sequential(np.add, shuffle(partials), 0)

    return by_rows(kernel)


@correct("sum", "float16", "float32", "float64", "int16")
def sum_by_atomics(rng):
    """Every term is added to the output in another order on each call."""
    shuffle = shuffler(rng)
    return by_rows(lambda rows: sequential(np.add, shuffle(widen(rows)), 0))


@correct("sum", "float16", "float32", "float64")
def sum_smallest_first(rng):
    """In rising magnitude."""
    return by_rows(lambda rows: sequential(np.add, sort_by_magnitude(widen(rows)), 0))


@correct("sum", "bfloat16", "float32", "float64")
def sum_largest_first(rng):
    """In falling magnitude, so that small terms are absorbed one by one."""
    return by_rows(lambda rows: sequential(np.add, sort_by_magnitude(widen(rows))[:, ::-1], 0))


@correct("sum", "bfloat16", "float32", "float64")
def sum_signs_apart(rng):
    """Positive and negative terms apart: the largest partial sums that any order can reach."""

    def kernel(rows):
        rows = widen(rows)
        positive, negative = np.maximum(rows, 0), np.minimum(rows, 0)
        return sequential(np.add, positive, 0) + sequential(np.add, negative, 0)

    return by_rows(kernel)


@correct("sum", *FLOATS)
def sum_compensated(rng):
    """Left to right, with each addition's exact error summed apart and added at the end."""

    def kernel(rows):
        rows = widen(rows)
        if rows.shape[1] == 0:
            return np.zeros(len(rows))
        running = np.add.accumulate(rows, axis=1)
        before, term, after = running[:, :-1], rows[:, 1:], running[:, 1:]
        errors = np.where(
            np.abs(before) >= np.abs(term), (before - after) + term, (term - after) + before
        )
        total = running[:, -1]
        # Past an infinity the errors are inf - inf, which must not reach the result.
        return np.where(np.isfinite(total), total + errors.sum(axis=1), total)

    return by_rows(kernel)


@correct("sum", "float16", "bfloat16", "float32")
def sum_in_wider_accumulator(rng):
    """In float64, although float32 would do."""
    return by_rows(lambda rows: rows.astype(np.float64).sum(axis=1))


@correct("sum", "bfloat16", "float32")
def sum_narrow_blocks_wide_total(rng):
    """Blocks in float32, their total in float64."""
    size = rng.choice([2, 8, 64, 500])

    def kernel(rows):
        return sequential(np.add, blocks(widen(rows), size, 0), 0).sum(axis=1, dtype=np.float64)

    return by_rows(kernel)


@correct("sum", "float16", "float32")
def sum_wide_blocks_narrow_total(rng):
    """Blocks in float64, stored and totalled in float32, so some sums are rounded twice."""
    size = rng.choice([2, 3, 16, 128])

    def kernel(rows):
        partials = blocks(rows, size, 0).sum(axis=2, dtype=np.float64)
        return sequential(np.add, partials.astype(np.float32), 0)

    return by_rows(kernel)


@correct("sum", "float16", "float32", "float64", "int8")
def sum_axis_by_axis(rng):
    """One axis at a time, in any order, staying in the accumulator between axes."""

    def evaluate(x, axes):
        order = rng.sample(axes, len(axes))
        return chain(lambda rows: sequential(np.add, rows, 0), widen(x), order)

    return by_axes(evaluate)


@correct("sum", "float16", "float32", "float64", "uint32")
def sum_dot_with_ones(rng):
    """A matrix-vector product, in whatever order BLAS likes."""

    def kernel(rows):
        rows = widen(rows)
        return rows @ np.ones(rows.shape[1], rows.dtype)

    return by_rows(kernel)


@correct("sum", "float32", "float64", "uint16")
def sum_by_size_and_layout(rng):
    """Picks its order from the length and the strides, as a tuned library does."""
    short = rng.choice([3, 16, 129, 1000])

    def kernel(rows):
        if rows.shape[1] <= short:
            return sequential(np.add, widen(rows), 0)
        if rows.flags.c_contiguous:
            return in_lanes(np.add, widen(rows), 16, 0)
        return butterfly(np.add, widen(rows), 0)

    return by_rows(kernel)


@correct("sum", "float16", "float32", "int32")
def sum_in_cleared_scratch(rng):
    """Keeps a buffer of partial sums between calls, and clears what it is about to use."""
    parts = rng.choice([4, 16, 64])
    buffers = {}

    def kernel(rows):
        slices = split(widen(rows), parts, 0)
        outputs, steps, width = slices.shape
        if slices.dtype not in buffers or buffers[slices.dtype].size < outputs * width:
            buffers[slices.dtype] = np.empty(outputs * width, slices.dtype)
        scratch = buffers[slices.dtype][: outputs * width].reshape(outputs, width)
        scratch.fill(0)
        for step in range(steps):
            scratch += slices[:, step]
        return scratch.sum(axis=1)

    return by_rows(kernel)


@correct("sum", "float16", "float64", "int64", "bool")
def sum_returning_scalars_and_views(rng):
    """Gives a NumPy scalar for a 0-d result, and a view of the input when nothing is reduced."""
    general = by_axes(lambda x, axes: widen(x).sum(axis=axes))

    def reduce(x, axis=None, keepdims=False):
        if axis == () and x.dtype == numpy_result(x.dtype):
            return x.view()
        return general(x, axis, keepdims)[()]

    return reduce


@correct("sum", "int8", "uint8", "int16", "uint16")
def sum_in_int32_blocks(rng):
    """Blocks too short to overflow 32 bits, totalled in 64."""
    size = rng.choice([16, 255, 4096, 2**15])

    def kernel(rows):
        return blocks(rows, size, 0).sum(axis=2, dtype=np.int32).sum(axis=1, dtype=np.int64)

    return by_rows(kernel)


@correct("sum", "int32", "int64", "uint64")
def sum_of_word_halves(rng):
    """The high and the low 32 bits apart, joined modulo 2**64."""

    def kernel(rows):
        words = rows.astype(np.uint64)
        return ((words >> 32).sum(axis=1) << 32) + (words & 0xFFFFFFFF).sum(axis=1)

    return by_rows(kernel)


@correct("sum", "bool", "uint8")
def sum_by_popcount(rng):
    """Counts the ones in each bit plane."""

    def kernel(rows):
        total = np.zeros(len(rows), np.uint64)
        for bit in range(1 if rows.dtype == bool else 8):
            plane = np.packbits(rows.astype(np.uint8) & (1 << bit), axis=1)
            total += np.bitwise_count(plane).sum(axis=1, dtype=np.uint64) << bit
        return total

    return by_rows(kernel)
