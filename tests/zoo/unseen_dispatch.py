"""Unseen faults in the dispatcher: paths, axes, layouts, partitions and cached state."""

import math

import numpy as np

from . import kit
from .kit import draw_size, fold, partials, right, with_kernel, with_load, with_result, with_values
from .registry import faulty


def _reading(call, strides):
    """The right kernel run over the input with other strides."""
    return fold(call.op, call.to_rows(kit.restride(call.x, strides)))


def _pinned(call, axes):
    """The right kernel run with the index held at zero along `axes`."""
    return _reading(call, [0 if a in axes else s for a, s in enumerate(call.x.strides)])


def _unwritten_from(call, start):
    """The right outputs, with those from `start` on left as the zeros they were allocated as."""
    out = fold(call.op, call.rows)
    out[start:] = 0
    return out


# One condition.


@faulty("sum", "float32")
def axis_tuple_read_as_an_inclusive_range(rng):
    """Only the ends of the axis tuple reach the kernel, which also reduces the axes between."""

    def values(call):
        span = tuple(range(call.axes[0], call.axes[-1] + 1))
        total = right("sum", call.x, span, keepdims=True)
        shape = kit.Call("sum", call.x, call.axes, keepdims=True).shape
        return np.broadcast_to(total, shape)

    return with_values("sum", values, kit.on_path("scattered"))


@faulty("max", "float64")
def index_decoder_unrolled_for_a_fixed_rank(rng):
    """The offset calculator handles a fixed number of axes, and never advances the outer ones."""
    rank = rng.choice([4, 5, 6])
    return with_values(
        "max", lambda c: _pinned(c, range(c.x.ndim - rank)), lambda c: c.x.ndim > rank
    )


@faulty("mean", "float64")
def divisor_adds_the_reduced_extents(rng):
    """The count for an axis tuple adds the extents where it should multiply them."""
    return with_values(
        "mean",
        lambda c: fold("sum", c.rows) / sum(c.x.shape[a] for a in c.axes),
        lambda c: len(kit.written_axes(c)) > 1,
    )


@faulty("sum_of_squares", "int32")
def unit_length_reduction_lowered_to_a_cast(rng):
    """A reduction over one element is rewritten as a cast, which loses the square."""
    return with_kernel("sum_of_squares", lambda rows: rows[:, 0], lambda c: c.length == 1)


@faulty("all", "int16")
def empty_launch_returns_the_cleared_buffer(rng):
    """No kernel is launched for an empty input, and the cleared output reads as false."""
    return with_result("all", lambda c: np.zeros(c.shape, bool), lambda c: c.x.size == 0)


@faulty("logsumexp", "float64")
def empty_axis_tuple_shifts_by_the_global_peak(rng):
    """With an empty axis tuple the shift is the global peak, so small elements underflow."""

    def result(call):
        shift = np.full(call.outputs, kit.finite_or_zero(call.x.max()))
        return call.finish(kit.shifted_logsumexp(call.rows, shift))

    return with_result("logsumexp", result, lambda c: c.x.size and not c.axes)


@faulty("min", "int32")
def output_grid_clamped_without_a_stride_loop(rng):
    """The grid is clamped to the device limit, and the outputs beyond it are never written."""
    limit = draw_size(rng, 1024, 65535)
    return with_values("min", lambda c: _unwritten_from(c, limit), lambda c: c.outputs > limit)


@faulty("prod", "float32")
def parallel_tasks_seeded_with_the_first_element(rng):
    """Every task starts from the first element, which is harmless only for min and max."""
    grain, tasks = draw_size(rng, 256, 32768), rng.choice([2, 4, 8])

    def kernel(rows):
        return fold("prod", np.hstack([rows, np.repeat(rows[:, :1], tasks - 1, axis=1)]))

    return with_kernel("prod", kernel, kit.longer_than(grain))


@faulty("any", "uint16")
def byte_scan_is_given_the_element_count(rng):
    """The dense fast path scans as many bytes as there are elements, which is half the data."""
    return with_kernel(
        "any",
        lambda rows: fold("any", rows.view(np.uint8)[:, : rows.shape[1]]),
        lambda c: c.path == "full" and c.x.flags.c_contiguous,
    )


@faulty("sum", "uint32")
def stride_narrowed_to_sixteen_bits_in_the_descriptor(rng):
    """The copy descriptor holds byte strides in 16 bits, so wide pitches wrap."""
    return with_values(
        "sum",
        lambda c: _reading(c, [s % 65536 if s > 0 else s for s in c.x.strides]),
        lambda c: max(c.x.strides) >= 65536,
    )


