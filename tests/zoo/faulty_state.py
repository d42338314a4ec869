"""Changed inputs, results that a later call overwrites, and state kept between calls."""

import numpy as np

from . import kit
from .kit import fold, merge, partials, split_tail
from .registry import faulty


def scribbling(op, scribble, when=kit.always):
    """Gives the right answer, but uses a writable contiguous input as scratch space."""

    def values(call):
        answer = fold(op, call.rows)
        scribble(call)
        return answer

    return kit.with_values(
        op, values, lambda call: call.x.flags.writeable and call.x.flags.c_contiguous and when(call)
    )


def reusing_output(op, when=kit.always):
    """Returns the same array whenever two calls in a row have the same result shape."""
    last = None

    def result(call):
        nonlocal last
        fresh = call.finish(fold(op, call.rows))
        if last is None or (last.shape, last.dtype) != (fresh.shape, fresh.dtype):
            last = fresh
        last[...] = fresh
        return last

    return kit.with_result(op, result, when)


@faulty("sum_of_squares", "float32")
def sum_of_squares_squares_in_place(rng):
    """The conversion to float32 is no copy for float32 input, and the squaring is in place."""
    return scribbling("sum_of_squares", lambda call: np.square(call.x, out=call.x))


@faulty("logsumexp", "float64")
def logsumexp_of_large_input_shifts_in_place(rng):
    """Saves a temporary on large inputs by subtracting the maximum in place."""
    limit = kit.draw_size(rng, 10_000, 500_000)

    def shift(call):
        call.x -= kit.finite_or_zero(call.x.max(axis=call.axes, keepdims=True))

    return scribbling("logsumexp", shift, lambda call: call.x.size > limit)


@faulty("sum", "int64")
def sum_of_columns_accumulates_into_first_row(rng):
    """The outer-axis kernel starts from a view of the first row, not from a copy."""

    def accumulate(call):
        call.x[0] = call.x.sum(axis=0)

    return scribbling("sum", accumulate, kit.on_path("outer"))


@faulty("max", "float32")
def max_replaces_nan_in_input(rng):
    """Notes which rows hold NaN, then overwrites it with -inf for the fast loop."""
    return scribbling("max", lambda call: np.putmask(call.x, np.isnan(call.x), -np.inf))


@faulty("any", "uint8")
def any_leaves_sentinel_in_input(rng):
    """Plants a sentinel to end the search, and restores the element only after an earlier hit."""

    def plant(call):
        if not call.x.any():
            call.x.flat[-1] = 1

    limit = kit.draw_size(rng, 16, 1024)
    return scribbling("any", plant, lambda call: call.path == "full" and call.length > limit)


@faulty("min", "int32")
def min_partitions_input(rng):
    """Shares the selection code with the median, which reorders each row."""
    return scribbling("min", lambda call: call.x.partition(0), kit.on_path("last"))


@faulty("sum", "float32")
def sum_reuses_output_buffer(rng):
    """The next call with the same result shape overwrites this result."""
    return reusing_output("sum")


@faulty("max", "float64")
def max_reuses_large_output_buffer(rng):
    """Large results come from a pool and go back to it while still in use."""
    limit = kit.draw_size(rng, 256, 30_000)
    return reusing_output("max", lambda call: call.outputs > limit)


@faulty("prod", "int64")
def prod_returns_view_of_scalar_slot(rng):
    """Every full reduction returns a view of the same pinned slot."""
    slot = np.zeros(1, np.int64)

    def result(call):
        slot[:] = fold("prod", call.rows)
        return slot.reshape(call.shape)

    return kit.with_result("prod", result, kit.on_path("full"))


@faulty("sum", "uint32")
def sum_of_long_rows_does_not_clear_workspace(rng):
    """The split kernel adds into a workspace that is zeroed only when its size changes."""
    limit = kit.draw_size(rng, 1024, 60_000)
    workspace = np.zeros(0, np.uint64)

    def kernel(rows):
        nonlocal workspace
        if len(workspace) != len(rows):
            workspace = np.zeros(len(rows), np.uint64)
        workspace += fold("sum", rows)
        return workspace

    return kit.with_kernel("sum", kernel, kit.longer_than(limit))


@faulty("min", "float32")
def min_caches_plan_without_axis(rng):
    """Plans are keyed by input and output shape, which two axes of one length share."""
    plans = {}

    def values(call):
        axes = plans.setdefault((call.x.shape, call.shape), call.axes)
        return kit.right("min", call.x, axes)

    return kit.with_values("min", values)


@faulty("sum", "int16")
def sum_caches_plan_without_strides(rng):
    """Plans are keyed by shape and axes, and keep the strides of the first input seen."""
    plans = {}

    def values(call):
        strides = plans.setdefault((call.x.shape, call.axes), call.x.strides)
        return fold("sum", call.to_rows(kit.restride(call.x, strides)))

    return kit.with_values("sum", values)


@faulty("mean", "float32")
def mean_caches_count_by_size_bucket(rng):
    """Long rows up to the same power of two share a kernel that has the first count built in."""
    counts = {}

    def kernel(rows):
        length = rows.shape[1]
        return fold("sum", rows) / counts.setdefault((length - 1).bit_length(), length)

    return kit.with_kernel("mean", kernel, kit.longer_than(kit.draw_size(rng, 64, 4096)))


@faulty("max", "int32")
def max_sees_stale_tail_buffer(rng):
    """The tail is copied into a vector whose other lanes still hold an earlier call's tail."""
    lanes = kit.draw_lanes(rng)
    staging = np.full(lanes, np.iinfo(np.int32).min, np.int32)

    def kernel(rows):
        tail = split_tail(rows, lanes)[1][-1]
        staging[: len(tail)] = tail
        return np.maximum(fold("max", rows), staging[len(tail) :].max())

    return kit.with_kernel("max", kernel, lambda call: call.length > lanes and call.length % lanes)


@faulty("sum_of_squares", "float64")
def sum_of_squares_caches_upload_by_address(rng):
    """Skips the copy to the device when address, shape and strides match the last call's."""
    last_key = uploaded = None

    def load(x):
        nonlocal last_key, uploaded
        key = kit.address(x), x.shape, x.strides
        if key != last_key:
            last_key, uploaded = key, x.copy()
        return uploaded

    return kit.with_load("sum_of_squares", load)


@faulty("any", "bool")
def any_does_not_reset_early_exit_flag(rng):
    """The flag that stops the other workers stays set for the next large full reduction."""
    limit = kit.draw_size(rng, 1024, 60_000)
    found = False

    def kernel(rows):
        nonlocal found
        stale, found = found, rows.any()
        return stale or found

    return kit.with_kernel("any", kernel, lambda call: call.path == "full" and call.length > limit)


@faulty("min", "float64")
def min_nan_flag_outlives_call(rng):
    """The flag that records a NaN is cleared too late, so it also spoils the next call."""
    raised = False

    def kernel(rows):
        nonlocal raised
        values = fold("min", rows)
        stale, raised = raised, np.isnan(values).any()
        return np.full_like(values, np.nan) if stale else values

    return kit.with_kernel("min", kernel, kit.on_path("full"))


@faulty("sum", "float64")
def sum_sometimes_loses_a_block(rng):
    """A race: on some calls one block's update of the total is overwritten."""
    block = kit.draw_size(rng, 256, 8192)

    def kernel(rows):
        parts = partials("sum", rows, block)
        if rng.random() < 0.25:
            parts[rng.randrange(len(parts)), rng.randrange(parts.shape[1])] = 0
        return merge("sum", parts)

    return kit.with_kernel("sum", kernel, kit.longer_than(block))
