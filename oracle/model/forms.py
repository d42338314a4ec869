"""How an op's results lie beside its rows of terms: which axes it takes, and the result's shape."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from ..arrays.axes import Axis, Shape, from_rows, kept_axes, shape_without, to_rows
from ..arrays.dtypes import Array

if TYPE_CHECKING:
    from .case import Case


class Form:
    """One result for each row, over any axes."""

    wording = "any axes"
    passes_axis = True
    passes_keepdims = True
    per_element = False
    independent = True  # or else a result may depend on other rows, and all count as one

    def takes(self, ndim: int, axis: Axis, keepdims: bool) -> bool:
        return True

    def default_axis(self, ndim: int) -> Axis:
        """What `axis=None` stands for."""
        return None

    def width(self, case: Case) -> int:
        """How many results each row has."""
        return 1

    def output_shape(self, case: Case) -> Shape:
        return shape_without(case.x.shape, case.axes, case.keepdims)

    def to_rows(self, output: Array, case: Case) -> Array:
        """A result as a matrix, in the order of the case's rows."""
        return output.reshape(-1, 1)

    def from_rows(self, results: Array, case: Case) -> Array:
        return results.reshape(self.output_shape(case))

    def position(self, case: Case, row: int, column: int) -> int:
        """The flat position in the output of one result of a row."""
        return row

    def place(self, case: Case, position: int) -> tuple[int, int]:
        """The row and column of a flat position in the output."""
        return position, 0


class OneAxisOrAll(Form):
    wording = "one axis or None"

    def takes(self, ndim: int, axis: Axis, keepdims: bool) -> bool:
        return not isinstance(axis, tuple)


class PerElement(Form):
    """A result for each term, along one axis."""

    wording = "one axis, and no keepdims"
    passes_keepdims = False
    per_element = True

    def takes(self, ndim: int, axis: Axis, keepdims: bool) -> bool:
        return isinstance(axis, int) and not keepdims

    def default_axis(self, ndim: int) -> Axis:
        return -1 if ndim == 1 else None

    def width(self, case: Case) -> int:
        return case.length

    def output_shape(self, case: Case) -> Shape:
        return case.x.shape

    def to_rows(self, output: Array, case: Case) -> Array:
        return to_rows(output, case.axes)

    def from_rows(self, results: Array, case: Case) -> Array:
        return from_rows(results, self.output_shape(case), case.axes)

    def position(self, case: Case, row: int, column: int) -> int:
        shape = self.output_shape(case)
        order = kept_axes(len(shape), case.axes) + case.axes
        flat = row * self.width(case) + column
        index = np.unravel_index(flat, [shape[axis] for axis in order])
        return sum(
            int(i) * math.prod(shape[axis + 1 :]) for i, axis in zip(index, order, strict=True)
        )

    def place(self, case: Case, position: int) -> tuple[int, int]:
        shape = self.output_shape(case)
        index, flat = np.unravel_index(position, shape), 0
        for axis in kept_axes(len(shape), case.axes) + case.axes:
            flat = flat * shape[axis] + int(index[axis])
        return divmod(flat, self.width(case))


class PerSegment(PerElement):
    """A result for each segment of axis 0."""

    wording = "axis 0 only, and no keepdims"
    passes_axis = False
    per_element = False

    def takes(self, ndim: int, axis: Axis, keepdims: bool) -> bool:
        return ndim > 0 and axis == 0 and not keepdims

    def default_axis(self, ndim: int) -> Axis:
        return 0

    def width(self, case: Case) -> int:
        return int(case.arguments["num_segments"])

    def output_shape(self, case: Case) -> Shape:
        return (self.width(case), *case.x.shape[1:])


PER_ROW, ONE_AXIS_OR_ALL, PER_ELEMENT, PER_SEGMENT = (
    Form(),
    OneAxisOrAll(),
    PerElement(),
    PerSegment(),
)
