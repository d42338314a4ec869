"""SQUARE_ADD."""

from collections.abc import Iterator, Sequence
from functools import partial

from ...arrays.dtypes import Array
from ..accepted import Accepted
from .drift import runs
from .orders import EVERY_ORDER, Order
from .simulation import Simulation, Trial
from .summation import Summation, underflow


class SumOfSquares(Summation):
    def operands(self, window: Array) -> Array:
        return window * window


class SquareAdd(Simulation):
    def scale(self, proven: Accepted) -> Array:
        return proven.value

    def size(self, proven: Accepted) -> Array:
        return proven.value

    def roundings(self, length: int) -> float:
        return super().roundings(length) + 2  # the square, which also doubles its term's error

    def trials(self, axis_orders: Sequence[Order]) -> Iterator[Trial]:
        yield from runs(SumOfSquares, [*EVERY_ORDER, *axis_orders])
        yield partial(underflow, SumOfSquares)
