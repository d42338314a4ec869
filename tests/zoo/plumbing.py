"""What the correct implementations share: axis handling, result types and orders of evaluation.

A kernel takes `rows`, a 2-D array with one row of terms per output, and returns one value per row.
`rows` may be a view of the caller's array, so no kernel writes to it.
"""

import math

import ml_dtypes
import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
FLOATS = ("float16", "bfloat16", "float32", "float64")


# Types


def is_float(dtype):
    return dtype.kind == "f" or dtype == BFLOAT16


def numpy_result(dtype):
    """The result type of NumPy's sum and prod."""
    if is_float(dtype):
        return dtype
    return np.dtype(np.uint64 if dtype.kind == "u" else np.int64)


def same_result(dtype):
    return dtype


def bool_result(dtype):
    return np.dtype(bool)


def widen(x):
    """`x` in the default accumulator: at least float32, or a 64-bit integer."""
    if is_float(x.dtype) and x.itemsize < 4:
        return x.astype(np.float32)
    return x.astype(numpy_result(x.dtype), copy=False)


def limits(dtype):
    """The lowest and the highest value, which are the identities of max and min."""
    if is_float(dtype):
        return -np.inf, np.inf
    if dtype.kind == "b":
        return False, True
    return np.iinfo(dtype).min, np.iinfo(dtype).max


def unsigned_bits(x):
    return x.view(f"u{x.itemsize}")


def flush(x):
    """`x` with its subnormals replaced by zero."""
    return np.where(np.abs(x) < ml_dtypes.finfo(x.dtype).smallest_normal, np.zeros_like(x), x)


def round_to_tf32(x):
    """Round float32 to 11 significant bits, ties to even."""
    bits = unsigned_bits(x)
    rounded = (bits + 0xFFF + ((bits >> 13) & 1)) & 0xFFFFE000
    # The carry could turn a NaN into an infinity or a zero.
    return np.where(np.isnan(x), x, rounded.view(np.float32))


# From a kernel to reduce(x, axis, keepdims)


def normalise_axes(axis, ndim):
    return tuple(range(ndim)) if axis is None else tuple(sorted(normalize_axis_tuple(axis, ndim)))


def result_shape(shape, axes, keepdims):
    if keepdims:
        return tuple(1 if a in axes else size for a, size in enumerate(shape))
    return tuple(size for a, size in enumerate(shape) if a not in axes)


def as_rows(x, axes):
    kept = [a for a in range(x.ndim) if a not in axes]
    outputs = math.prod(x.shape[a] for a in kept)
    terms = math.prod(x.shape[a] for a in axes)
    return x.transpose(*kept, *axes).reshape(outputs, terms)


def by_axes(evaluate, result=numpy_result):
    """A reduction from `evaluate(x, axes)`, which returns the outputs in C order, in any shape."""

    def reduce(x, axis=None, keepdims=False):
        axes = normalise_axes(axis, x.ndim)
        with np.errstate(all="ignore"):
            outputs = np.asarray(evaluate(x, axes)).astype(result(x.dtype))
        return outputs.reshape(result_shape(x.shape, axes, keepdims))

    return reduce


def by_rows(kernel, result=numpy_result):
    return by_axes(lambda x, axes: kernel(as_rows(x, axes)), result)


def chain(kernel, x, axes):
    """Apply `kernel` along one axis after another, in the order given."""
    for axis in axes:
        x = kernel(as_rows(x, (axis,))).reshape(result_shape(x.shape, (axis,), keepdims=True))
    return x


# Orders of evaluation, along the last axis


def filled(terms, value):
    """One `value` for each output."""
    return np.full(terms.shape[:-1], value, terms.dtype)


def sequential(ufunc, terms, identity):
    """Strictly left to right. `ufunc.reduce` may reorder or widen; `accumulate` cannot."""
    if terms.shape[-1] == 0:
        return filled(terms, identity)
    return ufunc.accumulate(terms, axis=-1, dtype=terms.dtype)[..., -1]


def pairwise(combine, terms, identity):
    """A tree of neighbours. An odd term out waits for the next level."""
    if terms.shape[-1] == 0:
        return filled(terms, identity)
    while (count := terms.shape[-1]) > 1:
        paired = count - count % 2
        level = combine(terms[..., 0:paired:2], terms[..., 1:paired:2])
        terms = np.concatenate([level, terms[..., paired:]], axis=-1)
    return terms[..., 0]


def butterfly(combine, terms, identity):
    """A tree that folds the upper half onto the lower, as a warp shuffle does."""
    if terms.shape[-1] == 0:
        return filled(terms, identity)
    while (count := terms.shape[-1]) > 1:
        half = count // 2
        level = combine(terms[..., :half], terms[..., count - half :])
        terms = np.concatenate([level, terms[..., half : count - half]], axis=-1)
    return terms[..., 0]


def blocks(rows, size, identity):
    """Shape (rows, blocks, at most `size`), padded with `identity`; at least one block a row."""
    outputs, count = rows.shape
    size = max(1, min(size, count))
    block_count = max(1, -(-count // size))
    padded = np.full((outputs, block_count * size), identity, rows.dtype)
    padded[:, :count] = rows
    return padded.reshape(outputs, block_count, size)


def split(rows, parts, identity):
    """Like `blocks`, but fixing their number, so that a Python loop over them stays short."""
    return blocks(rows, -(-rows.shape[1] // parts), identity)


def in_lanes(ufunc, rows, lanes, identity):
    """Each lane takes every `lanes`-th term in order; a tree then joins the lanes."""
    per_lane = sequential(ufunc, blocks(rows, lanes, identity).swapaxes(1, 2), identity)
    return butterfly(ufunc, per_lane, identity)


def shuffler(rng):
    """A function that puts the terms in another order each time it is called."""
    generator = np.random.default_rng(rng.getrandbits(64))
    return lambda rows: rows.take(generator.permutation(rows.shape[1]), axis=1)


def sort_by_magnitude(rows):
    """Floats, smallest magnitude first. Rotating the sign to the lowest bit avoids an argsort."""
    bits, top = unsigned_bits(rows), 8 * rows.itemsize - 1
    keys = np.sort((bits << 1) | (bits >> top), axis=1)
    return ((keys >> 1) | (keys << top)).view(rows.dtype)
