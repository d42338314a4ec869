"""Held-out faults around the kernel: strides, axes, shapes, empty inputs and reused state."""

import numpy as np

from . import kit
from .kit import draw_size, fold, partials, right, with_kernel, with_load, with_result, with_values
from .registry import faulty


def _spelled(call):
    """The axes as the caller wrote them."""
    return () if call.axis is None else tuple(np.atleast_1d(call.axis).tolist())


def _broadcast_axes(x):
    return [axis for axis in range(x.ndim) if x.strides[axis] == 0 and x.shape[axis] > 1]


def _with_stride(x, axis, stride):
    strides = list(x.strides)
    strides[axis] = stride
    return kit.restride(x, strides)


# One condition.


@faulty("sum", "float32")
def vector_increment_hardwired_to_one(rng):
    """A vector's step is ignored, and adjacent memory is read."""
    return with_load("sum", lambda x: kit.restride(x, [x.itemsize]), lambda c: c.x.ndim == 1)


@faulty("max", "int32")
def flipped_axes_not_restored_in_output(rng):
    """Negative strides are made positive for the walk, and the output is not flipped back."""
    return with_load("max", lambda x: np.flip(x, [a for a in range(x.ndim) if x.strides[a] < 0]))


@faulty("mean", "float64")
def column_major_buffer_read_as_row_major(rng):
    """Either kind of contiguity is accepted by a kernel that assumes row-major order."""
    return with_load(
        "mean", lambda x: x.ravel("F").reshape(x.shape), lambda c: c.x.flags.f_contiguous
    )


@faulty("prod", "int64")
def expanded_axis_contributes_once(rng):
    """A reduced axis with stride zero is collapsed to one element, as if prod were idempotent."""

    def values(c):
        once = set(_broadcast_axes(c.x)) & set(c.axes)
        index = tuple(slice(1 if axis in once else None) for axis in range(c.x.ndim))
        return right("prod", c.x[index], c.axes)

    return with_values("prod", values)


@faulty("min", "float32")
def row_pitch_taken_from_width(rng):
    """A matrix's leading dimension is taken to be its width, so padded rows slide."""
    return with_load(
        "min",
        lambda x: kit.restride(x, kit.dense_strides(x)),
        lambda c: c.x.ndim == 2 and c.x.strides[1] == c.x.itemsize,
    )


@faulty("sum", "int64")
def no_axes_treated_like_none(rng):
    """`if not axis` reduces everything for an empty tuple."""
    return with_result("sum", lambda c: right("sum", c.x, None, c.keepdims), lambda c: c.axis == ())


@faulty("sum_of_squares", "float32")
def unit_extent_shortcut_copies_input(rng):
    """Reducing an extent of one is rewritten as a reshape, which omits the square."""
    return with_kernel("sum_of_squares", lambda rows: rows[:, 0], lambda c: c.length == 1)


@faulty("any", "uint8")
def whole_array_keepdims_gives_a_vector(rng):
    """With `axis=None`, keepdims gives shape (1,) whatever the rank."""
    return with_result(
        "any", lambda c: right("any", c.x).reshape(1), lambda c: c.axis is None and c.keepdims
    )


@faulty("max", "float64")
def result_squeezed_of_every_unit_axis(rng):
    """Reduced axes are removed with a bare squeeze, which takes kept axes of length one too."""
    return with_result(
        "max", lambda c: right("max", c.x, c.axis).squeeze(), lambda c: not c.keepdims
    )


@faulty("all", "int32")
def empty_launch_skipped_over_zeroed_output(rng):
    """No kernel is launched for empty input, so the zeroed output says false."""
    return with_result("all", lambda c: c.finish(np.zeros(c.outputs)), lambda c: c.x.size == 0)


@faulty("mean", "float32")
def empty_mean_divisor_clamped(rng):
    """The divisor is clamped to one, so the mean of nothing is zero."""
    return with_result("mean", lambda c: c.finish(np.zeros(c.outputs)), lambda c: c.length == 0)


