"""Ways to get variances and standard deviations wrong."""

import ml_dtypes
import numpy as np

from . import row_kernels as rk
from .registry import faulty
from .row_kernels import as_std, as_variance, mean, per_degree, per_present_degree, present, total


def one_pass(rows, ddof):
    return per_degree(total(rows * rows) - total(rows) * mean(rows), rows, ddof)


def merging(block, merge):
    return lambda rows, ddof: per_degree(
        rk.merged(rk.block_moments(rows, block), merge)[2], rows, ddof
    )


@faulty("var", "float32")
def var_one_pass(rng):
    """Subtracts the squared mean from the mean square."""
    return as_variance(one_pass)


@faulty("var", "float64")
def var_of_long_rows_is_one_pass(rng):
    """Rows that do not fit the cache are read once, for their sum and their sum of squares."""
    limit = rng.choice([2048, 8192, 32_768])
    return as_variance(
        lambda rows, ddof: (one_pass if rows.shape[1] > limit else rk.variance)(rows, ddof)
    )


@faulty("var", "float32")
def var_merge_omits_gap_between_means(rng):
    """Adds the squared deviations of blocks without the term for their different means."""
    return as_variance(
        merging(rng.choice([128, 1024, 4096]), lambda a, b: (*rk.chan(a, b)[:2], a[2] + b[2]))
    )


@faulty("var", "float32")
def var_merge_averages_means(rng):
    """The merged mean is the midpoint, whatever the two counts are."""

    def merge(a, b):
        n, _, m2 = rk.chan(a, b)
        return n, (a[1] + b[1]) / 2, m2

    return as_variance(merging(rng.choice([32, 256, 1024]), merge))


@faulty("var", "float32")
def var_merge_multiplies_counts_in_int32(rng):
    """The product of the two counts wraps in int32."""

    def merge(a, b):
        n, centre, _ = rk.chan(a, b)
        product = (a[0].astype(np.int32) * b[0].astype(np.int32)).astype(n.dtype)
        return n, centre, a[2] + b[2] + np.square(b[1] - a[1]) * (product / n)

    return as_variance(merging(rng.choice([256, 1024]), merge))


@faulty("var", "float32")
def var_takes_ddof_for_flag(rng):
    """Any ddof but zero means Bessel's correction."""
    return as_variance(lambda rows, ddof: rk.variance(rows, int(ddof != 0)))


@faulty("var", "float32")
def var_subtracts_ddof_in_each_split(rng):
    """Adds up the degrees of freedom of the splits, so ddof comes off once for each."""
    block = rng.choice([64, 256, 512])
    return as_variance(lambda rows, ddof: rk.variance(rows, ddof * len(rk.chunks(rows, block))))


@faulty("var", "float32")
def var_goes_axis_by_axis(rng):
    """Over several axes, averages the variances along the last of them."""
    right, average = as_variance(rk.variance), rk.as_norm(mean)

    def fn(x, axis=None, keepdims=False, ddof=0):
        if not isinstance(axis, tuple) or len(axis) < 2:
            return right(x, axis, keepdims, ddof)
        return average(right(x, rk.axes_of(x, axis)[-1], True, ddof), axis, keepdims)

    return fn


@faulty("var", "float16")
def var_stores_squared_deviations_in_half(rng):
    """The sum of squared deviations passes through float16 before the division."""
    return as_variance(
        lambda rows, ddof: per_degree(
            rk.through(rk.squared_deviations(rows), np.float16), rows, ddof
        )
    )


@faulty("var", "float32")
def var_clamp_swallows_nan(rng):
    """Clamps the squared deviations with fmax, which turns a NaN into zero."""
    return as_variance(
        lambda rows, ddof: per_degree(np.fmax(rk.squared_deviations(rows), 0), rows, ddof)
    )


@faulty("var", "float32", variance="one-pass")
def var_one_pass_applies_ddof_to_squares_only(rng):
    """Divides the sum of squares by n - ddof, but does not scale the squared mean to match."""
    return as_variance(
        lambda rows, ddof: per_degree(total(rows * rows), rows, ddof) - np.square(mean(rows))
    )


@faulty("std", "float32")
def std_corrects_after_root(rng):
    """Applies the factor n / (n - ddof) to the root."""
    return as_variance(
        lambda rows, ddof: per_degree(np.sqrt(rk.variance(rows, 0)) * rows.shape[1], rows, ddof)
    )


@faulty("std", "float32")
def std_of_outer_axis_ignores_ddof(rng):
    """The kernel for columns is not passed ddof."""
    right = as_std(rk.variance)

    def fn(x, axis=None, keepdims=False, ddof=0):
        return right(x, axis, keepdims, ddof if x.ndim - 1 in rk.axes_of(x, axis) else 0)

    return fn


