"""NaN, infinities and subnormals, mishandled only in some places or orders."""

import numpy as np

from . import kit
from .kit import fold, merge, partials, split_tail
from .registry import faulty


def skip_nan(op, x):
    """`x` with each NaN replaced by the identity."""
    x = kit.widen(op, x)
    return np.where(np.isnan(x), kit.identity(op, x.dtype), x)


def stopping_at(op, value, block):
    """Stop after the first block whose result is `value`, as if nothing could change it."""

    def kernel(rows):
        parts = partials(op, rows, block)
        settled = parts == value
        after = np.cumsum(settled, axis=1) > settled
        return merge(op, np.where(after, kit.identity(op, parts.dtype), parts))

    return kit.with_kernel(op, kernel, kit.longer_than(block))


@faulty("max", "float32")
def max_loses_nan_in_tail(rng):
    """The vector loop tracks NaN, but the remainder loop is a plain comparison."""
    lanes = kit.draw_lanes(rng)

    def kernel(rows):
        body, tail = split_tail(rows, lanes)
        return merge("max", fold("max", body), fold("max", skip_nan("max", tail)))

    return kit.with_kernel("max", kernel, kit.longer_than(lanes))


@faulty("min", "float64")
def min_loses_nan_between_first_and_last_vectors(rng):
    """A NaN in the accumulator or the tail survives, but the main loop's instruction drops one."""
    lanes = kit.draw_lanes(rng)

    def kernel(rows):
        seen = rows.copy()
        middle = split_tail(seen, lanes)[0][:, lanes:-lanes]
        middle[np.isnan(middle)] = np.inf
        return fold("min", seen)

    return kit.with_kernel("min", kernel)


@faulty("max", "bfloat16")
def max_loses_nan_of_later_blocks(rng):
    """Partial results are merged with `if (part > best)`, which keeps only the first one's NaN."""
    block = kit.draw_size(rng, 512, 100_000)

    def kernel(rows):
        parts = partials("max", rows, block)
        return merge("max", parts[:, 0], skip_nan("max", parts[:, 1:]))

    return kit.with_kernel("max", kernel)


@faulty("min", "float16")
def min_loses_nan_in_first_place(rng):
    """Each new element is tested for NaN, but the one that seeds the accumulator is not."""
    return kit.with_kernel(
        "min",
        lambda rows: merge("min", skip_nan("min", rows[:, 0]), fold("min", rows[:, 1:])),
        kit.longer_than(1),
    )


@faulty("max", "float32")
def max_checks_one_unrolled_accumulator_for_nan(rng):
    """Of four accumulators, the last was left out of the NaN test."""
    lanes = kit.draw_lanes(rng)

    def kernel(rows):
        body, tail = split_tail(rows, 4 * lanes)
        unchecked = np.arange(body.shape[1]) // lanes % 4 == 3
        seen = np.where(unchecked & np.isnan(body), -np.inf, body)
        return merge("max", fold("max", seen), fold("max", tail))

    return kit.with_kernel("max", kernel)


@faulty("max", "float16")
def max_by_sort_key_loses_negative_nan(rng):
    """Compares order-preserving integer keys, where a NaN with its sign set is the lowest."""

    def flip_negatives(keys):
        return keys ^ (keys >> 15 & 0x7FFF)

    def kernel(rows):
        return flip_negatives(fold("max", flip_negatives(kit.bits(rows, "i")))).view(np.float16)

    return kit.with_kernel("max", kernel)


@faulty("min", "float32")
def min_of_many_columns_ignores_nan(rng):
    """The wide outer-axis kernel calls fmin."""
    limit = kit.draw_size(rng, 64, 20_000)
    return kit.with_kernel(
        "min",
        lambda rows: np.fmin.reduce(rows, axis=1),
        lambda call: call.path == "outer" and call.outputs > limit,
    )


@faulty("max", "float64")
def max_of_strided_input_ignores_nan(rng):
    """The fallback for long non-contiguous rows calls fmax."""
    limit = kit.draw_size(rng, 8, 512)
    return kit.with_kernel(
        "max",
        lambda rows: np.fmax.reduce(rows, axis=1),
        lambda call: not call.x.flags.forc and call.length > limit,
    )


@faulty("sum", "float64")
def sum_compensation_turns_infinity_into_nan(rng):
    """Blocks are merged by Kahan's method, so an infinity poisons whatever block follows."""
    block = kit.draw_size(rng, 8, 4096)

    def kernel(rows):
        parts = partials("sum", rows, block)
        return np.where(np.isinf(fold("sum", parts[:, :-1])), np.nan, merge("sum", parts))

    return kit.with_kernel("sum", kernel)


@faulty("sum", "float32")
def sum_masks_overlap_by_multiplying(rng):
    """The last load overlaps the one before and is multiplied by a mask: 0 * inf is NaN."""
    lanes = kit.draw_lanes(rng)

    def kernel(rows):
        overlap = rows[:, -lanes : -(rows.shape[1] % lanes)]
        return fold("sum", rows) + fold("sum", overlap * 0)

    return kit.with_kernel("sum", kernel, lambda call: call.length > lanes and call.length % lanes)


