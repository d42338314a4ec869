"""Narrowing the proven sets to what usual orders come near."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from ...case import Case
from ...dtypes import FLOAT64, Array
from ...terms import Terms
from ..accepted import Accepted, contains, vague
from .orders import WINDOW, axis_orders
from .piece import MARGIN, Batch, Piece
from .table import PIECES

_SHORT = 16
"""Up to this many terms, the proven bound is about as tight as the usual one."""


class UsualBound:
    """The usual sets for one call. Give `narrow` to `judge`."""

    def __init__(self, case: Case, terms: Terms) -> None:
        self.case = case
        self.terms = terms
        # The largest drift of each output, by flat position, whose error no usual order explains.
        self.unexplained: dict[int, float] = {}

    def narrow(self, proven: Accepted, got: Array, first: int) -> Accepted:
        """Sets for the outputs from `first` on: each only as wide as it takes to explain `got`.

        An output that no order explains gets the widest usual set. One that is outside even its
        proven set keeps that.
        """
        piece = PIECES.get(self.terms.op)
        if piece is None or proven.rows is None:
            return proven
        if proven.radius is None and proven.relative is None:
            return proven
        rows, length = proven.rows, proven.rows.shape[1]
        if length <= _SHORT and (proven.undecided is None or not proven.undecided.any()):
            return proven

        proven = piece.sharpened(proven, self.terms)
        quick = piece.quick_bound(proven, length, self.terms)
        usual = self._within(quick, proven, piece)
        doubtful = ~contains(got, usual, surely=True)
        if not doubtful.any():
            return usual

        # A drift of infinity leaves the proven set as it is.
        refused = doubtful & ~contains(got, proven, surely=False)
        drift = np.where(refused | ~(quick < _width(proven)), np.inf, 0)
        doubtful &= np.isfinite(drift)
        usual = self._within(np.maximum(quick, MARGIN * drift), proven, piece)
        shape = tuple(self.case.x.shape[axis] for axis in self.case.axes)
        strides = tuple(self.case.x.strides[axis] for axis in self.case.axes)
        scale = piece.scale(proven)
        for trial in piece.trials(axis_orders(shape, strides)):
            if not doubtful.any():
                break
            for some in _in_batches(np.flatnonzero(doubtful), length):
                batch = Batch(rows[some], shape, proven.value[some], scale[some], self.terms)
                drift[some] = np.maximum(drift[some], trial(batch))
            drift[np.isnan(drift)] = np.inf
            usual = self._within(np.maximum(quick, MARGIN * drift), proven, piece)
            doubtful &= np.isfinite(drift) & ~contains(got, usual, surely=True)

        for output in np.flatnonzero(doubtful & (MARGIN * drift < _width(proven))):
            self.unexplained[first + int(output)] = float(drift[output])
        return usual

    def _within(self, bound: Array, proven: Accepted, piece: Piece) -> Accepted:
        """The proven sets, cut down to `bound` wherever that is the tighter."""
        tighter = bound < _width(proven)

        def elsewhere(values: Array | None) -> Array | None:
            return None if values is None else np.where(tighter, values.dtype.type(0), values)

        undecided = proven.undecided
        if undecided is not None and undecided.any():
            undecided = undecided & (~tighter | vague(bound, piece.size(proven), self.terms))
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


def _in_batches(outputs: Array, length: int) -> Iterator[Array | slice]:
    """Indices of as many rows as fit a window. A long row gets a slice, so it is not copied."""
    height = WINDOW // length
    if height <= 1:
        yield from (slice(output, output + 1) for output in outputs)
    else:
        yield from (outputs[top : top + height] for top in range(0, len(outputs), height))
