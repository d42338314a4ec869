"""Softmaxes and log-softmaxes that are right under the default contract."""

import numpy as np

from . import row_kernels as rk
from .registry import correct
from .row_kernels import FLOATS, LOG2_E, NARROW, as_softmax, finite_or_zero, peak, total


def online_lanes(rows, count):
    """The maximum and the shifted sum, from lanes that rescale as their maxima rise."""
    loads = rk.steps(rows, count, -np.inf)
    top, mass = np.full_like(loads[0], -np.inf), np.zeros_like(loads[0])
    for values in loads:
        risen = np.maximum(top, values)
        shift = finite_or_zero(risen)
        top, mass = risen, mass * np.exp(top - shift) + np.exp(values - shift)
    return peak(top), total(mass * np.exp(top - peak(top)))


@correct("softmax", *FLOATS)
def softmax_three_passes(rng):
    """The maximum, a pairwise sum of shifted exponentials, then a division."""
    return as_softmax(rk.softmax)


@correct("softmax", *FLOATS)
def softmax_online_lanes(rng):
    """Each lane keeps a running maximum and a rescaled sum, and the lanes merge at the end."""
    count = rng.choice([4, 16, 50])

    def kernel(rows):
        top, mass = online_lanes(rows, count)
        return np.exp(rows - top) / mass

    return as_softmax(kernel)


@correct("softmax", *FLOATS)
def softmax_exp2_and_reciprocal(rng):
    """Scales the shifted logits by log2(e) for exp2, and multiplies by the sum's reciprocal."""
    lanes = rng.choice([8, 32, 128])

    def kernel(rows):
        terms = np.exp2((rows - peak(rows)) * LOG2_E)
        return terms * (1 / rk.by_lanes(terms, lanes))

    return as_softmax(kernel)


@correct("softmax", *FLOATS)
def softmax_rescales_stored_blocks(rng):
    """Stores exponentials shifted by their block's maximum, then corrects each block."""
    block = rng.choice([16, 128, 1024])

    def kernel(rows):
        blocks = rk.tiles(rows, block, -np.inf)
        tops = peak(blocks)
        terms = np.exp(blocks - finite_or_zero(tops))
        scale = np.exp(tops - tops.max(axis=1, keepdims=True))
        mass = (total(terms) * scale).sum(axis=1, keepdims=True)
        return (terms * (scale / mass)).reshape(len(rows), -1)[:, : rows.shape[1]]

    return as_softmax(kernel)


@correct("softmax", *NARROW)
def softmax_in_double(rng):
    """Works in float64 throughout."""
    return as_softmax(lambda rows: rk.softmax(rows.astype(np.float64)))


@correct("softmax", "float32", "float64")
def softmax_as_exp_of_log_softmax(rng):
    """Exponentiates the log-softmax."""
    return as_softmax(lambda rows: np.exp(rk.log_softmax(rows)))


@correct("log_softmax", *FLOATS)
def log_softmax_shifted_tree(rng):
    """Subtracts the maximum, then the logarithm of a binary tree of exponentials."""
    return as_softmax(lambda rows: rk.log_softmax(rows, rk.tree))


@correct("log_softmax", *FLOATS)
def log_softmax_online_lanes(rng):
    """Finds the maximum and the sum in one pass, and subtracts them one after the other."""
    count = rng.choice([3, 8, 32])

    def kernel(rows):
        top, mass = online_lanes(rows, count)
        return (rows - top) - np.log(mass)

    return as_softmax(kernel)


@correct("log_softmax", *FLOATS)
def log_softmax_in_base_two(rng):
    """Uses exp2 and log2, and sums left to right."""

    def kernel(rows):
        shifted = rows - peak(rows)
        return shifted - np.log2(rk.left_to_right(np.exp2(shifted * LOG2_E))) / LOG2_E

    return as_softmax(kernel)


@correct("log_softmax", *FLOATS)
def log_softmax_by_log1p(rng):
    """Takes the largest term, which is one, out of the sum and uses log1p."""

    def kernel(rows):
        shifted = rows - peak(rows)
        terms = np.exp(shifted)
        terms[np.arange(len(rows)), rows.argmax(axis=1)] -= 1
        return shifted - np.log1p(total(terms))

    return as_softmax(kernel)
