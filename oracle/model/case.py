"""One call of a reduction."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import formatting
from ..arrays.axes import (
    Axis,
    AxisLike,
    Shape,
    as_axis,
    from_rows,
    listed_axes,
    matrix_shape,
    normalize_axes,
    shape_without,
    to_rows,
)
from ..arrays.dtypes import Array, as_array, refuse_oversize
from ..arrays.layout import Layout, place
from ..errors import UsageError
from .operation import Op, OpLike, poison


class Case:
    """An op, its input and its arguments. Treat it as immutable.

    `x` is a NumPy array with its real strides. `axis` is spelled as a NumPy user would spell it,
    and `axes` is the same, normalised and sorted. With an `upstream`, the case asks for the
    gradient instead. With `in_range=False`, `axis` is out of range on purpose, and `axes` repeats
    it as given.
    """

    __slots__ = ("axes", "axis", "in_range", "keepdims", "layout", "op", "upstream", "x")

    op: Op
    x: Array
    axis: Axis
    axes: Shape
    keepdims: bool
    layout: Layout
    upstream: Array | None
    in_range: bool

    def __init__(
        self,
        op: OpLike,
        x: ArrayLike,
        axis: AxisLike = None,
        keepdims: bool = False,
        *,
        layout: Layout | None = None,
        upstream: ArrayLike | None = None,
        in_range: bool = True,
    ) -> None:
        self.op = op if type(op) is Op else Op(op)
        self.x = as_array(x)
        self.axis = as_axis(axis)
        self.keepdims = bool(keepdims)
        self.in_range = in_range
        self.axes = (normalize_axes if in_range else listed_axes)(self.axis, self.x.ndim)
        if not self.x.size:
            refuse_oversize("the result", math.prod(self.output_shape))
        self.layout = Layout.of(self.x) if layout is None else layout
        if layout is not None and layout.strides is not None:
            self.x, _ = place(self.x, layout, poison(self.op, self.x.dtype))
        self.upstream = None if upstream is None else as_array(upstream)
        if self.upstream is not None and self.upstream.shape != self.output_shape:
            raise UsageError(
                f"upstream has shape {self.upstream.shape}, "
                f"but the reduction's result has shape {self.output_shape}"
            )

    @property
    def output_shape(self) -> Shape:
        return shape_without(self.x.shape, self.axes, self.keepdims)

    @property
    def outputs(self) -> int:
        """How many values the reduction yields."""
        return matrix_shape(self.x.shape, self.axes)[0]

    @property
    def length(self) -> int:
        """How many terms each output has."""
        return matrix_shape(self.x.shape, self.axes)[1]

    def rows(self) -> Array:
        """The input as a matrix with one row of terms for each output."""
        return to_rows(self.x, self.axes)

    def with_rows(self, rows: Array) -> "Case":
        return self.replace(x=from_rows(rows, self.x.shape, self.axes))

    def replace(self, **changes: Any) -> "Case":
        """A case with some arguments changed. The layout and upstream follow a new shape."""
        x = changes.setdefault("x", self.x)
        if "layout" not in changes:
            changes["layout"] = self.layout.resized(self.x.shape, x.shape)
        upstream = changes.pop("upstream", self.upstream)
        case = Case(**{**self._arguments(), "upstream": None, **changes})
        if upstream is not None:
            some = upstream if upstream.size else np.ones(1, upstream.dtype)
            case.upstream = np.resize(some, case.outputs).reshape(case.output_shape)
        return case

    def viewing(self, x: Array) -> "Case":
        """This case around another array of the same shape and layout, with nothing rechecked."""
        case = object.__new__(Case)
        case.op, case.x, case.axis, case.axes = self.op, x, self.axis, self.axes
        case.keepdims, case.layout, case.in_range = self.keepdims, self.layout, self.in_range
        case.upstream = None if self.upstream is None else self.upstream.copy()
        return case

    def placed(self) -> "Case":
        """This case with `x` in memory of its own, laid out in full and with poison around it."""
        return self.viewing(place(self.x, self.layout, poison(self.op, self.x.dtype))[0])

    def _arguments(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__slots__ if name != "axes"}

    def __reduce__(self) -> tuple[Any, tuple[()]]:
        return partial(Case, **self._arguments()), ()  # NumPy's own pickles lose the strides

    def __str__(self) -> str:
        parts = [formatting.array(self.x), f"axis={self.axis}"]
        if self.keepdims:
            parts.append("keepdims=True")
        if self.upstream is not None:
            parts.append(f"upstream {formatting.array(self.upstream, 'upstream')}")
        return "; ".join(parts + formatting.layout(self.layout))

    def __repr__(self) -> str:
        return f"<Case {self.op} of {self}>"
