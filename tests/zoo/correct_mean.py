"""Means that are right under the default contract."""

import numpy as np

from .plumbing import FLOATS, blocks, by_axes, by_rows, chain, in_lanes, pairwise, sequential, widen
from .registry import correct


def count(rows):
    return rows.dtype.type(rows.shape[1])


def sum_times_reciprocal(rows):
    # With no terms this is 0 * inf, the NaN that an empty mean should be.
    return sequential(np.add, rows, 0) * (1 / count(rows))


@correct("mean", *FLOATS)
def mean_by_division(rng):
    """Sums in lanes and divides once."""
    lanes = rng.choice([1, 4, 16])

    def kernel(rows):
        rows = widen(rows)
        return in_lanes(np.add, rows, lanes, 0) / count(rows)

    return by_rows(kernel)


@correct("mean", "float16", "float32", "float64")
def mean_by_reciprocal(rng):
    """Multiplies the sum by a rounded 1 / n."""
    return by_rows(lambda rows: sum_times_reciprocal(widen(rows)))


@correct("mean", *FLOATS)
def mean_prescaled(rng):
    """Multiplies each term by a rounded 1 / n before adding, so tiny terms underflow."""

    def kernel(rows):
        if rows.shape[1] == 0:
            return np.full(len(rows), np.nan)
        rows = widen(rows)
        return sequential(np.add, rows * (1 / count(rows)), 0)

    return by_rows(kernel)


@correct("mean", "bfloat16", "float32", "float64")
def mean_of_means(rng):
    """One axis at a time, in any order, each with its own rounded reciprocal."""
    return by_axes(
        lambda x, axes: chain(sum_times_reciprocal, widen(x), rng.sample(axes, len(axes)))
    )


@correct("mean", "float16", "float32", "float64")
def mean_of_block_shares(rng):
    """Each block divides its own sum by the whole count, and the shares are added."""
    size = rng.choice([2, 32, 256])

    def kernel(rows):
        rows = widen(rows)
        return pairwise(np.add, blocks(rows, size, 0).sum(axis=2) / count(rows), 0)

    return by_rows(kernel)


@correct("mean", "float16", "bfloat16", "float32")
def mean_in_wider_accumulator(rng):
    """In float64, where the sum cannot overflow."""
    return by_rows(lambda rows: rows.astype(np.float64).sum(axis=1) / rows.shape[1])
