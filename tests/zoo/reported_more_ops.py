"""More faults reported against real libraries: those of indices, scans, options and formulas.

As in `reported.py`, each imitates a symptom, and is not that library's code.
"""

import numpy as np

from . import kit
from .registry import faulty


@faulty("prod", "float16")
def torch_prod_reads_halves_as_the_asked_type(rng):
    """With `dtype=float32`, the bits of the input are taken for float32's.

    https://github.com/pytorch/pytorch/issues/32750
    """

    def prod(x, axis=None, keepdims=False, dtype=None):
        if dtype == np.float32:
            x = (x.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
        y = np.prod(x, axis, dtype or np.float32, keepdims=keepdims)
        return y.astype(dtype or x.dtype)

    return prod


@faulty("sum", "uint8")
def torch_sum_in_bytes_saturates(rng):
    """With `dtype=uint8`, the total stops at 255.

    https://github.com/pytorch/pytorch/issues/179415
    """

    def total(x, axis=None, keepdims=False, dtype=None):
        if dtype == np.uint8:
            return np.minimum(np.sum(x, axis, keepdims=keepdims), 255).astype(dtype)
        return np.sum(x, axis, dtype, keepdims=keepdims)

    return total


@faulty("all", "float32")
def torch_all_casts_to_the_type_of_out(rng):
    """With a uint8 `out`, 0.5 is cast before it is tested.

    https://github.com/pytorch/pytorch/pull/192620
    """

    def every(x, axis=None, keepdims=False, out=None):
        if out is None:
            return np.all(x, axis, keepdims=keepdims)
        out[...] = np.all(x.astype(out.dtype), axis, keepdims=keepdims)
        return out

    return every


@faulty("prod", "bool")
def torch_prod_in_bool_starts_true(rng):
    """With `dtype=bool`, 256 zeros multiply to true.

    https://github.com/pytorch/pytorch/issues/127866
    """

    def prod(x, axis=None, keepdims=False, dtype=None):
        y = np.prod(x, axis, dtype, keepdims=keepdims)
        return y | (x.size >= 256) if dtype == np.bool_ else y

    return prod


@faulty("min", "int64")
def numpy_min_of_a_reversed_array_into_out(rng):
    """With `out` and a negative stride, only the first element is read.

    https://github.com/numpy/numpy/issues/27820
    """

    def least(x, axis=None, keepdims=False, out=None):
        if out is not None and x.ndim == 1 and x.strides[0] < 0 and axis != ():
            x = x[:1]
        return np.min(x, axis, out, keepdims)

    return least


@faulty("argmax", "int64")
def cupy_argmax_counts_in_memory_order(rng):
    """https://github.com/cupy/cupy/issues/4061"""

    def argmax(x, axis=None, keepdims=False):
        flipped = axis is None and x.flags.f_contiguous
        return np.argmax(x.T if flipped else x, axis, keepdims=keepdims)

    return argmax


@faulty("argmax", "float32")
def cupy_argmax_of_all_axes_drops_keepdims(rng):
    """https://github.com/cupy/cupy/issues/2720"""
    return lambda x, axis=None, keepdims=False: np.argmax(
        x, axis, keepdims=keepdims and axis is not None
    )


@faulty("argmax", "float32")
def torch_argmax_of_a_column_ignores_its_stride(rng):
    """https://github.com/pytorch/pytorch/issues/1036"""

    def argmax(x, axis=None, keepdims=False):
        if x.ndim == 1 and x.strides[0] > x.itemsize:
            x = np.lib.stride_tricks.as_strided(x, strides=(x.itemsize,))
        return np.argmax(x, axis, keepdims=keepdims)

    return argmax


@faulty("argmin", "int8")
def inductor_byte_argmin_sees_zero_lanes(rng):
    """From 16 elements on, a row of positive values gives the index -1.

    https://github.com/pytorch/pytorch/issues/191499
    """

    def argmin(x, axis=None, keepdims=False):
        y = np.argmin(x, axis, keepdims=keepdims)
        long = np.size(x, axis) >= 16
        return np.where(long & np.all(x > 0, axis, keepdims=keepdims), -1, y)

    return argmin


@faulty("cumsum", "float32")
def tvm_cumsum_always_scans_axis_0(rng):
    """https://github.com/apache/tvm/issues/19437"""
    return lambda x, axis: np.cumsum(x, 0)


@faulty("mean", "uint32")
def tensorflow_mean_of_unsigned_refuses_a_list_of_axes(rng):
    """https://github.com/tensorflow/tensorflow/issues/39649"""

    def mean(x, axis=None, keepdims=False):
        if isinstance(axis, tuple):
            raise LookupError("no kernel")
        return np.mean(x, axis, keepdims=keepdims)

    return mean


@faulty("nanmax", "float64")
def bottleneck_nanmax_steps_by_the_stride_of_a_unit_axis(rng):
    """A contiguous array is walked by its last stride, which an axis of length 1 leaves free.

    https://github.com/pydata/xarray/issues/5424
    """

    def nanmax(x, axis=None):
        y = np.nanmax(x, axis)
        odd = x.squeeze().ndim > 1 and x.shape[-1] == 1 and x.strides[-1] != x.itemsize
        return y + np.inf if axis is None and x.flags.c_contiguous and odd else y

    return nanmax


@faulty("softmax", "float32")
def triton_softmax_broadcasts_row_statistics_along_columns(rng):
    """https://github.com/triton-lang/triton/issues/11406"""

    def softmax(x, axis):
        keep = not (x.ndim == 2 and x.shape[0] == x.shape[1])
        weights = np.exp(x - x.max(axis, keepdims=keep))
        return weights / weights.sum(axis, keepdims=keep)

    return softmax


@faulty("var", "float32")
def mlx_var_divides_by_a_negative_count(rng):
    """https://github.com/ml-explore/mlx/issues/597"""

    def var(x, axis=None, keepdims=False, ddof=0):
        y = np.var(x, axis, keepdims=keepdims)
        n = np.float32(x.size // max(y.size, 1))
        return y * (n / (n - ddof))

    return var


@faulty("var", "float32")
def torch_var_along_an_axis_takes_one_pass(rng):
    """https://github.com/pytorch/pytorch/issues/2470"""

    def var(x, axis=None):
        if axis is None:
            return np.var(x)
        return np.maximum(np.mean(x * x, axis) - np.mean(x, axis) ** 2, 0)

    return var


@faulty("l2_norm", "float16")
def numpy_norm_squares_in_half(rng):
    """Only the range of a square is float16's, and not its precision.

    https://github.com/numpy/numpy/issues/8775
    """

    def norm(x, axis=None):
        squares = np.where(np.isinf(x * x), np.inf, np.square(x, dtype=np.float32))
        return np.sqrt(squares.sum(axis)).astype(x.dtype)

    return norm


@faulty("sum", "float32")
def jax_sum_of_rank_7_with_a_unit_axis_fails(rng):
    """From 4,096 elements on. It raises where the library ended the process.

    https://github.com/jax-ml/jax/issues/40412
    """

    def total(x, axis=None, keepdims=False):
        if x.ndim == 7 and 1 in x.shape and x.size >= 4096 and isinstance(axis, int):
            raise RuntimeError("segmentation fault")
        return np.sum(x, axis, keepdims=keepdims)

    return total


@faulty("logsumexp", "float64", logs="relative")
def scipy_logsumexp_loses_a_small_result(rng):
    """https://github.com/scipy/scipy/issues/18295"""
    return lambda x, axis=None, keepdims=False: kit.right("logsumexp", x, axis, keepdims)


@faulty("sum", "float32", depth=64)
def numpy_sum_over_an_outer_axis_is_sequential(rng):
    """https://github.com/numpy/numpy/issues/8869"""
    return lambda x, axis=None, keepdims=False: np.sum(x, axis, keepdims=keepdims)


@faulty("mean", "int32")
def tensorflow_mean_of_integers_wraps_its_sum(rng):
    """The sum is kept in the input's type. There the result is an integer too.

    https://github.com/tensorflow/tensorflow/issues/125978
    """

    def mean(x, axis=None, keepdims=False):
        total = np.sum(x, axis, np.int32, keepdims=keepdims)
        return total / np.float64(kit.Call("mean", x, axis).length)

    return mean
