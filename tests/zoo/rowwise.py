"""Frames that turn a kernel on rows into an index reduction, a scan or a segment reduction."""

import math

import numpy as np

FLOATS = ("float16", "bfloat16", "float32", "float64")
INTEGERS = ("int8", "uint8", "int32", "int64", "uint64")
UFUNCS = {
    "sum": np.add,
    "prod": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
    "all": np.logical_and,
    "any": np.logical_or,
    "logsumexp": np.logaddexp,
}
SCANS = {
    "cumsum": "sum",
    "cumprod": "prod",
    "cummin": "min",
    "cummax": "max",
    "logcumsumexp": "logsumexp",
}


def power_of_two(rng, low, high):
    return 2 ** rng.randint(low.bit_length() - 1, high.bit_length() - 1)


def is_float(dtype):
    return dtype.kind not in "biu"


def result_type(op, dtype):
    if op in ("all", "any"):
        return np.dtype(bool)
    if is_float(dtype) or op in ("min", "max"):
        return dtype
    if op == "mean":
        return np.dtype(np.float64)
    return np.dtype(np.uint64 if dtype.kind == "u" else np.int64)


def load(x):
    """`x`, with 16-bit floats as float32."""
    return x.astype(np.float32) if is_float(x.dtype) and x.itemsize == 2 else x


def terms(op, x):
    """`x` in the accumulator's type."""
    return load(x.astype(result_type(op, x.dtype), copy=False))


def identity(op, dtype):
    if op in ("sum", "any", "prod", "all"):
        return dtype.type(op in ("prod", "all"))
    if is_float(dtype):
        return dtype.type(np.inf if op == "min" else -np.inf)
    if dtype.kind == "b":
        return dtype.type(op == "min")
    return dtype.type(np.iinfo(dtype).max if op == "min" else np.iinfo(dtype).min)


def fold(op, values, axis=-1):
    start = identity(op, values.dtype)
    return UFUNCS[op].reduce(values, axis=axis, dtype=values.dtype, initial=start)


def running(op, values, axis=-1):
    return UFUNCS[op].accumulate(values, axis=axis, dtype=values.dtype)


def axes_of(x, axis):
    if axis is None or x.ndim == 0:
        return tuple(range(x.ndim))
    return tuple(sorted(a % x.ndim for a in (axis if isinstance(axis, tuple) else (axis,))))


def rows_of(x, axis):
    """A matrix with one row for each output, its terms in C order."""
    axes = axes_of(x, axis)
    kept = tuple(a for a in range(x.ndim) if a not in axes)
    shape = [math.prod(x.shape[a] for a in group) for group in (kept, axes)]
    return x.transpose(kept + axes).reshape(shape)


def shaped(values, x, axis, keepdims):
    axes = axes_of(x, axis)
    shape = [1 if a in axes else n for a, n in enumerate(x.shape) if keepdims or a not in axes]
    return values.reshape(shape)


