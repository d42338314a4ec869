"""Log-sum-exps that are right under the default contract."""

import math

import numpy as np

from .plumbing import (
    FLOATS,
    blocks,
    by_axes,
    by_rows,
    chain,
    pairwise,
    sequential,
    shuffler,
    split,
    widen,
)
from .registry import correct


def finite_or_zero(peak):
    """Shifting by an infinity would give inf - inf. Unshifted, such terms come out right."""
    return np.where(np.isfinite(peak), peak, 0)


def shift_for(terms):
    return finite_or_zero(terms.max(axis=-1, initial=-np.inf))


def max_shifted(terms):
    shift = shift_for(terms)
    return shift + np.log(sequential(np.add, np.exp(terms - shift[..., None]), 0))


@correct("logsumexp", *FLOATS)
def logsumexp_max_shift(rng):
    """Two passes: the maximum, then the shifted exponentials left to right."""
    return by_rows(lambda rows: max_shifted(widen(rows)))


@correct("logsumexp", "float16", "float32", "float64")
def logsumexp_online(rng):
    """One pass: each lane rescales its running sum whenever its maximum rises."""
    parts = rng.choice([4, 16, 100])

    def kernel(rows):
        slices = split(widen(rows), parts, -np.inf)
        peak, total = np.full_like(slices[:, 0], -np.inf), np.zeros_like(slices[:, 0])
        for values in slices.swapaxes(0, 1):
            new_peak = np.maximum(peak, values)
            shift = finite_or_zero(new_peak)
            total = total * np.exp(peak - shift) + np.exp(values - shift)
            peak = new_peak
        shift = shift_for(peak)
        return shift + np.log((total * np.exp(peak - shift[:, None])).sum(axis=1))

    return by_rows(kernel)


@correct("logsumexp", "bfloat16", "float32", "float64")
def logsumexp_pairwise(rng):
    """A tree of logaddexp."""
    return by_rows(lambda rows: pairwise(np.logaddexp, widen(rows), -np.inf))


@correct("logsumexp", "float16", "float32", "float64")
def logsumexp_by_atomics(rng):
    """A chain of logaddexp, rounded at the result's magnitude, in another order on each call."""
    shuffle = shuffler(rng)
    return by_rows(lambda rows: sequential(np.logaddexp, shuffle(widen(rows)), -np.inf))


@correct("logsumexp", *FLOATS)
def logsumexp_log1p(rng):
    """Leaves one maximum out of the sum and uses log1p, which keeps results near zero accurate."""

    def kernel(rows):
        if rows.shape[1] == 0:
            return np.full(len(rows), -np.inf)
        rows = widen(rows)
        top = np.arange(len(rows)), rows.argmax(axis=1)
        peak = rows[top]
        others = np.exp(rows - peak[:, None])
        others[top] = 0
        return np.where(np.isfinite(peak), peak + np.log1p(others.sum(axis=1)), peak)

    return by_rows(kernel)


@correct("logsumexp", "bfloat16", "float32", "float64")
def logsumexp_base_two(rng):
    """With exp2 and log2. It shifts before changing base, or the largest inputs would overflow."""

    def kernel(rows):
        rows = widen(rows)
        shift = shift_for(rows)
        powers = np.exp2((rows - shift[:, None]) * math.log2(math.e))
        return shift + np.log2(powers.sum(axis=1)) * math.log(2)

    return by_rows(kernel)


@correct("logsumexp", "float16", "float32", "float64")
def logsumexp_blocked(rng):
    """The log-sum-exp of each block's log-sum-exp."""
    size = rng.choice([5, 32, 128, 1024])
    return by_rows(lambda rows: max_shifted(max_shifted(blocks(widen(rows), size, -np.inf))))


@correct("logsumexp", "bfloat16", "float32", "float64")
def logsumexp_axis_by_axis(rng):
    """One axis at a time, in any order."""
    return by_axes(lambda x, axes: chain(max_shifted, widen(x), rng.sample(axes, len(axes))))


@correct("logsumexp", "float16", "float32")
def logsumexp_shifting_only_if_needed(rng):
    """In float64, and unshifted where the maximum is small enough for that to be safe."""
    safe = rng.choice([1, 30, 500])

    def kernel(rows):
        rows = rows.astype(np.float64)
        shift = shift_for(rows)
        shift[np.abs(shift) < safe] = 0
        return shift + np.log(np.exp(rows - shift[:, None]).sum(axis=1))

    return by_rows(kernel)