@faulty("prod", "float32")
def prod_stops_at_zero(rng):
    """Stops after a block whose product is zero, and misses a later NaN or infinity."""
    return stopping_at("prod", 0, kit.draw_size(rng, 4, 256))


@faulty("max", "float64")
def max_stops_at_infinity(rng):
    """Stops after a block that holds +inf, and misses a later NaN."""
    return stopping_at("max", np.inf, kit.draw_size(rng, 4, 1024))


@faulty("sum", "float32")
def sum_flushes_subnormals_in_worker_threads(rng):
    """The thread pool for large inputs runs with denormals-are-zero set."""
    limit = kit.draw_size(rng, 4096, 300_000)
    return kit.with_load("sum", kit.flush_subnormals, lambda call: call.x.size > limit)


@faulty("max", "bfloat16")
def max_of_columns_flushes_subnormals(rng):
    """The outer-axis kernel uses a bfloat16 instruction that flushes its inputs."""
    return kit.with_load("max", kit.flush_subnormals, kit.on_path("outer"))


@faulty("sum_of_squares", "float64")
def sum_of_squares_flushes_subnormal_result(rng):
    """A result below the normal range is stored as zero."""
    return kit.with_kernel(
        "sum_of_squares", lambda rows: kit.flush_subnormals(fold("sum_of_squares", rows))
    )


@faulty("prod", "float16")
def prod_vector_load_flushes_half_subnormals(rng):
    """The bit trick that widens whole vectors handles only normal numbers."""
    lanes = kit.draw_lanes(rng)

    def kernel(rows):
        body, tail = split_tail(rows, lanes)
        return fold("prod", kit.flush_subnormals(body.astype(np.float16))) * fold("prod", tail)

    return kit.with_kernel("prod", kernel)


@faulty("mean", "float32")
def mean_running_update_turns_infinity_into_nan(rng):
    """Updates with mean += (x - mean) / n, which is inf - inf after an infinite element."""
    return kit.with_kernel(
        "mean",
        lambda rows: np.where(fold("any", np.isinf(rows[:, :-1])), np.nan, fold("mean", rows)),
    )


@faulty("sum_of_squares", "float32")
def sum_of_squares_scaling_fails_on_two_infinities(rng):
    """Scales by the largest magnitude so far, as nrm2 does, so a second infinity is inf / inf."""

    def kernel(rows):
        return np.where(fold("sum", np.isinf(rows)) > 1, np.nan, fold("sum_of_squares", rows))

    return kit.with_kernel("sum_of_squares", kernel)


@faulty("sum", "float16")
def sum_saturates_finite_overflow(rng):
    """The final conversion clamps a finite sum to 65504 where it should round to infinity."""

    def kernel(rows):
        values = fold("sum", rows)
        return np.where(np.isfinite(values), np.clip(values, -65504, 65504), values)

    return kit.with_kernel("sum", kernel)


@faulty("min", "float32")
def min_detects_nan_by_summing(rng):
    """Looks for NaN in a running sum, which opposite infinities also produce."""

    def kernel(rows):
        both = np.isposinf(fold("max", rows)) & np.isneginf(fold("min", rows))
        return np.where(both, np.nan, fold("min", rows))

    return kit.with_kernel("min", kernel, kit.longer_than(kit.draw_size(rng, 8, 256)))


@faulty("max", "float32", nan="ignore")
def nan_ignoring_max_keeps_leading_nan(rng):
    """Seeds with the first element, and nothing compares greater than a NaN."""

    def kernel(rows):
        return np.where(np.isnan(rows[:, 0]), np.nan, np.fmax.reduce(rows, axis=1))

    return kit.with_kernel("max", kernel)


@faulty("max", "float32")
def max_merges_blocks_by_integer_atomic(rng):
    """Blocks are merged as signed integers, which orders negative floats backwards."""
    block = kit.draw_size(rng, 256, 50_000)

    def kernel(rows):
        parts = partials("max", rows, block)
        merged = fold("max", kit.bits(parts, "i")).view(np.float32)
        return np.where(fold("any", np.isnan(parts)), np.nan, merged)

    return kit.with_kernel("max", kernel)


@faulty("mean", "float16")
def mean_of_long_rows_decodes_infinity_as_finite(rng):
    """The fast conversion only rebiases the exponent, so an infinity becomes 65536."""
    limit = kit.draw_size(rng, 32, 8192)
    return kit.with_load(
        "mean", lambda x: np.clip(x.astype(np.float32), -65536, 65536), kit.longer_than(limit)
    )


@faulty("prod", "float64")
def prod_of_long_rows_loses_sign_of_infinity(rng):
    """The kernel that tracks exponents apart returns +inf for any infinite product."""

    def kernel(rows):
        values = fold("prod", rows)
        return np.where(np.isinf(values), np.inf, values)

    return kit.with_kernel("prod", kernel, kit.longer_than(kit.draw_size(rng, 16, 2048)))
