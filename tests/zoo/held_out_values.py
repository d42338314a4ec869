"""Held-out faults that depend on the values: identities, padding, NaN, infinities and truth."""

import numpy as np

from . import kit
from .kit import draw_lanes, draw_size, fold, merge, partials, split_tail, with_kernel, with_values
from .registry import faulty


def _without_nan(rows, fill):
    return np.where(np.isnan(rows), rows.dtype.type(fill), rows)


# One condition.


@faulty("max", "float64")
def running_max_seeded_with_dbl_min(rng):
    """The seed is the smallest positive normal number, mistaken for the lowest one."""
    return with_kernel("max", lambda rows: np.maximum(fold("max", rows), np.finfo(float).tiny))


@faulty("min", "bfloat16")
def bfloat_min_seeded_with_half_limit(rng):
    """Both 16-bit floats share one seed, the largest float16."""
    return with_kernel("min", lambda rows: np.minimum(fold("min", rows), 65504))


@faulty("max", "int64")
def long_max_seeded_with_int_min(rng):
    """The 64-bit kernel starts from the lowest 32-bit integer."""
    return with_kernel("max", lambda rows: np.maximum(fold("max", rows), -(2**31)))


@faulty("min", "float16")
def half_min_intrinsic_prefers_numbers(rng):
    """The minimum intrinsic returns its other operand when one is NaN."""
    return with_kernel("min", lambda rows: np.fmin.reduce(kit.widen("min", rows), axis=1))


@faulty("max", "float32")
def ordered_keys_rank_signed_nan_lowest(rng):
    """Floats are compared as ordered integer keys, which puts a NaN with a sign bit last."""

    def flip(keys):
        return keys ^ ((keys >> 31) & 0x7FFFFFFF)

    return with_kernel("max", lambda rows: flip(flip(rows.view("i4")).max(axis=1)).view("f4"))


@faulty("sum", "float64")
def error_term_of_infinite_total_is_added(rng):
    """The compensation term of an infinite total is NaN and is added to it all the same."""

    def kernel(rows):
        total = fold("sum", rows)
        return total + (total - total)

    return with_kernel("sum", kernel)


@faulty("prod", "float32")
def product_returns_at_any_zero(rng):
    """A zero factor ends the product, though a NaN or an infinity should make it NaN."""
    return with_kernel("prod", lambda rows: np.where((rows == 0).any(1), 0, fold("prod", rows)))


@faulty("logsumexp", "float16")
def fully_masked_row_subtracts_itself(rng):
    """A row of nothing but -inf is shifted by -inf and comes out as NaN."""

    def kernel(rows):
        return np.where(fold("max", rows) == -np.inf, np.nan, fold("logsumexp", rows))

    return with_kernel("logsumexp", kernel)


@faulty("logsumexp", "float64")
def log1p_form_removes_every_tied_peak(rng):
    """The log1p form leaves out all elements equal to the maximum and adds back only one."""

    def kernel(rows):
        peak = fold("max", rows)[:, None]
        rest = fold("sum", np.where(rows == peak, 0, np.exp(rows - peak)))
        return np.log1p(rest) + peak[:, 0]

    return with_kernel("logsumexp", kernel)


@faulty("any", "float16")
def half_truth_tested_on_raw_bits(rng):
    """Truth is tested on the bit pattern, so a negative zero is true."""
    return with_kernel("any", lambda rows: fold("any", kit.bits(rows)))


@faulty("all", "float32")
def ordered_not_equal_calls_nan_false(rng):
    """The comparison with zero is the ordered one, which is false for NaN."""
    return with_kernel("all", lambda rows: fold("all", (rows < 0) | (rows > 0)))


@faulty("all", "int16")
def vector_all_ands_the_values(rng):
    """The vector loop ANDs the integers themselves, so 1 and 2 make a false."""
    return with_kernel(
        "all",
        lambda rows: np.bitwise_and.reduce(rows, axis=1) != 0,
        kit.longer_than(draw_lanes(rng)),
    )


@faulty("any", "int8")
def any_lowered_to_positive_maximum(rng):
    """`any` is lowered to `max > 0`, which overlooks negative values."""
    return with_kernel("any", lambda rows: fold("max", rows) > 0)


@faulty("logsumexp", "float32")
def shift_floor_is_the_mask_constant(rng):
    """The running maximum starts at a finite mask constant, and rows below it underflow."""
    floor = rng.choice([-1e4, -5e4, -1e9])
    return with_kernel(
        "logsumexp",
        lambda rows: kit.shifted_logsumexp(
            rows, kit.finite_or_zero(np.maximum(fold("max", rows), floor))
        ),
    )


@faulty("prod", "float64")
def log_space_sign_from_any_negative(rng):
    """The sign of the product is negative if any factor is, not if an odd number are."""
    return with_kernel(
        "prod",
        lambda rows: np.where((rows < 0).any(1), -1, 1) * fold("prod", np.abs(rows)),
        kit.longer_than(draw_size(rng, 16, 64)),
    )


# Two conditions.


@faulty("max", "bfloat16")
def masked_load_other_is_zero(rng):
    """Masked lanes of a ragged last tile load zero, which beats an all-negative row."""
    tile = rng.choice([32, 64, 128])
    return with_kernel(
        "max",
        lambda rows: np.maximum(fold("max", rows), 0),
        lambda c: c.length > tile and c.length % tile,
    )


@faulty("min", "float64")
def scalar_epilogue_compares_past_nan(rng):
    """The vector body propagates NaN, and the scalar epilogue's plain comparison does not."""
    lanes = draw_lanes(rng)

    def kernel(rows):
        body, tail = split_tail(rows, lanes)
        return merge("min", fold("min", body), fold("min", _without_nan(tail, np.inf)))

    return with_kernel("min", kernel, kit.longer_than(lanes))