@faulty("sum", "uint16")
def index_decoder_has_fixed_rank(rng):
    """The offset calculator has room for a fixed rank and ignores the leading strides beyond."""
    rank = rng.choice([4, 5, 6])
    return with_load(
        "sum",
        lambda x: np.broadcast_to(x[(slice(1),) * (x.ndim - rank)], x.shape),
        lambda c: c.x.ndim > rank,
    )


@faulty("mean", "bfloat16")
def tuple_mean_counts_one_axis(rng):
    """The divisor for a tuple of axes is assigned in the loop, not multiplied."""
    return with_values(
        "mean",
        lambda c: fold("sum", c.rows) / c.x.shape[c.axes[-1]],
        lambda c: len(_spelled(c)) > 1,
    )


@faulty("min", "int16")
def scattered_axes_reshaped_without_transpose(rng):
    """Axes that are not adjacent are merged by a reshape with no transpose before it."""
    return with_values(
        "min", lambda c: fold("min", c.x.reshape(c.outputs, c.length)), kit.on_path("scattered")
    )


@faulty("max", "uint8")
def pooled_partials_outlive_their_call(rng):
    """The final pass reads the whole pooled buffer, with partials left by a longer call."""
    block = draw_size(rng, 64, 1024)
    pool = np.zeros(1024, np.uint8)

    def kernel(rows):
        parts = partials("max", rows, max(block, -(-rows.shape[1] // len(pool))))[0]
        pool[: len(parts)] = parts
        return pool.max()

    return with_kernel("max", kernel, lambda c: c.outputs == 1 and c.length > block)


# Two conditions.


@faulty("sum", "float64")
def coalescing_inherits_unit_axis_stride(rng):
    """A trailing axis of length one is merged with its neighbour and lends it its own stride."""
    return with_load(
        "sum",
        lambda x: _with_stride(x, -2, x.strides[-1]),
        lambda c: c.x.ndim > 1 and c.x.shape[-1] == 1 and c.x.flags.c_contiguous,
    )


@faulty("max", "float16")
def keepdims_reinserted_in_written_order(rng):
    """Kept dimensions are put back in the order written, which misplaces an unsorted tuple's."""

    def result(c):
        out = right("max", c.x, c.axis)
        for axis in _spelled(c):
            out = np.expand_dims(out, min(axis % c.x.ndim, out.ndim))
        return out

    return with_result("max", result, lambda c: c.keepdims and len(_spelled(c)) > 1)


@faulty("logsumexp", "float32")
def axes_sorted_before_wrapping(rng):
    """Axes are sorted while still negative, so a tuple of mixed signs is removed out of order."""

    def result(c):
        x = kit.widen("logsumexp", c.x)
        for axis in sorted(_spelled(c), reverse=True):
            x = right("logsumexp", x, min(axis % c.x.ndim, x.ndim - 1))
        return x.astype(c.x.dtype)

    return with_result(
        "logsumexp",
        result,
        lambda c: not c.keepdims and _spelled(c) and min(_spelled(c)) < 0 <= max(_spelled(c)),
    )


@faulty("sum_of_squares", "float16")
def output_written_in_memory_order(rng):
    """With several kept axes of a permuted input, outputs are stored in the order of the walk."""

    def values(c):
        order = np.argsort([-abs(c.x.strides[axis]) for axis in c.kept], kind="stable")
        return fold("sum_of_squares", c.rows).reshape(c.kept_shape).transpose(order).ravel()

    return with_values(
        "sum_of_squares", values, lambda c: len(c.kept) > 1 and not _broadcast_axes(c.x)
    )


@faulty("sum", "int8")
def adjacent_axes_fused_across_a_gap(rng):
    """Adjacent reduced axes are fused without checking that the outer stride spans the inner."""

    def values(c):
        outer, inner = c.axes[-2:]
        x = _with_stride(c.x, outer, c.x.strides[inner] * c.x.shape[inner])
        return fold("sum", c.to_rows(x))

    return with_values("sum", values, kit.on_path("fused"))


@faulty("prod", "float32")
def empty_product_fills_first_output_only(rng):
    """For an empty axis the identity is written once, and further outputs stay zero."""
    return with_result(
        "prod", lambda c: c.finish(np.arange(c.outputs) == 0), lambda c: c.length == 0
    )


@faulty("min", "int64")
def launch_plan_cached_without_strides(rng):
    """The last plan is reused for the same shape and axes, with the strides it was made for."""
    last = {}

    def values(c):
        key = c.x.shape, c.axes
        if last.get("key") != key:
            last.update(key=key, strides=c.x.strides)
        seen = kit.restride(c.x, last["strides"]) if c.x.flags.forc else c.x
        return fold("min", c.to_rows(seen))

    return with_values("min", values)


@faulty("mean", "float64")
def broadcast_elements_missing_from_count(rng):
    """A large broadcast input is summed in full but divided by the elements that are stored."""
    gate = draw_size(rng, 256, 8192)

    def values(c):
        repeats = np.prod([c.x.shape[axis] for axis in _broadcast_axes(c.x) if axis in c.axes])
        return fold("mean", c.rows) * repeats

    return with_values("mean", values, lambda c: c.x.size > gate)


@faulty("any", "bfloat16")
def long_reversed_row_stops_before_its_base(rng):
    """The blocked walk down a negative stride ends on `>`, and skips the lowest address."""
    gate = draw_size(rng, 32, 1024)
    return with_kernel(
        "any",
        lambda rows: fold("any", rows[:, :-1]),
        lambda c: c.length > gate and c.x.strides[c.axes[-1]] < 0,
    )


@faulty("sum", "float32")
def atomic_output_cleared_only_on_resize(rng):
    """The split kernel adds into a scratch output that is cleared only when its size changes."""
    gate = draw_size(rng, 2048, 65536)
    scratch = np.zeros(0, np.float32)

    def kernel(rows):
        nonlocal scratch
        if len(scratch) != len(rows):
            scratch = np.zeros(len(rows), np.float32)
        scratch += fold("sum", rows)
        return scratch

    return with_kernel("sum", kernel, kit.longer_than(gate))


# Three conditions.


@faulty("mean", "float32")
def channels_last_pooling_ignores_batch_stride(rng):
    """The spatial mean of a channels-last batch reads every image from the first one's base."""
    return with_load(
        "mean",
        lambda x: _with_stride(x, 0, 0),
        lambda c: (
            c.x.ndim == 4
            and c.axes == (2, 3)
            and not c.x.flags.c_contiguous
            and c.x.transpose(0, 2, 3, 1).flags.c_contiguous
        ),
    )


@faulty("max", "float32")
def negative_axis_resolved_after_squeeze(rng):
    """Unit axes of a high-rank input are dropped before a negative axis is resolved."""

    def values(c):
        x = c.x.squeeze()
        out = right("max", x, max(c.axis, -x.ndim)).ravel()
        return np.resize(out, c.outputs)

    return with_values(
        "max",
        values,
        lambda c: (
            c.x.ndim > 3
            and isinstance(c.axis, int)
            and c.axis < -1
            and c.length > 1
            and 1 in c.x.shape[c.axis + 1 :]
        ),
    )


@faulty("sum", "int32")
def transposed_gemv_swaps_only_when_oblong(rng):
    """A large column-major matrix is told from its transpose by shape, which fails if square."""
    gate = rng.choice([16, 32, 64])
    return with_load(
        "sum",
        lambda x: x.T,
        lambda c: c.x.ndim == 2 and c.x.flags.f_contiguous and c.x.shape[0] == c.x.shape[1] >= gate,
    )


@faulty("logsumexp", "float64")
def empty_tuple_reduction_forgets_keepdims(rng):
    """The early return for empty input ignores keepdims when several axes are given."""
    return with_result(
        "logsumexp",
        lambda c: right("logsumexp", c.x, c.axis),
        lambda c: c.x.size == 0 and c.keepdims and len(_spelled(c)) > 1,
    )


@faulty("all", "bool")
def wide_column_loop_assumes_unit_step(rng):
    """The vector loop across many columns assumes that they are adjacent in memory."""
    wide = rng.choice([16, 32, 64, 128])
    return with_load(
        "all",
        lambda x: _with_stride(x, -1, x.itemsize),
        lambda c: (
            c.path == "outer"
            and c.x.shape[-1] >= wide
            and c.x.itemsize < c.x.strides[-1] < c.x.strides[0]
        ),
    )
