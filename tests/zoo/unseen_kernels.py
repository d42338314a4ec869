"""Unseen faults inside the kernel: lanes, tails, tiles, second passes and arithmetic."""

import numpy as np

from . import kit
from .kit import draw_lanes, draw_size, fold, merge, partials, split_tail, widen, with_kernel
from .registry import faulty


def _padded(rows, block, fill):
    """Each row as (blocks, block), with `fill` completing the last block."""
    pad = np.full((len(rows), -rows.shape[1] % block), fill, rows.dtype)
    return np.hstack([rows, pad]).reshape(len(rows), -1, block)


def _by_lane(op, rows, lanes):
    """One right partial result for each lane of each row."""
    vectors = _padded(rows, lanes, kit.identity(op, rows.dtype))
    return fold(op, vectors.transpose(0, 2, 1).reshape(len(rows) * lanes, -1)).reshape(-1, lanes)


def _block_states(rows, block):
    """The peak of each block, and its sum of exponentials relative to that peak."""
    blocks = _padded(widen("logsumexp", rows), block, -np.inf)
    peaks = blocks.max(axis=2)
    return peaks, np.exp(blocks - kit.finite_or_zero(peaks)[..., None]).sum(axis=2)


def _at_least(length):
    return lambda call: call.length >= length


# One condition.


@faulty("sum", "float64")
def unrolled_epilogue_names_third_register_twice(rng):
    """The epilogue of a loop unrolled four times adds the third register in place of the fourth."""
    lanes = draw_lanes(rng)

    def kernel(rows):
        body, tail = split_tail(rows, 4 * lanes)
        registers = _by_lane("sum", body, 4 * lanes).reshape(len(rows), 4, lanes).sum(axis=2)
        return merge("sum", registers[:, [0, 1, 2, 2]], tail)

    return with_kernel("sum", kernel, _at_least(4 * lanes))


@faulty("sum_of_squares", "int16")
def paired_multiply_add_wraps_on_two_minimums(rng):
    """Neighbouring squares are added in int32, which wraps when both elements are -32768."""

    def kernel(rows):
        pairs = _padded(rows, 2, 0).astype(np.int32)
        return fold("sum", (pairs * pairs).sum(axis=2, dtype=np.int32))

    return with_kernel("sum_of_squares", kernel)


@faulty("min", "int64")
def emulated_wide_compare_signs_the_low_word(rng):
    """When the high words tie, the low words are compared as signed numbers."""
    return with_kernel("min", lambda rows: fold("min", rows ^ (1 << 31)) ^ (1 << 31))


@faulty("prod", "float32")
def log_domain_sign_is_ored_not_xored(rng):
    """The sign bits of the factors are combined with OR, so two negatives stay negative."""

    def kernel(rows):
        size = np.exp(np.log(np.abs(rows.astype(np.float64))).sum(axis=1))
        return np.where(np.signbit(rows).any(axis=1), -size, size)

    return with_kernel("prod", kernel)


@faulty("all", "uint8")
def zero_byte_trick_omits_the_complement(rng):
    """The word-at-a-time zero test lacks its AND NOT, so bytes above 128 look like zeros."""

    def kernel(rows):
        body, tail = split_tail(rows, 8)
        return merge("all", fold("all", (body - np.uint8(1)) < 128), fold("all", tail))

    return with_kernel("all", kernel)


@faulty("any", "float64")
def truth_test_reads_the_high_word_only(rng):
    """Only the high word of a double is tested, so the smallest subnormals count as zero."""
    return with_kernel("any", lambda rows: fold("any", (kit.bits(rows) >> 32) & 0x7FFFFFFF))


@faulty("max", "float16")
def nan_screen_expects_a_clear_sign_bit(rng):
    """The integer NaN screen does not mask the sign, so a negative NaN sorts below everything."""

    def kernel(rows):
        return fold("max", np.where(kit.bits(rows) > 0xFC00, np.float16(-np.inf), rows))

    return with_kernel("max", kernel)


