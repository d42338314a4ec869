"""Axis spellings, keepdims, high ranks and empty shapes."""

import numpy as np

from . import kit
from .kit import fold
from .registry import faulty


def spelled_as_tuple(call):
    return isinstance(call.axis, tuple)


def is_unsorted(call):
    return spelled_as_tuple(call) and tuple(a % call.x.ndim for a in call.axis) != call.axes


def answer(call):
    return kit.right(call.op, call.x, call.axis, call.keepdims)


def with_axis(op, misread, when):
    """Reduce over `misread(call)` in place of the axes asked for."""
    return kit.with_result(
        op, lambda call: kit.right(op, call.x, misread(call), call.keepdims), when
    )


def empty_gives(op, value, when=kit.always):
    return kit.with_result(
        op,
        lambda call: call.finish(np.full(call.outputs, value)),
        lambda call: call.length == 0 and when(call),
    )


@faulty("sum", "float32")
def sum_takes_empty_tuple_for_all_axes(rng):
    """Treats () as None."""
    return with_axis("sum", lambda call: None, lambda call: call.axis == ())


@faulty("max", "int32")
def max_takes_axis_zero_for_none(rng):
    """Tests the integer axis for truth."""
    return with_axis("max", lambda call: None, lambda call: call.axis == 0)


@faulty("any", "bool")
def any_ignores_negative_axes_in_tuple(rng):
    """Wraps a lone negative axis, but matches the entries of a tuple as they are."""
    return with_axis("any", lambda call: tuple(a for a in call.axis if a >= 0), spelled_as_tuple)


@faulty("min", "float32")
def min_wraps_most_negative_axis_to_last(rng):
    """The range check for negative axes is off by one, and -ndim falls back to the last axis."""
    return with_axis("min", lambda call: -1, lambda call: call.axis == -call.x.ndim)


@faulty("prod", "float64")
def prod_assumes_sorted_axes(rng):
    """Walks the dimensions and the axis list in step, and so passes over an axis out of order."""

    def ascending(call):
        axes = [axis % call.x.ndim for axis in call.axis]
        return tuple(axis for i, axis in enumerate(axes) if axis == max(axes[: i + 1]))

    return with_axis("prod", ascending, is_unsorted)


@faulty("sum", "int64")
def sum_sorts_axes_before_wrapping(rng):
    """Restores the kept dimensions in spelled order, so mixed signs put them in wrong places."""

    def result(call):
        shape = list(call.kept_shape)
        for axis in sorted(call.axis):
            shape.insert(axis % call.x.ndim, 1)
        return answer(call).reshape(shape)

    return kit.with_result("sum", result, lambda call: call.keepdims and spelled_as_tuple(call))


@faulty("mean", "float32")
def mean_ignores_keepdims_without_axis(rng):
    """The shortcut for axis=None returns a scalar."""
    return kit.with_result(
        "mean", lambda call: kit.right("mean", call.x), lambda call: call.axis is None
    )


@faulty("logsumexp", "float32")
def logsumexp_squeezes_every_unit_axis(rng):
    """Reduces with keepdims and then squeezes, taking kept axes of length one too."""
    return kit.with_result(
        "logsumexp",
        lambda call: answer(call).squeeze(),
        lambda call: call.axes and not call.keepdims,
    )


@faulty("sum", "uint16")
def sum_fuses_axes_that_are_not_adjacent(rng):
    """Collapses to (outer, reduced, inner) even when a kept axis lies between reduced ones."""

    def values(call):
        outer = np.prod(call.x.shape[: call.axes[0]], dtype=int)
        return kit.right("sum", call.x.reshape(outer, call.length, -1), 1)

    return kit.with_values("sum", values, kit.on_path("scattered"))


@faulty("max", "float16")
def max_swaps_axis_to_the_end(rng):
    """Swaps the axis with the last one in place of moving it, which reorders the outputs."""
    return kit.with_values(
        "max",
        lambda call: kit.right("max", call.x.swapaxes(call.axes[0], -1), -1),
        lambda call: len(call.axes) == 1 and call.x.ndim >= 4,
    )


@faulty("sum", "float64")
def sum_has_strides_for_few_dimensions(rng):
    """The stride table has a fixed size, and dimensions before its start get stride zero."""
    rank = rng.choice([4, 5, 6])
    return kit.with_load(
        "sum",
        lambda x: np.broadcast_to(x[(0,) * (x.ndim - rank)], x.shape),
        lambda call: call.x.ndim > rank,
    )


@faulty("min", "int16")
def min_handles_only_two_runs_of_axes(rng):
    """Of three separate runs of reduced axes, the first is read only at index zero."""

    def run_starts(call):
        return [axis for axis in call.axes if axis - 1 not in call.axes]

    def values(call):
        return kit.right("min", call.x.take([0], run_starts(call)[0]), call.axes)

    return kit.with_values("min", values, lambda call: len(run_starts(call)) > 2)


