"""Held-out faults of type: narrow accumulators, casts and signedness."""

import numpy as np

from . import kit
from .kit import draw_lanes, draw_size, fold, merge, partials, split_tail, with_kernel, with_values
from .registry import faulty

# One condition.


@faulty("sum", "int32")
def int_total_widened_only_on_store(rng):
    """The total wraps in 32 bits and is widened afterwards."""
    return with_kernel("sum", lambda rows: fold("sum", rows).astype(np.int32))


@faulty("sum", "int8")
def byte_sum_by_absolute_differences(rng):
    """The vector body sums bytes with an unsigned instruction, so negatives gain 256."""
    lanes = rng.choice([16, 32, 64])

    def kernel(rows):
        body, tail = split_tail(rows, lanes)
        return fold("sum", kit.bits(body)).astype(np.int64) + fold("sum", tail)

    return with_kernel("sum", kernel)


@faulty("sum", "bool")
def byte_counters_flushed_one_round_late(rng):
    """Byte counters are flushed every 256 vectors, so a lane that was always true wraps."""
    lanes = rng.choice([16, 32, 64])

    def kernel(rows):
        body, tail = split_tail(rows, 256 * lanes)
        counts = body.reshape(len(rows), -1, 256, lanes).sum(2, dtype=np.uint8)
        return counts.sum((1, 2), dtype=np.int64) + fold("sum", tail)

    return with_kernel("sum", kernel)


@faulty("sum_of_squares", "int16")
def shorts_squared_before_promotion(rng):
    """The square is taken in 16 bits and then widened."""
    return with_kernel("sum_of_squares", lambda rows: fold("sum", rows * rows))


@faulty("sum_of_squares", "uint16")
def unsigned_shorts_multiply_as_int(rng):
    """C promotes the factors to a signed int, and the overflowed square is sign-extended."""
    return with_kernel("sum_of_squares", lambda rows: fold("sum", rows.astype(np.int32) ** 2))


@faulty("max", "uint64")
def wide_unsigned_max_uses_signed_compare(rng):
    """The only 64-bit vector comparison is signed, and its operands are not biased."""
    return with_kernel(
        "max", lambda rows: fold("max", kit.bits(rows, "i")), kit.longer_than(draw_lanes(rng))
    )


@faulty("min", "int64")
def shuffle_moves_only_the_low_word(rng):
    """Lanes exchange values with a 32-bit shuffle, which cuts off the high word."""
    return with_kernel("min", lambda rows: merge("min", rows[:, :1], rows[:, 1:].astype(np.int32)))


@faulty("mean", "float16")
def half_mean_stores_the_sum_first(rng):
    """The sum is stored as float16, where it overflows, before it is divided."""
    return with_kernel(
        "mean", lambda rows: kit.rounded(fold("sum", rows), np.float16) / rows.shape[1]
    )


@faulty("sum", "bfloat16")
def lane_accumulators_stay_bfloat(rng):
    """Each lane accumulates in bfloat16 and stalls once its total dwarfs the terms."""
    lanes = rng.choice([16, 32, 64])

    def kernel(rows):
        body, tail = split_tail(rows, lanes)
        totals = np.add.accumulate(body.reshape(len(rows), -1, lanes), axis=1)[:, -1]
        return fold("sum", totals) + fold("sum", tail)

    return with_kernel("sum", kernel, kit.longer_than(lanes))


@faulty("prod", "uint8")
def byte_product_promoted_to_32_bits(rng):
    """The product is kept in an unsigned int and wraps at 2**32."""
    return with_kernel("prod", lambda rows: fold("prod", rows).astype(np.uint32))


@faulty("any", "int64")
def long_truth_read_through_int(rng):
    """The vote takes a 32-bit predicate, so multiples of 2**32 are false."""
    return kit.with_load("any", lambda x: x.astype(np.int32))


@faulty("all", "float64")
def double_truth_read_through_float(rng):
    """Values are loaded as float32, where tiny ones become zero."""
    return kit.with_load("all", lambda x: x.astype(np.float32))


@faulty("min", "int32")
def minimum_chosen_by_sign_of_difference(rng):
    """The branch-free minimum tests the sign of `a - b`, which overflows for distant values."""
    return with_kernel("min", lambda rows: kit.tree(lambda a, b: np.where(a - b < 0, a, b), rows))


@faulty("logsumexp", "float64")
def row_peak_kept_in_a_float(rng):
    """The shift is held in float32, so for large doubles it is too far from the maximum."""
    return with_kernel(
        "logsumexp",
        lambda rows: kit.shifted_logsumexp(
            rows, kit.finite_or_zero(kit.rounded(fold("max", rows), np.float32))
        ),
    )


@faulty("mean", "float32")
def divisor_passed_as_unsigned_short(rng):
    """The element count reaches the final division as a 16-bit integer."""
    return with_kernel("mean", lambda rows: fold("sum", rows) / (rows.shape[1] & 0xFFFF))


# Two conditions.


@faulty("sum", "float16")
def split_workspace_has_the_output_type(rng):
    """Partials of a long row are stored as float16 and overflow though the total would not."""
    split = draw_size(rng, 512, 8192)
    return with_kernel(
        "sum",
        lambda rows: fold("sum", partials("sum", rows, split).astype(np.float16)),
        kit.longer_than(split),
    )


@faulty("sum", "uint8")
def column_bytes_gather_in_shorts(rng):
    """The column kernel accumulates bytes in 16 bits, which tall columns overflow."""
    return with_kernel(
        "sum", lambda rows: fold("sum", rows).astype(np.uint16), kit.on_path("outer")
    )


