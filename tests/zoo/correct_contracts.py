"""Implementations that are right only because of the contract they declare."""

import numpy as np

from .plumbing import (
    BFLOAT16,
    blocks,
    bool_result,
    butterfly,
    by_axes,
    by_rows,
    chain,
    flush,
    in_lanes,
    limits,
    normalise_axes,
    pairwise,
    round_to_tf32,
    same_result,
    sequential,
    shuffler,
    widen,
)
from .registry import correct

# Accumulators


@correct("sum", "float16", "bfloat16", accumulator="native")
def sum_native_sequential(rng):
    """Left to right in 16 bits, where a long sum stalls."""
    return by_rows(lambda rows: sequential(np.add, rows, 0))


@correct("sum", "float16", "bfloat16", accumulator="native")
def sum_native_atomics_of_wide_blocks(rng):
    """Blocks in float32, added to a 16-bit output in another order on each call."""
    size, shuffle = rng.choice([2, 32, 256]), shuffler(rng)

    def kernel(rows):
        partials = blocks(widen(rows), size, 0).sum(axis=2).astype(rows.dtype)
        return sequential(np.add, shuffle(partials), 0)

    return by_rows(kernel)


@correct("sum_of_squares", "float16", "bfloat16", accumulator="native")
def squares_native(rng):
    """Squares and lanes in 16 bits."""
    lanes = rng.choice([2, 8, 32])
    return by_rows(lambda rows: in_lanes(np.add, rows * rows, lanes, 0))


@correct("prod", "float16", "bfloat16", accumulator="native")
def prod_native(rng):
    """A tree in 16 bits."""
    return by_rows(lambda rows: butterfly(np.multiply, rows, 1))


@correct("mean", "float16", "bfloat16", accumulator="native")
def mean_native_of_means(rng):
    """Sums each axis in 16 bits. It divides in float32, since 16 bits cannot hold the count."""

    def kernel(rows):
        return (widen(pairwise(np.add, rows, 0)) / rows.shape[1]).astype(rows.dtype)

    return by_axes(lambda x, axes: chain(kernel, x, axes))


@correct("logsumexp", "float16", "bfloat16", accumulator="native")
def logsumexp_native(rng):
    """A tree of logaddexp, each rounded to 16 bits."""

    def combine(a, b):
        return np.logaddexp(widen(a), widen(b)).astype(a.dtype)

    return by_rows(lambda rows: butterfly(combine, rows, -np.inf))


@correct("sum", "float32", "bfloat16", accumulator="bfloat16")
def sum_in_bfloat16(rng):
    """Rounds the terms to bfloat16 and adds them there, in lanes."""
    lanes = rng.choice([1, 8, 32])
    return by_rows(lambda rows: in_lanes(np.add, rows.astype(BFLOAT16), lanes, 0))


@correct("sum_of_squares", "float32", "bfloat16", accumulator="bfloat16")
def squares_of_bfloat16_operands(rng):
    """Rounds the terms to bfloat16, then multiplies and adds in float32, as a matrix unit does."""
    return by_rows(lambda rows: np.square(widen(rows.astype(BFLOAT16))).sum(axis=1))


@correct("sum", "float32", "float16", accumulator="tf32")
def sum_in_tf32(rng):
    """Rounds the terms and every partial sum to tf32."""

    def add(a, b):
        return round_to_tf32(a + b)

    return by_rows(lambda rows: pairwise(add, round_to_tf32(widen(rows)), 0))


@correct("mean", "float32", "bfloat16", accumulator="tf32")
def mean_of_tf32_operands(rng):
    """Rounds the terms to tf32, then adds in float32, as a tensor core does."""
    return by_rows(lambda rows: round_to_tf32(widen(rows)).sum(axis=1) / rows.shape[1])


@correct("sum", "float64", "float16", accumulator="float32")
def sum_in_float32(rng):
    """In float32 whatever the input, as on a device with no float64."""
    return by_rows(lambda rows: butterfly(np.add, rows.astype(np.float32), 0))


