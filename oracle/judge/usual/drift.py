"""Running an algorithm in one order, to see how far its partial results drift from exact ones.

A loop over a million terms is too slow in Python, so each lane is cut into short stretches, which
run side by side. A stretch starts from the exact partial result, rounded. That does little to the
errors, which depend on the operands and on the partial result's exponent far more than on its
last bits.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from ...arrays.dtypes import Array
from .accumulator import rounded
from .orders import Order
from .simulation import Batch, Trial

_STRETCH = 32


class Algorithm(ABC):
    """A loop that keeps one partial result. Rows are the first axis of every array here.

    `count` is how many operands a partial result has taken in.
    """

    neutral = 0.0  # an operand that changes nothing
    # How far the sum of the summands can get with no risk of leaving the accumulator's range.
    room: Array | float = math.inf

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self.working = batch.rules.working
        self.scale = batch.scale  # the unit of `weight`, which keeps its square within range

    @abstractmethod
    def operands(self, window: Array) -> Array:
        """What the loop takes in for each term, before that is rounded."""

    @abstractmethod
    def step(self, result: Array, operand: Array, count: Array) -> tuple[Array, Array]:
        """The next partial result, and the error of rounding it."""

    @abstractmethod
    def weight(self, result: Array, count: Array) -> Array:
        """What an error of 1 in this partial result does to the final one, over `scale`."""

    def summands(self, operands: Array) -> Array:
        """Numbers from whose sum the exact partial result follows."""
        return operands

    def exact(self, total: Array, count: Array) -> Array:
        """The exact partial result, given the sum of its summands."""
        return total

    def across_lanes(self, largest: Array, last: Array) -> Array:
        """How far the errors, or the totals, of all lanes can get once the lanes are joined."""
        joined: Array = largest.sum(axis=1)
        return joined


MakeAlgorithm = Callable[[Batch], Algorithm]


def runs(make: MakeAlgorithm, orders: Iterable[Order]) -> Iterator[Trial]:
    """A trial of the algorithm in each order."""
    for order in orders:
        yield partial(drift, make, order)


def drift(make: MakeAlgorithm, order: Order, batch: Batch) -> Array:
    """The largest error that each lane reaches, summed over lanes, plus what chance might add."""
    if order.lanes > max(batch.length // 2, 1):  # lanes of one term never round
        return np.zeros(len(batch.rows))
    algorithm = make(batch)
    lanes = _Lanes(algorithm, len(batch.rows), order.lanes)
    for window in order.windows(batch.rows, batch.shape):
        operands = rounded(algorithm.operands(window), algorithm.working)
        if order.block > 1:
            operands = rounded(_block_sums(operands, order.block), algorithm.working)
        lanes.run(operands)
    chance = algorithm.working.unit * np.sqrt(lanes.squares)
    error = algorithm.across_lanes(lanes.largest_error, lanes.error) + chance
    reach = algorithm.across_lanes(lanes.largest_total, lanes.total)
    return np.where(reach < algorithm.room, error * algorithm.scale, np.inf)


class _Lanes:
    """What each lane of each row has come to so far."""

    def __init__(self, algorithm: Algorithm, rows: int, lanes: int) -> None:
        self.algorithm = algorithm
        self.count = 0
        self.total = np.zeros((rows, lanes))  # of the summands
        self.error = np.zeros((rows, lanes))
        self.largest_total = np.zeros((rows, lanes))
        self.largest_error = np.zeros((rows, lanes))
        self.squares = np.zeros(rows)  # the sum of the squared, weighted partial results

    def run(self, operands: Array) -> None:
        """Take in the next window."""
        algorithm, lanes = self.algorithm, self.total.shape[1]
        steps = _in_stretches(operands, lanes, algorithm.neutral)
        summands = algorithm.summands(steps)

        # From here on, the axes are row, lane and stretch.
        totals = _running_sums(self.total, summands.sum(axis=0))
        total = totals[..., :-1].copy()
        count = np.zeros_like(total) + self.count + len(steps) * np.arange(total.shape[2])
        result = rounded(algorithm.exact(total, count), algorithm.working)
        error, squares, largest_total = np.zeros((3, *total.shape))
        for operand, summand in zip(steps, summands, strict=True):
            count += 1
            result, step_error = algorithm.step(result, operand, count)
            weight = algorithm.weight(result, count)
            error += weight * step_error
            squares += np.where(operand == algorithm.neutral, 0, np.square(weight * result))
            total += summand
            np.maximum(largest_total, abs(total), out=largest_total)

        errors = _running_sums(self.error, error)
        self.count += math.ceil(operands.shape[1] / lanes)
        self.total, self.error = totals[..., -1], errors[..., -1]
        self.largest_total = np.maximum(self.largest_total, largest_total.max(axis=2))
        self.largest_error = np.maximum(self.largest_error, abs(errors).max(axis=2))
        self.squares += squares.sum(axis=(1, 2))


def _running_sums(start: Array, parts: Array) -> Array:
    """`start`, and then the sum after each part along the last axis."""
    return np.cumsum(np.concatenate([start[..., None], parts], axis=-1), axis=-1)


def _padded(operands: Array, width: int, neutral: float) -> Array:
    missing = width - operands.shape[1]
    if not missing:
        return operands
    return np.concatenate([operands, np.full((len(operands), missing), neutral)], axis=1)


def _block_sums(operands: Array, block: int) -> Array:
    blocks = math.ceil(operands.shape[1] / block)
    padded = _padded(operands, blocks * block, 0.0)
    sums: Array = np.einsum("ijk->ij", padded.reshape(len(operands), blocks, block))
    return sums


def _in_stretches(operands: Array, lanes: int, neutral: float) -> Array:
    """The operands with the axes step, row, lane and stretch."""
    per_lane = math.ceil(operands.shape[1] / lanes)
    stretches = math.ceil(per_lane / _STRETCH)
    steps = math.ceil(per_lane / stretches)
    padded = _padded(operands, stretches * steps * lanes, neutral)
    return padded.reshape(len(operands), stretches, steps, lanes).transpose(2, 0, 3, 1).copy()
