"""Right implementations of reductions that skip NaN."""

import numpy as np

from . import rowwise as rw
from .registry import correct


def first_number_equal_to(rows, best):
    if np.isnan(best).any():
        raise ValueError("a row holds only NaN")
    return (rows == best[:, None]).argmax(1)


@correct("nansum", *rw.FLOATS)
def nansum_in_lanes(rng):
    """NaN is cleared on load, and never in a partial sum."""
    lanes = rw.power_of_two(rng, 4, 64)
    return rw.arithmetic(
        "sum", lambda rows: rw.tiles(rw.without_nan(rows, 0), lanes, 0).sum(1).sum(1)
    )


@correct("nanprod", *rw.FLOATS)
def nanprod_by_predicate(rng):
    """A multiplication that is skipped for NaN."""
    return rw.arithmetic("prod", lambda rows: np.prod(rows, 1, where=rows == rows))


@correct("nanmean", *rw.FLOATS)
def nanmean_by_block_sums_and_counts(rng):
    """Each block reports a sum and an integer count."""
    block = rng.randint(8, 4000)

    def kernel(rows):
        blocks = rw.tiles(rows, block, np.nan)
        return np.nansum(blocks, 2).sum(1) / rw.present(blocks).sum(1)

    return rw.arithmetic("mean", kernel)


@correct("nanmin", *rw.FLOATS)
def nanmin_by_sort(rng):
    """NaN sorts last."""
    return rw.arithmetic("min", lambda rows: np.sort(rows, 1).take(0, 1))


@correct("nanmax", *rw.FLOATS)
def nanmax_with_seen_flag(rng):
    """NaN becomes the identity, and a flag records whether there was a number."""

    def kernel(rows):
        return np.where(rw.present(rows) > 0, rw.without_nan(rows, -np.inf).max(1), np.nan)

    return rw.arithmetic("max", kernel)


@correct("sum", "float16", "float32", nan="ignore")
def nan_ignoring_sum_in_blocks(rng):
    """Blocks skip NaN, and their totals are added plainly."""
    block = rng.randint(8, 4000)
    return rw.arithmetic("sum", lambda rows: np.nansum(rw.tiles(rows, block, 0), 2).sum(1))


@correct("nanargmax", *rw.FLOATS)
def nanargmax_in_two_passes(rng):
    """Find the greatest number, then search for it."""

    def kernel(rows):
        best = np.where(rw.present(rows) > 0, rw.without_nan(rows, -np.inf).max(1), np.nan)
        return first_number_equal_to(rows, best)

    return rw.indexing(kernel)


@correct("nanargmin", *rw.FLOATS)
def nanargmin_by_sort(rng):
    """Sort for the least number, then search for it."""
    return rw.indexing(lambda rows: first_number_equal_to(rows, np.sort(rows, 1)[:, 0]))


@correct("nancumsum", *rw.FLOATS)
def nancumsum_in_blocks(rng):
    """A two-level scan of the terms with NaN cleared."""
    block = rng.randint(8, 2000)
    return rw.scanning("cumsum", lambda rows: rw.block_scan("sum", rw.without_nan(rows, 0), block))


@correct("nancumprod", *rw.FLOATS)
def nancumprod_by_doubling(rng):
    """The Hillis-Steele scan, with 1 for NaN."""
    return rw.scanning("cumprod", lambda rows: rw.doubling_scan("prod", rw.without_nan(rows, 1)))
