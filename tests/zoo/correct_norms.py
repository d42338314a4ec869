"""Vector norms, RMS norms and layer norms that are right under the default contract."""

import numpy as np

from . import row_kernels as rk
from .registry import correct
from .row_kernels import FLOATS, NARROW, as_layer_norm, as_norm, as_rms_norm, mean, peak, total


@correct("l1_norm", *FLOATS)
def l1_norm_in_lanes(rng):
    """Each lane adds magnitudes, and a tree joins the lanes."""
    lanes = rng.choice([4, 32, 256])
    return as_norm(lambda rows: rk.by_lanes(np.abs(rows), lanes))


@correct("l1_norm", *FLOATS)
def l1_norm_by_signs(rng):
    """The sum of the positive terms less the sum of the negative ones."""
    return as_norm(lambda rows: total(np.maximum(rows, 0)) - total(np.minimum(rows, 0)))


@correct("l2_norm", *FLOATS)
def l2_norm_root_of_tree(rng):
    """The root of a binary tree of squares."""
    return as_norm(lambda rows: np.sqrt(rk.tree(rows * rows)))


@correct("l2_norm", *FLOATS)
def l2_norm_scaled_by_largest(rng):
    """Divides by the largest magnitude first, so that no square overflows."""

    def kernel(rows):
        scale = rk.finite_or_zero(peak(np.abs(rows)))
        scale[scale == 0] = 1
        return scale * np.sqrt(total(np.square(rows / scale)))

    return as_norm(kernel)


@correct("l2_norm", *FLOATS)
def l2_norm_of_block_norms(rng):
    """The norm of the norms of blocks."""
    block = rng.choice([16, 100, 1024])

    def kernel(rows):
        norms = np.sqrt(np.square(rk.tiles(rows, block)).sum(axis=2))
        return np.sqrt(total(norms * norms))

    return as_norm(kernel)


@correct("l2_norm", *NARROW)
def l2_norm_in_double(rng):
    """Adds the squares left to right in float64."""
    return as_norm(lambda rows: np.sqrt(rk.left_to_right(np.square(rows, dtype=np.float64))))


@correct("rms_norm", *FLOATS)
def rms_norm_divides_by_root(rng):
    """The definition, with no weight."""
    return rk.as_unweighted(rk.rms_norm)


@correct("rms_norm", *FLOATS)
def rms_norm_by_rsqrt(rng):
    """Sums in lanes, and multiplies by the reciprocals of the length and of the root."""
    lanes = rng.choice([8, 32, 1024])

    def kernel(rows, eps):
        return rows * (1 / np.sqrt(rk.by_lanes(rows * rows, lanes) * (1 / rows.shape[1]) + eps))

    return as_rms_norm(kernel)


@correct("rms_norm", *NARROW)
def rms_norm_in_double(rng):
    """Works in float64, the weight included."""
    return as_rms_norm(lambda rows, eps: rk.rms_norm(rows.astype(np.float64), eps))


@correct("layer_norm", *FLOATS)
def layer_norm_two_passes(rng):
    """The mean, then the squared deviations, both by binary trees."""
    return as_layer_norm(lambda rows, eps: rk.layer_norm(rows, eps, rk.tree))


@correct("layer_norm", *FLOATS)
def layer_norm_welford_lanes(rng):
    """Welford's update in each lane, Chan's merge across them, and a reciprocal root."""
    count = rng.choice([4, 16, 64])

    def kernel(rows, eps):
        n, centre, m2 = rk.merged(rk.lane_moments(rows, count))
        return (rows - centre) * (1 / np.sqrt(m2 / n + eps))

    return as_layer_norm(kernel)


@correct("layer_norm", *FLOATS)
def layer_norm_centres_twice(rng):
    """Subtracts the mean of the deviations as well, and has no parameters."""
    return rk.as_unweighted(lambda rows, eps: rk.layer_norm(rows - mean(rows), eps))


@correct("layer_norm", *NARROW)
def layer_norm_folded_in_double(rng):
    """Folds the statistics into one scale and one offset, in float64."""

    def kernel(rows, eps):
        rows = rows.astype(np.float64)
        scale = 1 / np.sqrt(rk.variance(rows, 0) + eps)
        return rows * scale - mean(rows) * scale

    return as_layer_norm(kernel)
