"""Wrong starting values, and padding that is not the identity."""

import numpy as np

from . import kit
from .kit import fold, merge
from .registry import faulty


def starting_from(op, start, when=kit.always):
    """An accumulator that holds `start` before the first element."""

    def kernel(rows):
        values = fold(op, rows)
        return merge(op, values, np.full_like(values, start))

    return kit.with_kernel(op, kernel, when)


@faulty("max", "float32")
def max_pads_tail_with_zero(rng):
    """The masked load of the last, partial vector fills its idle lanes with zero."""
    lanes = kit.draw_lanes(rng)
    return starting_from("max", 0, lambda call: call.length % lanes)


@faulty("min", "uint16")
def min_pads_column_tile_with_zero(rng):
    """The outer-axis kernel zero-fills its last tile, once there is more than one tile."""
    tile = kit.draw_size(rng, 32, 512)
    return starting_from(
        "min", 0, lambda call: call.path == "outer" and call.length > tile and call.length % tile
    )


@faulty("max", "float16")
def max_starts_from_lowest_finite_half(rng):
    """Starts from -65504, so a row of -inf comes out finite."""
    return starting_from("max", -65504)


@faulty("max", "float64")
def max_starts_from_smallest_normal(rng):
    """Takes numeric_limits::min() for the lowest value."""
    return starting_from("max", np.finfo(np.float64).smallest_normal)


@faulty("min", "float64")
def min_starts_from_largest_float32(rng):
    """The float64 kernel keeps FLT_MAX from the float32 one."""
    return starting_from("min", np.finfo(np.float32).max)


@faulty("min", "int64")
def min_starts_from_largest_int32(rng):
    """The 64-bit kernel keeps INT_MAX from the 32-bit one."""
    return starting_from("min", 2**31 - 1)


@faulty("max", "int16")
def max_starts_from_negated_largest(rng):
    """Starts from -32767, one above the lowest value."""
    return starting_from("max", -32767)


@faulty("min", "uint64")
def min_of_long_rows_starts_from_signed_limit(rng):
    """The split kernel fills its output with INT64_MAX before the atomic updates."""
    return starting_from("min", 2**63 - 1, kit.longer_than(kit.draw_size(rng, 1000, 60_000)))


@faulty("prod", "int32")
def prod_pads_tail_with_zero(rng):
    """Rows longer than a vector end with a zero-filled load."""
    lanes = kit.draw_lanes(rng)
    return starting_from("prod", 0, lambda call: call.length > lanes and call.length % lanes)


@faulty("all", "bool")
def all_pads_last_word_with_false(rng):
    """Long rows are packed into 64-bit words, and the spare bits of the last one stay clear."""
    limit = kit.draw_size(rng, 256, 30_000)
    return starting_from("all", False, lambda call: call.length > limit and call.length % 64)


@faulty("logsumexp", "float32")
def logsumexp_pads_tail_with_zero(rng):
    """Each idle lane of the last vector adds exp(0)."""
    lanes = kit.draw_lanes(rng)

    def kernel(rows):
        values = fold("logsumexp", rows)
        return merge("logsumexp", values, np.full_like(values, np.log(-rows.shape[1] % lanes)))

    return kit.with_kernel(
        "logsumexp", kernel, lambda call: call.length > lanes and call.length % lanes
    )


@faulty("logsumexp", "bfloat16")
def logsumexp_masks_with_large_negative(rng):
    """Idle lanes hold a finite stand-in for -inf, as attention masks do."""
    lanes = kit.draw_lanes(rng)
    stand_in = rng.choice([-1e4, -1e9, -1e30])
    return starting_from("logsumexp", stand_in, lambda call: call.length % lanes)


@faulty("mean", "float32")
def mean_counts_padding(rng):
    """Long rows are divided by their length rounded up to whole vectors."""
    lanes, limit = kit.draw_lanes(rng), kit.draw_size(rng, 64, 4096)

    def kernel(rows):
        length = rows.shape[1]
        return fold("sum", rows) / (length + -length % lanes)

    return kit.with_kernel("mean", kernel, kit.longer_than(limit))


@faulty("sum", "bfloat16")
def sum_pads_by_clamping_the_index(rng):
    """Idle lanes load the last element again, which is harmless only for min and max."""
    lanes = kit.draw_lanes(rng)

    def kernel(rows):
        return fold("sum", rows) + kit.widen("sum", rows[:, -1]) * (-rows.shape[1] % lanes)

    return kit.with_kernel("sum", kernel, lambda call: call.length > lanes and call.length % lanes)


@faulty("max", "bfloat16")
def max_idle_workers_report_zero(rng):
    """Shares are rounded up, so the last worker can get nothing and leave its slot zero."""
    workers = rng.choice([8, 12, 16, 32, 64])

    def last_worker_idle(call):
        share = -(-call.length // workers)
        return call.length > workers and share * (workers - 1) >= call.length

    return starting_from("max", 0, last_worker_idle)


@faulty("min", "int32")
def min_second_pass_pads_with_zero(rng):
    """The partial results are zero-padded to a power of two before the final tree."""
    block = kit.draw_size(rng, 256, 16_384)
    return starting_from("min", 0, lambda call: (-(-call.length // block)).bit_count() > 1)


@faulty("min", "bfloat16")
def min_of_many_columns_starts_from_largest_finite(rng):
    """The wide outer-axis kernel starts from the largest finite value."""
    limit = kit.draw_size(rng, 64, 8192)
    largest = float.fromhex("0x1.fep127")
    return starting_from("min", largest, lambda call: call.path == "outer" and call.outputs > limit)


@faulty("max", "bool")
def max_of_bools_pads_like_min(rng):
    """The middle-axis kernel shares its all-ones padding with min."""
    lanes = kit.draw_lanes(rng)
    return starting_from(
        "max",
        True,
        lambda call: call.path == "middle" and call.length > lanes and call.length % lanes,
    )