@faulty("mean", "float32")
def count_travels_in_a_sixteen_bit_field(rng):
    """The element count saturates in the 16-bit field of the kernel's parameter block."""
    limit = rng.choice([32767, 65535])
    return with_kernel("mean", lambda rows: fold("sum", rows) / limit, kit.longer_than(limit))


@faulty("logsumexp", "float32")
def fast_exp_clamps_its_argument_too_high(rng):
    """The polynomial exp clamps its argument, so far smaller elements still add weight."""
    floor = -rng.choice([8.0, 10.0, 12.0])

    def kernel(rows):
        peak = fold("max", rows)
        terms = np.exp(np.maximum(rows - peak[:, None], floor))
        return np.where(np.isfinite(peak), peak + np.log(fold("sum", terms)), peak)

    return with_kernel("logsumexp", kernel)


@faulty("sum", "uint64")
def split_word_carry_is_a_flag(rng):
    """The carries out of the low word are ORed into a flag where they should be counted."""

    def kernel(rows):
        low, high = fold("sum", rows & 0xFFFFFFFF), fold("sum", rows >> 32)
        return ((high + np.minimum(low >> 32, 1)) << 32) | (low & 0xFFFFFFFF)

    return with_kernel("sum", kernel)


@faulty("prod", "uint64")
def limb_multiply_forgets_one_cross_term(rng):
    """A 64-bit multiply built from 32-bit limbs leaves out one of its two cross terms."""
    return with_kernel("prod", lambda rows: kit.tree(lambda a, b: a * (b & 0xFFFFFFFF), rows))


@faulty("max", "int16")
def horizontal_shuffle_never_visits_one_lane(rng):
    """A mistyped shuffle constant keeps one lane out of the horizontal step."""
    lanes = draw_lanes(rng)
    lost = rng.randrange(1, lanes - 1)

    def kernel(rows):
        body, tail = split_tail(rows, lanes)
        return merge("max", np.delete(_by_lane("max", body, lanes), lost, axis=1), tail)

    return with_kernel("max", kernel, _at_least(lanes))


@faulty("sum", "int32")
def jump_table_case_breaks_instead_of_falling_through(rng):
    """One case of the remainder switch ends in a break, so it adds a single element."""
    unroll = rng.choice([8, 16])
    case = rng.randrange(2, unroll)

    def kernel(rows):
        return fold("sum", split_tail(rows, unroll)[0]) + rows[:, -1]

    return with_kernel("sum", kernel, lambda c: c.length % unroll == case)


@faulty("min", "float32")
def pipelined_loop_never_drains_its_last_stage(rng):
    """A double-buffered loop exits with its last full tile loaded but not consumed."""
    tile = draw_size(rng, 32, 4096)

    def kernel(rows):
        body, tail = split_tail(rows, tile)
        return merge("min", body[:, :-tile], tail)

    return with_kernel("min", kernel, _at_least(2 * tile))


@faulty("sum_of_squares", "float64")
def third_level_of_the_tree_squares_again(rng):
    """A reduction that needs a third launch runs the squaring kernel for it."""
    block = draw_size(rng, 16, 256)

    def kernel(rows):
        second = partials("sum", partials("sum_of_squares", rows, block), block)
        return fold("sum_of_squares", second)

    return with_kernel("sum_of_squares", kernel, kit.longer_than(block * block))


@faulty("any", "int32")
def saturating_pack_is_the_unsigned_one(rng):
    """Vectors are narrowed with an unsigned saturating pack, which turns negatives into zero."""
    lanes = draw_lanes(rng)

    def kernel(rows):
        body, tail = split_tail(rows, lanes)
        return merge("any", fold("any", body > 0), fold("any", tail))

    return with_kernel("any", kernel)


@faulty("mean", "bfloat16")
def running_mean_update_subtracts_infinities(rng):
    """The update takes the difference from the running mean, so an early infinity becomes NaN."""

    def kernel(rows):
        return np.where(np.isinf(widen("mean", rows[:, :-1])).any(1), np.nan, fold("mean", rows))

    return with_kernel("mean", kernel)


