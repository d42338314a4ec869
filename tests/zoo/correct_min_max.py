"""Minima and maxima that are right under the default contract.

That contract lets an empty reduction raise or give the identity, and both happen here.
"""

import numpy as np

from .plumbing import (
    FLOATS,
    butterfly,
    by_axes,
    by_rows,
    chain,
    in_lanes,
    is_float,
    limits,
    normalise_axes,
    pairwise,
    result_shape,
    same_result,
    sequential,
    shuffler,
    unsigned_bits,
    widen,
)
from .registry import correct


def refuse_empty(rows):
    if rows.shape[1] == 0:
        raise ValueError("nothing to compare")


def ordered_keys(bits):
    """Map sign-and-magnitude floats, viewed as signed integers, to integer order, or back."""
    return bits ^ ((bits >> (8 * bits.itemsize - 1)) & np.iinfo(bits.dtype).max)


def extreme_by_keys(ufunc, rows):
    refuse_empty(rows)
    best = ufunc.reduce(ordered_keys(rows.view(f"i{rows.itemsize}")), axis=1)
    extreme = ordered_keys(best).view(rows.dtype)
    # A NaN's key is at either end of the order, depending on its sign.
    extreme[np.isnan(rows).any(axis=1)] = np.nan
    return extreme


@correct("max", "float16", "float32", "int16", "uint64")
def max_by_sort(rng):
    """The last of the sorted row, which is where NaN sorts."""

    def kernel(rows):
        refuse_empty(rows)
        return np.sort(widen(rows), axis=1)[:, -1]

    return by_rows(kernel, same_result)


@correct("min", "bfloat16", "float64", "int64")
def min_by_sort(rng):
    """The first of the sorted row, unless the last is NaN."""

    def kernel(rows):
        refuse_empty(rows)
        ordered = np.sort(widen(rows), axis=1)
        return np.where(np.isnan(ordered[:, -1]), ordered[:, -1], ordered[:, 0])

    return by_rows(kernel, same_result)


@correct("max", "float32", "float64", "int8", "bool")
def max_by_argmax(rng):
    """Gathers at the index of the maximum, and gives a NumPy scalar for a 0-d result."""
    general = by_rows(lambda rows: rows[np.arange(len(rows)), rows.argmax(axis=1)], same_result)
    return lambda x, axis=None, keepdims=False: general(x, axis, keepdims)[()]


@correct("max", *FLOATS)
def max_by_integer_keys(rng):
    """Compares bit patterns, so +0 beats -0."""
    return by_rows(lambda rows: extreme_by_keys(np.maximum, rows), same_result)


@correct("min", *FLOATS)
def min_by_integer_keys(rng):
    """Compares bit patterns, so -0 beats +0."""
    return by_rows(lambda rows: extreme_by_keys(np.minimum, rows), same_result)


@correct("max", "bfloat16", "float32", "float64", "int32")
def max_by_select_in_any_order(rng):
    """Compare and select in another order on each call, so the sign of a zero varies."""
    shuffle = shuffler(rng)

    def larger(a, b):
        return np.where((a > b) | np.isnan(a), a, b)

    return by_rows(lambda rows: pairwise(larger, shuffle(rows), limits(rows.dtype)[0]), same_result)


@correct("min", "float16", "float32", "uint8", "bool")
def min_in_lanes(rng):
    """SIMD lanes, padded with the identity."""
    lanes = rng.choice([4, 8, 16, 64])
    return by_rows(
        lambda rows: in_lanes(np.minimum, rows, lanes, limits(rows.dtype)[1]), same_result
    )


@correct("min", "float32", "int8", "int64", "uint32")
def min_by_mirrored_max(rng):
    """The maximum of the negated terms. Integers are complemented, as negation would overflow."""

    def kernel(rows):
        mirror = np.negative if is_float(rows.dtype) else np.invert
        return mirror(sequential(np.maximum, mirror(rows), limits(rows.dtype)[0]))

    return by_rows(kernel, same_result)


@correct("max", "float16", "float32", "float64")
def max_with_nan_flag(rng):
    """A maximum that skips NaN, and a flag that puts back a NaN with every bit set."""

    def kernel(rows):
        largest = rows.max(axis=1, initial=-np.inf, where=~np.isnan(rows))
        bits = unsigned_bits(largest)
        bits[np.isnan(rows).any(axis=1)] = np.iinfo(bits.dtype).max
        return largest

    return by_rows(kernel, same_result)


@correct("max", "uint8", "uint16")
def max_bit_by_bit(rng):
    """From the top bit down, keeps each bit that some term still reaches."""

    def kernel(rows):
        columns = np.ascontiguousarray(rows.T)
        largest = np.zeros(len(rows), rows.dtype)
        for bit in reversed(range(8 * rows.itemsize)):
            trial = largest | (1 << bit)
            largest = np.where((columns >= trial).any(axis=0), trial, largest)
        return largest

    return by_rows(kernel, same_result)


@correct("min", "bfloat16", "float64", "int16", "uint64")
def min_axis_by_axis_or_view(rng):
    """One axis at a time, or a view of the input when every reduced axis has length one."""

    def kernel(rows):
        return butterfly(np.minimum, rows, limits(rows.dtype)[1])

    general = by_axes(lambda x, axes: chain(kernel, x, axes), same_result)

    def reduce(x, axis=None, keepdims=False):
        axes = normalise_axes(axis, x.ndim)
        if all(x.shape[a] == 1 for a in axes):
            return x.reshape(result_shape(x.shape, axes, keepdims))
        return general(x, axis, keepdims)

    return reduce
