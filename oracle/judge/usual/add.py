"""ADD."""

from collections.abc import Iterator, Sequence
from functools import partial

from ...arrays.dtypes import Array
from ..accepted import Accepted
from .drift import runs
from .orders import EVERY_ORDER, Order
from .simulation import Simulation, Trial
from .summation import Summation, underflow


class Add(Simulation):
    def scale(self, proven: Accepted) -> Array:
        assert proven.mass is not None
        return proven.mass

    def size(self, proven: Accepted) -> Array:
        assert proven.size is not None
        return proven.size

    def trials(self, axis_orders: Sequence[Order]) -> Iterator[Trial]:
        yield from runs(Summation, [*EVERY_ORDER, *axis_orders])
        yield partial(underflow, Summation)
