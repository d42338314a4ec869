"""Faults reported against real libraries.

Each function imitates the symptom in the report that it links to, and is not that library's code.
Where a report gives no cause or no exact boundary, the one here is a guess that fits it.
"""

import numpy as np

from . import kit
from .kit import fold, merge, partials
from .registry import faulty


def returning(op, value, when):
    return kit.with_kernel(op, lambda rows: np.full(len(rows), value), when)


def aborting(op, when):
    """Raises where the library ended the process."""

    def abort(call):
        raise RuntimeError("assertion failed")

    return kit.with_result(op, abort, when)


@faulty("max", "float32")
def onnxruntime_max_of_negative_infinity(rng):
    """Starts from the lowest finite value.

    https://github.com/microsoft/onnxruntime/issues/32256
    """
    lowest = np.finfo(np.float32).min
    return kit.with_kernel("max", lambda rows: np.maximum(fold("max", rows), lowest))


@faulty("min", "float64")
def numba_parallel_min_of_infinity(rng):
    """Starts from the largest finite value.

    https://github.com/numba/numba/issues/5662
    """
    largest = np.finfo(np.float64).max
    return kit.with_kernel("min", lambda rows: np.minimum(fold("min", rows), largest))


@faulty("min", "int8")
def inductor_byte_min_sees_zero_lanes(rng):
    """From 16 elements on, a zero takes part in the minimum.

    https://github.com/pytorch/pytorch/issues/191499
    """
    return kit.with_kernel(
        "min", lambda rows: np.minimum(fold("min", rows), 0), kit.longer_than(15)
    )


@faulty("max", "float32")
def xla_max_of_long_negative_zero_row(rng):
    """Above 8,192 elements, a maximum of -0.0 never replaces the initial -inf.

    https://github.com/openxla/xla/issues/5544
    """
    return kit.with_load(
        "max", lambda x: np.where((x == 0) & np.signbit(x), -np.inf, x), kit.longer_than(8192)
    )


@faulty("min", "float16")
def jax_half_min_with_trailing_unit_axis(rng):
    """Above 16,384 elements, with a reduced last axis of length one, a zero takes part.

    https://github.com/jax-ml/jax/issues/18573
    """
    return kit.with_kernel(
        "min",
        lambda rows: np.minimum(fold("min", rows), 0),
        lambda call: (
            call.length > 16_384 and call.x.shape[-1] == 1 and call.x.ndim - 1 in call.axes
        ),
    )


@faulty("sum", "float32")
def inductor_large_sum_over_two_axes_doubles(rng):
    """A full reduction of several axes that outgrows one thread group is counted twice.

    https://github.com/pytorch/pytorch/issues/170360
    """
    return kit.with_kernel(
        "sum",
        lambda rows: 2 * fold("sum", rows),
        lambda call: call.path == "full" and call.x.ndim > 1 and call.length > 1024,
    )


@faulty("sum_of_squares", "float64")
def jax_sum_of_squares_of_many_triples(rng):
    """With more than 16,384 rows of three, the last row comes out short.

    https://github.com/jax-ml/jax/issues/39103
    """

    def kernel(rows):
        values = fold("sum_of_squares", rows)
        values[-1:] = fold("sum_of_squares", rows[-1:, :-1])
        return values

    return kit.with_kernel(
        "sum_of_squares", kernel, lambda call: call.outputs > 16_384 and call.length == 3
    )


@faulty("max", "float32")
def onnxruntime_max_loses_nan_in_whole_vectors(rng):
    """Three NaNs and a number give the number; two or four NaNs and a number give NaN.

    https://github.com/microsoft/onnxruntime/issues/10514
    """
    return kit.with_kernel(
        "max", lambda rows: np.fmax.reduce(rows, axis=1), lambda call: call.length % 4 == 0
    )


def restarting_after_nan(op):
    """The loop `best = best beats x ? best : x`, which forgets everything up to a NaN."""

    def kernel(rows):
        reached = np.logical_or.accumulate(np.isnan(rows[:, ::-1]), axis=1)[:, ::-1]
        values = fold(op, np.where(reached, kit.identity(op, rows.dtype), rows))
        return np.where(reached[:, -1], np.nan, values)

    return kit.with_kernel(op, kernel)


@faulty("max", "float32")
def tvm_max_keeps_only_trailing_nan(rng):
    """[NaN, 1] gives 1, and [2, NaN] gives NaN.

    https://github.com/apache/tvm/issues/19572
    """
    return restarting_after_nan("max")


