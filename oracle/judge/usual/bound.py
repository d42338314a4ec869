"""Narrowing the proven sets to what usual orders come near."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from ...arrays.dtypes import FLOAT64, Array
from ...model.rows import Rows
from ...model.rules import Rules
from ..accepted import Accepted, contains, vague
from .orders import WINDOW, axis_orders
from .simulation import SHORT, Batch, Simulation


class UsualBound:
    def __init__(self, simulation: Simulation, rows: Rows, rules: Rules) -> None:
        self.simulation, self.rows, self.rules = simulation, rows, rules

    def narrow(self, proven: Accepted, got: Array | None) -> Accepted:
        """Sets that are each only as wide as it takes to explain `got`.

        An output that no order explains gets the widest usual set. One that is outside even its
        proven set keeps that. With no `got`, every set is the widest usual one.
        """
        simulation = self.simulation
        assert proven.rows is not None
        if proven.radius is None and proven.relative is None:
            return proven
        length = proven.rows.shape[1]
        if length <= SHORT and (proven.undecided is None or not proven.undecided.any()):
            return proven

        proven = simulation.sharpened(proven, self.rules)
        quick = simulation.quick_bound(proven, length, self.rules)
        usual = self._cut(proven, quick, simulation)

        def outside(a: Accepted, surely: bool = True) -> Array:
            return np.full(len(quick), surely) if got is None else ~contains(got, a, surely=surely)

        doubtful = outside(usual)
        if not doubtful.any():
            return usual

        # Trials cannot help an output beyond its proven set, nor one that has all of that already.
        settled = outside(proven, surely=False) | ~(quick < _width(proven))
        bound = np.where(doubtful & settled, np.inf, quick)
        drift = np.zeros(len(quick))
        gain = np.ones(len(quick)) if proven.gain is None else proven.gain
        for trial in simulation.trials(axis_orders(self.rows.shape, self.rows.strides)):
            doubtful &= bound < _width(proven)
            if not doubtful.any():
                break
            for some, batch in self._batches(np.flatnonzero(doubtful), proven, simulation):
                drift[some] = np.maximum(drift[some], trial(batch) * gain[some])
            wide = simulation.margin * drift
            bound = np.maximum(bound, np.where(wide < simulation.limit(proven), wide, np.inf))
            doubtful &= outside(self._cut(proven, bound, simulation))

        usual = self._cut(proven, bound, simulation)
        usual.drift = np.where(doubtful & (bound < _width(proven)), drift, 0)
        return usual

    def _batches(
        self, outputs: Array, proven: Accepted, simulation: Simulation
    ) -> Iterator[tuple[Array | slice, Batch]]:
        """The outputs in groups whose rows fit a window, each with its index."""
        assert proven.rows is not None
        shape = self.rows.shape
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
