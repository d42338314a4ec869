"""Ways to get a dot product wrong."""

import ml_dtypes
import numpy as np

from . import row_kernels as rk
from .registry import faulty
from .row_kernels import as_vecdot, total


def dot(x, y):
    return total(x * y)


def reading(load):
    """Right, but with `load(x, y)` for the second operand."""
    right = as_vecdot(dot)
    return lambda x, y, axis: right(x, load(x, y), axis)


@faulty("vecdot", "float32")
def vecdot_checks_layout_of_first_operand_only(rng):
    """Takes the contiguous path whenever x is contiguous."""
    return reading(lambda x, y: rk.as_if_contiguous(y) if x.flags.c_contiguous else y)


@faulty("vecdot", "float64")
def vecdot_ignores_sign_of_second_stride(rng):
    """Walks y upward through memory even along a reversed axis."""
    return reading(lambda x, y: np.flip(y, [a for a, step in enumerate(y.strides) if step < 0]))


@faulty("vecdot", "float32")
def vecdot_takes_equal_pointers_for_one_array(rng):
    """Squares x when y starts at the same address, as the transpose of x does."""
    return reading(lambda x, y: x if x.ctypes.data == y.ctypes.data else y)


@faulty("vecdot", "float32")
def vecdot_with_itself_returns_norm(rng):
    """Hands one array passed twice to the norm kernel, and does not square the result."""
    right, norm = as_vecdot(dot), rk.as_norm(lambda x: np.sqrt(dot(x, x)))
    return lambda x, y, axis: norm(x, axis) if x is y else right(x, y, axis)


@faulty("vecdot", "float32")
def vecdot_takes_any_broadcast_for_shared_vector(rng):
    """A zero stride anywhere in y selects the matrix-vector kernel, which reads one row of y."""
    right, shared = as_vecdot(dot), as_vecdot(lambda x, y: dot(x, y[:1]))
    return lambda x, y, axis: (shared if 0 in y.strides else right)(x, y, axis)


@faulty("vecdot", "float32")
def vecdot_does_not_advance_second_operand(rng):
    """Every split of x meets the first split of y."""
    block = rng.choice([1024, 8192, 32_768])
    return as_vecdot(lambda x, y: dot(x, y[:, np.arange(y.shape[1]) % block]))


@faulty("vecdot", "float32")
def vecdot_split_k_drops_remainder(rng):
    """Long rows are cut into equal splits, and what is left over is lost."""
    limit, splits = rng.choice([2048, 10_000]), rng.choice([4, 8, 16])

    def kernel(x, y):
        n = x.shape[1]
        return total((x * y)[:, : n - n % splits if n > limit else n])

    return as_vecdot(kernel)


@faulty("vecdot", "float32")
def vecdot_masks_only_one_operand(rng):
    """Past the end of a row x is zero but y reads on, so a NaN in the next row gets in."""
    width = rng.choice([8, 16, 32])

    def kernel(x, y):
        out = dot(x, y)
        out[:-1] += total(0 * y[1:, : rk.padding(y, width)])
        return out

    return as_vecdot(kernel)


@faulty("vecdot", "float32")
def vecdot_skips_zeros(rng):
    """Skips the terms where x is zero, and with them any NaN of y."""
    return as_vecdot(lambda x, y: dot(x, np.where(x == 0, 0, y)))


@faulty("vecdot", "float16")
def vecdot_multiplies_in_half(rng):
    """Widens the products and not the operands, so products overflow that would have cancelled."""
    return as_vecdot(lambda x, y: total(rk.through(x * y, np.float16)))


@faulty("vecdot", "bfloat16")
def vecdot_accumulates_in_bfloat16(rng):
    """Each lane adds its products in bfloat16."""
    lanes = rng.choice([8, 32, 64])
    return as_vecdot(lambda x, y: rk.narrow_total(x * y, ml_dtypes.bfloat16, lanes))


@faulty("vecdot", "float32")
def vecdot_of_aligned_shapes_uses_tf32(rng):
    """Shapes that fit the tensor cores keep only ten bits of each operand's fraction."""
    tile = rng.choice([8, 16])

    def cut(rows):
        return (rows.astype(np.float32).view(np.uint32) >> 13 << 13).view(np.float32)

    def kernel(x, y):
        fits = len(x) >= tile and x.shape[1] % tile == 0
        return dot(cut(x), cut(y)) if fits else dot(x, y)

    return as_vecdot(kernel)


@faulty("vecdot", "float64")
def vecdot_stages_partials_in_single(rng):
    """The workspace for the partial results of splits is float32."""
    block = rng.choice([512, 4096, 16_384])

    def kernel(x, y):
        partials = rk.tiles(x * y, block).sum(axis=2)
        return total(rk.through(partials, np.float32) if x.shape[1] > block else partials)

    return as_vecdot(kernel)


@faulty("vecdot", "float32")
def vecdot_swaps_axis_to_the_end(rng):
    """Swaps the axis with the last one in place of moving it, which permutes the result."""
    right = as_vecdot(dot)
    return lambda x, y, axis: right(x.swapaxes(axis, -1), y.swapaxes(axis, -1), -1)