@faulty("sum_of_squares", "int8")
def byte_dot_product_takes_one_operand_unsigned(rng):
    """The byte dot product instruction reads its first operand as unsigned."""

    def kernel(rows):
        body, tail = split_tail(rows, 4)
        return fold("sum", kit.bits(body).astype(np.int64) * body) + fold("sum_of_squares", tail)

    return with_kernel("sum_of_squares", kernel)


@faulty("logsumexp", "float64")
def log1p_form_masks_every_tied_peak(rng):
    """The log1p form removes every element that equals the peak, and adds only one back."""

    def kernel(rows):
        peak = fold("max", rows)[:, None]
        rest = fold("sum", np.where(rows == peak, 0, np.exp(rows - peak)))
        return peak[:, 0] + np.log1p(rest)

    return with_kernel("logsumexp", kernel)


@faulty("sum", "bool")
def bit_sliced_counter_loses_its_top_carry(rng):
    """The carry-save counter of each lane has too few bit planes, and wraps."""
    lanes, planes = draw_lanes(rng), rng.choice([7, 10, 11])
    return with_kernel("sum", lambda rows: fold("sum", _by_lane("sum", rows, lanes) % 2**planes))


# Two conditions.


@faulty("sum", "int16")
def spill_interval_sized_for_the_positive_range(rng):
    """The int32 accumulator is spilled a step late, which only runs of -32768 can overflow."""
    return with_kernel(
        "sum", lambda rows: fold("sum", partials("sum", rows, 65537).astype(np.int32))
    )


@faulty("max", "uint32")
def scalar_tail_compares_without_the_sign_bias(rng):
    """The tail after a vector loop compares as signed, so it passes over large values."""
    lanes = draw_lanes(rng)

    def kernel(rows):
        body, tail = split_tail(rows, lanes)
        signed = np.column_stack([fold("max", body), tail]).view(np.int32)
        return fold("max", signed).view(np.uint32)

    return with_kernel("max", kernel, _at_least(lanes))


@faulty("min", "float64")
def nan_flag_assigned_afresh_for_each_tile(rng):
    """The NaN flag is assigned where it should be ORed, so only the last tile can raise it."""
    tile = draw_size(rng, 64, 16384)

    def kernel(rows):
        start = (rows.shape[1] - 1) // tile * tile
        return merge("min", np.fmin.reduce(rows[:, :start], 1, initial=np.inf), rows[:, start:])

    return with_kernel("min", kernel)


@faulty("sum", "float32")
def overlapping_tail_masked_by_multiplication(rng):
    """The last vector overlaps the body and is masked by multiplying, so infinity becomes NaN."""
    lanes = draw_lanes(rng)

    def kernel(rows):
        overlap = rows[:, -lanes : -(rows.shape[1] % lanes)]
        return fold("sum", rows) + fold("sum", overlap * 0)

    return with_kernel("sum", kernel, lambda c: c.length > lanes and c.length % lanes)


@faulty("logsumexp", "bfloat16")
def masked_first_tile_poisons_the_online_rescale(rng):
    """A first tile of negative infinities makes the rescaling factor NaN for the later tiles."""
    tile = draw_size(rng, 8, 1024)

    def kernel(rows):
        masked = np.isneginf(fold("max", rows[:, :tile])) & np.isfinite(fold("max", rows))
        return np.where(masked, np.nan, fold("logsumexp", rows))

    return with_kernel("logsumexp", kernel, kit.longer_than(tile))


@faulty("prod", "float64")
def zero_check_between_tiles_skips_later_nan(rng):
    """The loop stops after a tile that holds a zero, and misses a NaN or infinity after it."""
    tile = draw_size(rng, 16, 4096)

    def kernel(rows):
        zero = (_padded(rows, tile, 1) == 0).any(axis=2)
        return fold("prod", np.where(zero.cumsum(1) - zero > 0, 1, partials("prod", rows, tile)))

    return with_kernel("prod", kernel, kit.longer_than(tile))


