"""Right implementations of cumulative ops."""

import numpy as np

from . import rowwise as rw
from .registry import correct


def blelloch(op, rows):
    """An exclusive scan by up-sweep and down-sweep, joined to the terms."""
    join, unit, (m, n) = rw.UFUNCS[op], rw.identity(op, rows.dtype), rows.shape
    levels = (n - 1).bit_length()
    tree = np.full((m, 2**levels), unit)
    tree[:, :n] = rows
    halves = [
        (tree[:, 2**k - 1 :: 2 ** (k + 1)], tree[:, 2 ** (k + 1) - 1 :: 2 ** (k + 1)])
        for k in range(levels)
    ]
    for left, right in halves:
        right[...] = join(left, right)
    tree[:, -1] = unit
    for left, right in reversed(halves):
        left[...], right[...] = right.copy(), join(right, left)
    return join(tree[:, :n], rows)


def odd_even(op, rows):
    """Scan the joined pairs, then fill in the even places."""
    if rows.shape[1] < 2:
        return rows
    join, result = rw.UFUNCS[op], rows.copy()
    result[:, 1::2] = odd_even(op, join(rows[:, :-1:2], rows[:, 1::2]))
    result[:, 2::2] = join(result[:, 1:-1:2], rows[:, 2::2])
    return result


def multilevel(op, rows, block):
    def carries(totals):
        return rw.shifted(multilevel(op, totals, block), rw.identity(op, rows.dtype))

    return rw.block_scan(op, rows, block, carries)


@correct("cumsum", *rw.FLOATS, *rw.INTEGERS, "bool")
def cumsum_by_doubling(rng):
    """The Hillis-Steele scan."""
    return rw.scanning("cumsum", lambda rows: rw.doubling_scan("sum", rows))


@correct("cumsum", *rw.FLOATS, "int32")
def cumsum_by_two_sweeps(rng):
    """Blelloch's scan."""
    return rw.scanning("cumsum", lambda rows: blelloch("sum", rows))


@correct("cumsum", *rw.FLOATS, "uint8", "int64")
def cumsum_in_levels(rng):
    """Blocks, blocks of their totals, and so on."""
    block = rw.power_of_two(rng, 8, 256)
    return rw.scanning("cumsum", lambda rows: multilevel("sum", rows, block))


@correct("cumsum", "float16", "bfloat16", accumulator="native")
def cumsum_native_sequential(rng):
    """Each output is the previous output plus a term."""

    def fn(x, axis):
        with np.errstate(all="ignore"):
            return rw.running("sum", np.atleast_1d(x), axis)

    return fn


@correct("cumsum", "float16", "float32", "float64", "int16")
def cumsum_with_dtype_and_out(rng):
    """Cast, scan in blocks, store."""
    block = rng.randint(16, 2000)
    scan = rw.scanning("cumsum", lambda rows: rw.block_scan("sum", rows, block))

    def fn(x, axis, dtype=None, out=None):
        with np.errstate(all="ignore"):
            result = scan(x, axis) if dtype is None else scan(x.astype(dtype), axis).astype(dtype)
        return rw.deliver(result, out)

    return fn


@correct("cumprod", *rw.FLOATS, *rw.INTEGERS)
def cumprod_by_odd_even_recursion(rng):
    """The Ladner-Fischer scan."""
    return rw.scanning("cumprod", lambda rows: odd_even("prod", rows))


@correct("cumprod", "float16", "float32", "int32")
def cumprod_in_blocks(rng):
    """Scan each block, then multiply by the product of the blocks before."""
    block = rng.randint(4, 1000)
    return rw.scanning("cumprod", lambda rows: rw.block_scan("prod", rows, block))


@correct("cummax", *rw.FLOATS, *rw.INTEGERS, "bool")
def cummax_in_levels(rng):
    """Blocks, blocks of their maxima, and so on."""
    block = rng.randint(4, 100)
    return rw.scanning("cummax", lambda rows: multilevel("max", rows, block))


@correct("cummin", *rw.FLOATS, *rw.INTEGERS)
def cummin_by_two_sweeps(rng):
    """Blelloch's scan."""
    return rw.scanning("cummin", lambda rows: blelloch("min", rows))


@correct("logcumsumexp", *rw.FLOATS)
def logcumsumexp_by_odd_even_recursion(rng):
    """The Ladner-Fischer scan of logaddexp."""
    return rw.scanning("logcumsumexp", lambda rows: odd_even("logsumexp", rows))


@correct("logcumsumexp", *rw.FLOATS)
def logcumsumexp_online(rng):
    """A scan of (maximum, scaled sum) pairs, with one logarithm at the end."""

    def rescale(top, new_top):
        return np.exp(np.where(top == new_top, 0, top - new_top))

    def kernel(rows):
        top, total, offset = rows.copy(), np.ones_like(rows), 1
        while offset < rows.shape[1]:
            early, late = np.s_[:, :-offset], np.s_[:, offset:]
            new_top = np.maximum(top[early], top[late])
            carried = total[early] * rescale(top[early], new_top)
            total[late] = carried + total[late] * rescale(top[late], new_top)
            top[late] = new_top
            offset *= 2
        return top + np.log(total)

    return rw.scanning("logcumsumexp", kernel)
