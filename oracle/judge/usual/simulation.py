"""What an op has to say about its usual orders."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from ...arrays.axes import Shape
from ...arrays.dtypes import Array
from ...model.rules import Rules
from ..accepted import INFLATION, Accepted
from .orders import Order

SHORT = 16
"""Up to this many terms, the proven bound is about as tight as the usual one."""


@dataclass(frozen=True)
class Batch:
    """Some outputs in doubt: one long row of finite terms, or as many as fit a window."""

    rows: Array
    shape: Shape  # of one row, before it was flattened
    value: Array  # an estimate of each true result
    scale: Array  # as `Simulation.scale` gave it
    rules: Rules

    @property
    def length(self) -> int:
        return int(self.rows.shape[1])


Trial: TypeAlias = Callable[[Batch], Array]
"""How far one way of computing errs on each row. Infinity or NaN means that it may go anywhere."""


class Simulation(ABC):
    """One op's part in the usual bound. The arrays have an entry for each output."""

    # How many times the largest drift is accepted, for the sake of orders that are not simulated.
    margin = 8

    @abstractmethod
    def scale(self, proven: Accepted) -> Array:
        """The magnitude that the error of one rounding is relative to."""

    @abstractmethod
    def size(self, proven: Accepted) -> Array:
        """The magnitude that an interval must be well under, if it is to decide anything."""

    @abstractmethod
    def trials(self, axis_orders: Sequence[Order]) -> Iterable[Trial]:
        """The likeliest to explain an error come first."""

    def plain_loop(self, columns: Array) -> Array | None:
        """Each row's result from left to right, if IEEE 754 fixes every step of that."""
        return None

    def limit(self, proven: Accepted) -> Array:
        """The bound from which errors feed on each other, so that the trials are no guide."""
        return self.scale(proven)

    def roundings(self, length: int) -> float:
        """How many roundings' worth of error passes with no trial: a balanced tree's depth."""
        return math.ceil(math.log2(length))

    def sharpened(self, proven: Accepted, rules: Rules) -> Accepted:
        """The same sets around a better estimate, where the rule's own is too rough."""
        return proven

    def quick_bound(self, proven: Accepted, length: int, rules: Rules) -> Array:
        roundings = self.roundings(length)
        if rules.narrowing:
            roundings += 1
        # The last step and the result may each underflow or be flushed.
        return roundings * rules.working.unit * INFLATION * self.scale(proven) + 2 * rules.floor
