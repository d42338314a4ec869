"""Accumulators, intermediates and constants that are narrower than declared."""

import numpy as np

from . import kit
from .kit import fold, merge, partials, split_tail
from .registry import faulty


def with_narrow_partials(op, block, dtype):
    """Rows longer than a block pass their partial results through a buffer of `dtype`."""
    return kit.with_kernel(
        op,
        lambda rows: merge(op, kit.rounded(partials(op, rows, block), dtype)),
        kit.longer_than(block),
    )


def float32_despite_float64(op, when):
    return kit.with_kernel(op, lambda rows: fold(op, rows), when, accumulator=np.float64)


@faulty("sum", "float16")
def sum_accumulates_in_half(rng):
    """A pairwise sum that never widens."""
    return kit.with_kernel("sum", lambda rows: kit.tree(np.add, rows))


@faulty("sum", "bfloat16")
def sum_of_columns_accumulates_in_output(rng):
    """The outer-axis kernel adds straight into bfloat16 storage."""
    return kit.with_kernel("sum", lambda rows: kit.tree(np.add, rows), kit.on_path("outer"))


@faulty("sum", "float64")
def sum_stores_partials_in_float32(rng):
    """The scratch buffer between passes is float32 for every dtype."""
    return with_narrow_partials("sum", kit.draw_size(rng, 512, 100_000), np.float32)


@faulty("sum", "bfloat16")
def sum_stores_partials_in_element_type(rng):
    """The scratch buffer between passes has the output's dtype."""
    return with_narrow_partials("sum", kit.draw_size(rng, 512, 32_768), kit.bfloat16)


@faulty("prod", "float16")
def prod_stores_partials_in_element_type(rng):
    """A block's product can overflow or lose bits in float16 although the total would not."""
    return with_narrow_partials("prod", kit.draw_size(rng, 16, 512), np.float16)


@faulty("sum", "float32", accumulator="float64")
def sum_of_columns_ignores_declared_float64(rng):
    """Only the outer-axis kernel accumulates in float32."""
    return float32_despite_float64("sum", kit.on_path("outer"))


@faulty("sum", "float32", accumulator="float64")
def sum_above_one_mib_ignores_declared_float64(rng):
    """Only the threaded kernel for inputs above 1 MiB accumulates in float32."""
    return float32_despite_float64("sum", lambda call: call.x.nbytes > kit.MIB)


@faulty("mean", "float32", accumulator="float64")
def mean_on_middle_axis_ignores_declared_float64(rng):
    """Only the middle-axis kernel accumulates in float32."""
    return float32_despite_float64("mean", kit.on_path("middle"))


@faulty("sum_of_squares", "float32", accumulator="float64")
def sum_of_squares_of_many_rows_ignores_declared_float64(rng):
    """Only the thread-per-row kernel works in float32."""
    limit = kit.draw_size(rng, 500, 50_000)
    return float32_despite_float64("sum_of_squares", lambda call: call.outputs > limit)


@faulty("prod", "float32", accumulator="float64")
def prod_of_whole_array_ignores_declared_float64(rng):
    """Only the full reduction multiplies in float32."""
    return float32_despite_float64("prod", kit.on_path("full"))


@faulty("sum", "float16", accumulator="float64")
def sum_of_strided_halves_ignores_declared_float64(rng):
    """Only the fallback for non-contiguous input accumulates in float32."""
    return float32_despite_float64("sum", lambda call: not call.x.flags.forc)


@faulty("sum", "float32", accumulator="float64")
def sum_of_tail_ignores_declared_float64(rng):
    """The vector loop widens to float64, but the remainder is summed in a float."""
    lanes = rng.choice([8, 16, 32])

    def kernel(rows):
        body, tail = split_tail(rows, lanes)
        return fold("sum", body.astype(np.float64)) + fold("sum", tail)

    return kit.with_kernel("sum", kernel, kit.longer_than(lanes), accumulator=np.float64)


@faulty("sum", "float16")
def sum_rounds_between_axes(rng):
    """Several axes are reduced one at a time, through float16 temporaries."""
    return kit.with_values(
        "sum", lambda call: kit.axis_by_axis(call, lambda rows: kit.right("sum", rows, 1))
    )


