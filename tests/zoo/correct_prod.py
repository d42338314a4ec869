"""Products that are right under the default contract."""

import numpy as np

from .plumbing import (
    FLOATS,
    blocks,
    butterfly,
    by_axes,
    by_rows,
    chain,
    in_lanes,
    pairwise,
    sequential,
    shuffler,
    sort_by_magnitude,
    split,
    widen,
)
from .registry import correct


@correct("prod", "float16", "float32", "float64", "int8")
def prod_sequential(rng):
    """One accumulator, left to right."""
    return by_rows(lambda rows: sequential(np.multiply, widen(rows), 1))


@correct("prod", "bfloat16", "float32", "float64", "uint64")
def prod_pairwise(rng):
    """A tree of neighbours, where an overflowed branch can meet an underflowed one."""
    return by_rows(lambda rows: pairwise(np.multiply, widen(rows), 1))


@correct("prod", "float16", "float32", "int32", "bool")
def prod_in_lanes(rng):
    """SIMD lanes, padded with ones."""
    lanes = rng.choice([2, 4, 8, 32])
    return by_rows(lambda rows: in_lanes(np.multiply, widen(rows), lanes, 1))


@correct("prod", "float32", "float64", "int64")
def prod_by_atomics(rng):
    """In another order on each call."""
    shuffle = shuffler(rng)
    return by_rows(lambda rows: sequential(np.multiply, shuffle(widen(rows)), 1))


@correct("prod", "bfloat16", "float32", "float64")
def prod_smallest_first(rng):
    """In rising magnitude: the order that goes deepest into the subnormals."""
    return by_rows(lambda rows: sequential(np.multiply, sort_by_magnitude(widen(rows)), 1))


@correct("prod", *FLOATS)
def prod_by_frexp(rng):
    """Multiplies mantissas and adds exponents, so only the last step can leave the range."""
    size = rng.choice([4, 16, 100])  # 0.5**100 is still a normal float32

    def kernel(rows):
        mantissas, exponents = np.frexp(widen(rows))
        exponent = exponents.sum(axis=1, dtype=np.int64)
        while mantissas.shape[1] != 1:
            mantissas, exponents = np.frexp(blocks(mantissas, size, 1).prod(axis=2))
            exponent += exponents.sum(axis=1)
        return np.ldexp(mantissas[:, 0], exponent.clip(-5000, 5000).astype(np.int32))

    return by_rows(kernel)


@correct("prod", "float16", "bfloat16", "float32")
def prod_of_magnitudes_in_wider_accumulator(rng):
    """Magnitudes in float64, and the sign from the parity of the sign bits."""

    def kernel(rows):
        rows = rows.astype(np.float64)
        magnitude = np.abs(rows).prod(axis=1)
        return np.where(np.logical_xor.reduce(np.signbit(rows), axis=1), -magnitude, magnitude)

    return by_rows(kernel)


@correct("prod", "float16", "float64", "uint16")
def prod_axis_by_axis(rng):
    """One axis at a time, from the first."""
    return by_axes(
        lambda x, axes: chain(lambda rows: butterfly(np.multiply, rows, 1), widen(x), axes)
    )


@correct("prod", "int16", "int64", "uint8", "uint32")
def prod_stopping_at_zero(rng):
    """Stops once every product is zero, which is final for integers, though not for floats."""
    parts = rng.choice([2, 8, 50])

    def kernel(rows):
        product = np.ones(len(rows), np.uint64)
        for values in split(rows.astype(np.uint64), parts, 1).swapaxes(0, 1):
            product *= values.prod(axis=1)
            if not product.any():
                break
        return product

    return by_rows(kernel)