@faulty("all", "float32")
def unrolled_vectors_anded_before_the_compare(rng):
    """Two vectors are ANDed as bits before the zero test, so values like 1 and 2 give false."""
    lanes = draw_lanes(rng)

    def kernel(rows):
        body, tail = split_tail(rows, 2 * lanes)
        pairs = (kit.bits(body) & 0x7FFFFFFF).reshape(len(rows), -1, 2, lanes)
        return (pairs[:, :, 0] & pairs[:, :, 1]).all(axis=(1, 2)) & fold("all", tail)

    return with_kernel("all", kernel, _at_least(2 * lanes))


@faulty("any", "int8")
def block_verdicts_are_summed_in_a_byte(rng):
    """The verdicts of the blocks are added in a byte, so 256 true blocks read as none."""
    block = draw_size(rng, 8, 256)
    return with_kernel("any", lambda rows: partials("any", rows, block).sum(1, dtype=np.uint8) != 0)


@faulty("mean", "float16")
def split_workspace_allocated_like_the_result(rng):
    """The sums of a split row pass through a float16 workspace, where they can overflow."""
    block = draw_size(rng, 256, 16384)

    def kernel(rows):
        stored = kit.rounded(partials("sum", rows, block), np.float16)
        return fold("sum", stored) / rows.shape[1]

    return with_kernel("mean", kernel, kit.longer_than(block))


@faulty("max", "float32")
def atomic_merge_orders_floats_as_signed_words(rng):
    """Blocks merge with an integer atomic max, which reverses the order of negative peaks."""
    block = draw_size(rng, 64, 8192)

    def kernel(rows):
        parts = partials("max", rows, block)
        best = fold("max", kit.bits(parts, "i")).view(np.float32)
        return np.where(np.isnan(parts).any(axis=1), np.nan, best)

    return with_kernel("max", kernel, kit.longer_than(block))


@faulty("min", "uint16")
def idle_warps_publish_the_signed_maximum(rng):
    """Warps with no work publish 32767 as their identity, which beats larger data."""
    threads = rng.choice([128, 256, 512, 1024])
    return with_kernel(
        "min",
        lambda rows: np.minimum(fold("min", rows), 32767),
        lambda c: 32 < c.length <= threads - 32,
    )


@faulty("sum", "int64")
def warp_shuffle_moves_only_the_low_word(rng):
    """Totals cross between warps through a 32-bit shuffle, which drops their high words."""
    warp = rng.choice([32, 64])

    def kernel(rows):
        parts = partials("sum", rows, warp)
        return parts[:, 0] + fold("sum", parts[:, 1:].astype(np.int32))

    return with_kernel("sum", kernel, kit.longer_than(warp))


@faulty("sum_of_squares", "bfloat16")
def single_leftover_element_added_unsquared(rng):
    """The packed-pair kernel for long rows adds an odd last element without squaring it."""
    least = draw_size(rng, 4, 256)

    def kernel(rows):
        return fold("sum_of_squares", rows[:, :-1]) + widen("sum", rows[:, -1])

    return with_kernel("sum_of_squares", kernel, lambda c: c.length > least and c.length % 2)


@faulty("prod", "int8")
def first_widening_step_covers_only_two_factors(rng):
    """The vector loop multiplies four bytes in 16 bits, which has room for only two."""
    lanes = draw_lanes(rng)

    def kernel(rows):
        body, tail = split_tail(rows, 4 * lanes)
        quads = body.reshape(len(rows), -1, 4, lanes).prod(axis=2, dtype=np.int16)
        return fold("prod", quads.reshape(len(rows), -1)) * fold("prod", tail)

    return with_kernel("prod", kernel, _at_least(4 * lanes))


@faulty("mean", "float64")
def recursive_halves_averaged_with_equal_weight(rng):
    """A long row is cut at a block boundary, and the two means are averaged as equals."""
    block = draw_size(rng, 16, 2048)

    def kernel(rows):
        cut = rows.shape[1] // 2 // block * block
        return fold("mean", rows[:, :cut]) / 2 + fold("mean", rows[:, cut:]) / 2

    return with_kernel("mean", kernel, _at_least(2 * block))


