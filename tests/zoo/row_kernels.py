"""Parts for softmax, norm, variance and dot product specimens.

A kernel takes `rows`, a private C-ordered matrix of at least float32 with one row for each slice.
The `as_*` adapters give a kernel the signature of its op and round its result once.
"""

import math

import numpy as np

FLOATS = ("float16", "bfloat16", "float32", "float64")
NARROW = ("float16", "bfloat16", "float32")
LOG2_E = math.log2(math.e)

quietly = np.errstate(all="ignore")


def widen(x):
    return np.array(x, np.float64 if x.dtype == np.float64 else np.float32, order="C")


def axes_of(x, axis):
    if axis is None:
        return list(range(x.ndim))
    return sorted(a % x.ndim for a in (axis if isinstance(axis, tuple) else (axis,)))


def rows_of(x, axes):
    kept = [a for a in range(x.ndim) if a not in axes]
    shape = [math.prod(x.shape[a] for a in group) for group in (kept, axes)]
    return widen(x.transpose(kept + axes)).reshape(shape)


def reduced(values, x, axes, keepdims=False):
    shape = [1 if a in axes else n for a, n in enumerate(x.shape) if keepdims or a not in axes]
    return values.reshape(shape).astype(x.dtype)


def mapped(kernel, x, axis, *args):
    """Apply a kernel that gives one output for each input."""
    if x.size == 0:
        return np.empty(x.shape, x.dtype)
    out = kernel(rows_of(x, axes_of(x, axis)), *args)
    return np.moveaxis(out.reshape(np.moveaxis(x, axis, -1).shape), -1, axis).astype(x.dtype)


def as_norm(kernel):
    @quietly
    def fn(x, axis=None, keepdims=False):
        axes = axes_of(x, axis)
        return reduced(kernel(rows_of(x, axes)), x, axes, keepdims)

    return fn


def as_variance(kernel):
    @quietly
    def fn(x, axis=None, keepdims=False, ddof=0):
        axes = axes_of(x, axis)
        return reduced(kernel(rows_of(x, axes), ddof), x, axes, keepdims)

    return fn


def as_std(kernel):
    return as_variance(lambda rows, ddof: np.sqrt(kernel(rows, ddof)))


def as_softmax(kernel):
    @quietly
    def fn(x, axis):
        return mapped(kernel, x, axis)

    return fn


def as_unweighted(kernel):
    """`rms_norm` or `layer_norm` without parameters, from `kernel(rows, eps)`."""

    @quietly
    def fn(x, axis, eps):
        return mapped(kernel, x, axis, float(eps))

    return fn


def affine(normed, weight, bias):
    if weight is not None:
        normed = normed * widen(weight)
    return normed if bias is None else normed + widen(bias)


def as_layer_norm(kernel, epilogue=affine):
    @quietly
    def fn(x, axis, eps, weight=None, bias=None):
        return mapped(lambda rows: epilogue(kernel(rows, float(eps)), weight, bias), x, axis)

    return fn


def as_rms_norm(kernel, epilogue=affine):
    general = as_layer_norm(kernel, epilogue)

    def fn(x, axis, eps, weight=None):
        return general(x, axis, eps, weight)

    return fn


def as_vecdot(kernel):
    @quietly
    def fn(x, y, axis):
        axes = axes_of(x, axis)
        return reduced(kernel(rows_of(x, axes), rows_of(y, axes)), x, axes)

    return fn


def total(rows):
    return rows.sum(axis=-1, keepdims=True)


def mean(rows):
    return total(rows) / rows.shape[-1]


def peak(rows):
    return rows.max(axis=-1, keepdims=True, initial=-np.inf)


def finite_or_zero(values):
    return np.where(np.isfinite(values), values, 0)


def through(values, dtype):
    """Store `values` as `dtype` and load them again."""
    return values.astype(dtype).astype(values.dtype)


def padding(rows, block):
    """How many lanes of the last block lie past the end of a row."""
    return -rows.shape[-1] % block


