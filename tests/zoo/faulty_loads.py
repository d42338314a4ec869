"""Inputs that lose bits or range before a right kernel sees them."""

import numpy as np

from . import kit
from .kit import fold, merge, split_tail
from .registry import faulty


def through(dtype):
    return lambda x: kit.rounded(x, dtype)


def clear_low_bits(x, count):
    """Truncate the significands of the finite elements."""
    return np.where(np.isfinite(x), (kit.bits(x) >> count << count).view(x.dtype), x)


@faulty("sum", "float32")
def sum_of_large_matrix_uses_tf32(rng):
    """Large matrices are multiplied by a vector of ones on tensor cores."""
    outputs, length = kit.draw_size(rng, 16, 256), kit.draw_size(rng, 64, 1024)
    return kit.with_load(
        "sum",
        lambda x: clear_low_bits(x, 13),
        lambda call: call.outputs >= outputs and call.length >= length,
    )


@faulty("sum_of_squares", "float32")
def sum_of_squares_of_long_rows_loads_bfloat16(rng):
    """Long rows go to a dot-product instruction that takes bfloat16 operands."""
    limit = kit.draw_size(rng, 128, 50_000)
    return kit.with_load("sum_of_squares", through(kit.bfloat16), kit.longer_than(limit))


@faulty("max", "float64")
def max_loads_float32(rng):
    """The device has no float64, and the input is narrowed without a word."""
    return kit.with_load("max", through(np.float32))


@faulty("min", "bfloat16")
def min_loads_bfloat16_as_half(rng):
    """Converts to float16, which has the precision but not the range."""
    return kit.with_load("min", through(np.float16))


@faulty("mean", "float16")
def mean_of_fused_axes_loads_half_as_bfloat16(rng):
    """The fused-axes kernel exists for one 16-bit type only."""
    return kit.with_load("mean", through(kit.bfloat16), kit.on_path("fused"))


@faulty("max", "float32")
def max_of_long_rows_packs_index_in_low_bits(rng):
    """Shares a kernel with argmax, which borrows the low bits for a lane number."""
    count, limit = rng.choice([2, 3, 5]), kit.draw_size(rng, 512, 60_000)
    return kit.with_load("max", lambda x: clear_low_bits(x, count), kit.longer_than(limit))


@faulty("sum", "float64")
def sum_gathers_strided_input_into_float32(rng):
    """Non-contiguous input is packed into a float32 staging buffer."""
    return kit.with_load("sum", through(np.float32), lambda call: not call.x.flags.forc)


@faulty("logsumexp", "float32")
def logsumexp_of_columns_loads_half(rng):
    """The outer-axis kernel transposes through a float16 tile."""
    return kit.with_load("logsumexp", through(np.float16), kit.on_path("outer"))


@faulty("prod", "float32")
def prod_loads_two_bfloat16_pieces(rng):
    """Each factor is rebuilt from two bfloat16 pieces, where float32 needs three."""
    return kit.with_load("prod", lambda x: clear_low_bits(x, 8))


@faulty("sum", "float32")
def sum_of_long_rows_uses_fixed_point(rng):
    """For repeatable atomics, terms are rounded to a fixed number of binary places."""
    scale, limit = 2.0 ** rng.choice([24, 32, 40]), kit.draw_size(rng, 1024, 60_000)
    return kit.with_load(
        "sum", lambda x: np.rint(x.astype(np.float64) * scale) / scale, kit.longer_than(limit)
    )


@faulty("min", "float64")
def min_loads_tail_as_float32(rng):
    """The remainder loop calls fminf."""
    lanes = kit.draw_lanes(rng)

    def kernel(rows):
        body, tail = split_tail(rows, lanes)
        return merge("min", fold("min", body), fold("min", tail.astype(np.float32)))

    return kit.with_kernel("min", kernel, kit.longer_than(lanes))