@correct("sum", "float16", "float32", "float64", accumulator="float64")
def sum_in_float64(rng):
    """Promises float64, and adds left to right in it."""
    return by_rows(lambda rows: sequential(np.add, rows.astype(np.float64), 0))


# Subnormals


@correct("sum", "bfloat16", "float32", "float64", subnormals="flush")
def sum_flushing_each_step(rng):
    """Flushes the terms and every partial sum."""

    def add(a, b):
        return flush(a + b)

    return by_rows(lambda rows: pairwise(add, flush(widen(rows)), 0))


@correct("sum", "float32", "float64", subnormals="flush")
def sum_flushing_input(rng):
    """Flushes the terms, but keeps a subnormal that cancellation leaves."""
    return by_rows(lambda rows: sequential(np.add, flush(rows), 0))


@correct("sum_of_squares", "float32", "float64", subnormals="flush")
def squares_flushing(rng):
    """Flushes each square. Sums of what is left cannot be subnormal."""
    return by_rows(lambda rows: flush(rows * rows).sum(axis=1))


@correct("prod", "float32", "float64", subnormals="flush")
def prod_flushing_each_step(rng):
    """Flushes the terms and every partial product, so a subnormal times inf is NaN."""

    def multiply(a, b):
        return flush(a * b)

    return by_rows(lambda rows: butterfly(multiply, flush(rows), 1))


@correct("mean", "float32", "float64", subnormals="flush")
def mean_flushing(rng):
    """Flushes the terms, the sum and the quotient."""
    return by_rows(lambda rows: flush(flush(flush(rows).sum(axis=1)) / rows.shape[1]))


@correct("max", "bfloat16", "float32", "float64", subnormals="flush")
def max_flushing(rng):
    """Reads subnormals as zero."""
    return by_rows(lambda rows: flush(widen(rows)).max(axis=1, initial=-np.inf), same_result)


@correct("all", "float32", "float64", subnormals="flush")
def all_flushing(rng):
    """Reads subnormals as false."""
    return by_rows(lambda rows: flush(rows).all(axis=1), bool_result)


# Integer overflow and result types


@correct("sum", "int64", "uint64", "int32", overflow="unspecified")
def sum_saturating_each_step(rng):
    """A tree of saturating 64-bit additions."""

    def add(a, b):
        lowest, highest = (a.dtype.type(limit) for limit in limits(a.dtype))
        total = a + b
        too_high, too_low = (b > 0) & (total < a), (b < 0) & (total > a)
        return np.select([too_high, too_low], [highest, lowest], total)

    return by_rows(lambda rows: pairwise(add, widen(rows), 0))


@correct("sum", "int8", "uint8", "int16", "int32", overflow="unspecified", result_dtype="same")
def sum_saturating_once(rng):
    """Sums in 64 bits and clamps to the input's type."""
    return by_rows(lambda rows: widen(rows).sum(axis=1).clip(*limits(rows.dtype)), same_result)


@correct("prod", "int8", "uint8", "int32", overflow="unspecified", result_dtype="same")
def prod_saturating_each_step(rng):
    """A tree of multiplications, each clamped to the input's type."""

    def multiply(a, b):
        return (widen(a) * widen(b)).clip(*limits(a.dtype)).astype(a.dtype)

    return by_rows(lambda rows: butterfly(multiply, rows, 1), same_result)


@correct("sum", "int8", "uint16", "int32", "float32", result_dtype="same")
def sum_wrapping_in_input_type(rng):
    """Never widens, so integers wrap at their own width."""
    return by_rows(lambda rows: sequential(np.add, rows, 0), same_result)


@correct("sum_of_squares", "uint8", "int16", "uint32", result_dtype="same")
def squares_wrapping_in_input_type(rng):
    """Squares and sums at the input's width."""
    return by_rows(lambda rows: pairwise(np.add, rows * rows, 0), same_result)


