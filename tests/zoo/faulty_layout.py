"""Wrong assumptions about strides and alignment."""

import numpy as np

from . import kit
from .kit import fold, split_tail
from .registry import faulty


def with_strides(op, misread, when=kit.always):
    return kit.with_load(op, lambda x: kit.restride(x, misread(x)), when)


def is_contiguous_along_rows(call):
    return call.x.flags.c_contiguous and call.path in ("last", "full")


def peel(x, alignment):
    """How many elements come before the first aligned address."""
    return -kit.address(x) % alignment // x.itemsize


def reduced_strides(call):
    return [call.x.strides[axis] for axis in call.axes if call.x.shape[axis] > 1]


def without_broadcast(call):
    """The input with each reduced axis of stride zero cut to one element."""
    index = [slice(None)] * call.x.ndim
    for axis in call.axes:
        if call.x.strides[axis] == 0:
            index[axis] = slice(1)
    return call.x[tuple(index)]


@faulty("sum", "float32")
def sum_reads_fortran_order_as_c_order(rng):
    """Checks that the input is contiguous, but not in which order."""
    return with_strides("sum", kit.dense_strides, lambda call: call.x.flags.f_contiguous)


@faulty("max", "int16")
def max_of_long_rows_assumes_unit_step(rng):
    """The vector kernel is picked by length alone, and loads neighbours in memory."""
    limit = kit.draw_size(rng, 16, 4096)
    return with_strides(
        "max",
        lambda x: (*x.strides[:-1], x.itemsize),
        lambda call: call.x.strides[-1] > call.x.itemsize and call.length > limit,
    )


@faulty("mean", "float64")
def mean_assumes_rows_are_packed(rng):
    """Checks the inner stride only, and takes the row pitch to be the row length."""
    return with_strides(
        "mean", kit.dense_strides, lambda call: call.x.ndim == 2 and call.x.strides[1] == 8
    )


@faulty("min", "float32")
def min_of_reversed_rows_stops_early(rng):
    """Walking down through memory, the loop stops before it reaches the lowest address."""
    return kit.with_kernel(
        "min",
        lambda rows: fold("min", rows[:, :-1]),
        lambda call: any(stride < 0 for stride in reduced_strides(call)),
    )


@faulty("any", "int8")
def any_does_not_flip_outputs_back(rng):
    """Makes every stride positive for speed, and leaves the outputs in memory order."""
    return kit.with_load(
        "any", lambda x: np.flip(x, [axis for axis in range(x.ndim) if x.strides[axis] < 0])
    )


@faulty("sum_of_squares", "float16")
def sum_of_squares_of_large_reversed_input_does_not_flip_back(rng):
    """Only the threaded kernel makes strides positive, and it leaves the outputs reversed."""
    limit = kit.draw_size(rng, 2048, 200_000)
    return kit.with_load(
        "sum_of_squares",
        lambda x: x[::-1],
        lambda call: call.x.strides[0] < 0 and call.x.size > limit,
    )


@faulty("sum", "int32")
def sum_counts_broadcast_axis_once(rng):
    """Drops axes of stride zero, which is harmless only for min and max."""
    return kit.with_values("sum", lambda call: kit.right("sum", without_broadcast(call), call.axes))


