"""Sums of squares that are right under the default contract."""

import numpy as np

from .plumbing import FLOATS, butterfly, by_axes, by_rows, chain, sequential, shuffler, split, widen
from .registry import correct


@correct("sum_of_squares", "float16", "float32", "float64", "int8")
def squares_sequential(rng):
    """Rounds each square, then adds left to right."""
    return by_rows(lambda rows: sequential(np.add, np.square(widen(rows)), 0))


@correct("sum_of_squares", "bfloat16", "float32", "int64", "bool")
def squares_by_atomics(rng):
    """Adds the squares in another order on each call."""
    shuffle = shuffler(rng)
    return by_rows(lambda rows: sequential(np.add, shuffle(np.square(widen(rows))), 0))


@correct("sum_of_squares", "float16", "bfloat16", "float32")
def squares_fused(rng):
    """Multiply-add into float32 lanes without rounding the square, which float64 holds exactly."""
    parts = rng.choice([4, 32, 200])

    def kernel(rows):
        slices = split(rows.astype(np.float64), parts, 0)
        lanes = np.zeros_like(slices[:, 0], np.float32)
        for values in slices.swapaxes(0, 1):
            lanes = (values * values + lanes).astype(np.float32)
        return butterfly(np.add, lanes, 0)

    return by_rows(kernel)


@correct("sum_of_squares", *FLOATS)
def squares_scaled(rng):
    """Scales each row by a power of two, so that only the last step can overflow."""

    def kernel(rows):
        rows = widen(rows)
        _, exponent = np.frexp(np.abs(rows).max(axis=1, initial=0))
        scaled = np.ldexp(rows, -exponent[:, None])
        return np.ldexp(np.square(scaled).sum(axis=1), 2 * exponent)

    return by_rows(kernel)


@correct("sum_of_squares", "float32", "float64", "int32", "uint64")
def squares_by_dot(rng):
    """The dot product of each row with itself."""

    def kernel(rows):
        rows = widen(rows)
        return np.vecdot(rows, rows)

    return by_rows(kernel)


@correct("sum_of_squares", "float16", "float64", "int16", "uint8")
def squares_axis_by_axis(rng):
    """Squares once, then sums one axis at a time from the last."""

    def evaluate(x, axes):
        return chain(lambda rows: butterfly(np.add, rows, 0), np.square(widen(x)), axes[::-1])

    return by_axes(evaluate)


@correct("sum_of_squares", "float16", "bfloat16", "float32")
def squares_in_wider_accumulator(rng):
    """In float64, where squares that would underflow float32 still add up."""
    return by_rows(lambda rows: np.square(rows.astype(np.float64)).sum(axis=1))