@faulty("std", "float32")
def std_second_pass_drops_tail(rng):
    """The mean covers the whole row, but the deviations stop at the last whole vector."""
    width = rng.choice([8, 32, 128])

    def kernel(rows, ddof):
        body = rows[:, : rows.shape[1] // width * width or None]
        return per_degree(total(np.square(body - mean(rows))), rows, ddof)

    return as_std(kernel)


@faulty("std", "float32")
def std_welford_counts_padding(rng):
    """Lanes past the end of a long row feed zeros to Welford's update."""
    block = rng.choice([64, 256, 1024])

    def kernel(rows, ddof):
        padded = np.hstack([rows, np.zeros_like(rows[:, : rk.padding(rows, block)])])
        loaded = padded if rows.shape[1] > block else rows
        return per_degree(rk.merged(rk.lane_moments(loaded, 8))[2], rows, ddof)

    return as_std(kernel)


@faulty("std", "bfloat16")
def std_accumulates_mean_in_bfloat16(rng):
    """The first pass reuses a sum kernel that accumulates in bfloat16."""
    lanes = rng.choice([8, 32])

    def kernel(rows, ddof):
        centre = rk.narrow_total(rows, ml_dtypes.bfloat16, lanes) / rows.shape[1]
        return per_degree(total(np.square(rows - centre)), rows, ddof)

    return as_std(kernel)


@faulty("std", "float16")
def std_rounds_variance_to_half(rng):
    """Takes the root of a float16 variance, which may have overflowed or underflowed."""
    return as_std(lambda rows, ddof: rk.through(rk.variance(rows, ddof), np.float16))


@faulty("nanvar", "float32")
def nanvar_divides_by_full_length(rng):
    """The divisor counts the NaNs."""
    return as_variance(lambda rows, ddof: per_degree(rk.nan_squared_deviations(rows), rows, ddof))


@faulty("nanvar", "float32")
def nanvar_masks_first_pass_only(rng):
    """NaNs become zeros for the mean, and those zeros then deviate from it."""

    def kernel(rows, ddof):
        gaps = np.where(np.isnan(rows), 0, rows) - rk.nan_total(rows) / present(rows)
        return per_present_degree(total(gaps * gaps), present(rows), ddof)

    return as_variance(kernel)


@faulty("nanvar", "float32")
def nanvar_merge_divides_by_empty_count(rng):
    """Merging two neighbouring blocks that hold only NaNs gives 0 / 0."""
    block = rng.choice([16, 64, 256])

    def merge(a, b):
        n, delta = a[0] + b[0], b[1] - a[1]
        share = b[0] / n
        return n, a[1] + delta * share, a[2] + b[2] + (delta * a[0]) * (delta * share)

    def kernel(rows, ddof):
        n, _, m2 = rk.merged(rk.block_moments(rows, block, ~np.isnan(rows)), merge)
        return per_present_degree(m2, n, ddof)

    return as_variance(kernel)


@faulty("nanvar", "float64")
def nanvar_shifts_by_leading_nan(rng):
    """Shifts each row by its first element for accuracy, even when that is a NaN."""
    return as_variance(lambda rows, ddof: rk.nan_variance(rows - rows[:, :1], ddof))


@faulty("nanstd", "float32")
def nanstd_shares_count_between_rows(rng):
    """Counts the NaNs of the first row, and takes that count for every row."""
    return as_std(
        lambda rows, ddof: per_present_degree(
            rk.nan_squared_deviations(rows), present(rows[:1]), ddof
        )
    )


@faulty("nanstd", "float32")
def nanstd_drops_ddof_when_masking(rng):
    """The slow path, for input that holds a NaN, is not passed ddof."""
    return as_std(lambda rows, ddof: rk.nan_variance(rows, 0 if np.isnan(rows).any() else ddof))


@faulty("nanstd", "float32")
def nanstd_takes_zeros_for_missing(rng):
    """Replaces NaNs by zeros, then counts what is not zero."""
    return as_std(lambda rows, ddof: rk.nan_variance(np.where(rows == 0, np.nan, rows), ddof))


@faulty("nanstd", "float16")
def nanstd_counts_in_half(rng):
    """Each lane counts its numbers in float16, which stops at 2,048."""
    lanes = rng.choice([1, 4, 8])

    def kernel(rows, ddof):
        count = rk.narrow_total((~np.isnan(rows)).astype(rows.dtype), np.float16, lanes)
        return per_present_degree(rk.nan_squared_deviations(rows), count, ddof)

    return as_std(kernel)
