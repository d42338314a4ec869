"""Right implementations of argmax and argmin."""

import numpy as np

from . import rowwise as rw
from .registry import correct


def winning(op, values):
    """Which values are the extreme of their row. NaN beats every number."""
    return (values == rw.fold(op, values)[:, None]) | (values != values)


@correct("argmax", *rw.FLOATS, *rw.INTEGERS, "bool")
def argmax_in_lanes(rng):
    """Each lane keeps its winner, and the least index among the best lanes is taken."""
    lanes = rw.power_of_two(rng, 4, 64)

    def kernel(rows):
        values, index = rw.lane_winners("max", rows, lanes)
        return np.where(winning("max", values), index, rows.shape[1]).min(1)

    return rw.indexing(kernel)


@correct("argmin", *rw.FLOATS, *rw.INTEGERS)
def argmin_in_blocks(rng):
    """Winners of blocks, then the first best block."""
    block = rng.randint(3, 3000)

    def kernel(rows):
        values, index = rw.block_winners("min", rows, block)
        return rw.pick(index, values.argmin(1))

    return rw.indexing(kernel)


@correct("argmin", "float32", "float16", "int16")
def argmin_by_tournament(rng):
    """Neighbours play in pairs, and the right one must win outright."""

    def kernel(rows):
        index = np.broadcast_to(np.arange(rows.shape[1]), rows.shape)
        while rows.shape[1] > 1:
            pairs, index = rw.tiles(rows, 2, rw.identity("min", rows.dtype)), rw.tiles(index, 2, 0)
            left, right = pairs[..., 0], pairs[..., 1]
            wins = (left == left) & ~(right >= left)
            rows, index = np.where(wins, right, left), np.where(wins, index[..., 1], index[..., 0])
        return index[:, 0]

    return rw.indexing(kernel)


@correct("argmax", "float16", "bfloat16", "float32")
def argmax_by_packed_key(rng):
    """One integer maximum of an ordered key joined to the complement of the index."""

    def kernel(rows):
        bits = rows.view(np.int32).astype(np.int64)
        keys = np.where(bits < 0, -(bits & 0x7FFFFFFF), bits)
        keys[np.isnan(rows)] = 0x7FFFFFFF
        return ~((keys << 32) | (0xFFFFFFFF - np.arange(rows.shape[1]))).max(1) & 0xFFFFFFFF

    return rw.indexing(kernel)


@correct("argmax", "float32", "float64", "int32", ties="last")
def argmax_from_the_end(rng):
    """The last of equal numbers, or else the first NaN."""

    def kernel(rows):
        nan = rows != rows
        return np.where(nan.any(1), nan.argmax(1), rows.shape[1] - 1 - rows[:, ::-1].argmax(1))

    return rw.indexing(kernel)


@correct("argmin", "float32", "bfloat16", "uint8", ties="any")
def argmin_from_lowest_lane(rng):
    """Ties go to the lowest lane, and a separate pass finds the first NaN."""
    lanes = rw.power_of_two(rng, 4, 32)

    def kernel(rows):
        values, index = rw.lane_winners("min", rows, lanes)
        nan = rows != rows
        return np.where(nan.any(1), nan.argmax(1), rw.pick(index, values.argmin(1)))

    return rw.indexing(kernel)


@correct("argmax", "float64", "int64")
def argmax_in_two_passes_with_out(rng):
    """Find the maximum, then search for it."""
    search = rw.indexing(lambda rows: winning("max", rows).argmax(1))
    return lambda x, axis=None, keepdims=False, out=None: rw.deliver(search(x, axis, keepdims), out)
