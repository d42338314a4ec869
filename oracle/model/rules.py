"""A contract as it applies to one op and dtype."""

import dataclasses
import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np

from ..arrays.dtypes import FLOAT32, FORMATS, Array, DType, Format, as_dtype, format_of, is_float
from ..arrays.layout import Layout
from ..arrays.sizes import Sizes
from .arguments import Holds
from .case import Case
from .operation import Op


class Depths(NamedTuple):
    """On each path, the most roundings that a term passes through, if that is promised."""

    full: int | None
    last: int | None
    other: int | None


@dataclass(frozen=True)
class Rules:
    """Each choice of a `Contract`, settled, and what follows from them."""

    op: Op
    dtype: DType
    result_dtype: str
    accumulator: str | Format
    squares: str
    variance: str
    intermediates: str
    depth: Depths | None
    rounding: str
    logs: str
    order: str
    reproducible: str | Literal[False]
    nan: str
    ties: str
    options: tuple[str, ...]  # the options that are passed, and the params that are varied
    overflow: str
    subnormals: str
    empty: str
    axes: str
    keepdims: bool
    ranks: tuple[int, ...] | None
    lengths: Sizes | None
    outputs: Sizes | None
    values: str | tuple[float, float]
    layouts: str
    bad_axis: str
    gradient: bool = False  # every case has an upstream
    required: tuple[str, ...] = ()  # options that the function has no default for
    most_roundings: int | None = None  # the depth on one case's path; see `for_case`
    stores_total: bool = False  # only in a diagnosis: a mean rounds its sum to the input's type

    def replace(self, **changes: Any) -> "Rules":
        return dataclasses.replace(self, **changes)

    def operation(self, case: Case) -> Op:
        """The op as this contract and the case's options make it."""
        if not case.arguments:
            return self.contracted
        return _with_options(self.contracted, case.options, case.arguments.get("dtype"))

    @cached_property
    def contracted(self) -> Op:
        """The op as this contract makes it."""
        return self.op.under(self)

    @cached_property
    def identity(self) -> Any:
        return self.op.identity(self.dtype)

    @cached_property
    def rounds(self) -> bool:
        """Whether the op computes in floating point."""
        return "accumulator" in self.op.fields and is_float(self.result)

    def for_case(self, case: Case) -> "Rules":
        if self.depth is None:
            return self
        # NumPy's options take another route through a kernel, to which no promise of depth applies.
        for name in case.options:
            if self.op.options[name].wrapper is not None or name == "out":
                return self
        return _with_most_roundings(self, getattr(self.depth, case.path))

    @cached_property
    def faithful(self) -> bool:
        return self.rounding == "faithful"

    @cached_property
    def result(self) -> DType:
        if self.result_dtype == "widen":
            return self.op.default_result(self.dtype)
        if self.result_dtype == "same":
            return self.op.same_result(self.dtype)
        return as_dtype(self.result_dtype)

    @cached_property
    def floating(self) -> bool:
        return is_float(self.dtype)

    @cached_property
    def element(self) -> Format:
        """The format of the terms. Integers reduced to a float are read as that float."""
        return format_of(self.dtype if self.floating else self.result)

    @cached_property
    def working(self) -> Format:
        """The accumulator's format."""
        if isinstance(self.accumulator, Format):
            working = self.accumulator
        elif self.accumulator in FORMATS:
            working = FORMATS[self.accumulator]
        elif self.accumulator == "native" or self.element.holds(FLOAT32):
            working = self.element
        else:
            working = FLOAT32
        return dataclasses.replace(working, truncates=True) if self.faithful else working

    @cached_property
    def narrowing(self) -> bool:
        """Whether terms may be rounded on their way into the accumulator."""
        return not (self.floating and self.working.holds(self.element))

    @cached_property
    def flushes(self) -> bool:
        return self.subnormals == "flush"

    @cached_property
    def floor(self) -> float:
        """The smallest magnitude that is sure to survive."""
        if not self.flushes:
            return self.working.smallest
        formats = self.working, self.element, format_of(self.result)
        return max(each.smallest_normal for each in formats)

    def allows_axes(self, ndim: int, axis: Any, keepdims: bool) -> bool:
        """Whether the implementation takes this rank and these arguments."""
        if (keepdims and not self.keepdims) or (self.ranks and ndim not in self.ranks):
            return False
        form = self.op.form
        if not form.takes(ndim, axis, keepdims):
            return False
        match self.axes if form.passes_axis else "any":
            case "nonempty":
                return bool(axis != ())
            case "single_or_all":
                return not isinstance(axis, tuple)
            case "single":
                return isinstance(axis, int)
            case "last":
                return ndim > 0 and axis in (-1, ndim - 1)
            case "all":
                return axis is None or (ndim == 1 and not form.takes(1, None, False))
        return True

    def allows_layout(self, layout: Layout) -> bool:
        if self.layouts == "any":
            return True
        return not layout.skew and (self.layouts == "aligned" or layout.strides is None)

    def allows(self, case: Case) -> bool:
        return (
            self.allows_axes(case.x.ndim, case.axis, case.keepdims)
            and self.allows_layout(case.layout)
            and (case.in_range or self.bad_axis == "raise")
            and (not (case.arguments or self.required) or self._allows_arguments(case))
            and (not case.in_range or self.allows_sizes(case.outputs, case.length))
            and (self.values == "any" or self._allows_values(case))
            and not self.op.objection(case)
        )

    def allows_sizes(self, outputs: int, length: int) -> bool:
        legal_length = self.lengths is None or length in self.lengths
        return legal_length and (self.outputs is None or outputs in self.outputs)

    @cached_property
    def extent(self) -> tuple[float, float]:
        """The least and the greatest legal value."""
        if isinstance(self.values, tuple):
            return self.values
        largest = self.element.largest if self.floating and self.values == "finite" else math.inf
        return -largest, largest

    def in_extent(self, values: Array) -> bool:
        wide = values.astype(np.float64)
        return bool(((wide >= self.extent[0]) & (wide <= self.extent[1])).all())

    def _allows_values(self, case: Case) -> bool:
        operands = (v for _, operand, v in case.operands() if operand.holds is Holds.VALUES)
        return all(map(self.in_extent, (case.x, *operands)))

    def _allows_arguments(self, case: Case) -> bool:
        if not all(map(self.allows_layout, case.layouts.values())):
            return False
        if not all(name in case.arguments for name in self.required):
            return False
        out, result = case.destination, self.operation(case).result(self)
        if out is not None and out.dtype != result and result.kind != "b":
            return False
        for name, param in self.op.params.items():
            if name not in self.options and param.default not in (None, case.arguments[name]):
                return False
        return all(name in self.options or name == "upstream" for name in case.options)


@lru_cache(maxsize=1024)
def _with_options(op: Op, names: tuple[str, ...], dtype: str | None) -> Op:
    """The options wrap the op in the order in which it lists them, the first innermost."""
    for name, option in op.options.items():
        if name in names and option.wrapper is not None:
            op = option.wrapper(op, dtype) if name == "dtype" else option.wrapper(op)
    return op


@lru_cache(maxsize=256)
def _with_most_roundings(rules: Rules, depth: int | None) -> Rules:
    return rules.replace(most_roundings=depth)
