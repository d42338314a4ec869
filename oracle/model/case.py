"""One call of an op."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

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
    path_of,
    to_rows,
)
from ..arrays.dtypes import Array, as_array, refuse_oversize
from ..arrays.layout import Layout, place
from ..errors import UsageError
from .arguments import Holds, Operand
from .operation import Op, OpLike


class Case:
    """An op, its input and its arguments. Treat it as immutable.

    `x` is a NumPy array with its real strides. `axis` is spelled as a NumPy user would spell it,
    and `axes` is the same, normalised and sorted. `arguments` holds the op's other operands, its
    params and any options by name, and `layouts` the operands' layouts. With an `upstream` among
    them, the case asks for the gradient. With `in_range=False`, `axis` is out of range on purpose,
    and `axes` repeats it as given.
    """

    __slots__ = (
        "arguments",
        "axes",
        "axis",
        "in_range",
        "keepdims",
        "layout",
        "layouts",
        "op",
        "x",
    )

    op: Op
    x: Array
    axis: Axis
    axes: Shape
    keepdims: bool
    layout: Layout
    in_range: bool
    arguments: dict[str, Any]
    layouts: dict[str, Layout]

    def __init__(
        self,
        op: OpLike,
        x: ArrayLike,
        axis: AxisLike = None,
        keepdims: bool = False,
        *,
        layout: Layout | None = None,
        layouts: Mapping[str, Layout] | None = None,
        in_range: bool = True,
        **arguments: Any,
    ) -> None:
        op, array = Op(op), as_array(x)
        axis = op.form.default_axis(array.ndim) if axis is None else as_axis(axis)
        if not op.form.takes(array.ndim, axis, keepdims):
            given = f"axis={axis}, keepdims={keepdims} for an array of rank {array.ndim}"
            raise UsageError(f"{op} takes {op.form.wording}, not {given}")
        self._lay_out(op, array, axis, keepdims, layout, in_range)
        if arguments or op.operands or op.params:
            self._take(x, arguments, layouts or {})
        if objection := op.objection(self):
            raise UsageError(objection)
        if not array.size or self.arguments:
            refuse_oversize("the result", math.prod(self.output_shape))

    def _lay_out(
        self, op: Op, x: Array, axis: Axis, keepdims: bool, layout: Layout | None, in_range: bool
    ) -> None:
        self.op, self.x, self.axis, self.keepdims = op, x, axis, bool(keepdims)
        self.in_range, self.arguments, self.layouts = in_range, {}, {}
        self.axes = (normalize_axes if in_range else listed_axes)(axis, x.ndim)
        self.layout = Layout.of(x) if layout is None else layout
        if layout is not None and layout.strides is not None:
            self.x, _ = place(x, layout, op.poison(x.dtype))

    def _take(self, x: Any, given: dict[str, Any], layouts: Mapping[str, Layout]) -> None:
        op = self.op
        for name, each in {**op.params, **op.options}.items():
            for spelling in given.keys() & each.spellings:
                if name in given:
                    raise UsageError(f"{name} and {spelling} are the same argument; give only one")
                given[name] = given.pop(spelling)
        for name, value in given.items():
            if value is not None:
                op.argument(name)  # which refuses one that the op does not have
        options = sorted(op.options.items(), key=lambda item: item[0] != "dtype")  # others need it
        for name, argument in {**op.params, **op.operands, **dict(options)}.items():
            value = given.get(name)
            if value is None and not isinstance(argument, Operand):
                value = argument.default
            if value is None and name not in op.options:
                raise UsageError(f"{op} needs the argument {name}")
            if value is x and isinstance(argument, Operand) and argument.holds is Holds.VALUES:
                self.set(name, argument.checked(name, self.x, self), self.layout)
            elif value is not None:
                self.set(name, argument.checked(name, value, self), layouts.get(name))

    @classmethod
    def bare(
        cls, op: Op, x: Array, axis: Axis, keepdims: bool, layout: Layout, in_range: bool = True
    ) -> Case:
        """A case with no arguments as yet, and nothing checked. Whoever makes it calls `set`."""
        case = object.__new__(cls)
        case._lay_out(op, x, axis, keepdims, layout, in_range)
        return case

    def set(self, name: str, value: Any, layout: Layout | None = None) -> None:
        """Add an argument while the case is being made."""
        argument = self.op.argument(name)
        if isinstance(argument, Operand):
            self.layouts[name] = Layout.of(value) if layout is None else layout
            if layout is not None and layout.strides is not None and value is not self.x:
                value, _ = place(value, layout, argument.poison(self.op, value.dtype))
        self.arguments[name] = value

    @property
    def upstream(self) -> Array | None:
        return self.arguments.get("upstream")

    @property
    def destination(self) -> Array | None:
        """The array that the call is to write its result into, if it is given one."""
        return next((v for _, o, v in self.operands() if o.holds is Holds.RESULTS), None)

    @property
    def options(self) -> tuple[str, ...]:
        """The names of the options that this call adds."""
        return tuple([name for name in self.arguments if name in self.op.options])

    @property
    def is_plainly_laid_out(self) -> bool:
        """Whether `x` and every operand have the plain layout."""
        return all(layout.is_plain for layout in (self.layout, *self.layouts.values()))

    def departs_from_default(self, name: str) -> bool:
        """Whether this call gives the param of that name a value other than its default."""
        return name in self.op.params and self.arguments[name] != self.op.params[name].default

    @property
    def output_shape(self) -> Shape:
        return self.op.form.output_shape(self)

    @property
    def outputs(self) -> int:
        """How many rows there are. A reduction yields one value for each."""
        return matrix_shape(self.x.shape, self.axes)[0]

    @property
    def length(self) -> int:
        """How many terms each row has."""
        return matrix_shape(self.x.shape, self.axes)[1]

    @property
    def path(self) -> str:
        """Whether it reduces every axis ("full"), the "last" alone, or any "other" set."""
        return path_of(self.axes, self.x.ndim)

    def operands(self) -> Iterator[tuple[str, Operand, Array]]:
        """The arrays beside `x`, but for any that is `x` itself."""
        for name in self.layouts:
            argument = self.op.argument(name)
            if isinstance(argument, Operand) and self.arguments[name] is not self.x:
                yield name, argument, self.arguments[name]

    def rows(self) -> Array:
        """The input as a matrix of terms."""
        return to_rows(self.x, self.axes)

    def with_rows(self, rows: Array) -> Case:
        return self.replace(x=from_rows(rows, self.x.shape, self.axes))

    def replace(self, **changes: Any) -> Case:
        """A case with some parts changed; None drops an option. The rest follows a new shape."""
        return self._derived(changes, lambda operand, value, new: operand.refitted(value, new))

    def edited(self, edit: Callable[[Array], Array], **changes: Any) -> Case:
        """A case with `x` cut or reshaped, and each operand along with it."""
        return self._derived(
            {"x": edit(self.x), **changes},
            lambda operand, value, new: operand.edited(value, edit, self, new),
        )

    def _derived(
        self, changes: dict[str, Any], follow: Callable[[Operand, Array, Case], Array]
    ) -> Case:
        x = changes.pop("x", self.x)
        layout = changes.pop("layout", None) or self.layout.resized(self.x.shape, x.shape)
        op, axis = Op(changes.pop("op", self.op)), as_axis(changes.pop("axis", self.axis))
        keepdims, layouts = changes.pop("keepdims", self.keepdims), changes.pop("layouts", {})
        case = Case.bare(op, x, axis, keepdims, layout, changes.pop("in_range", self.in_range))
        for name, value in (self.arguments | changes).items():
            if value is None:
                continue
            argument = op.argument(name)
            if not isinstance(argument, Operand):
                case.set(name, value)
            elif value is self.x:
                case.set(name, case.x, layout)
            else:
                new = (
                    argument.refitted(value, case)
                    if name in changes
                    else follow(argument, value, case)
                )
                old = self.layouts.get(name, Layout())
                case.set(name, new, layouts.get(name) or old.resized(value.shape, new.shape))
        return case

    def viewing(self, x: Array, operands: Mapping[str, Array]) -> Case:
        """This case around other arrays of the same shapes and layouts, with nothing rechecked."""
        case = object.__new__(Case)
        case.op, case.x, case.axis, case.axes = self.op, x, self.axis, self.axes
        case.keepdims, case.layout, case.in_range = self.keepdims, self.layout, self.in_range
        case.layouts = self.layouts
        case.arguments = {
            name: x if value is self.x else operands.get(name, value)
            for name, value in self.arguments.items()
        }
        return case

    def placed(self) -> Case:
        """This case with each array in memory of its own, laid out in full and in poison."""
        operands = {
            name: place(value, self.layouts[name], operand.poison(self.op, value.dtype))[0]
            for name, operand, value in self.operands()
        }
        return self.viewing(place(self.x, self.layout, self.op.poison(self.x.dtype))[0], operands)

    def __reduce__(self) -> tuple[Any, ...]:  # NumPy's own pickles lose the strides
        parts = self.op, self.x, self.axis, self.keepdims, self.layout, self.in_range
        return _unpickled, (parts, self.arguments, self.layouts)

    def __str__(self) -> str:
        parts = [formatting.array(self.x)]
        if self.op.form.passes_axis:
            parts.append(f"axis={self.axis}")
        if self.keepdims:
            parts.append("keepdims=True")
        parts += formatting.layout(self.layout)
        for name, value in self.arguments.items():
            if name not in self.layouts:
                parts.append(f"{name}={value}")
            elif value is self.x:
                parts.append(f"{name} is x")
            else:
                described = formatting.array(value, name), *formatting.layout(self.layouts[name])
                parts.append(f"{name} {', with '.join(described)}")
        return "; ".join(parts)

    def __repr__(self) -> str:
        return f"<Case {self.op} of {self}>"


def _unpickled(
    parts: tuple[Any, ...], arguments: dict[str, Any], layouts: dict[str, Layout]
) -> Case:
    case = Case.bare(*parts)
    for name, value in arguments.items():
        case.set(name, case.x if value is parts[1] else value, layouts.get(name))
    return case