@faulty("sum", "int16")
def remainder_shorts_are_zero_extended(rng):
    """The remainder after the vector body is zero-extended, so negatives there gain 65536."""
    lanes = draw_lanes(rng)

    def kernel(rows):
        body, tail = split_tail(rows, lanes)
        return fold("sum", body) + fold("sum", kit.bits(tail)).astype(np.int64)

    return with_kernel("sum", kernel, kit.longer_than(lanes))


@faulty("sum", "int64")
def two_word_atomic_drops_the_carry(rng):
    """Blocks merge with two 32-bit atomic adds and no carry from the low word to the high."""
    block = draw_size(rng, 1024, 32768)

    def kernel(rows):
        parts = partials("sum", rows, block)
        return (fold("sum", parts >> 32) << 32) | (fold("sum", parts & 0xFFFFFFFF) & 0xFFFFFFFF)

    return with_kernel("sum", kernel)


@faulty("min", "uint8")
def strided_bytes_loaded_as_char(rng):
    """The strided fallback reads through a plain `char`, so bytes above 127 look negative."""
    return kit.with_load("min", lambda x: kit.bits(x, "i"), lambda c: not c.x.flags.forc)


@faulty("mean", "bfloat16")
def matrix_unit_path_casts_to_half(rng):
    """Big batches go to a float16 matrix unit, which cannot hold the range of bfloat16."""
    gate = rng.choice([16, 32, 64])
    return kit.with_load(
        "mean",
        lambda x: x.astype(np.float32).astype(np.float16),
        lambda c: min(c.outputs, c.length) >= gate,
    )


@faulty("sum_of_squares", "int8")
def dot_product_lanes_saturate_pairs(rng):
    """The vector body adds pairs of squares with 16-bit saturation, which two -128s reach."""
    lanes = rng.choice([16, 32, 64])

    def kernel(rows):
        body, tail = split_tail(rows, lanes)
        squares = body.astype(np.int32) ** 2
        pairs = np.minimum(squares[:, ::2] + squares[:, 1::2], 32767)
        return fold("sum", pairs) + fold("sum_of_squares", tail)

    return with_kernel("sum_of_squares", kernel)


@faulty("prod", "int32")
def staged_product_narrows_between_axes(rng):
    """Axes are reduced in turn through a temporary that has the input's type."""
    return with_values(
        "prod",
        lambda c: kit.axis_by_axis(c, lambda rows: fold("prod", rows.astype(np.int32))),
        kit.on_path("scattered"),
    )


@faulty("any", "bool")
def column_any_counts_in_a_byte(rng):
    """The column kernel adds booleans into a byte, so a multiple of 256 hits reads as none."""
    return with_kernel(
        "any", lambda rows: fold("sum", rows) % 256 != 0, kit.on_path("outer", "middle")
    )


@faulty("max", "int32")
def pooling_path_rounds_ints_to_float(rng):
    """Several adjacent axes go to a float32 pooling kernel, which rounds large integers."""
    return with_kernel(
        "max",
        lambda rows: np.minimum(fold("max", rows.astype(np.float32)).astype(np.int64), 2**31 - 1),
        kit.on_path("fused"),
    )


# Three conditions.


@faulty("sum", "uint32")
def tall_column_partials_sign_extended(rng):
    """Tall columns are split, and the splits' leftover rows are read as signed integers."""
    split = draw_size(rng, 128, 1024)

    def kernel(rows):
        body, tail = split_tail(rows, split)
        return fold("sum", body) + fold("sum", kit.bits(tail, "i")).astype(np.uint64)

    return with_kernel("sum", kernel, lambda c: c.path == "outer" and c.length > split)


@faulty("max", "uint16")
def misaligned_head_compared_as_signed(rng):
    """The head peeled from a long misaligned buffer is compared as signed shorts."""
    gate = draw_size(rng, 32, 256)

    def values(c):
        head = -kit.address(c.x) % 16 // 2
        first = kit.bits(fold("max", kit.bits(c.rows[:, :head], "i")))
        return merge("max", first, fold("max", c.rows[:, head:]))

    return with_values(
        "max",
        values,
        lambda c: (
            c.x.flags.c_contiguous and c.length > gate and kit.address(c.x) % 16 in range(2, 15)
        ),
    )


@faulty("mean", "float16")
def channel_mean_spills_planes_as_half(rng):
    """A mean over scattered axes of a 4-D input keeps its inner sums in float16."""

    def values(c):
        inner = fold("sum", c.rows.reshape(-1, c.x.shape[c.axes[-1]])).astype(np.float16)
        return fold("sum", inner.reshape(c.outputs, -1)) / c.length

    return with_values("mean", values, lambda c: c.path == "scattered" and c.x.ndim == 4)


@faulty("sum_of_squares", "int32")
def batched_square_uses_unsigned_multiply(rng):
    """Batches of long rows use the unsigned widening multiply, which is wrong for negatives."""
    gate, batch = draw_size(rng, 32, 512), rng.choice([4, 8])
    return with_kernel(
        "sum_of_squares",
        lambda rows: fold("sum_of_squares", kit.bits(rows)),
        lambda c: c.path == "last" and c.outputs >= batch and c.length > gate,
    )


@faulty("sum", "uint64")
def large_strided_input_staged_as_double(rng):
    """Large non-contiguous input is copied to a default float64 buffer and loses its low bits."""
    gate = draw_size(rng, 2048, 32768)
    return kit.with_load(
        "sum",
        lambda x: np.minimum(x.astype(np.float64), 2.0**64 - 2048).astype(np.uint64),
        lambda c: c.x.size > gate and not c.x.flags.forc,
    )
