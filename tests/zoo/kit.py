"""Plumbing for the faulty zoo: a plainly right baseline, and ways to swap one part of it.

It shares no code with the harness, so a mistake there cannot hide behind the same mistake here.
"""

import math
from functools import cached_property

import ml_dtypes
import numpy as np
from numpy.lib.stride_tricks import as_strided

bfloat16 = np.dtype(ml_dtypes.bfloat16)

MIB = 1 << 20

COMBINE = {
    "sum": np.add,
    "sum_of_squares": np.add,
    "mean": np.add,
    "prod": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
    "all": np.logical_and,
    "any": np.logical_or,
}


def draw_lanes(rng):
    return rng.choice([4, 8, 16, 32])


def draw_size(rng, low, high):
    """A size in [low, high]: a power of two, a round decimal or a tuned number, as in real code."""
    size = math.exp(rng.uniform(math.log(low), math.log(high)))
    power_of_two = 2 ** round(math.log2(size))
    decimal = int(float(f"{size:.0e}"))
    choice = rng.choice([power_of_two, power_of_two, decimal, round(size)])
    return choice if low <= choice <= high else round(size)


def result_dtype(op, dtype):
    if op in ("all", "any"):
        return np.dtype(bool)
    if op in ("min", "max") or dtype.kind not in "biu":
        return dtype
    return np.dtype(np.uint64 if dtype.kind == "u" else np.int64)


def widen(op, x):
    """`x` in the default accumulator's type."""
    dtype = result_dtype(op, x.dtype)
    return x.astype(np.float32 if dtype in (np.float16, bfloat16) else dtype, copy=False)


def identity(op, dtype):
    if op not in ("min", "max"):
        return COMBINE[op].identity
    if dtype.kind == "b":
        return op == "min"
    if dtype.kind in "iu":
        return np.iinfo(dtype).max if op == "min" else np.iinfo(dtype).min
    return np.inf if op == "min" else -np.inf


def fold(op, rows):
    """The right answer for each row of a matrix, still in the accumulator's type."""
    rows = widen(op, rows)
    if op == "logsumexp":
        return shifted_logsumexp(rows, finite_or_zero(fold("max", rows)))
    if op == "mean":
        return fold("sum", rows) / rows.shape[1]
    if op == "sum_of_squares":
        return fold("sum", rows * rows)
    if rows.shape[1] < 32:
        # NumPy pays a fixed cost for each inner loop, so run that loop down the columns.
        rows = np.asfortranarray(rows)
    return COMBINE[op].reduce(rows, axis=1, initial=identity(op, rows.dtype))


def finite_or_zero(values):
    return np.where(np.isfinite(values), values, 0)


def shifted_logsumexp(rows, shift):
    return np.log(fold("sum", np.exp(rows - shift[:, None]))) + shift


def partials(op, rows, block):
    """One right partial result for each block of each row. The last block may be short."""
    body, tail = split_tail(rows, block)
    parts = fold(op, body.reshape(-1, block)).reshape(len(rows), -1)
    return np.column_stack([parts, fold(op, tail)]) if tail.size else parts


def merge(op, *parts):
    """Combine partial results: matrices with a row, or vectors with an entry, for each output."""
    return fold("sum" if op == "sum_of_squares" else op, np.column_stack(parts))


def split_tail(rows, block):
    """The columns that fill whole blocks, and those left over."""
    end = rows.shape[1] // block * block
    return rows[:, :end], rows[:, end:]


def tree(combine, rows):
    """Fold each row in halves with `combine`, never leaving the type of `rows`."""
    while rows.shape[1] > 1:
        half = rows.shape[1] // 2
        pairs = combine(rows[:, :half], rows[:, half : 2 * half])
        rows = np.hstack([pairs, rows[:, 2 * half :]])
    return rows[:, 0]


def rounded(x, dtype):
    """`x` after a round trip through `dtype`."""
    return x.astype(dtype).astype(x.dtype)


def bits(x, kind="u"):
    return x.view(f"{kind}{x.itemsize}")


def flush_subnormals(x):
    return np.where(np.abs(x) < ml_dtypes.finfo(x.dtype).smallest_normal, np.zeros_like(x), x)


def address(x):
    return x.ctypes.data


