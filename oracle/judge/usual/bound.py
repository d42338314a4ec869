"""Narrowing the proven sets to what usual orders come near."""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...arrays.dtypes import FLOAT64, Array
from ...model.case import Case
from ...model.rules import Rules
from ..accepted import Accepted, contains, vague
from .orders import WINDOW, axis_orders
from .simulation import Batch, Simulation
from .table import PIECES

_SHORT = 16
"""Up to this many terms, the proven bound is about as tight as the usual one."""


class Unexplained(NamedTuple):
    """What the trials found for an output whose error none of them explains."""

    drift: float  # the largest
    bound: float


class UsualBound:
    """The usual sets for one call. Give `narrow` to `judge`."""

    def __init__(self, case: Case, rules: Rules) -> None:
        self.case = case
        self.rules = rules
        self.unexplained: dict[int, Unexplained] = {}  # by flat position

    def narrow(self, proven: Accepted, got: Array, first: int) -> Accepted:
        """Sets for the outputs from `first` on: each only as wide as it takes to explain `got`.

        An output that no order explains gets the widest usual set. One that is outside even its
        proven set keeps that.
        """
        simulation = PIECES.get(self.rules.op)
        if simulation is None or proven.rows is None:
            return proven
        if proven.radius is None and proven.relative is None:
            return proven
        length = proven.rows.shape[1]
        if length <= _SHORT and (proven.undecided is None or not proven.undecided.any()):
            return proven

        proven = simulation.sharpened(proven, self.rules)
        quick = simulation.quick_bound(proven, length, self.rules)
        usual = self._cut(proven, quick, simulation)
        doubtful = ~contains(got, usual, surely=True)
        if not doubtful.any():
            return usual

        # Trials cannot help an output beyond its proven set, nor one that has all of that already.
        settled = ~contains(got, proven, surely=False) | ~(quick < _width(proven))
        bound = np.where(doubtful & settled, np.inf, quick)
        drift = np.zeros(len(got))
        for trial in simulation.trials(axis_orders(self.case)):
            doubtful &= bound < _width(proven)
            if not doubtful.any():
                break
            for some, batch in self._batches(np.flatnonzero(doubtful), proven, simulation):
                drift[some] = np.maximum(drift[some], trial(batch))
            wide = simulation.margin * drift
            bound = np.maximum(bound, np.where(wide < simulation.limit(proven), wide, np.inf))
            doubtful &= ~contains(got, self._cut(proven, bound, simulation), surely=True)

        for i in map(int, np.flatnonzero(doubtful & (bound < _width(proven)))):
            self.unexplained[first + i] = Unexplained(float(drift[i]), float(bound[i]))
        return self._cut(proven, bound, simulation)

    def _batches(
        self, outputs: Array, proven: Accepted, simulation: Simulation
    ) -> Iterator[tuple[Array | slice, Batch]]:
        """The outputs in groups whose rows fit a window, each with its index."""
        assert proven.rows is not None
        shape = tuple(self.case.x.shape[axis] for axis in self.case.axes)
        scale = simulation.scale(proven)
        height = max(WINDOW // proven.rows.shape[1], 1)
        for top in range(0, len(outputs), height):
            some: Array | slice = outputs[top : top + height]
            if height == 1:  # a slice does not copy a long row
                some = slice(outputs[top], outputs[top] + 1)
            yield some, Batch(proven.rows[some], shape, proven.value[some], scale[some], self.rules)

    def _cut(self, proven: Accepted, bound: Array, simulation: Simulation) -> Accepted:
        """The proven sets, cut down to `bound` wherever that is the tighter."""
        tighter = bound < _width(proven)

        def elsewhere(values: Array | None) -> Array | None:
            return None if values is None else np.where(tighter, values.dtype.type(0), values)

        undecided = proven.undecided
        if undecided is not None and undecided.any():
            undecided = undecided & (~tighter | vague(bound, simulation.size(proven), self.rules))
        return dataclasses.replace(
            proven,
            radius=np.where(tighter, bound, 0.0 if proven.radius is None else proven.radius),
            relative=elsewhere(proven.relative),
            # A trial that comes near overflow has no finite drift.
            nan=elsewhere(proven.nan),
            plus_inf=elsewhere(proven.plus_inf),
            minus_inf=elsewhere(proven.minus_inf),
            undecided=undecided,
        )


def _width(proven: Accepted) -> Array:
    """The proven bound; or 0, which nothing narrows, where the result is no ordinary number."""
    size = abs(proven.value)
    width = 0.0 if proven.radius is None else proven.radius
    if proven.relative is not None:
        width = width + proven.relative * size
    return np.where(size < FLOAT64.largest, width, 0)