# NaN in min and max


def larger_number(a, b):
    # np.fmax would do, but on some platforms a signalling NaN gets through it.
    return np.where((a > b) | np.isnan(b), a, b)


@correct("max", "float16", "float32", "float64", nan="ignore")
def max_ignoring_nan(rng):
    """Skips NaN as np.nanmax does: a row of nothing else gives NaN."""
    return by_rows(lambda rows: pairwise(larger_number, rows, -np.inf), same_result)


@correct("min", "bfloat16", "float32", "float64", nan="ignore")
def min_ignoring_nan_from_identity(rng):
    """Skips NaN as a loop of fmin from +inf does: a row of nothing else gives +inf."""

    def kernel(rows):
        return widen(rows).min(axis=1, initial=np.inf, where=~np.isnan(rows))

    return by_rows(kernel, same_result)


@correct("max", "float16", "float32", "float64", nan="unspecified")
def max_by_bare_comparison(rng):
    """`a > b ? a : b`, where a NaN wins or loses by position and can take the maximum with it."""

    def larger(a, b):
        return np.where(a > b, a, b)

    return by_rows(lambda rows: butterfly(larger, rows, -np.inf), same_result)


# Empty min and max


@correct("max", "float32", "int32", "bool", empty="raise")
def max_raising_on_empty(rng):
    """NumPy's own, which has no identity."""
    return by_axes(lambda x, axes: x.max(axis=axes), same_result)


@correct("min", "float16", "int8", "uint64", "bool", empty="identity")
def min_from_identity(rng):
    """Starts from the type's highest value."""
    return by_rows(lambda rows: rows.min(axis=1, initial=limits(rows.dtype)[1]), same_result)


@correct("max", "float32", "int64", empty="unspecified")
def max_arbitrary_on_empty(rng):
    """Leaves whatever the output held when there is nothing to compare."""
    leftover = rng.choice([0, -1, 12345])
    return by_rows(lambda rows: sequential(np.maximum, rows, leftover), same_result)


# Axes and layouts


def restricted(reduce, supports):
    """`reduce`, refusing any call that `supports(x, axes)` turns down."""

    def guarded(x, axis=None, keepdims=False):
        if not supports(x, normalise_axes(axis, x.ndim)):
            raise NotImplementedError(f"axis={axis} of shape {x.shape}, strides {x.strides}")
        return reduce(x, axis, keepdims)

    return guarded


@correct("sum", "float16", "float32", "int32", axes="single")
def sum_over_one_axis(rng):
    """Takes one axis, or the whole array as one."""
    reduce = by_rows(lambda rows: butterfly(np.add, widen(rows), 0))
    return restricted(reduce, lambda x, axes: len(axes) in (1, x.ndim))


@correct("max", "bfloat16", "float32", "uint8", axes="last")
def max_over_last_axis(rng):
    """A row kernel that knows no other axis."""
    reduce = by_rows(lambda rows: butterfly(np.maximum, rows, limits(rows.dtype)[0]), same_result)
    return restricted(reduce, lambda x, axes: axes == tuple(range(x.ndim))[-1:])


@correct("sum", "float32", "float64", "int16", axes="nonempty")
def sum_reading_no_axes_as_all(rng):
    """Takes axis=() to mean every axis."""
    reduce = by_rows(lambda rows: pairwise(np.add, widen(rows), 0))
    return lambda x, axis=None, keepdims=False: reduce(x, None if axis == () else axis, keepdims)


@correct("sum", "float16", "float32", "int64", layouts="contiguous")
def sum_of_contiguous_input(rng):
    """Refuses anything but C order."""
    reduce = by_rows(lambda rows: in_lanes(np.add, widen(rows), 8, 0))
    return restricted(reduce, lambda x, axes: x.flags.c_contiguous)