def tiles(rows, size, fill):
    """Rows cut into blocks of `size`, the last one padded. A shorter row is one block."""
    m, n = rows.shape
    size = max(1, min(size, n))
    count = -(-n // size)
    padded = np.full((m, count * size), fill, rows.dtype)
    padded[:, :n] = rows
    return padded.reshape(m, count, size)


def untiled(blocks, n):
    m, count, size = blocks.shape
    return blocks.reshape(m, count * size)[:, :n]


def shifted(values, fill):
    """`values` one place later along the last axis."""
    moved = np.full_like(values, fill)
    moved[..., 1:] = values[..., :-1]
    return moved


def pick(values, index):
    return np.take_along_axis(values, index[..., None], axis=-1)[..., 0]


def reduction(kernel):
    """`kernel(rows)` gives one result a row, in its final type."""

    def fn(x, axis=None, keepdims=False):
        with np.errstate(all="ignore"):
            return shaped(kernel(rows_of(x, axis)), x, axis, keepdims)

    return fn


def arithmetic(op, kernel):
    """`kernel(rows)` works in the accumulator's type."""
    return reduction(lambda rows: kernel(terms(op, rows)).astype(result_type(op, rows.dtype)))


def indexing(kernel):
    """`kernel(rows)` gives one index a row, and never sees an empty matrix."""

    def guarded(rows):
        if rows.shape[1] == 0:
            raise ValueError("an empty row has no index")
        return (kernel(load(rows)) if len(rows) else np.empty(0)).astype(np.int64)

    return reduction(guarded)


def by_path(condition, special, general):
    """`special` where `condition(x, axis)` holds, and `general` elsewhere."""

    def fn(x, axis=None, keepdims=False):
        return (special if condition(x, axis) else general)(x, axis, keepdims)

    return fn


def leading_axis(x, axis):
    return x.ndim > 1 and x.ndim - 1 not in axes_of(x, axis)


def block_winners(op, rows, size):
    """The extreme of each block, and its first index in the row."""
    blocks = tiles(rows, size, identity(op, rows.dtype))
    local = blocks.argmax(-1) if op == "max" else blocks.argmin(-1)
    return pick(blocks, local), local + np.arange(blocks.shape[1]) * blocks.shape[2]


def lane_winners(op, rows, lanes):
    """The extreme of each lane, and its first index in the row."""
    blocks = tiles(rows, lanes, identity(op, rows.dtype)).swapaxes(1, 2)
    step = blocks.argmax(-1) if op == "max" else blocks.argmin(-1)
    return pick(blocks, step), step * blocks.shape[1] + np.arange(blocks.shape[1])


def scanning(name, kernel):
    """`kernel(rows)` scans a matrix that is not empty, in the accumulator's type."""
    op = SCANS[name]

    def fn(x, axis):
        moved = np.moveaxis(np.atleast_1d(x), axis, -1)
        with np.errstate(all="ignore"):
            values = terms(op, moved)
            if x.size:
                values = kernel(values.reshape(-1, moved.shape[-1])).reshape(moved.shape)
            return np.moveaxis(values, -1, axis).astype(result_type(op, x.dtype), order="C")

    return fn


def block_scan(op, rows, size, carries=None):
    """Scan each block, then join it to its carry. `carries` maps block totals to carries."""
    if rows.shape[1] <= size:
        return running(op, rows)
    unit = identity(op, rows.dtype)
    local = running(op, tiles(rows, size, unit))
    totals = local[:, :, -1]
    carry = carries(totals) if carries else shifted(running(op, totals), unit)
    return untiled(UFUNCS[op](carry[:, :, None], local), rows.shape[1])


def doubling_scan(op, rows, limit=math.inf):
    """The Hillis-Steele scan, with offsets below `limit`."""
    rows, offset = rows.copy(), 1
    while offset < min(rows.shape[1], limit):
        rows[:, offset:] = UFUNCS[op](rows[:, :-offset], rows[:, offset:])
        offset *= 2
    return rows


def segmented(op, kernel):
    """`kernel(matrix, ids, count)` works in the accumulator's type, on flattened features."""

    def fn(x, segment_ids, num_segments):
        with np.errstate(all="ignore"):
            matrix = terms(op, x).reshape(len(x), math.prod(x.shape[1:]))
            result = kernel(matrix, segment_ids, num_segments)
            return result.astype(result_type(op, x.dtype)).reshape(num_segments, *x.shape[1:])

    return fn


def scatter(op, matrix, ids, count, start=None):
    start = identity(op, matrix.dtype) if start is None else start
    result = np.full((count, matrix.shape[1]), start, matrix.dtype)
    UFUNCS[op].at(result, ids, matrix)
    return result


def run_starts(ids, block=None):
    """Where each run of equal ids begins. Runs also break at multiples of `block`."""
    heads = np.ones(len(ids), bool)
    heads[1:] = ids[1:] != ids[:-1]
    if block:
        heads[::block] = True
    return np.flatnonzero(heads)


def fold_runs(op, matrix, ids, block=None):
    """The result and the id of each run."""
    starts = run_starts(ids, block)
    if not len(starts):
        return matrix, ids
    return UFUNCS[op].reduceat(matrix, starts, axis=0, dtype=matrix.dtype), ids[starts]


def by_id(matrix, ids):
    order = np.argsort(ids, kind="stable")
    return matrix[order], ids[order]


def sizes(ids, count):
    return np.bincount(ids, minlength=count)[:, None]


def without_nan(values, fill):
    return np.where(values != values, values.dtype.type(fill), values)


def present(rows):
    return (rows == rows).sum(-1)


def masked(op, x, axis, keepdims, where=True, initial=None, dtype=None):
    """A right reduction with options."""
    with np.errstate(all="ignore"):
        final = result_type(op, x.dtype) if dtype is None else np.dtype(dtype)
        step = "sum" if op == "mean" else op
        rows = rows_of(load(x.astype(final)), axis)
        mask = rows_of(np.broadcast_to(where, x.shape), axis)
        values = fold(step, np.where(mask, rows, identity(step, rows.dtype)))
        if initial is not None:
            values = UFUNCS[step](values, load(np.asarray(initial).astype(final)))
        if op == "mean":
            values = values / mask.sum(-1)
        return shaped(values.astype(final), x, axis, keepdims)


def deliver(result, out):
    if out is None:
        return result
    out[...] = result
    return out


def owned_run(array, length):
    """Up to `length` adjacent elements from the start of `array`, inside its allocation.

    This is what a kernel sees through a bare pointer, cut short so that memory stays safe.
    """
    owner = array
    while isinstance(getattr(owner, "base", None), np.ndarray):
        owner = owner.base
    end = np.lib.array_utils.byte_bounds(owner)[1]
    room = (end - array.ctypes.data) // array.itemsize if array.size else 0
    run = np.lib.stride_tricks.as_strided(
        array.view(f"u{array.itemsize}"), (min(length, room),), (array.itemsize,)
    )
    return run.view(array.dtype)