@faulty("max", "uint64")
def generic_fallback_goes_through_doubles(rng):
    """Scattered axes have no integer kernel, and the fallback rounds large values to doubles."""

    def kernel(rows):
        return np.minimum(fold("max", rows).astype(np.float64), 2.0**64 - 2048)

    return with_kernel("max", kernel, kit.on_path("scattered"))


@faulty("mean", "float16")
def three_channel_specialisation_divides_by_four(rng):
    """Rows of three are padded to a vector of four, and the pad is counted."""
    return with_kernel("mean", lambda rows: fold("sum", rows) / 4, lambda c: c.length == 3)


@faulty("min", "bool")
def middle_axis_table_maps_min_to_or(rng):
    """The table for the middle-axis kernel lowers a boolean min to OR."""
    return with_kernel("min", lambda rows: fold("any", rows), kit.on_path("middle"))


@faulty("sum", "int8")
def staged_axes_keep_a_sixteen_bit_intermediate(rng):
    """An axis tuple is reduced in stages, through a temporary only twice as wide as the input."""

    def values(call):
        inner = right("sum", call.x, call.axes[-1], keepdims=True).astype(np.int16)
        return right("sum", inner, call.axes)

    return with_values("sum", values, lambda c: len(kit.written_axes(c)) > 1)


@faulty("logsumexp", "float32")
def kernel_bucket_rounds_its_width_down(rng):
    """The width bucket is chosen from the length less two, so one past a power of two is cut."""
    least = draw_size(rng, 8, 512)
    return with_kernel(
        "logsumexp",
        lambda rows: fold("logsumexp", rows[:, :-1]),
        lambda c: c.length > least and (c.length - 1).bit_count() == 1,
    )


@faulty("prod", "uint16")
def overlapping_windows_collapsed_to_their_span(rng):
    """Axes with equal strides are merged into one, so overlapping elements count once."""

    def values(call):
        return fold("prod", np.concatenate([call.x[0], call.x[1:, -1]])[None])

    return with_values(
        "prod", values, lambda c: c.path == "full" and c.x.ndim == 2 and len(set(c.x.strides)) == 1
    )


@faulty("sum_of_squares", "float16")
def outer_path_squares_before_it_widens(rng):
    """The column kernel is lowered to a float16 multiply and a sum, so small squares vanish."""
    return with_kernel(
        "sum_of_squares", lambda rows: fold("sum", rows * rows), kit.on_path("outer")
    )


@faulty("any", "float32")
def large_inputs_lowered_to_a_nonzero_sum(rng):
    """Long rows reuse the tuned sum kernel, so values that cancel read as false."""
    least = draw_size(rng, 64, 32768)
    return with_kernel("any", lambda rows: fold("sum", rows) != 0, kit.longer_than(least))


@faulty("min", "int16")
def reversed_walk_stops_before_index_zero(rng):
    """The loop for a negative stride counts down while the index is positive, and skips one."""
    return with_kernel(
        "min",
        lambda rows: fold("min", rows[:, 1:]),
        lambda c: c.length > 1 and c.x.strides[c.axes[-1]] < 0,
    )


@faulty("sum", "float64")
def square_input_matches_the_wrong_axis_by_extent(rng):
    """The reduced axis is found again by its extent, which picks the first axis of that size."""
    return with_values(
        "sum",
        lambda c: right("sum", c.x, c.x.shape.index(c.length)),
        lambda c: len(c.axes) == 1,
    )


# Two conditions.


@faulty("mean", "float32")
def cached_reciprocal_keyed_without_the_axis(rng):
    """The scale is cached by input shape, so a later call on another axis reuses it."""
    counts = {}
    return with_values(
        "mean", lambda c: fold("sum", c.rows) / counts.setdefault(c.x.shape, c.length)
    )


@faulty("max", "int32")
def grown_workspace_is_merged_to_its_capacity(rng):
    """The second pass reads the whole workspace, with the partials of an earlier, longer call."""
    block, workspace = draw_size(rng, 64, 8192), np.empty(0, np.int32)

    def kernel(rows):
        nonlocal workspace
        parts = partials("max", rows, block)[0]
        workspace = np.concatenate([parts, workspace[len(parts) :]])
        return workspace.max()

    return with_kernel("max", kernel, lambda c: c.outputs == 1 and c.length > block)


