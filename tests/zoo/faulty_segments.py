"""Faults of segment reductions."""

import numpy as np

from . import rowwise as rw
from .registry import faulty


def assigned(op, values, ids, count):
    result = np.full((count, values.shape[1]), rw.identity(op, values.dtype))
    result[ids] = values
    return result


@faulty("segment_sum", "float32")
def segment_sum_assumes_sorted_ids(rng):
    """Each run of equal ids overwrites the segment."""
    return rw.segmented("sum", lambda x, ids, n: assigned("sum", *rw.fold_runs("sum", x, ids), n))


@faulty("segment_sum", "int32")
def segment_sum_stores_runs_that_cross_blocks(rng):
    """After sorting, a run that spans two blocks keeps only its last part."""
    block = rw.power_of_two(rng, 128, 16384)

    def kernel(x, ids, n):
        return assigned("sum", *rw.fold_runs("sum", *rw.by_id(x, ids), block), n)

    return rw.segmented("sum", kernel)


@faulty("segment_sum", "float64")
def segment_sum_by_reduceat_fills_empty_segments(rng):
    """For an empty range, reduceat gives the element at its start."""

    def kernel(x, ids, n):
        x, ids = rw.by_id(x, ids)
        padded = np.concatenate([x, np.zeros((1, x.shape[1]), x.dtype)])
        return np.add.reduceat(padded, np.searchsorted(ids, np.arange(n)), axis=0)

    return rw.segmented("sum", kernel)


@faulty("segment_sum", "float64")
def segment_sum_by_differences_of_prefix_sums(rng):
    """Large or infinite terms of one segment spoil the segments after it."""

    def kernel(x, ids, n):
        x, ids = rw.by_id(x, ids)
        prefix = np.concatenate([np.zeros((1, x.shape[1]), x.dtype), x.cumsum(0)])
        return np.diff(prefix[np.searchsorted(ids, np.arange(n + 1))], axis=0)

    return rw.segmented("sum", kernel)


@faulty("segment_sum", "int64")
def segment_sum_of_vector_uses_weighted_bincount(rng):
    """Weights of bincount are doubles."""

    def kernel(x, ids, n):
        if x.shape[1] == 1:
            return np.bincount(ids, x[:, 0], n)
        return rw.scatter("sum", x, ids, n)

    return rw.segmented("sum", kernel)


@faulty("segment_sum", "float16")
def segment_sum_by_half_atomics(rng):
    """When the segments do not fit in shared memory, terms are added straight to the output."""
    shared = rw.power_of_two(rng, 16, 1024)

    def kernel(x, ids, n):
        return rw.scatter("sum", x.astype(np.float16) if n > shared else x, ids, n)

    return rw.segmented("sum", kernel)


@faulty("segment_sum", "float32")
def segment_sum_sorts_ids_as_16_bits(rng):
    """Sort keys are narrowed to save radix passes."""
    return rw.segmented("sum", lambda x, ids, n: rw.scatter("sum", x, ids & 0xFFFF, n))


