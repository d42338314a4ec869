"""Dot products that are right under the default contract."""

import numpy as np

from . import row_kernels as rk
from .registry import correct
from .row_kernels import FLOATS, NARROW, as_vecdot


@correct("vecdot", *FLOATS)
def vecdot_tree_of_products(rng):
    """A binary tree of rounded products."""
    return as_vecdot(lambda x, y: rk.tree(x * y))


@correct("vecdot", *FLOATS)
def vecdot_by_einsum(rng):
    """NumPy's unrolled multiply-add loop."""
    return as_vecdot(lambda x, y: np.einsum("ij,ij->i", x, y))


@correct("vecdot", *FLOATS)
def vecdot_split_k(rng):
    """A dot product for each block, added left to right."""
    block = rng.choice([32, 250, 4096])
    return as_vecdot(lambda x, y: rk.left_to_right(rk.tiles(x * y, block).sum(axis=2)))


@correct("vecdot", *NARROW)
def vecdot_exact_products_in_double(rng):
    """Multiplies and adds in float64."""
    return as_vecdot(lambda x, y: rk.total(x.astype(np.float64) * y))


@correct("vecdot", *FLOATS)
def vecdot_loads_one_operand_once(rng):
    """Sums in lanes, and squares when both operands are the same array."""
    lanes = rng.choice([4, 16, 64])
    general = as_vecdot(lambda x, y: rk.by_lanes(x * y, lanes))
    squares = rk.as_norm(lambda x: rk.by_lanes(x * x, lanes))
    return lambda x, y, axis: squares(x, axis) if x is y else general(x, y, axis)
