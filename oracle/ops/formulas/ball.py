"""Values with a radius, and what becomes of them outside the finite numbers."""

from typing import Any, NamedTuple

import numpy as np

from ...arrays.dtypes import Array


class Ball(NamedTuple):
    """An infinite radius leaves a value undecided. A NaN or an infinity with none must come out."""

    middle: Array
    radius: Array | None = None  # None if every value is exact
    unsigned: bool = False  # no rounding can make a value negative
    term_size: Array | None = None  # of a sum: the average magnitude of its terms

    @property
    def spread(self) -> Any:
        return 0.0 if self.radius is None else self.radius

    def reach(self) -> Array:
        return np.asarray(
            abs(self.middle) if self.radius is None else abs(self.middle) + self.radius
        )

    def within(self, largest: float) -> bool:
        """Whether every value is an ordinary number, whatever the roundings."""
        if not self.middle.size:
            return True
        extent = np.maximum(self.middle.max(), -self.middle.min())
        return bool(extent + np.max(self.spread) <= largest)

    def holds_nan(self) -> Array:
        return np.asarray(np.isnan(self.middle) & (self.spread == 0))

    def may_change_sign(self) -> Array:
        return np.asarray((abs(self.middle) <= self.spread) & (self.spread > 0))


def settled(result: Ball, nan: Any, unsure: Any, infinite: Any, largest: float) -> Ball:
    """A step's result, given where an input was NaN, was undecided, or was infinite.

    An input's NaN must come out. A NaN that the step makes, or an overflow, decides nothing.
    """
    middle = result.middle
    ordinary = result.reach() <= largest
    radius = np.where(ordinary, result.spread, np.where(infinite, 0.0, np.inf))
    radius = np.where(unsure | np.isnan(middle), np.inf, radius)
    return result._replace(radius=np.where(nan, 0.0, radius))