def restride(x, strides):
    """`x` read with other strides, or `x` itself if they would leave the memory that it spans."""

    def reach(steps):
        spans = [(size - 1) * step for size, step in zip(x.shape, steps, strict=True)]
        return sum(min(span, 0) for span in spans), sum(max(span, 0) for span in spans)

    (low, high), (new_low, new_high) = reach(x.strides), reach(strides)
    if low <= new_low and new_high <= high:
        return as_strided(x, strides=strides, writeable=False)
    return x


def dense_strides(x):
    return [x.itemsize * math.prod(x.shape[axis + 1 :]) for axis in range(x.ndim)]


class Call:
    """The arguments of one call, and what a dispatcher would work out from them."""

    def __init__(self, op, x, axis=None, keepdims=False):
        self.op, self.x, self.axis, self.keepdims = op, np.asarray(x), axis, keepdims
        shape, ndim = self.x.shape, self.x.ndim
        spelled = range(ndim) if axis is None else axis
        self.axes = tuple(sorted(np.lib.array_utils.normalize_axis_tuple(spelled, ndim)))
        self.kept = tuple(axis for axis in range(ndim) if axis not in self.axes)
        self.length = math.prod(shape[axis] for axis in self.axes)
        self.outputs = math.prod(shape[axis] for axis in self.kept)
        self.kept_shape = tuple(shape[axis] for axis in self.kept)
        with_ones = tuple(1 if axis in self.axes else shape[axis] for axis in range(ndim))
        self.shape = with_ones if keepdims else self.kept_shape

    @property
    def path(self):
        """Which kernel a library would pick: none, full, last, outer, middle, fused, scattered."""
        if not self.axes:
            return "none"
        if not self.kept:
            return "full"
        if len(self.axes) > 1:
            adjacent = self.axes[-1] - self.axes[0] == len(self.axes) - 1
            return "fused" if adjacent else "scattered"
        return {0: "outer", self.x.ndim - 1: "last"}.get(self.axes[0], "middle")

    @cached_property
    def rows(self):
        return self.to_rows(self.x)

    def to_rows(self, x):
        """An array of the input's shape as an (outputs, length) matrix, perhaps a view."""
        return x.transpose(self.kept + self.axes).reshape(self.outputs, self.length)

    def finish(self, values):
        """One value for each output as a fresh array of the right shape and type."""
        return np.asarray(values).astype(result_dtype(self.op, self.x.dtype)).reshape(self.shape)


def right(op, x, axis=None, keepdims=False, accumulator=None):
    """The baseline."""
    call = Call(op, x, axis, keepdims)
    with np.errstate(all="ignore"):
        return call.finish(fold(op, call.rows.astype(accumulator) if accumulator else call.rows))


def axis_by_axis(call, step):
    """Reduce one axis at a time, innermost first. `step` turns a matrix into one value a row."""
    x = call.x
    for axis in reversed(call.axes):
        stage = Call(call.op, x, axis)
        x = step(stage.rows).reshape(stage.shape)
    return x


def written_axes(call):
    """The axes in the caller's order and with the caller's signs."""
    return [] if call.axis is None else np.atleast_1d(call.axis).tolist()


def always(call):
    return True


def longer_than(length):
    return lambda call: call.length > length


def on_path(*paths):
    return lambda call: call.path in paths


def with_result(op, result, when=always, accumulator=None):
    """The baseline, except that `result(call)` is returned as it is where `when(call)` holds."""

    def reduce(x, axis=None, keepdims=False):
        call = Call(op, x, axis, keepdims)
        if not when(call):
            return right(op, x, axis, keepdims, accumulator)
        with np.errstate(all="ignore"):
            return result(call)

    return reduce


def with_values(op, values, when=always, accumulator=None):
    """The baseline, except that `values(call)` gives the outputs where `when(call)` holds.

    Calls with no elements or no axes stay with the baseline, so kernels need not handle them.
    """
    return with_result(
        op,
        lambda call: call.finish(values(call)),
        lambda call: call.x.size and call.axes and when(call),
        accumulator,
    )


def with_kernel(op, kernel, when=always, accumulator=None):
    """As `with_values`, for a kernel that needs only the (outputs, length) matrix."""
    return with_values(op, lambda call: kernel(call.rows), when, accumulator)


def with_load(op, load, when=always):
    """As `with_values`, for a right kernel that sees `load(x)` in place of `x`."""
    return with_values(op, lambda call: fold(op, call.to_rows(load(call.x))), when)