@faulty("logsumexp", "float16")
def peak_pass_stops_at_the_register_cache(rng):
    """The peak is taken over the cached prefix only, so a much larger later element overflows."""
    cached = draw_size(rng, 64, 8192)

    def kernel(rows):
        wide = widen("logsumexp", rows)
        return kit.shifted_logsumexp(wide, kit.finite_or_zero(fold("max", wide[:, :cached])))

    return with_kernel("logsumexp", kernel, kit.longer_than(cached))


@faulty("max", "int8")
def saturation_exit_fires_one_below_the_top(rng):
    """The early exit between tiles fires at 126, and misses a later 127."""
    tile = draw_size(rng, 16, 2048)

    def kernel(rows):
        running = np.maximum.accumulate(partials("max", rows, tile), axis=1)
        return np.where((running == 126).any(axis=1), 126, running[:, -1])

    return with_kernel("max", kernel, kit.longer_than(tile))


@faulty("sum", "bfloat16")
def sparse_tile_skip_tests_the_tile_peak(rng):
    """A full tile is skipped as empty when its maximum is zero, even if it holds negatives."""
    tile = draw_size(rng, 8, 512)

    def kernel(rows):
        body, tail = split_tail(widen("sum", rows), tile)
        sums = np.where(partials("max", body, tile) == 0, 0, partials("sum", body, tile))
        return merge("sum", sums, tail)

    return with_kernel("sum", kernel, _at_least(tile))


@faulty("all", "bool")
def tail_mask_shift_wraps_past_thirty_two(rng):
    """The tail mask is built with a 32-bit shift, so long tails are checked only in part."""

    def kernel(rows):
        return fold("all", rows[:, :-32])

    return with_kernel("all", kernel, lambda c: c.length > 64 and c.length % 64 >= 32)


@faulty("sum_of_squares", "uint32")
def odd_lanes_use_the_signed_widening_multiply(rng):
    """The odd lanes are squared with a signed multiply, which misreads the top bit."""
    lanes = draw_lanes(rng)

    def kernel(rows):
        body, tail = split_tail(rows, lanes)
        odd = fold("sum_of_squares", kit.bits(body[:, 1::2], "i")).astype(np.uint64)
        return odd + fold("sum_of_squares", body[:, ::2]) + fold("sum_of_squares", tail)

    return with_kernel("sum_of_squares", kernel, _at_least(lanes))


# Three conditions.


@faulty("sum", "uint8")
def column_strip_totals_saturate_in_the_edge_strip(rng):
    """The last, partial strip of a column sum adds in saturating 16-bit lanes."""
    lanes = draw_lanes(rng)

    def kernel(rows):
        sums, edge = fold("sum", rows), len(rows) // lanes * lanes
        sums[edge:] = np.minimum(sums[edge:], 65535)
        return sums

    return with_kernel("sum", kernel, lambda c: c.path == "outer" and c.outputs > lanes)


@faulty("max", "bfloat16")
def corner_tile_is_zero_filled(rng):
    """The tile that is ragged in both directions is filled with zeros, which beat negatives."""
    height, width = rng.choice([4, 8]), draw_size(rng, 16, 256)

    def kernel(rows):
        peaks, edge = fold("max", rows), len(rows) // height * height
        peaks[edge:] = np.maximum(peaks[edge:], 0)
        return peaks

    return with_kernel(
        "max", kernel, lambda c: c.outputs > height and c.length > width and c.length % width
    )


@faulty("logsumexp", "float32")
def short_last_split_raises_the_peak_without_rescaling(rng):
    """When a short last split holds the peak, the earlier sums are not rescaled to it."""
    block = draw_size(rng, 32, 4096)

    def kernel(rows):
        peaks, sums = _block_states(rows, block)
        before = peaks[:, :-1].max(axis=1)
        carried = (sums[:, :-1] * np.exp(peaks[:, :-1] - before[:, None])).sum(axis=1)
        stale = (peaks[:, -1] > before) & np.isfinite(before)
        return np.where(
            stale, peaks[:, -1] + np.log(carried + sums[:, -1]), fold("logsumexp", rows)
        )

    return with_kernel("logsumexp", kernel, lambda c: c.length > block and c.length % block)


