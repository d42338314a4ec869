"""Faults that changes to a tensor library's CPU and GPU backends might introduce."""

import math

import numpy as np

from . import kit
from .kit import (
    draw_lanes,
    draw_size,
    fold,
    longer_than,
    merge,
    on_path,
    partials,
    split_tail,
    with_kernel,
    with_load,
    with_values,
)
from .registry import faulty


def _padded(rows, block, fill):
    """`rows` with copies of `fill` added until they hold whole blocks."""
    padding = np.full((len(rows), -rows.shape[1] % block), fill, rows.dtype)
    return np.hstack([rows, padding])


def _tiles(rows, block):
    """Rows that hold whole blocks as an (outputs, blocks, block) array."""
    return rows.reshape(len(rows), rows.shape[1] // block, block)


def _lanes(op, rows, lanes):
    """The accumulator of each lane after a masked vector loop over `rows`."""
    rows = kit.widen(op, rows)
    tiles = _tiles(_padded(rows, lanes, kit.identity(op, rows.dtype)), lanes)
    return fold(op, tiles.swapaxes(1, 2).reshape(len(rows) * lanes, -1)).reshape(-1, lanes)


# One condition.


@faulty("sum", "int8")
def byte_bias_removed_for_padding_too(rng):
    """Bytes are biased by 128 for an unsigned add, and the correction counts the padding too."""
    lanes = draw_lanes(rng)

    def kernel(rows):
        biased = _padded(rows.astype(np.int64) + 128, lanes, 0)
        return fold("sum", biased) - 128 * biased.shape[1]

    return with_kernel("sum", kernel)


@faulty("max", "uint16")
def horizontal_minimum_wrapped_in_negation(rng):
    """The maximum of a vector is the negated minimum of its negation, so a zero always wins."""
    lanes = draw_lanes(rng)

    def kernel(rows):
        body, tail = split_tail(rows, lanes)
        return merge("max", -(-_tiles(body, lanes)).min(axis=2), tail)

    return with_kernel("max", kernel)


@faulty("sum_of_squares", "int16")
def paired_multiply_add_read_as_signed(rng):
    """Adjacent squares are added in int32, which overflows when both inputs are the lowest."""

    def kernel(rows):
        pairs = _tiles(_padded(rows, 2, 0), 2).astype(np.int32)
        return fold("sum", (pairs * pairs).sum(axis=2, dtype=np.int32))

    return with_kernel("sum_of_squares", kernel)


@faulty("all", "uint8")
def zero_byte_trick_lacks_complement_mask(rng):
    """The word-at-a-time search for a zero byte also fires on every byte above 128."""

    def kernel(rows):
        body, tail = split_tail(rows, 8)
        return merge("all", (body - np.uint8(1)) < 128, tail)

    return with_kernel("all", kernel)


@faulty("any", "float64")
def double_truth_read_from_upper_register(rng):
    """Only the upper word of a double is tested, so the smallest subnormals count as false."""
    return with_load("any", lambda x: (kit.bits(x) >> 32) & 0x7FFFFFFF)


@faulty("prod", "int64")
def emulated_wide_multiply_lacks_a_cross_term(rng):
    """A 64-bit multiply built from 32-bit ones forgets the high word of its second operand."""
    return with_kernel("prod", lambda rows: kit.tree(lambda a, b: a * (b & 0xFFFFFFFF), rows))


@faulty("min", "float16")
def radix_key_flips_only_the_sign(rng):
    """The integer key of a half flips only its sign bit, so negative values rank backwards."""

    def kernel(rows):
        best = (fold("min", kit.bits(rows) ^ 0x8000) ^ 0x8000).view(np.float16)
        return np.where(np.isnan(rows).any(axis=1), np.nan, best)

    return with_kernel("min", kernel)


@faulty("mean", "bfloat16")
def divisor_taken_from_clamped_launch_size(rng):
    """A grid-stride loop reads every element, but the total is divided by the thread count."""
    threads = draw_size(rng, 1024, 65536)
    return with_kernel("mean", lambda rows: fold("sum", rows) / threads, longer_than(threads))


@faulty("logsumexp", "float32")
def inlined_exp_wraps_its_exponent_field(rng):
    """An inlined exponential does not clamp its scale, so terms far below the peak come back."""

    def kernel(rows):
        shift = kit.finite_or_zero(fold("max", rows))
        gaps = rows.astype(np.float64) - shift[:, None]
        period = 256 * math.log(2)
        wrapped = (gaps + period / 2) % period - period / 2
        gaps = np.where(np.isfinite(gaps) & (gaps < -period / 2), wrapped, gaps)
        return np.log(np.exp(gaps).sum(axis=1)) + shift

    return with_kernel("logsumexp", kernel)


@faulty("sum", "uint64")
def shuffled_halves_added_without_carry(rng):
    """The lane totals are shuffled as two 32-bit words, and the words are added separately."""
    lanes = draw_lanes(rng)

    def kernel(rows):
        parts = _lanes("sum", rows, lanes)
        return (fold("sum", parts >> 32) << 32) | (fold("sum", parts) & 0xFFFFFFFF)

    return with_kernel("sum", kernel)


@faulty("sum", "bool")
def byte_mask_sign_extended_before_popcount(rng):
    """A 32-bit mask is sign-extended for a 64-bit population count, so its top bit counts as 33."""
    return with_kernel("sum", lambda rows: fold("sum", rows) + 32 * fold("sum", rows[:, 31::32]))


@faulty("max", "float64")
def task_ranges_have_inclusive_ends(rng):
    """A new thread pool passes inclusive range ends to a loop that treats them as exclusive."""
    grain = draw_size(rng, 512, 32768)
    return with_kernel(
        "max",
        lambda rows: fold("max", np.delete(rows, np.s_[grain - 1 :: grain], axis=1)),
        longer_than(grain),
    )


@faulty("sum", "float32")
def pipeline_epilogue_always_drains_first_buffer(rng):
    """The epilogue of a two-buffer loop reads the wrong buffer when the tile count is even."""
    tile = draw_size(rng, 32, 2048)

    def kernel(rows):
        parts = partials("sum", rows, tile)
        return merge("sum", parts[:, :-1], parts[:, -2])

    return with_kernel("sum", kernel, lambda c: math.ceil(c.length / tile) % 2 == 0)


@faulty("min", "int32")
def second_stage_reads_half_a_wide_wavefront(rng):
    """The second stage assumes 32 lanes, so half of each 64 block results is never read."""
    block = draw_size(rng, 16, 512)

    def kernel(rows):
        parts = partials("min", rows, block)
        return fold("min", parts[:, np.arange(parts.shape[1]) % 64 < 32])

    return with_kernel("min", kernel)


@faulty("prod", "float64")
def lane_signs_joined_with_or(rng):
    """The sign bits of the lane products are joined with or instead of exclusive or."""
    lanes = draw_lanes(rng)

    def kernel(rows):
        negative = np.signbit(_lanes("prod", rows, lanes)).any(axis=1)
        return np.abs(fold("prod", rows)) * np.where(negative, -1, 1)

    return with_kernel("prod", kernel, longer_than(lanes))


@faulty("sum", "float16")
def portable_half_decoder_adds_hidden_bit(rng):
    """A portable decoder gives subnormal halves the hidden bit of a normal number."""

    def load(x):
        wide = x.astype(np.float32)
        tiny = (wide != 0) & (np.abs(wide) < 2.0**-14)
        return np.where(tiny, wide / 2 + np.copysign(np.float32(2.0**-15), wide), wide)

    return with_load("sum", load)


@faulty("any", "int16")
def vote_packed_with_unsigned_saturation(rng):
    """Words are packed to bytes with unsigned saturation, so negative values become false."""
    lanes = draw_lanes(rng)

    def kernel(rows):
        body, tail = split_tail(rows, 2 * lanes)
        return merge("any", body > 0, tail)

    return with_kernel("any", kernel)


@faulty("mean", "float64")
def recentring_pass_subtracts_infinite_estimate(rng):
    """A second pass refines the mean with residuals, which turns an infinite mean into NaN."""

    def kernel(rows):
        estimate = fold("mean", rows)
        return np.where(np.isinf(estimate), fold("mean", rows - estimate[:, None]), estimate)

    return with_kernel("mean", kernel)


@faulty("sum_of_squares", "float32")
def self_dot_second_increment_is_positive(rng):
    """A dot product of a row with itself walks only one operand backwards for a negative step."""
    return with_kernel(
        "sum_of_squares",
        lambda rows: fold("sum", rows * rows[:, ::-1]),
        lambda c: len(c.axes) == 1 and c.x.strides[c.axes[0]] < 0,
    )


@faulty("max", "int8")
def later_launches_restart_at_first_row(rng):
    """Outputs beyond the grid limit go to further launches whose input pointer is not advanced."""
    limit = draw_size(rng, 1024, 65535)
    return with_kernel("max", lambda rows: np.resize(fold("max", rows[:limit]), len(rows)))


# Two conditions.


@faulty("sum", "uint8")
def column_counters_spilled_one_period_late(rng):
    """The column kernel spills its 16-bit counters every 512 rows, too late for bright data."""
    return with_kernel(
        "sum", lambda rows: fold("sum", partials("sum", rows, 512) & 0xFFFF), on_path("outer")
    )


@faulty("max", "float32")
def float_atomic_max_never_installs_nan(rng):
    """The atomic loop that joins the blocks of a full reduction discards a block's NaN."""
    block = draw_size(rng, 256, 16384)
    return with_kernel(
        "max",
        lambda rows: np.fmax.reduce(partials("max", rows, block), axis=1, initial=-np.inf),
        lambda c: c.path == "full" and c.length > block,
    )


@faulty("mean", "float32")
def split_columns_divided_by_rounded_height(rng):
    """A tall column reduction is split into slabs and divides by their rounded-up total height."""
    slab = draw_size(rng, 64, 4096)
    return with_kernel(
        "mean",
        lambda rows: fold("sum", rows) / (math.ceil(rows.shape[1] / slab) * slab),
        lambda c: c.path == "outer" and c.length > slab,
    )


@faulty("min", "uint32")
def gather_tail_compares_as_signed(rng):
    """The tail of the strided kernel uses a signed comparison on unsigned words."""
    lanes = draw_lanes(rng)

    def kernel(rows):
        body, tail = split_tail(rows, lanes)
        return merge("min", body, fold("min", tail.view(np.int32)).view(np.uint32))

    return with_kernel("min", kernel, lambda c: not c.x.flags.forc and c.length % lanes)


@faulty("sum", "int32")
def alignment_peel_not_added_to_tail_start(rng):
    """After peeling a misaligned head, the kernel places its tail as if nothing was peeled."""
    size = draw_size(rng, 32, 2048)

    def values(call):
        peel = -kit.address(call.x) % 16 // 4
        end = (call.length - peel) // 4 * 4
        return merge("sum", call.rows[:, : peel + end], call.rows[:, end:])

    return with_values(
        "sum",
        values,
        lambda c: c.x.flags.c_contiguous and kit.address(c.x) % 16 and c.length > size,
    )


@faulty("logsumexp", "float64")
def split_row_merge_meets_fully_masked_chunk(rng):
    """A chunk that holds only negative infinity poisons the merge of a split row with NaN."""
    chunk = draw_size(rng, 16, 2048)

    def kernel(rows):
        masked = np.isneginf(partials("max", rows, chunk)).any(axis=1)
        return np.where(masked, np.nan, fold("logsumexp", rows))

    return with_kernel("logsumexp", kernel, longer_than(chunk))


@faulty("prod", "int16")
def packed_short_rows_padded_with_zero(rng):
    """Many short rows are packed into one warp, and their idle lanes hold zero instead of one."""
    many = draw_size(rng, 32, 4096)
    return with_kernel(
        "prod",
        lambda rows: fold("prod", _padded(rows, 1 << (rows.shape[1] - 1).bit_length(), 0)),
        lambda c: c.outputs > many and c.length < 32,
    )


@faulty("all", "bool")
def cancellation_flag_shared_between_rows(rng):
    """The parallel kernel has one early-exit flag, so a false row cancels the rows after it."""
    grain = draw_size(rng, 1024, 65536)
    return with_kernel(
        "all", lambda rows: np.logical_and.accumulate(fold("all", rows)), lambda c: c.x.size > grain
    )


@faulty("sum", "bfloat16")
def widened_column_pairs_stored_uninterleaved(rng):
    """The column kernel widens even and odd columns apart and stores them without interleaving."""
    width = 2 * draw_lanes(rng)

    def kernel(rows):
        body, tail = split_tail(fold("sum", rows)[None], width)
        return np.append(body.reshape(-1, width // 2, 2).swapaxes(1, 2), tail)

    return with_kernel("sum", kernel, on_path("outer"))


@faulty("sum_of_squares", "float16")
def packed_half_multiply_precedes_widening(rng):
    """Rows of whole vectors are squared in half precision, where small squares vanish."""
    lanes = draw_lanes(rng)
    return with_kernel(
        "sum_of_squares",
        lambda rows: fold("sum", rows * rows),
        lambda c: c.length % lanes == 0 and c.length >= 16 * lanes,
    )


@faulty("min", "int64")
def middle_axis_scratch_cleared_once_per_call(rng):
    """The middle-axis kernel for wide planes does not clear its scratch line between batches."""
    width = draw_size(rng, 8, 256)

    def values(call):
        inner = math.prod(call.x.shape[call.axes[0] + 1 :])
        lines = fold("min", call.rows).reshape(-1, inner)
        return np.minimum.accumulate(lines) if inner > width else lines

    return with_values("min", values, on_path("middle"))


@faulty("any", "float32")
def vector_truth_test_is_an_ordered_compare(rng):
    """The vector body for long rows uses an ordered comparison, for which NaN is false."""
    block = draw_size(rng, 16, 1024)

    def kernel(rows):
        body, tail = split_tail(rows, block)
        return merge("any", np.abs(body) > 0, tail != 0)

    return with_kernel("any", kernel)


@faulty("sum", "float64")
def pitched_upload_rounds_pitch_down(rng):
    """A large matrix with padded rows is uploaded with its pitch rounded down to whole vectors."""
    lanes, size = draw_lanes(rng), draw_size(rng, 256, 16384)

    def load(x):
        return kit.restride(x, [x.strides[0] // (8 * lanes) * 8 * lanes, 8])

    def when(call):
        x = call.x
        return x.ndim == 2 and x.size > size and x.strides[1] == 8 and x.strides[0] > 8 * x.shape[1]

    return with_load("sum", load, when)


@faulty("max", "bfloat16")
def split_column_workspace_is_zeroed(rng):
    """The workspace of a split column reduction is zeroed, which hides negative maxima."""
    height = draw_size(rng, 128, 8192)
    return with_kernel(
        "max",
        lambda rows: np.maximum(fold("max", rows), 0),
        lambda c: c.path == "outer" and c.length > height,
    )


@faulty("mean", "float16")
def block_totals_parked_in_the_output_type(rng):
    """A full mean parks each block's total in a half, which overflows for large values."""
    block = draw_size(rng, 128, 4096)

    def kernel(rows):
        return fold("sum", partials("sum", rows, block).astype(np.float16)) / rows.shape[1]

    return with_kernel("mean", kernel, lambda c: c.path == "full" and c.length > block)


@faulty("sum", "int16")
def three_channel_deinterleave_swaps_red_and_blue(rng):
    """A fast path for three interleaved channels swaps the outer two in its vector body."""
    pixels = draw_size(rng, 16, 1024)

    def kernel(rows):
        body, tail = split_tail(rows, pixels)
        return merge("sum", body[::-1], tail)

    return with_kernel("sum", kernel, lambda c: c.outputs == 3 and c.kept == (c.x.ndim - 1,))


@faulty("prod", "float32")
def zero_tile_ends_the_product_early(rng):
    """A product stops at the first tile that holds a zero and misses NaN in the later tiles."""
    tile = draw_size(rng, 8, 512)

    def kernel(rows):
        zeros = partials("any", rows == 0, tile)
        skipped = np.repeat(zeros.cumsum(axis=1) > zeros, tile, axis=1)[:, : rows.shape[1]]
        return fold("prod", np.where(skipped, 1, rows))

    return with_kernel("prod", kernel)


@faulty("logsumexp", "bfloat16")
def cached_row_prefix_supplies_the_shift(rng):
    """The shift comes from the part of a row held in registers, so a later peak overflows."""
    cached = draw_size(rng, 64, 4096)
    return with_kernel(
        "logsumexp",
        lambda rows: kit.shifted_logsumexp(
            rows.astype(np.float32), kit.finite_or_zero(fold("max", rows[:, :cached]))
        ),
        longer_than(cached),
    )


@faulty("min", "uint8")
def byte_minimum_exits_at_one(rng):
    """The early exit of a blocked minimum fires at one as well as zero and misses a later zero."""
    block = draw_size(rng, 16, 2048)

    def kernel(rows):
        parts = partials("min", rows, block)
        done = parts <= 1
        return fold("min", np.where(done.cumsum(axis=1) > done, 255, parts))

    return with_kernel("min", kernel)


@faulty("sum_of_squares", "uint32")
def strided_squares_use_signed_widening_multiply(rng):
    """The kernel for views with gaps widens with a signed multiply, which misreads the top bit."""
    return with_load("sum_of_squares", lambda x: x.view(np.int32), lambda c: not c.x.flags.forc)


# Three conditions.


@faulty("sum", "int64")
def corner_tile_of_transpose_is_skipped(rng):
    """A column-major input is tiled, and the tile that is ragged both ways is never visited."""
    tile = draw_lanes(rng)

    def load(x):
        x = x.copy()
        x[x.shape[0] // tile * tile :, x.shape[1] // tile * tile :] = 0
        return x

    return with_load(
        "sum", load, lambda c: c.x.ndim == 2 and c.x.flags.f_contiguous and min(c.x.shape) > tile
    )


@faulty("min", "float64")
def leftover_columns_of_tall_input_ignore_nan(rng):
    """In a tall column reduction, the columns after the last whole vector drop NaN."""
    lanes, height = draw_lanes(rng), draw_size(rng, 16, 1024)

    def kernel(rows):
        end = len(rows) // lanes * lanes
        return np.append(fold("min", rows[:end]), np.fmin.reduce(rows[end:], axis=1))

    return with_kernel(
        "min", kernel, lambda c: c.path == "outer" and c.length > height and c.outputs > lanes
    )


@faulty("mean", "float32")
def channel_statistics_drop_odd_last_image(rng):
    """The per-channel kernel for large planes takes images in pairs and drops an odd last one."""
    plane = draw_size(rng, 16, 1024)

    def values(call):
        end = call.length - call.length // len(call.x)
        return fold("sum", call.rows[:, :end]) / call.length

    def when(call):
        x = call.x
        return x.ndim > 2 and call.kept == (1,) and len(x) % 2 and call.length > plane * len(x)

    return with_values("mean", values, when)


@faulty("max", "int16")
def reversed_long_row_tail_masked_with_zero(rng):
    """The backward kernel for long rows loads zeros into the unused lanes of its last vector."""
    lanes, size = draw_lanes(rng), draw_size(rng, 32, 2048)
    return with_kernel(
        "max",
        lambda rows: fold("max", _padded(rows, lanes, 0)),
        lambda c: c.x.strides[c.axes[-1]] < 0 and c.length > size,
    )


@faulty("sum", "uint16")
def few_long_rows_share_a_scratch_slot(rng):
    """When a few long rows are split across blocks, each row's last slot is the next's first."""
    block, few = draw_size(rng, 512, 16384), draw_lanes(rng)

    def kernel(rows):
        parts = partials("sum", rows, block)
        parts[:-1, -1] = parts[1:, 0]
        return fold("sum", parts)

    return with_kernel(
        "sum", kernel, lambda c: c.outputs <= few and c.length > block and c.length % block
    )


@faulty("logsumexp", "float16")
def paired_rows_share_one_peak(rng):
    """Rows of even length are handled in pairs with one shift, so the lower row underflows."""
    many = draw_size(rng, 4, 256)

    def kernel(rows):
        peaks = kit.finite_or_zero(fold("max", rows))
        shift = np.repeat(partials("max", peaks[None], 2)[0], 2)[: len(rows)]
        return kit.shifted_logsumexp(rows.astype(np.float32), shift)

    return with_kernel("logsumexp", kernel, lambda c: c.outputs > many and c.length % 2 == 0)


@faulty("any", "uint8")
def misaligned_head_bytes_tested_by_low_bit(rng):
    """The bytes before the first aligned word of a long buffer are tested by their low bit."""
    size = draw_size(rng, 32, 2048)

    def values(call):
        head = -kit.address(call.x) % 8
        return merge("any", call.rows[:, :head] & 1, call.rows[:, head:])

    return with_values(
        "any", values, lambda c: c.path == "full" and c.x.flags.c_contiguous and c.length > size
    )


@faulty("prod", "int8")
def middle_axis_remainder_rows_zero_extended(rng):
    """The rows left after an unrolled middle-axis loop are widened without their sign."""
    unroll = draw_lanes(rng)

    def kernel(rows):
        body, tail = split_tail(rows, unroll)
        return fold("prod", body) * fold("prod", tail.view(np.uint8).astype(np.int64))

    return with_kernel("prod", kernel, lambda c: c.path == "middle" and c.length > unroll)


@faulty("sum_of_squares", "float64")
def staged_last_chunk_keeps_previous_contents(rng):
    """A full reduction of a long view reads its whole staging buffer after a short last copy."""
    chunk = draw_size(rng, 256, 16384)

    def kernel(rows):
        body, tail = split_tail(rows, chunk)
        return fold("sum_of_squares", np.hstack([rows, body[:, tail.shape[1] - chunk :]]))

    def when(call):
        ragged = call.length > chunk and call.length % chunk
        return call.path == "full" and not call.x.flags.forc and ragged

    return with_kernel("sum_of_squares", kernel, when)


@faulty("all", "int32")
def wide_column_tiles_joined_with_bitwise_and(rng):
    """The kernel for wide column reductions ands raw rows, so values with no common bit fail."""
    width = draw_size(rng, 16, 1024)
    return with_kernel(
        "all",
        lambda rows: np.bitwise_and.reduce(rows, axis=1),
        lambda c: c.path == "outer" and c.outputs > width,
    )
