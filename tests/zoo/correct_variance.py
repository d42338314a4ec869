"""Variances and standard deviations that are right under their contracts."""

import numpy as np

from . import row_kernels as rk
from .registry import correct
from .row_kernels import FLOATS, NARROW, as_std, as_variance, mean, merged, per_degree, total


@correct("var", *FLOATS)
def var_two_passes(rng):
    """The mean, then a pairwise sum of squared deviations."""
    return as_variance(rk.variance)


@correct("var", *FLOATS)
def var_welford_lanes(rng):
    """Welford's update in each lane, and Chan's merge across lanes."""
    count = rng.choice([8, 32, 100])
    return as_variance(
        lambda rows, ddof: per_degree(merged(rk.lane_moments(rows, count))[2], rows, ddof)
    )


@correct("var", *FLOATS)
def var_corrected_two_passes(rng):
    """Takes the error of the mean out again, by the sum of the deviations."""

    def kernel(rows, ddof):
        gaps = rows - mean(rows)
        m2 = total(gaps * gaps) - total(gaps) * mean(gaps)
        return per_degree(np.maximum(m2, 0), rows, ddof)

    return as_variance(kernel)


@correct("var", "float32", "float64", variance="one-pass")
def var_declared_one_pass(rng):
    """Subtracts the squared mean from the mean square, as its contract says."""

    def kernel(rows, ddof):
        return per_degree(np.maximum(total(rows * rows) - total(rows) * mean(rows), 0), rows, ddof)

    return as_variance(kernel)


@correct("std", *FLOATS)
def std_chan_blocks(rng):
    """Two passes within each block, and Chan's merge across blocks."""
    block = rng.choice([8, 100, 1024])
    return as_std(
        lambda rows, ddof: per_degree(merged(rk.block_moments(rows, block))[2], rows, ddof)
    )


@correct("std", *FLOATS)
def std_within_and_between_blocks(rng):
    """Adds the scatter of the block means to the scatter within the blocks."""
    block = rng.choice([16, 64, 500])

    def kernel(rows, ddof):
        n, centres, m2 = rk.block_moments(rows, block)
        between = n * np.square(centres - total(n * centres) / total(n))
        return per_degree(total(m2) + total(between), rows, ddof)

    return as_std(kernel)


@correct("std", *NARROW)
def std_in_double(rng):
    """Two passes, left to right, in float64."""
    return as_std(lambda rows, ddof: rk.variance(rows.astype(np.float64), ddof, rk.left_to_right))


@correct("nanvar", *FLOATS)
def nanvar_masked_two_passes(rng):
    """Two passes that both leave out the NaNs."""
    return as_variance(rk.nan_variance)


@correct("nanvar", *FLOATS)
def nanvar_chan_blocks(rng):
    """Merges blocks that each count their own numbers."""
    block = rng.choice([4, 32, 256])

    def kernel(rows, ddof):
        n, _, m2 = merged(rk.block_moments(rows, block, ~np.isnan(rows)))
        return rk.per_present_degree(m2, n, ddof)

    return as_variance(kernel)


@correct("nanstd", *FLOATS)
def nanstd_welford_lanes(rng):
    """Welford's update, which a lane skips at a NaN."""
    count = rng.choice([4, 16, 64])

    def kernel(rows, ddof):
        n, _, m2 = merged(rk.lane_moments(rows, count, ~np.isnan(rows)))
        return rk.per_present_degree(m2, n, ddof)

    return as_std(kernel)


@correct("nanstd", *NARROW)
def nanstd_in_double(rng):
    """Two masked passes in float64."""
    return as_std(lambda rows, ddof: rk.nan_variance(rows.astype(np.float64), ddof))