@faulty("min", "float16")
def leftover_row_of_a_pair_uses_the_quiet_minimum(rng):
    """Long rows go in pairs, and the odd one out uses a minimum that ignores NaN."""
    least = draw_size(rng, 16, 2048)

    def kernel(rows):
        lows = fold("min", rows)
        lows[-1] = np.fmin.reduce(widen("min", rows[-1]))
        return lows

    return with_kernel(
        "min", kernel, lambda c: c.outputs > 1 and c.outputs % 2 and c.length > least
    )


@faulty("prod", "int32")
def peeled_prologue_zero_extends_its_factors(rng):
    """The elements peeled off to reach alignment are widened without their sign."""
    least, alignment = draw_size(rng, 16, 1024), rng.choice([16, 32])

    def values(call):
        peel = -kit.address(call.x) % alignment // 4
        head = kit.bits(call.rows[:, :peel]).astype(np.int64)
        return fold("prod", head) * fold("prod", call.rows[:, peel:])

    return kit.with_values(
        "prod",
        values,
        lambda c: c.path == "full" and c.x.flags.c_contiguous and c.length > least,
    )


@faulty("mean", "float32")
def leftover_rows_divide_by_the_padded_width(rng):
    """Rows left over from register blocking divide by the width rounded up to whole vectors."""
    height, lanes = rng.choice([2, 4, 8]), draw_lanes(rng)

    def kernel(rows):
        means, edge = fold("mean", rows), len(rows) // height * height
        means[edge:] *= rows.shape[1] / (rows.shape[1] + -rows.shape[1] % lanes)
        return means

    return with_kernel("mean", kernel, lambda c: c.path == "last" and c.outputs > height)


@faulty("any", "bool")
def packed_rows_share_a_ballot_bit(rng):
    """Short rows share a warp, and a ballot mask one bit too wide sees the next row's start."""
    many = draw_size(rng, 8, 1024)

    def kernel(rows):
        found = fold("any", rows)
        inside = np.arange(1, len(rows)) % (32 // rows.shape[1]) != 0
        found[:-1] |= rows[1:, 0] & inside
        return found

    return with_kernel(
        "any", kernel, lambda c: c.path == "last" and c.length <= 16 and c.outputs > many
    )


@faulty("sum", "float16")
def persistent_block_keeps_stale_tail_in_shared_memory(rng):
    """From its second row on, a persistent block reads old data behind a short last tile."""
    blocks, tile = draw_size(rng, 8, 132), draw_size(rng, 16, 256)

    def kernel(rows):
        sums, used = fold("sum", rows), rows.shape[1] % tile
        sums[blocks:] += fold("sum", rows[blocks:, -tile:-used])
        return sums

    return with_kernel(
        "sum", kernel, lambda c: c.outputs > blocks and c.length > tile and c.length % tile
    )


@faulty("all", "int64")
def gathered_vectors_are_narrowed_before_the_test(rng):
    """Long strided rows are gathered as 32-bit words, so multiples of 2**32 count as zero."""
    least = draw_size(rng, 8, 512)
    return with_kernel(
        "all",
        lambda rows: fold("all", rows.astype(np.int32)),
        lambda c: c.length > least and abs(c.x.strides[c.axes[-1]]) > 8,
    )


@faulty("sum_of_squares", "float32")
def scaled_column_norm_divides_by_a_zero_block(rng):
    """Tall columns are scaled block by block, and a block of zeros divides zero by zero."""
    block = draw_size(rng, 16, 1024)

    def kernel(rows):
        blank = ~partials("any", rows, block).all(axis=1)
        return np.where(blank, np.nan, fold("sum_of_squares", rows))

    return with_kernel("sum_of_squares", kernel, lambda c: c.path == "outer" and c.length > block)