@faulty("max", "float16")
def cross_block_atomic_discards_nan(rng):
    """Blocks after the first merge with a compare-and-swap loop that never stores NaN."""
    block = draw_size(rng, 1024, 32768)

    def kernel(rows):
        parts = partials("max", rows, block)
        return merge("max", parts[:, 0], _without_nan(parts[:, 1:], -np.inf))

    return with_kernel("max", kernel, kit.longer_than(block))


@faulty("logsumexp", "bfloat16")
def masked_first_tile_poisons_rescale(rng):
    """A leading tile of -inf makes the first rescale factor exp(-inf + inf)."""
    tile = rng.choice([32, 64, 128, 256])

    def kernel(rows):
        return np.where(fold("max", rows[:, :tile]) == -np.inf, np.nan, fold("logsumexp", rows))

    return with_kernel("logsumexp", kernel, kit.longer_than(tile))


@faulty("sum", "float32")
def overlap_masked_by_multiplying(rng):
    """Lanes that the last load repeats are multiplied by zero, which makes an infinity NaN."""
    lanes = draw_lanes(rng)

    def kernel(rows):
        return fold("sum", rows) + fold("sum", 0 * rows[:, -lanes : -(rows.shape[1] % lanes)])

    return with_kernel("sum", kernel, lambda c: c.length > lanes and c.length % lanes)


@faulty("min", "uint32")
def column_min_starts_at_signed_limit(rng):
    """The column kernel fills its output with the signed maximum before it starts."""
    return with_kernel(
        "min", lambda rows: np.minimum(fold("min", rows), 2**31 - 1), kit.on_path("outer", "middle")
    )


@faulty("sum_of_squares", "float64")
def scaled_block_of_zeros_divides_by_zero(rng):
    """Each block of a long row is scaled by its largest magnitude, even when that is zero."""
    block = draw_size(rng, 64, 1024)

    def kernel(rows):
        blank = ~partials("any", rows, block).all(1)
        return np.where(blank & rows.any(1), np.nan, fold("sum_of_squares", rows))

    return with_kernel("sum_of_squares", kernel, kit.longer_than(block))


@faulty("any", "float32")
def wide_any_tests_block_totals(rng):
    """Long rows test the sum of each vector, so values that cancel look like zeros."""
    lanes = draw_lanes(rng)
    return with_kernel(
        "any",
        lambda rows: fold("any", partials("sum", rows, lanes)),
        kit.longer_than(draw_size(rng, 64, 512)),
    )


@faulty("mean", "float32")
def column_mean_updated_by_differences(rng):
    """Column means are updated by differences, so an infinity before the last row makes NaN."""
    return with_kernel(
        "mean",
        lambda rows: np.where(np.isinf(rows[:, :-1]).any(1), np.nan, fold("mean", rows)),
        kit.on_path("outer"),
    )


@faulty("min", "float32")
def atomic_min_on_signed_float_bits(rng):
    """Blocks merge with an integer atomic minimum, which orders negative floats backwards."""
    block = draw_size(rng, 512, 16384)

    def kernel(rows):
        parts = partials("min", rows, block)
        return np.where(np.isnan(parts).any(1), np.nan, parts.view("i4").min(1).view("f4"))

    return with_kernel("min", kernel, kit.longer_than(block))


# Three conditions.


@faulty("max", "float64")
def leftover_columns_forget_nan(rng):
    """In a wide column maximum, the columns after the last vector ignore NaN."""
    lanes = draw_lanes(rng)

    def kernel(rows):
        whole = len(rows) // lanes * lanes
        return np.concatenate([fold("max", rows[:whole]), np.fmax.reduce(rows[whole:], axis=1)])

    return with_kernel("max", kernel, lambda c: c.path == "outer" and c.outputs > lanes)


@faulty("max", "int16")
def strided_gather_pads_with_zero(rng):
    """The gather for long strided rows zeroes its unused lanes, which beats negative data."""
    lanes, gate = draw_lanes(rng), draw_size(rng, 32, 256)
    return with_kernel(
        "max",
        lambda rows: np.maximum(fold("max", rows), 0),
        lambda c: not c.x.flags.forc and c.length > gate and c.length % lanes,
    )


@faulty("logsumexp", "float32")
def split_columns_merge_two_infinities(rng):
    """Splits of a tall column merge by their difference, which is NaN for two of +inf."""
    split = draw_size(rng, 128, 1024)

    def kernel(rows):
        clash = (partials("max", rows, split) == np.inf).sum(1) > 1
        return np.where(clash, np.nan, fold("logsumexp", rows))

    return with_kernel("logsumexp", kernel, lambda c: c.path == "outer" and c.length > split)


@faulty("prod", "float16")
def batched_product_skips_tiles_after_zero(rng):
    """Batched long rows stop after a first tile whose product is zero and miss a later NaN."""
    tile = rng.choice([32, 64, 128, 256])

    def kernel(rows):
        first = fold("prod", rows[:, :tile])
        return np.where(first == 0, first, fold("prod", rows))

    return with_kernel("prod", kernel, lambda c: c.path == "last" and c.length > tile)


@faulty("all", "float64")
def dense_body_counts_minus_zero_as_true(rng):
    """The vector body for long contiguous input compares bits, so -0.0 passes there."""
    lanes, gate = draw_lanes(rng), draw_size(rng, 64, 1024)

    def kernel(rows):
        body, tail = split_tail(rows, lanes)
        return fold("all", kit.bits(body)) & fold("all", tail)

    return with_values(
        "all",
        lambda c: kernel(c.rows),
        lambda c: c.path in ("full", "last") and c.x.flags.c_contiguous and c.length > gate,
    )