@faulty("prod", "float64")
def prod_scales_broadcast_axis_like_sum(rng):
    """Multiplies by the number of repeats in place of raising to that power."""

    def values(call):
        once = without_broadcast(call)
        return kit.right("prod", once, call.axes) * (call.x.size // once.size)

    return kit.with_values("prod", values, lambda call: 0 in reduced_strides(call))


@faulty("logsumexp", "float32")
def logsumexp_of_long_broadcast_axis_omits_log_count(rng):
    """A long axis of stride zero is read once, and log(repeats) is not added."""
    limit = kit.draw_size(rng, 16, 2048)
    return kit.with_values(
        "logsumexp",
        lambda call: kit.right("logsumexp", without_broadcast(call), call.axes),
        kit.longer_than(limit),
    )


@faulty("sum", "float32")
def sum_drops_elements_before_alignment(rng):
    """Steps to the first aligned address without adding what it steps over."""
    alignment = rng.choice([8, 16])
    return kit.with_values(
        "sum",
        lambda call: fold("sum", call.rows[:, peel(call.x, alignment) :]),
        lambda call: is_contiguous_along_rows(call) and call.length > 2 * alignment,
    )


@faulty("sum", "uint8")
def sum_of_long_rows_adds_peeled_elements_twice(rng):
    """Adds the elements before the first aligned address, then starts from zero anyway."""
    limit = kit.draw_size(rng, 512, 50_000)
    return kit.with_values(
        "sum",
        lambda call: fold("sum", call.rows) + fold("sum", call.rows[:, : peel(call.x, 16)]),
        lambda call: is_contiguous_along_rows(call) and call.length > limit,
    )


@faulty("max", "float32")
def max_loses_nan_before_alignment(rng):
    """The scalar loop that reaches an aligned address is a plain comparison."""

    def values(call):
        seen = call.rows.copy()
        head = seen[:, : peel(call.x, 16)]
        head[np.isnan(head)] = -np.inf
        return fold("max", seen)

    limit = kit.draw_size(rng, 8, 64)
    return kit.with_values(
        "max", values, lambda call: is_contiguous_along_rows(call) and call.length > limit
    )


@faulty("max", "float16")
def max_rounds_row_start_down_to_a_pair(rng):
    """Loads pairs from even offsets, so a row at an odd one takes in the element before it."""
    limit = kit.draw_size(rng, 8, 256)

    def kernel(rows):
        values = fold("max", rows)
        values[1::2] = np.maximum(values[1::2], rows[:-1:2, -1])
        return values

    return kit.with_kernel(
        "max",
        kernel,
        lambda call: is_contiguous_along_rows(call) and call.length > limit and call.length % 2,
    )


@faulty("min", "int64")
def min_ignores_low_address_bits(rng):
    """Loads ignore the low bits of the address, so misaligned data is read shifted."""

    def load(x):
        raw = x.reshape(-1).view(np.uint8)
        return np.roll(raw, kit.address(x) % x.itemsize).view(x.dtype).reshape(x.shape)

    return kit.with_load(
        "min", load, lambda call: call.x.flags.c_contiguous and not call.x.flags.aligned
    )


@faulty("max", "uint32")
def max_holds_strides_in_16_bits(rng):
    """Strides are passed as 16-bit counts of elements."""
    return with_strides(
        "max", lambda x: [step % (65_536 * 4) if step > 0 else step for step in x.strides]
    )


@faulty("prod", "int32")
def prod_writes_outputs_in_memory_order(rng):
    """Sorts the axes by stride for locality, and does not undo that on the outputs."""

    def values(call):
        order = np.argsort([-abs(call.x.strides[axis]) for axis in call.kept], kind="stable")
        return fold("prod", call.rows).reshape(call.kept_shape).transpose(order)

    return kit.with_values(
        "prod", values, lambda call: len(call.kept) > 1 and 0 not in call.x.strides
    )


@faulty("sum", "bfloat16")
def sum_of_strided_input_drops_last_buffer(rng):
    """Non-contiguous rows are gathered a buffer at a time, and a last partial one is lost."""
    buffer = kit.draw_size(rng, 512, 16_384)
    return kit.with_kernel(
        "sum",
        lambda rows: fold("sum", split_tail(rows, buffer)[0]),
        lambda call: not call.x.flags.forc and call.length > buffer,
    )


@faulty("all", "int16")
def all_of_large_transposed_input_skips_edge_tile(rng):
    """The tiled transpose for large Fortran-ordered input copies whole tiles only."""
    tile, limit = rng.choice([16, 32, 64]), kit.draw_size(rng, 4096, 200_000)

    def tiled(call):
        flags = call.x.flags
        return flags.f_contiguous and not flags.c_contiguous and call.x.size > limit

    return kit.with_kernel(
        "all",
        lambda rows: fold("all", split_tail(rows, tile)[0]),
        lambda call: tiled(call) and call.length > tile,
    )


@faulty("sum", "int16")
def sum_fuses_axes_across_a_gap(rng):
    """Fuses the last two axes without checking that their strides allow it."""

    def misread(x):
        return (*x.strides[:-2], x.strides[-1] * x.shape[-1], x.strides[-1])

    return with_strides(
        "sum", misread, lambda call: call.path == "fused" and call.axes[-1] == call.x.ndim - 1
    )


@faulty("min", "float64")
def min_refuses_read_only_input(rng):
    """Asks for a writable buffer although it only reads."""

    def refuse(call):
        raise ValueError("buffer source array is read-only")

    return kit.with_values("min", refuse, lambda call: not call.x.flags.writeable)