@faulty("mean", "bfloat16")
def mean_rounds_between_scattered_axes(rng):
    """Axes that cannot be fused are reduced one at a time, through bfloat16 temporaries."""
    return kit.with_values(
        "mean",
        lambda call: kit.axis_by_axis(call, lambda rows: kit.right("mean", rows, 1)),
        kit.on_path("scattered"),
    )


@faulty("sum", "float32", accumulator="float64")
def sum_rounds_to_float32_between_axes(rng):
    """Each axis is summed in float64, but the temporary between them is float32."""

    def step(rows):
        return kit.right("sum", rows, 1, accumulator=np.float64)

    return kit.with_values("sum", lambda call: kit.axis_by_axis(call, step), accumulator=np.float64)


@faulty("sum_of_squares", "float16")
def sum_of_squares_squares_in_half(rng):
    """Squares are rounded to float16 before they reach the float32 accumulator."""
    return kit.with_kernel("sum_of_squares", lambda rows: fold("sum", rows * rows))


@faulty("sum_of_squares", "float32", accumulator="float64")
def sum_of_squares_squares_before_widening(rng):
    """The product is taken in float32 and only then converted to float64."""
    return kit.with_kernel(
        "sum_of_squares",
        lambda rows: fold("sum", (rows * rows).astype(np.float64)),
        accumulator=np.float64,
    )


@faulty("mean", "float64")
def mean_uses_float32_reciprocal(rng):
    """Multiplies by 1.0f / n."""
    return kit.with_kernel("mean", lambda rows: fold("sum", rows) * np.float32(1 / rows.shape[1]))


@faulty("mean", "bfloat16")
def mean_holds_count_in_bfloat16(rng):
    """The count is cast to the element type, which rounds it above 256."""
    return kit.with_kernel(
        "mean",
        lambda rows: fold("sum", rows) / kit.rounded(np.float32(rows.shape[1]), kit.bfloat16),
    )


@faulty("mean", "float16")
def mean_of_long_rows_scales_in_half(rng):
    """To avoid overflow each element is divided first, and the quotient is stored as float16."""

    def kernel(rows):
        shares = rows.astype(np.float32) / rows.shape[1]
        # NumPy's cast is very slow when it underflows, so round the subnormals beforehand.
        shares = np.where(np.abs(shares) < 2**-14, np.rint(shares * 2**24) / 2**24, shares)
        return fold("sum", shares.astype(np.float16))

    return kit.with_kernel("mean", kernel, kit.longer_than(kit.draw_size(rng, 256, 16_384)))


@faulty("prod", "float64")
def prod_of_many_rows_returns_through_float32(rng):
    """The thread-per-row kernel stages its results in float32 shared memory."""
    limit = kit.draw_size(rng, 256, 50_000)
    return kit.with_kernel(
        "prod",
        lambda rows: fold("prod", rows).astype(np.float32),
        lambda call: call.outputs > limit,
    )


@faulty("logsumexp", "float64")
def logsumexp_calls_float32_exp(rng):
    """Calls expf in place of exp."""

    def kernel(rows):
        shift = kit.finite_or_zero(fold("max", rows))
        terms = np.exp((rows - shift[:, None]).astype(np.float32))
        return np.log(fold("sum", terms.astype(np.float64))) + shift

    return kit.with_kernel("logsumexp", kernel)


@faulty("logsumexp", "float64")
def logsumexp_uses_float32_ln2(rng):
    """The logarithm is log2 times a single-precision constant."""

    def kernel(rows):
        shift = kit.finite_or_zero(fold("max", rows))
        return np.log2(fold("sum", np.exp(rows - shift[:, None]))) * np.float32(np.log(2)) + shift

    return kit.with_kernel("logsumexp", kernel)


@faulty("sum", "bfloat16")
def sum_truncates_vector_stores(rng):
    """Whole vectors of outputs are narrowed by a shift; only the leftover ones are rounded."""
    lanes = kit.draw_lanes(rng)

    def kernel(rows):
        values = fold("sum", rows)
        kit.bits(values)[: len(values) // lanes * lanes] &= 0xFFFF0000
        return values

    return kit.with_kernel("sum", kernel)
