"""MEAN."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from ...arrays.dtypes import Array
from . import accumulator
from .add import Add
from .drift import Algorithm, runs
from .orders import BLOCKS, CHAINS, EVERY_ORDER, Order
from .simulation import Trial
from .summation import Summation, underflow


class DivideLast(Summation):
    def effect(self) -> float:
        return 1 / self.batch.length


class DivideFirst(Summation):
    def operands(self, window: Array) -> Array:
        return window / self.batch.length


class RunningMean(Algorithm):
    """`mean += (term - mean) / count`."""

    neutral = np.nan  # every number moves a mean, so NaN marks the padding

    def operands(self, window: Array) -> Array:
        return window

    def summands(self, operands: Array) -> Array:
        return np.where(np.isnan(operands), 0, operands)

    def exact(self, total: Array, count: Array) -> Array:
        mean: Array = total / np.maximum(count, 1)
        return mean

    def step(self, result: Array, operand: Array, count: Array) -> tuple[Array, Array]:
        change = np.where(np.isnan(operand), 0, (operand - result) / count)
        return accumulator.add(result, accumulator.rounded(change, self.working), self.working)

    def weight(self, result: Array, count: Array) -> Array:
        weight: Array = count / self.batch.length / self.scale[:, None, None]
        return weight


class Mean(Add):
    def roundings(self, length: int) -> float:
        return super().roundings(length) + 2  # a reciprocal, and the product with it

    def trials(self, axis_orders: Sequence[Order]) -> Iterator[Trial]:
        yield from runs(DivideLast, [*CHAINS, *BLOCKS, *axis_orders])
        yield from runs(RunningMean, CHAINS)
        # Divided terms round even where the terms themselves add up exactly, so it is they that
        # stand for both kinds of sum in the other orders.
        yield from runs(DivideFirst, [*EVERY_ORDER, *axis_orders])
        yield partial(underflow, DivideFirst)