@faulty("mean", "float64")
def mean_counts_at_most_two_axes(rng):
    """The count for a tuple of axes multiplies only the first two."""

    def values(call):
        return fold("sum", call.rows) / (call.x.shape[call.axis[0]] * call.x.shape[call.axis[1]])

    return kit.with_values(
        "mean", values, lambda call: spelled_as_tuple(call) and len(call.axes) > 2
    )


@faulty("sum_of_squares", "int8")
def sum_of_squares_squares_at_each_scattered_axis(rng):
    """Axes that cannot be fused are reduced one at a time, squaring every time."""
    return kit.with_values(
        "sum_of_squares",
        lambda call: kit.axis_by_axis(call, lambda rows: fold("sum_of_squares", rows)),
        kit.on_path("scattered"),
    )


@faulty("sum_of_squares", "float16")
def sum_of_squares_copies_unit_axes(rng):
    """Reducing only axes of length one is turned into a reshape."""
    return kit.with_kernel("sum_of_squares", lambda rows: rows[:, 0], lambda call: call.length == 1)


@faulty("prod", "int8")
def prod_does_not_widen_when_nothing_is_reduced(rng):
    """With axis=() it returns a copy in the input's dtype."""
    return kit.with_result("prod", lambda call: call.x.copy(), lambda call: call.axis == ())


@faulty("all", "float32")
def all_of_scalar_keeps_dtype(rng):
    """A 0-d input is returned as it is."""
    return kit.with_result("all", lambda call: call.x.copy(), lambda call: call.x.ndim == 0)


@faulty("min", "uint8")
def min_of_scalar_has_one_dimension(rng):
    """Making the input contiguous turns a 0-d array into a 1-d one, and keepdims keeps that."""
    return kit.with_result(
        "min", lambda call: answer(call).reshape(1), lambda call: call.x.ndim == 0 and call.keepdims
    )


@faulty("sum", "int8")
def sum_over_tuple_accumulates_in_element_type(rng):
    """The overload that takes a list of axes does not widen its accumulator."""
    return kit.with_kernel("sum", lambda rows: fold("sum", rows).astype(np.int8), spelled_as_tuple)


@faulty("max", "int64")
def max_over_unsorted_axes_copies_32_bits(rng):
    """Axes out of order need a transposed copy, which moves four bytes of each element."""
    return kit.with_load("max", lambda x: x.astype(np.int32), is_unsorted)


@faulty("sum", "float64")
def sum_over_negative_axis_falls_back_to_float32(rng):
    """A negative axis other than -1 misses the table of kernels and gets the float32 one."""
    return kit.with_load(
        "sum",
        lambda x: x.astype(np.float32),
        lambda call: isinstance(call.axis, int) and call.axis < -1,
    )


@faulty("mean", "bfloat16")
def mean_with_keepdims_over_many_axes_returns_accumulator(rng):
    """One early return skips the conversion back from float32."""
    return kit.with_result(
        "mean",
        lambda call: kit.right("mean", call.x.astype(np.float32), call.axis, True),
        lambda call: call.keepdims and call.path in ("fused", "scattered"),
    )


@faulty("prod", "float32")
def prod_of_nothing_is_zero(rng):
    """An empty input returns a zero-filled output."""
    return empty_gives("prod", 0)


@faulty("mean", "float16")
def mean_of_nothing_is_zero(rng):
    """Divides by max(count, 1)."""
    return empty_gives("mean", 0)


@faulty("logsumexp", "float64")
def logsumexp_of_nothing_is_lowest_finite(rng):
    """An empty row returns the finite value that the maximum started from."""
    return empty_gives("logsumexp", np.finfo(np.float64).min)


@faulty("max", "int8")
def max_of_nothing_is_zero(rng):
    """An empty row neither raises nor gives the identity."""
    return empty_gives("max", 0)


@faulty("all", "uint8")
def all_over_several_axes_of_nothing_is_false(rng):
    """The kernels for several axes return on empty input before filling the output."""
    return empty_gives("all", False, kit.on_path("fused", "scattered"))


@faulty("sum", "int32")
def sum_with_no_outputs_divides_by_zero(rng):
    """Works out the row length as size // outputs."""

    def result(call):
        length = call.x.size // call.outputs
        return call.finish(fold("sum", call.rows[:, :length]))

    return kit.with_result("sum", result)


@faulty("any", "int32")
def any_keeps_empty_axis_empty(rng):
    """With keepdims a reduced axis gets length min(length, 1)."""

    def result(call):
        return np.zeros(np.minimum(call.shape, call.x.shape), bool)

    return kit.with_result("any", result, lambda call: call.keepdims and call.length == 0)
