"""Faults that show only where several conditions meet: size, path, layout, rank and values."""

import numpy as np

from . import kit
from .registry import faulty


def long_on(rng, low, high, *paths):
    length = kit.draw_size(rng, low, high)
    return lambda call: call.length > length and call.path in paths


def many_and_long(rng, outputs, length):
    outputs, length = kit.draw_size(rng, *outputs), kit.draw_size(rng, *length)
    return lambda call: call.outputs > outputs and call.length > length


def long_with_step(rng, low, high, test):
    """Long reductions whose innermost reduced axis has a step, in elements, that passes `test`."""
    length = kit.draw_size(rng, low, high)
    return lambda call: (
        call.length > length and test(call.x.strides[call.axes[-1]] // call.x.itemsize)
    )


def is_fortran(call):
    return call.x.flags.f_contiguous and not call.x.flags.c_contiguous


def patched(op, change, where, when):
    """A kernel that sees `change(part)` for the part of the matrix indexed by `where(rows)`."""

    def kernel(rows):
        rows, index = kit.widen(op, rows).copy(), where(rows)
        rows[index] = change(rows[index])
        return kit.fold(op, rows)

    return kit.with_kernel(op, kernel, when)


def tail(lanes):
    return lambda rows: np.s_[:, rows.shape[1] // lanes * lanes :]


def leftover_outputs(lanes):
    return lambda rows: np.s_[len(rows) // lanes * lanes :]


def corner(lanes):
    return lambda rows: np.s_[len(rows) // lanes * lanes :, rows.shape[1] // lanes * lanes :]


def nan_as(value):
    return lambda part: np.where(np.isnan(part), value, part)


@faulty("max", "float32")
def max_of_long_reversed_rows_loses_nan_in_tail(rng):
    """The backward kernel finishes with a scalar loop that calls fmax."""
    when = long_with_step(rng, 200, 20_000, lambda step: step < 0)
    return patched("max", nan_as(-np.inf), tail(kit.draw_lanes(rng)), when)


@faulty("min", "float64")
def min_on_wide_middle_axis_loses_nan_in_unpaired_row(rng):
    """Rows are taken in pairs, and the odd one out is merged with fmin."""
    width = kit.draw_size(rng, 32, 1000)

    def when(call):
        return call.path == "middle" and call.x.shape[-1] > width

    return patched("min", nan_as(np.inf), tail(2), when)


@faulty("max", "float16")
def max_loses_nan_in_corner_tile(rng):
    """The tile that is ragged in both directions uses a plain comparison."""
    when = many_and_long(rng, (32, 300), (32, 1000))
    return patched("max", nan_as(-np.inf), corner(kit.draw_lanes(rng)), when)


@faulty("sum", "float32")
def sum_of_tall_leftover_columns_flushes_subnormals(rng):
    """Columns past the last whole vector are added by atomics, which flush."""
    when = long_on(rng, 256, 10_000, "outer")
    return patched("sum", kit.flush_subnormals, leftover_outputs(kit.draw_lanes(rng)), when)


@faulty("prod", "float64")
def prod_of_long_strided_rows_loses_sign_of_tail(rng):
    """Signs are gathered apart from magnitudes, but only in the vector loop."""
    when = long_with_step(rng, 200, 20_000, lambda step: step > 1)
    return patched("prod", np.abs, tail(kit.draw_lanes(rng)), when)


@faulty("sum", "int16")
def sum_zero_extends_corner_tile(rng):
    """The doubly masked load is the unsigned one."""
    when = many_and_long(rng, (32, 500), (32, 500))
    return patched("sum", lambda part: part & 0xFFFF, corner(kit.draw_lanes(rng)), when)


@faulty("min", "uint64")
def min_of_tall_leftover_columns_compares_as_signed(rng):
    """The scalar loop for the last columns omits the bias that the vector loop applies."""
    lanes = kit.draw_lanes(rng)

    def kernel(rows):
        out, start = kit.fold("min", rows), len(rows) // lanes * lanes
        out[start:] = kit.fold("min", kit.bits(rows[start:], "i")).astype(np.uint64)
        return out

    return kit.with_kernel("min", kernel, long_on(rng, 200, 10_000, "outer"))


@faulty("sum", "float32")
def sum_with_keepdims_of_large_fortran_input_permutes_outputs(rng):
    """With keepdims the output inherits the input's order, but is then read as C order."""
    size = kit.draw_size(rng, 2000, 200_000)
    return kit.with_values(
        "sum",
        lambda call: kit.fold("sum", call.rows).reshape(call.kept_shape).ravel("F"),
        lambda call: call.keepdims and call.x.size > size and is_fortran(call),
    )


@faulty("mean", "float32")
def mean_of_tall_leftover_columns_divides_by_padded_count(rng):
    """The edge tile is given the padded height."""
    lanes = kit.draw_lanes(rng)

    def kernel(rows):
        counts = np.full(len(rows), rows.shape[1])
        counts[len(rows) // lanes * lanes :] += -rows.shape[1] % lanes
        return kit.fold("sum", rows) / counts

    return kit.with_kernel("mean", kernel, long_on(rng, 200, 10_000, "outer"))


@faulty("logsumexp", "float32")
def logsumexp_of_tall_masked_column_is_nan(rng):
    """The tall-column kernel has no guard for a maximum of minus infinity."""

    def kernel(rows):
        return np.where(kit.fold("max", rows) == -np.inf, np.nan, kit.fold("logsumexp", rows))

    return kit.with_kernel("logsumexp", kernel, long_on(rng, 128, 10_000, "outer", "middle"))


@faulty("logsumexp", "float64")
def logsumexp_over_scattered_axes_revives_masked_lines(rng):
    """A line that is all minus infinity hands its guarded shift, zero, to the next stage."""
    length = kit.draw_size(rng, 8, 200)

    def values(call):
        first = kit.right("logsumexp", call.x, call.axes[-1], keepdims=True)
        return kit.right("logsumexp", np.where(first == -np.inf, 0, first), call.axes)

    return kit.with_values(
        "logsumexp", values, lambda call: call.path == "scattered" and call.length > length
    )


@faulty("sum_of_squares", "int8")
def sum_of_squares_of_long_byte_rows_negates_square_of_lowest(rng):
    """The unsigned-by-signed multiply is fed abs(x) twice, and abs(-128) is -128 when signed."""

    def kernel(rows):
        size = np.abs(rows)
        return kit.fold("sum", kit.bits(size).astype(np.int32) * size)

    return kit.with_kernel("sum_of_squares", kernel, long_on(rng, 256, 30_000, "last"))


@faulty("mean", "float64")
def mean_of_large_input_with_two_broadcast_axes_counts_one(rng):
    """Broadcast axes are dropped from the loop, but only the first leaves the count."""
    size = kit.draw_size(rng, 100, 20_000)

    def repeats(call):
        return [call.x.shape[axis] for axis in call.axes if call.x.strides[axis] == 0]

    return kit.with_values(
        "mean",
        lambda call: kit.fold("mean", call.rows) / np.prod(repeats(call)[1:]),
        lambda call: call.x.size > size and len(repeats(call)) > 1,
    )


@faulty("sum", "int32")
def sum_of_long_broadcast_axis_multiplies_in_32_bits(rng):
    """A repeated value is multiplied by its count before it is widened."""
    when = long_with_step(rng, 64, 10_000, lambda step: step == 0)
    return kit.with_kernel(
        "sum",
        lambda rows: rows[:, 0] * np.int32(rows.shape[1]),
        lambda call: len(call.axes) == 1 and when(call),
    )


@faulty("max", "int32")
def max_of_large_high_rank_input_skips_last_outer_slab(rng):
    """The generic odometer, used above rank four, stops one carry early when it is threaded."""
    size = kit.draw_size(rng, 2000, 100_000)

    def when(call):
        shape = call.x.shape
        return len(shape) > 4 and call.x.size > size and 0 in call.axes and shape[0] > 1

    return kit.with_values("max", lambda call: kit.right("max", call.x[:-1], call.axes), when)


@faulty("any", "bool")
def any_of_large_square_fortran_matrix_reduces_other_axis(rng):
    """The dispatcher infers whether it has transposed from the shape, which is symmetric."""
    side = kit.draw_size(rng, 32, 500)

    def when(call):
        square = call.x.ndim == 2 and call.outputs == call.length > side
        return square and is_fortran(call)

    return kit.with_kernel("any", lambda rows: kit.fold("any", rows.T), when)


@faulty("sum", "float64")
def sum_of_long_overlapping_windows_slides_infinity_into_nan(rng):
    """Overlapping windows share a running sum, which never recovers from a non-finite term."""
    length = kit.draw_size(rng, 4, 100)

    def kernel(rows):
        poisoned = np.logical_or.accumulate(~np.isfinite(rows[:, 0]))
        out = kit.fold("sum", rows)
        out[1:][poisoned[:-1]] = np.nan
        return out

    def when(call):
        return call.x.strides == (8, 8) and call.path == "last" and call.length > length

    return kit.with_kernel("sum", kernel, when)


@faulty("min", "int16")
def min_of_large_doubly_reversed_input_flips_one_axis_back(rng):
    """Every reversed axis is made forward, and only the first kept one is restored."""
    size = kit.draw_size(rng, 500, 100_000)

    def flipped(call):
        return tuple(axis for axis in call.kept if call.x.strides[axis] < 0)[1:]

    return kit.with_values(
        "min",
        lambda call: kit.right("min", np.flip(call.x, flipped(call)), call.axes),
        lambda call: call.x.size > size and flipped(call),
    )


@faulty("prod", "float32")
def prod_of_many_columns_masks_nan_after_zero(rng):
    """A lane that has reached zero is retired, so a later NaN or infinity is never seen."""
    when = many_and_long(rng, (64, 3000), (4, 64))

    def kernel(rows):
        first = (rows == 0).argmax(axis=1)[:, None]
        retired = (np.take_along_axis(rows, first, 1) == 0) & (np.arange(rows.shape[1]) > first)
        return kit.fold("prod", np.where(retired, 1, rows))

    return kit.with_kernel("prod", kernel, lambda call: call.path == "outer" and when(call))


@faulty("sum_of_squares", "float16")
def sum_of_squares_of_long_strided_halves_squares_tail_in_half(rng):
    """The gather loop's remainder multiplies before it converts."""
    lanes = kit.draw_lanes(rng)

    def kernel(rows):
        body, rest = kit.split_tail(rows, lanes)
        return kit.fold("sum_of_squares", body) + kit.fold("sum", rest * rest)

    when = long_with_step(rng, 64, 2000, lambda step: step > 1)
    return kit.with_kernel("sum_of_squares", kernel, when)


@faulty("mean", "float16")
def mean_of_many_long_rows_stores_sum_before_dividing(rng):
    """The sum passes through the output buffer, where it can overflow."""
    return kit.with_kernel(
        "mean",
        lambda rows: kit.rounded(kit.fold("sum", rows), np.float16) / rows.shape[1],
        many_and_long(rng, (16, 200), (256, 4000)),
    )


@faulty("all", "float32")
def all_of_tall_leftover_columns_takes_negative_zero_for_true(rng):
    """The scalar edge loop tests the bit pattern."""
    lanes = kit.draw_lanes(rng)

    def kernel(rows):
        body, rest = np.split(rows, [len(rows) // lanes * lanes])
        return np.concatenate([kit.fold("all", body), kit.fold("all", kit.bits(rest))])

    return kit.with_kernel("all", kernel, long_on(rng, 100, 10_000, "outer"))


@faulty("any", "float64")
def any_over_large_scattered_axes_misses_nan(rng):
    """The tiled kernel for scattered axes uses the ordered not-equal comparison."""
    when = long_on(rng, 300, 30_000, "scattered")
    return kit.with_kernel("any", lambda rows: kit.fold("any", np.abs(rows) > 0), when)


@faulty("max", "bfloat16")
def max_of_long_unaligned_rows_seeds_peel_with_zero(rng):
    """The masked load that reaches alignment zeroes its idle lanes."""
    when = long_on(rng, 500, 50_000, "last", "full")
    return kit.with_kernel(
        "max",
        lambda rows: np.maximum(kit.fold("max", rows), 0),
        lambda call: when(call) and call.x.flags.c_contiguous and kit.address(call.x) % 16,
    )


@faulty("sum", "float32")
def sum_with_page_multiple_pitch_drops_last_row(rng):
    """The staggered kernel that avoids cache aliasing does not drain its last row."""
    page, length = rng.choice([2048, 4096, 8192]), kit.draw_size(rng, 8, 128)

    def when(call):
        pitch = call.x.strides[0]
        return call.path == "outer" and call.length > length and pitch and pitch % page == 0

    return kit.with_kernel("sum", lambda rows: kit.fold("sum", rows[:, :-1]), when)


@faulty("logsumexp", "float32")
def logsumexp_of_many_pairs_fails_on_equal_infinities(rng):
    """Pairs go through logaddexp, which subtracts one infinity from the other."""
    outputs = kit.draw_size(rng, 64, 20_000)

    def kernel(rows):
        gap = np.abs(rows[:, 0] - rows[:, 1])
        return kit.fold("max", rows) + np.log1p(np.exp(-gap))

    return kit.with_kernel(
        "logsumexp", kernel, lambda call: call.length == 2 and call.outputs > outputs
    )


@faulty("prod", "int8")
def prod_of_many_short_byte_rows_wraps_at_32_bits(rng):
    """Up to eight bytes are multiplied in 32-bit lanes, though only four are safe."""
    outputs = kit.draw_size(rng, 64, 20_000)
    return kit.with_kernel(
        "prod",
        lambda rows: kit.fold("prod", rows).astype(np.int32),
        lambda call: call.length <= 8 and call.outputs > outputs,
    )


@faulty("mean", "bfloat16")
def mean_over_three_large_axes_with_keepdims_counts_two(rng):
    """The count is rebuilt from the kept shape by a helper that records two unit axes."""
    length = kit.draw_size(rng, 200, 20_000)
    return kit.with_values(
        "mean",
        lambda call: kit.fold("mean", call.rows) * call.x.shape[call.axes[0]],
        lambda call: call.keepdims and call.kept and len(call.axes) == 3 and call.length > length,
    )


@faulty("min", "float32")
def min_of_long_rows_spreads_nan_to_paired_row(rng):
    """Two rows share a loop, and one NaN flag."""

    def kernel(rows):
        out = kit.fold("min", rows)
        pairs = out[: len(out) // 2 * 2].reshape(-1, 2)
        pairs[np.isnan(pairs).any(axis=1)] = np.nan
        return out

    return kit.with_kernel("min", kernel, many_and_long(rng, (4, 32), (1000, 20_000)))


@faulty("sum_of_squares", "float32")
def sum_of_squares_of_long_rows_lets_infinity_hide_nan(rng):
    """The split kernel merges as hypot does, where infinity beats NaN."""

    def kernel(rows):
        return np.where(np.isinf(rows).any(axis=1), np.inf, kit.fold("sum_of_squares", rows))

    return kit.with_kernel("sum_of_squares", kernel, long_on(rng, 1000, 60_000, "last", "full"))


@faulty("max", "uint8")
def max_of_long_sliced_matrix_reads_first_column_twice(rng):
    """The full reduction of a padded matrix ends each line one short and reloads its start."""
    when = long_on(rng, 2000, 100_000, "full")

    def padded(x):
        return x.ndim == 2 and x.strides[1] == 1 and x.strides[0] > x.shape[1] > 1

    return kit.with_values(
        "max", lambda call: call.x[:, :-1].max(), lambda call: when(call) and padded(call.x)
    )


@faulty("all", "int32")
def all_of_many_long_rows_exits_for_whole_group(rng):
    """A false in the first block of one row stops the vote of its neighbours too."""
    lanes = kit.draw_lanes(rng)

    def kernel(rows):
        early = kit.fold("all", rows[:, :lanes])
        alive = np.repeat(kit.partials("all", early[None], 4)[0], 4)[: len(rows)]
        return np.where(alive, kit.fold("all", rows), early)

    return kit.with_kernel("all", kernel, many_and_long(rng, (16, 200), (200, 4000)))


@faulty("sum", "uint32")
def sum_of_large_strided_unsigned_input_gathers_as_signed(rng):
    """The gather instruction widens with the sign."""
    when = long_with_step(rng, 1000, 50_000, lambda step: abs(step) > 1)
    return kit.with_load(
        "sum", lambda x: kit.bits(x, "i"), lambda call: call.path == "last" and when(call)
    )


@faulty("prod", "bfloat16")
def prod_on_long_middle_axis_pads_with_half_precision_one(rng):
    """The padding of an odd row is 0x3C00, which is one only in float16."""
    when = long_on(rng, 32, 3000, "middle")
    return kit.with_kernel(
        "prod",
        lambda rows: kit.fold("prod", rows) * 2.0**-7,
        lambda call: when(call) and call.length % 2,
    )


@faulty("logsumexp", "float64")
def logsumexp_of_long_reversed_rows_shifts_by_half_the_row(rng):
    """The pass for the maximum stops where the two pointers of the reversal meet."""

    def kernel(rows):
        top = kit.fold("max", rows[:, : rows.shape[1] // 2])
        return kit.shifted_logsumexp(rows, kit.finite_or_zero(top))

    when = long_with_step(rng, 200, 20_000, lambda step: step < 0)
    return kit.with_kernel("logsumexp", kernel, when)