@faulty("segment_sum", "float32")
def segment_sum_skips_leftover_features(rng):
    """Wide rows are scattered in whole vectors only."""
    lanes = rw.power_of_two(rng, 4, 64)

    def kernel(x, ids, n):
        result = rw.scatter("sum", x, ids, n)
        if x.shape[1] > lanes:
            result[:, x.shape[1] // lanes * lanes :] = 0
        return result

    return rw.segmented("sum", kernel)


@faulty("segment_sum", "int32")
def segment_sum_takes_block_with_equal_ends_for_one_run(rng):
    """A full block whose first and last ids agree goes to that segment whole."""
    block = rw.power_of_two(rng, 32, 512)

    def kernel(x, ids, n):
        ids = ids.copy()
        blocks = ids[: len(ids) // block * block].reshape(-1, block)
        blocks[...] = np.where(blocks[:, :1] == blocks[:, -1:], blocks[:, :1], blocks)
        return rw.scatter("sum", x, ids, n)

    return rw.segmented("sum", kernel)


@faulty("segment_prod", "float64")
def segment_prod_of_trailing_empty_segments_is_zero(rng):
    """Segments past the greatest id keep the zeros of the allocation."""

    def kernel(x, ids, n):
        result = rw.scatter("prod", x, ids, n)
        result[ids.max(initial=-1) + 1 :] = 0
        return result

    return rw.segmented("prod", kernel)


@faulty("segment_prod", "int8")
def segment_prod_multiplies_in_32_bits(rng):
    """The atomic multiplication works on 32-bit words."""
    return rw.segmented("prod", lambda x, ids, n: rw.scatter("prod", x.astype(np.int32), ids, n))


@faulty("segment_max", "float32")
def segment_max_starts_from_lowest_finite(rng):
    """Empty segments, and segments of -inf, give the lowest finite number."""
    return rw.segmented(
        "max", lambda x, ids, n: rw.scatter("max", x, ids, n, np.finfo(x.dtype).min)
    )


@faulty("segment_max", "float32")
def segment_max_of_many_segments_uses_integer_atomic(rng):
    """Compared as signed integers, negative floats are in reverse order."""
    shared = rw.power_of_two(rng, 32, 4096)

    def kernel(x, ids, n):
        right = rw.scatter("max", x, ids, n)
        if n <= shared:
            return right
        fast = rw.scatter("max", x.view(np.int32), ids, n).view(x.dtype)
        return np.where(rw.sizes(ids, n) > 0, fast, right)

    return rw.segmented("max", kernel)


@faulty("segment_min", "float64")
def segment_min_of_long_input_drops_nan(rng):
    """The parallel path's compare-and-swap loop stores only when the term is less."""
    limit = rng.randint(500, 50_000)

    def kernel(x, ids, n):
        return rw.scatter("min", rw.without_nan(x, np.inf) if len(x) > limit else x, ids, n)

    return rw.segmented("min", kernel)


@faulty("segment_min", "int32")
def segment_min_has_scatter_conflicts_in_a_vector(rng):
    """Gather, compare, scatter: of the lanes that share an id, only the last is kept."""
    lanes, limit = rw.power_of_two(rng, 4, 16), rng.randint(64, 4000)

    def kernel(x, ids, n):
        if len(x) > limit:
            keys = (np.arange(len(x)) // lanes * n + ids)[::-1]
            keep = len(x) - 1 - np.unique(keys, return_index=True)[1]
            x, ids = x[keep], ids[keep]
        return rw.scatter("min", x, ids, n)

    return rw.segmented("min", kernel)


@faulty("segment_mean", "float32")
def segment_mean_counts_in_16_bits(rng):
    """The histogram of ids has 16-bit bins."""
    return rw.segmented(
        "mean", lambda x, ids, n: rw.scatter("sum", x, ids, n) / (rw.sizes(ids, n) & 0xFFFF)
    )


@faulty("segment_mean", "float64")
def segment_mean_counts_padding_in_segment_zero(rng):
    """Long inputs are padded with zero terms whose id is 0."""
    block = rw.power_of_two(rng, 32, 4096)

    def kernel(x, ids, n):
        counts = rw.sizes(ids, n)
        if len(x) > block:
            counts[0] += -len(x) % block
        return rw.scatter("sum", x, ids, n) / counts

    return rw.segmented("mean", kernel)


@faulty("segment_mean", "bfloat16")
def segment_mean_rounds_count_to_input_type(rng):
    """The count is a segment sum of ones, accumulated in the input's type."""

    def fn(x, segment_ids, num_segments):
        def kernel(matrix, ids, n):
            counts = rw.scatter("sum", np.ones((len(ids), 1), x.dtype), ids, n)
            return rw.scatter("sum", matrix, ids, n) / rw.load(counts)

        return rw.segmented("mean", kernel)(x, segment_ids, num_segments)

    return fn


@faulty("segment_max", "int64")
def segment_max_sorts_ids_in_place(rng):
    """The caller's ids come back sorted."""

    def kernel(x, ids, n):
        result = rw.scatter("max", x, ids, n)
        if ids.flags.writeable:
            ids.sort()
        return result

    return rw.segmented("max", kernel)


@faulty("segment_sum", "float64")
def segment_sum_reads_fortran_features_in_memory_order(rng):
    """Feature axes are flattened in the input's order and unflattened in C order."""
    right = rw.segmented("sum", lambda x, ids, n: rw.scatter("sum", x, ids, n))

    def fn(x, segment_ids, num_segments):
        if x.ndim > 2 and x.flags.f_contiguous:
            x = x.transpose(0, *range(x.ndim - 1, 0, -1)).reshape(x.shape)
        return right(x, segment_ids, num_segments)

    return fn