def tiles(rows, block, fill=0):
    """Shape (rows, blocks, block). A short row is one short block, and an empty one is padding."""
    count, n = rows.shape
    block = max(min(block, n), 1)
    blocks = max(-(-n // block), 1)
    out = np.full((count, blocks * block), fill, rows.dtype)
    out[:, :n] = rows
    return out.reshape(count, blocks, block)


def steps(rows, count, fill=0):
    """Shape (steps, rows, lanes), with as many lanes as finish a row in `count` steps."""
    return tiles(rows, -(-rows.shape[1] // count), fill).swapaxes(0, 1)


def chunks(rows, block):
    return [rows[:, start : start + block] for start in range(0, max(rows.shape[1], 1), block)]


def left_to_right(rows):
    return np.cumsum(rows, axis=1)[:, -1:] if rows.shape[1] else total(rows)


def tree(rows):
    while rows.shape[1] > 2:
        pairs = tiles(rows, 2)
        rows = pairs[..., 0] + pairs[..., 1]
    return total(rows)


def by_lanes(rows, lanes):
    return tree(tiles(rows, lanes).sum(axis=1))


def narrow_total(rows, dtype, lanes):
    """Sum with one accumulator of `dtype` in each lane."""
    running = np.add.accumulate(tiles(rows, lanes).astype(dtype), axis=1, dtype=dtype)
    return total(running[:, -1].astype(rows.dtype))


def as_if_contiguous(x):
    """What a kernel reads that ignores the strides of `x`. Reads wrap at the buffer's end."""
    owner = x
    while isinstance(getattr(owner, "base", None), np.ndarray):
        owner = owner.base
    if x.flags.c_contiguous or owner.dtype != x.dtype:
        return x
    start = (x.ctypes.data - owner.ctypes.data) // x.itemsize
    return owner.ravel("K").take(start + np.arange(x.size), mode="wrap").reshape(x.shape)


def softmax(rows, add=total):
    terms = np.exp(rows - peak(rows))
    return terms / add(terms)


def log_softmax(rows, add=total):
    shifted = rows - peak(rows)
    return shifted - np.log(add(np.exp(shifted)))


def rms_norm(rows, eps, add=total):
    return rows / np.sqrt(add(rows * rows) / rows.shape[1] + eps)


def layer_norm(rows, eps, add=total):
    return rms_norm(rows - add(rows) / rows.shape[1], eps, add)


def squared_deviations(rows, add=total):
    return add(np.square(rows - add(rows) / rows.shape[-1]))


def per_degree(m2, rows, ddof):
    return m2 / max(rows.shape[1] - ddof, 0)


def variance(rows, ddof, add=total):
    return per_degree(squared_deviations(rows, add), rows, ddof)


def present(rows):
    return total(~np.isnan(rows)).astype(rows.dtype)


def nan_total(rows):
    return total(np.where(np.isnan(rows), 0, rows))


def nan_squared_deviations(rows):
    return total(np.where(np.isnan(rows), 0, np.square(rows - nan_total(rows) / present(rows))))


def per_present_degree(m2, count, ddof):
    """NumPy's `nanvar` gives NaN for a slice with no degrees of freedom left."""
    return np.where(count > ddof, m2 / (count - ddof), np.nan)


def nan_variance(rows, ddof):
    return per_present_degree(nan_squared_deviations(rows), present(rows), ddof)


def block_moments(rows, block, valid=None):
    """Count, mean and squared deviations of each block. An empty block has zeros."""
    live = tiles(np.ones(rows.shape, bool) if valid is None else valid, block)
    values = np.where(live, tiles(rows, block), 0)
    count = live.sum(axis=2).astype(rows.dtype)
    centre = values.sum(axis=2) / np.maximum(count, 1)
    return count, centre, np.square(np.where(live, values - centre[..., None], 0)).sum(axis=2)


def lane_moments(rows, count, valid=None):
    """The same for each lane, by `count` of Welford's updates."""
    live = steps(np.ones(rows.shape, bool) if valid is None else valid, count)
    n, centre, m2 = np.zeros((3, *live.shape[1:]), rows.dtype)
    for values, mask in zip(steps(rows, count), live, strict=True):
        n = n + mask
        delta = values - centre
        centre = np.where(mask, centre + delta / n, centre)
        m2 = np.where(mask, m2 + delta * (values - centre), m2)
    return n, centre, m2


def chan(a, b):
    (na, mean_a, m2_a), (nb, mean_b, m2_b) = a, b
    share = nb / np.maximum(na + nb, 1)
    delta = mean_b - mean_a
    return na + nb, mean_a + delta * share, m2_a + m2_b + (delta * na) * (delta * share)


def merged(moments, merge=chan):
    """Merge neighbouring columns of moments until one is left. An odd one waits a round."""
    while (width := moments[0].shape[1]) > 1:
        even = width - width % 2
        pairs = merge([m[:, 0:even:2] for m in moments], [m[:, 1:even:2] for m in moments])
        moments = [np.hstack([p, m[:, even:]]) for p, m in zip(pairs, moments, strict=True)]
    return moments