@faulty("sum", "int64")
def unsorted_axes_pair_extents_with_wrong_strides(rng):
    """The extents follow the caller's axis order and the loops the sorted one, so some are cut."""

    def values(call):
        index = [slice(None)] * call.x.ndim
        for axis, written in zip(call.axes, kit.written_axes(call), strict=True):
            index[axis] = slice(call.x.shape[written])
        return right("sum", call.x[tuple(index)], call.axes)

    return with_values("sum", values, lambda c: len(kit.written_axes(c)) > 1)


@faulty("min", "float32")
def negative_axis_resolved_after_squeezing(rng):
    """A negative axis is resolved after a trailing unit axis is dropped, and lands one early."""

    def values(call):
        return np.resize(right("min", call.x[..., 0], call.axis), call.outputs)

    def when(call):
        negative = isinstance(call.axis, int) and -call.x.ndim < call.axis < 0
        return negative and call.x.shape[-1] == 1

    return with_values("min", values, when)


@faulty("sum", "uint16")
def thread_share_rounded_down_to_cache_lines(rng):
    """Each thread's share is rounded down to cache lines, and only one line is picked up after."""
    grain, threads = draw_size(rng, 1024, 65536), rng.choice([4, 6, 8, 12])

    def kernel(rows):
        return fold("sum", rows[:, : rows.shape[1] // threads // 32 * 32 * threads + 32])

    return with_kernel("sum", kernel, lambda c: c.path == "full" and c.length > grain)


@faulty("logsumexp", "bfloat16")
def split_columns_merge_with_a_plain_maximum(rng):
    """The splits of a tall column are merged by the max kernel that the first pass uses."""
    block = draw_size(rng, 64, 4096)
    return with_kernel(
        "logsumexp",
        lambda rows: fold("max", partials("logsumexp", rows, block)),
        lambda c: c.path == "outer" and c.length > block,
    )


@faulty("all", "bool")
def cancel_flag_shared_between_outputs(rng):
    """Parallel rows share one cancel flag, so rows after a false one stop at their first block."""
    block = draw_size(rng, 32, 4096)

    def kernel(rows):
        verdicts = fold("all", rows)
        cancelled = np.cumsum(~verdicts) - ~verdicts > 0
        return np.where(cancelled, fold("all", rows[:, :block]), verdicts)

    return with_kernel("all", kernel, lambda c: c.outputs > 1 and c.length > block)


@faulty("prod", "float64")
def broadcast_power_takes_the_magnitude(rng):
    """A broadcast row is raised to a power through its logarithm, which loses an odd sign."""
    return with_kernel(
        "prod",
        lambda rows: np.abs(fold("prod", rows)),
        lambda c: c.length > 1 and all(c.x.strides[a] == 0 for a in c.axes),
    )


@faulty("sum_of_squares", "float64")
def blas_dot_given_one_increment_only(rng):
    """A long strided vector goes to a dot product whose second increment stays at one."""
    least = draw_size(rng, 16, 4096)
    return with_values(
        "sum_of_squares",
        lambda c: fold("sum", (c.x * kit.restride(c.x, [8]))[None]),
        lambda c: c.x.ndim == 1 and c.length > least and c.x.strides[0] > 8,
    )


@faulty("max", "float16")
def odd_address_rounded_up_to_a_pair(rng):
    """A long dense input that starts inside a packed pair loses its first element."""
    least = draw_size(rng, 8, 2048)

    def values(call):
        x = call.x.copy()
        x.flat[0] = -np.inf
        return fold("max", call.to_rows(x))

    return with_values(
        "max",
        values,
        lambda c: c.x.flags.c_contiguous and c.length > least and kit.address(c.x) % 4,
    )


@faulty("mean", "bfloat16")
def pooling_rewrite_assumes_a_square_window(rng):
    """A mean over both spatial axes becomes a pooling whose window is square."""

    def values(call):
        side = min(call.x.shape[a] for a in call.axes)
        index = tuple(slice(side if a in call.axes else None) for a in range(4))
        return right("mean", call.x[index], call.axes)

    return with_values("mean", values, lambda c: c.x.ndim == 4 and c.axes in ((1, 2), (2, 3)))


@faulty("any", "int64")
def keepdims_output_uses_the_input_pitch(rng):
    """With keepdims, middle-axis outputs are stored at the input's batch pitch or not at all."""

    def values(call):
        inner = math.prod(call.x.shape[call.axes[0] + 1 :])
        found = fold("any", call.rows).reshape(-1, inner)
        out = np.zeros_like(found)
        slots = out[:: call.length]
        slots[:] = found[: len(slots)]
        return out

    return with_values("any", values, lambda c: c.keepdims and c.path == "middle")


@faulty("sum", "int32")
def staging_copy_refills_from_the_start(rng):
    """A strided input is staged through a buffer, and its short last refill starts over."""
    buffer = draw_size(rng, 128, 16384)

    def kernel(rows):
        body, tail = kit.split_tail(rows, buffer)
        return fold("sum", body) + fold("sum", rows[:, : tail.shape[1]])

    return with_kernel("sum", kernel, lambda c: not c.x.flags.forc and c.length > buffer)


@faulty("min", "uint8")
def pitched_image_padding_joins_the_scan(rng):
    """A cropped image is scanned as one run when the gap between its rows is small."""
    slack = rng.choice([4, 16, 32, 64])

    def values(call):
        (height, width), pitch = call.x.shape, call.x.strides[0]
        return np.lib.stride_tricks.as_strided(call.x, [(height - 1) * pitch + width], [1]).min()

    def when(call):
        x = call.x
        image = call.path == "full" and x.ndim == 2 and x.strides[1] == 1
        return image and 0 < x.strides[0] - x.shape[1] <= slack

    return with_values("min", values, when)


@faulty("prod", "int16")
def many_outputs_kernel_stores_thirty_two_bits(rng):
    """The kernel with a thread for each output keeps its product in an int32 register."""
    many = draw_size(rng, 32, 8192)
    return with_kernel(
        "prod", lambda rows: fold("prod", rows).astype(np.int32), lambda c: c.outputs > many
    )


@faulty("logsumexp", "float16")
def length_two_rewritten_as_unguarded_logaddexp(rng):
    """Pairs are rewritten as a logaddexp that subtracts equal infinities."""

    def kernel(rows):
        a, b = kit.widen("logsumexp", rows).T
        return np.maximum(a, b) + np.log1p(np.exp(-np.abs(a - b)))

    return with_kernel("logsumexp", kernel, lambda c: c.length == 2)


@faulty("max", "int64")
def memory_ordered_outputs_unpermuted_the_wrong_way(rng):
    """Kept axes are sorted by stride, and the permutation is applied again to undo it."""

    def values(call):
        order = np.argsort([-abs(call.x.strides[a]) for a in call.kept], kind="stable")
        return (
            fold("max", call.rows)
            .reshape(call.kept_shape)
            .transpose(order)
            .transpose(order)
            .ravel()
        )

    return with_values("max", values, lambda c: len(c.kept) >= 3)


@faulty("sum_of_squares", "uint8")
def converted_copy_cached_by_address(rng):
    """The widened copy of a large input is cached by address, and goes stale when it changes."""
    least, cache = draw_size(rng, 64, 16384), {}

    def load(x):
        key = (kit.address(x), x.shape, x.strides)
        if key not in cache:
            cache.clear()
            cache[key] = (x, x.astype(np.uint64))
        return cache[key][1]

    return with_load("sum_of_squares", load, lambda c: c.x.size > least)


@faulty("all", "float64")
def column_kernel_uses_an_ordered_not_equal(rng):
    """The column kernel tests with an ordered comparison, so NaN counts as false."""
    lanes = kit.draw_lanes(rng)
    return with_kernel(
        "all",
        lambda rows: fold("all", np.abs(rows) > 0),
        lambda c: c.path == "outer" and c.outputs >= lanes,
    )


@faulty("mean", "float64")
def broadcast_axis_dropped_from_the_sum_but_not_the_count(rng):
    """One of several reduced axes is dropped for its zero stride, but stays in the count."""

    def values(call):
        dropped = [call.x.shape[a] for a in call.axes if call.x.strides[a] == 0]
        return fold("mean", call.rows) / math.prod(dropped)

    return with_values("mean", values, lambda c: len(c.axes) > 1)


# Three conditions.


@faulty("sum", "float32")
def skinny_split_workspace_pitch_rounded_up(rng):
    """Splits of a few tall columns are written at a padded pitch and read at the true one."""
    block, lanes = draw_size(rng, 128, 4096), rng.choice([4, 8])

    def kernel(rows):
        parts = partials("sum", rows, block).T
        written = np.pad(parts, [(0, 0), (0, -len(rows) % lanes)])
        return written.ravel()[: parts.size].reshape(parts.shape).sum(axis=0)

    return with_kernel(
        "sum", kernel, lambda c: c.path == "outer" and 1 < c.outputs < 32 and c.length > block
    )


@faulty("max", "float32")
def channels_last_kernel_skips_leftover_channels(rng):
    """The channels-last spatial kernel writes only whole vectors of channels."""
    lanes = kit.draw_lanes(rng)

    def values(call):
        out = fold("max", call.rows).reshape(call.kept_shape)
        out[:, out.shape[1] // lanes * lanes :] = 0
        return out

    def when(call):
        spatial = call.x.ndim == 4 and call.axes == (2, 3)
        return spatial and call.x.strides[1] == 4 and call.x.shape[1] > lanes

    return with_values("max", values, when)


@faulty("mean", "float16")
def batch_statistics_chunks_averaged_unweighted(rng):
    """Per-channel means of a large batch are taken in chunks, and a short chunk counts in full."""
    chunk = draw_size(rng, 4, 64)

    def kernel(call):
        per_sample = call.length // call.x.shape[0]
        return fold("mean", partials("mean", call.rows, chunk * per_sample))

    return with_values(
        "mean", kernel, lambda c: c.x.ndim > 2 and c.kept == (1,) and c.x.shape[0] > chunk
    )


@faulty("min", "float64")
def column_major_panels_restart_the_running_minimum(rng):
    """Wide column-major matrices go in panels, and a short last panel overwrites the result."""
    panel = draw_size(rng, 16, 1024)

    def when(call):
        column_major = call.x.flags.f_contiguous and not call.x.flags.c_contiguous
        return column_major and call.path == "last" and call.length > panel and call.length % panel

    return with_kernel("min", lambda rows: fold("min", kit.split_tail(rows, panel)[1]), when)


@faulty("sum", "bfloat16")
def row_alignment_checked_on_the_base_pointer_only(rng):
    """Vector loads trust an aligned base, so rows at an odd pitch are read from too early."""
    least, lanes = draw_size(rng, 16, 1024), rng.choice([4, 8])

    def values(call):
        starts = np.arange(call.outputs) * call.length // lanes * lanes
        windows = np.lib.stride_tricks.sliding_window_view(call.x.ravel(), call.length)
        return fold("sum", windows[starts])

    def when(call):
        dense = call.x.flags.c_contiguous and kit.address(call.x) % (2 * lanes) == 0
        return dense and call.path == "last" and call.length > least

    return with_values("sum", values, when)


@faulty("any", "uint8")
def found_flag_survives_an_early_return(rng):
    """A hit in a long scan returns before clearing the flag, so the next long scan sees it."""
    least, found = draw_size(rng, 256, 32768), False

    def kernel(rows):
        nonlocal found
        stale, found = found, not found and bool(rows.any())
        return stale or found

    return with_kernel("any", kernel, lambda c: c.path == "full" and c.length > least)


@faulty("logsumexp", "float64")
def small_inner_extent_shares_one_shift_per_batch(rng):
    """A middle axis with a narrow inner extent uses one shift a batch, and low rows underflow."""
    lanes = kit.draw_lanes(rng)

    def inner(call):
        return math.prod(call.x.shape[call.axes[0] + 1 :])

    def values(call):
        peaks = kit.finite_or_zero(fold("max", call.rows)).reshape(-1, inner(call))
        return kit.shifted_logsumexp(call.rows, np.repeat(peaks.max(axis=1), inner(call)))

    return with_values("logsumexp", values, lambda c: c.path == "middle" and inner(c) <= lanes)


@faulty("prod", "uint32")
def surplus_worker_leaves_a_zero_partial(rng):
    """Shares of a tall matrix are rounded up to tiles, and a worker left idle reports zero."""
    workers, tile = rng.choice([4, 8, 16]), draw_size(rng, 8, 256)

    def when(call):
        share = math.ceil(call.length / workers / tile) * tile
        idle = share * (workers - 1) >= call.length
        return call.path == "outer" and call.length > workers * tile and idle

    return with_values("prod", lambda c: _unwritten_from(c, 0), when)


@faulty("sum_of_squares", "int64")
def flipped_batch_axis_merged_by_stride_magnitude(rng):
    """Kept axes of a large input are merged by stride magnitude, which unflips the outer one."""
    least = draw_size(rng, 64, 16384)

    def when(call):
        x = call.x
        mergeable = x.ndim == 3 and 0 < -x.strides[0] == x.shape[1] * x.strides[1]
        return mergeable and call.path == "last" and x.size > least

    return with_load("sum_of_squares", lambda x: x[::-1], when)


@faulty("max", "uint8")
def compiled_plan_keeps_its_divisibility_guess(rng):
    """A plan first built for a length of whole vectors is reused without a tail loop."""
    lanes, plans = kit.draw_lanes(rng), {}

    def values(call):
        key = (call.path, call.length.bit_length())
        whole = plans.setdefault(key, call.length % lanes == 0)
        return fold("max", kit.split_tail(call.rows, lanes)[0] if whole else call.rows)

    return with_values("max", values, kit.longer_than(lanes))
