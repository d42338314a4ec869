"""The plain loop `result += operand`, which most ops have at their core."""

from collections.abc import Callable

import numpy as np

from ...arrays.dtypes import Array
from . import accumulator
from .drift import Algorithm
from .orders import FORWARD
from .simulation import Batch


class Summation(Algorithm):
    """Adds the terms as they are. A subclass adds some function of them."""

    def __init__(self, batch: Batch) -> None:
        super().__init__(batch)
        self.room = self.working.largest / 8  # other orders may get further
        self.weights = self.effect() / self.scale

    def effect(self) -> Array | float:
        """What an error of 1 in the sum does to the final result."""
        return 1.0

    def operands(self, window: Array) -> Array:
        return window

    def step(self, result: Array, operand: Array, count: Array) -> tuple[Array, Array]:
        return accumulator.add(result, operand, self.working)

    def weight(self, result: Array, count: Array) -> Array:
        return self.weights[:, None, None]


def underflow(make: Callable[[Batch], Summation], batch: Batch) -> Array:
    """What a summation can lose at the bottom of the range, which its runs leave out."""
    summation, rules = make(batch), batch.rules
    working = rules.working
    if rules.flushes:
        # Operands that are normal can still cancel to a subnormal, if their last bit is one.
        at_risk = working.smallest_normal * 2.0**working.precision
        each = 2 * working.smallest_normal
    else:
        at_risk, each = working.smallest_normal, working.smallest
    lost = np.zeros(len(batch.rows))
    for window in FORWARD.windows(batch.rows, batch.shape):
        operands = summation.operands(window)
        sizes = abs(operands)
        lost += np.where(sizes < at_risk, np.minimum(sizes, each), 0).sum(axis=1)
        if rules.flushes:
            flushed = np.where(abs(window) < rules.element.smallest_normal, 0, window)
            lost += abs(summation.operands(flushed) - operands).sum(axis=1)
    return lost * summation.effect()