@faulty("min", "float32")
def openvino_min_restarts_after_nan(rng):
    """[2, 8, NaN, 5, 6] gives 5, which fits neither propagating nor ignoring NaN.

    https://github.com/openvinotoolkit/openvino/issues/35928
    """
    return restarting_after_nan("min")


@faulty("sum", "float64")
def sparse_nan_fill_reaches_complete_rows(rng):
    """With NaN as the fill value, a row that has none still adds NaN times a count of zero.

    https://github.com/pydata/sparse/pull/951
    """
    return returning("sum", np.nan, lambda call: np.isnan(call.x).any())


@faulty("logsumexp", "float32")
def onnxruntime_logsumexp_of_negative_infinity(rng):
    """A row of -inf gives NaN.

    https://github.com/microsoft/onnxruntime/issues/28461
    """

    def kernel(rows):
        return np.where(np.isneginf(fold("max", rows)), np.nan, fold("logsumexp", rows))

    return kit.with_kernel("logsumexp", kernel)


@faulty("any", "float32")
def mlx_any_of_subnormals(rng):
    """Subnormals are false.

    https://github.com/ml-explore/mlx/issues/4205
    """
    return kit.with_load("any", kit.flush_subnormals)


@faulty("mean", "float16")
def tensorflow_mean_holds_count_in_half(rng):
    """The count is held in float16, where 65,536 is infinite.

    https://github.com/tensorflow/tensorflow/issues/115732
    """
    return kit.with_kernel("mean", lambda rows: fold("sum", rows) / np.float16(rows.shape[1]))


@faulty("mean", "float16")
def tinygrad_mean_narrows_sum(rng):
    """The sum is narrowed to float16 before the division.

    https://github.com/tinygrad/tinygrad/pull/4327
    """
    return kit.with_kernel(
        "mean", lambda rows: kit.rounded(fold("sum", rows), np.float16) / rows.shape[1]
    )


@faulty("sum", "bfloat16")
def executorch_sum_stalls_in_bfloat16(rng):
    """Accumulates in bfloat16, so a sum of ones stalls at 256.

    https://github.com/pytorch/executorch/pull/20090
    """
    return kit.with_kernel("sum", lambda rows: np.add.accumulate(rows, axis=1)[:, -1])


@faulty("sum", "float16")
def pytorch_split_sum_stores_half_partials(rng):
    """Split passes keep their partial results in the float16 output.

    The report needs 2**31 elements to force a split; here the split comes far sooner.

    https://github.com/pytorch/pytorch/issues/74438
    """

    def kernel(rows):
        return merge("sum", partials("sum", rows, -(-rows.shape[1] // 2)).astype(np.float16))

    return kit.with_kernel("sum", kernel, kit.longer_than(kit.draw_size(rng, 65_536, 131_072)))


@faulty("all", "float32")
def pytorch_all_casts_to_byte_first(rng):
    """The input is cast to uint8 before the truth test, so 0.5 and 256 are false.

    The report also passes a uint8 out=.

    https://github.com/pytorch/pytorch/pull/192620
    """
    return kit.with_load(
        "all", lambda x: np.where(np.isfinite(x), x, 1).astype(np.int64).astype(np.uint8)
    )


@faulty("sum", "bool")
def jax_sum_counts_true_as_255(rng):
    """Each true element adds 255.

    https://github.com/jax-ml/jax/issues/35762
    """
    return kit.with_kernel("sum", lambda rows: 255 * fold("sum", rows))


@faulty("prod", "bool")
def pytorch_prod_of_false_is_true(rng):
    """The product of 256 false elements is true. The report also passes dtype=bool.

    https://github.com/pytorch/pytorch/issues/127866
    """
    return returning("prod", 1, lambda call: call.path == "full" and call.length >= 256)


@faulty("sum", "float32")
def pytorch_full_sum_ignores_slicing(rng):
    """A full reduction reads a sliced view as if it were dense.

    https://github.com/pytorch/pytorch/pull/182688
    """
    return kit.with_load(
        "sum",
        lambda x: kit.restride(x, kit.dense_strides(x)),
        lambda call: call.path == "full" and call.x.strides[-1] == call.x.itemsize,
    )


@faulty("sum", "int32")
def mlx_sum_of_reversed_long_rows(rng):
    """With a negative row stride and rows above 64 elements, only the first row is summed.

    https://github.com/ml-explore/mlx/pull/4267
    """

    def kernel(rows):
        values = fold("sum", rows)
        values[1:] = 0
        return values

    return kit.with_kernel(
        "sum",
        kernel,
        lambda call: call.path == "last" and call.length > 64 and call.x.strides[0] < 0,
    )


@faulty("min", "int64")
def numpy_min_of_reversed_input(rng):
    """With keepdims, [8, 10] reversed gives 10. The report also needs out=.

    https://github.com/numpy/numpy/issues/27820
    """
    return kit.with_kernel(
        "min",
        lambda rows: fold("min", rows[:, :-1]),
        lambda call: call.keepdims and call.length > 1 and call.x.strides[call.axes[-1]] < 0,
    )


@faulty("sum", "float32")
def ggml_sum_assumes_unit_inner_stride(rng):
    """The rows of a permuted view are read as if their elements were neighbours.

    https://github.com/ggml-org/llama.cpp/pull/25569
    """
    return kit.with_load(
        "sum", lambda x: kit.restride(x, (*x.strides[:-1], x.itemsize)), kit.on_path("full")
    )


def total_in_first_output(rows):
    values = np.zeros(len(rows), rows.dtype)
    values[0] = rows.sum()
    return values


@faulty("sum", "float32")
def pytorch_sum_of_rank_five_takes_wrong_axis(rng):
    """Ones of shape (1, 2, 1, 1, 1) summed over axis -3 give [2, 0].

    https://github.com/pytorch/pytorch/issues/132732
    """
    return kit.with_kernel(
        "sum",
        total_in_first_output,
        lambda call: call.x.ndim > 4 and isinstance(call.axis, int) and call.axis < -2,
    )


@faulty("all", "float32")
def pytorch_all_aborts_above_rank_four(rng):
    """More than four dimensions end the process.

    https://github.com/pytorch/pytorch/issues/95538
    """
    return aborting("all", lambda call: call.x.ndim > 4)


@faulty("sum", "int64")
def numexpr_sum_over_unit_axis(rng):
    """[[1, 2, 3]] summed over axis 0 gives 6, 0, 0.

    https://github.com/pydata/numexpr/issues/277
    """
    return kit.with_kernel("sum", total_in_first_output, lambda call: call.length == 1)


@faulty("sum_of_squares", "float32")
def onnxruntime_sum_of_squares_over_no_axes(rng):
    """With no axes the input comes back unsquared.

    https://github.com/microsoft/onnxruntime/issues/26288
    """
    return kit.with_result(
        "sum_of_squares", lambda call: call.x.copy(), lambda call: call.axis == ()
    )


@faulty("max", "int64")
def onnx_max_over_no_axes_drops_dimensions(rng):
    """With no axes and no keepdims, shape (1,) becomes ().

    https://github.com/onnx/onnx/issues/7140
    """
    return kit.with_result(
        "max",
        lambda call: kit.right("max", call.x),
        lambda call: call.axis == () and not call.keepdims,
    )


@faulty("max", "float32")
def triton_max_of_single_column(rng):
    """A block of shape (16, 1) reduced to (1,) misses some of its elements.

    https://github.com/triton-lang/triton/issues/3013
    """
    return kit.with_kernel(
        "max",
        lambda rows: fold("max", rows[:, : rows.shape[1] // 2]),
        lambda call: call.path == "outer" and call.outputs == 1 and call.length >= 16,
    )


@faulty("all", "bool")
def pytorch_all_of_nothing_is_false(rng):
    """An empty input gives false.

    https://github.com/pytorch/pytorch/issues/104694
    """
    return kit.with_result(
        "all", lambda call: np.zeros(call.shape, bool), lambda call: call.x.size == 0
    )


@faulty("sum", "float32")
def pytorch_large_sum_is_not_repeatable(rng):
    """Now and then a large sum differs from the same call made before.

    The report has 8.6 million elements and a far rarer failure; both are scaled down here.

    https://github.com/pytorch/pytorch/issues/178497
    """

    def kernel(rows):
        values = fold("sum", rows)
        if rng.random() < 0.25:
            row = rng.randrange(len(rows))
            values[row] = rows[row, : rows.shape[1] // 2].sum()
        return values

    return kit.with_kernel("sum", kernel, lambda call: call.x.size > 100_000)
