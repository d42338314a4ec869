"""What an op takes beside `x`: operands, which are arrays, and params, which are not."""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays.axes import Shape, from_rows, shape_without, to_rows
from ..arrays.dtypes import Array, DType, as_array, is_float
from ..errors import UsageError

if TYPE_CHECKING:
    from .case import Case
    from .operation import Op
    from .rules import Rules

Draw = Callable[["Case", "Rules", np.random.Generator], Any]
"""Makes a value for a case, which has the arguments that come before this one."""


class Role(enum.Enum):
    """What an operand has one element for."""

    TERM = enum.auto()
    COLUMN = enum.auto()  # each place in a row
    ROW = enum.auto()
    RESULT = enum.auto()


class Holds(enum.Enum):
    VALUES = enum.auto()  # of the type of `x`
    MASK = enum.auto()
    INDICES = enum.auto()
    RESULTS = enum.auto()  # the call writes them


@dataclass(frozen=True)
class Operand:
    role: Role
    draw: Draw
    holds: Holds = Holds.VALUES
    plain: Any = 1  # the simplest element
    spellings: tuple[str, ...] = ()  # other names that a function may give it
    wrapper: Callable[..., Op] | None = None  # of an option

    def shape(self, case: Case) -> Shape:
        match self.role:
            case Role.TERM:
                return case.x.shape
            case Role.COLUMN:
                return tuple(case.x.shape[axis] for axis in case.axes)
            case Role.ROW:
                return shape_without(case.x.shape, case.axes)
        return case.output_shape

    def fits(self, value: Array, case: Case) -> bool:
        shape = self.shape(case)
        if self.holds is not Holds.MASK or value.ndim > len(shape):
            return value.shape == shape
        return all(n in (1, m) for n, m in zip(value.shape[::-1], shape[::-1], strict=False))

    def checked(self, name: str, given: Any, case: Case) -> Array:
        """A user's value as an array, or an error that says what is wrong with it."""
        value = as_array(given)
        if not hasattr(given, "dtype") and (self.holds is Holds.VALUES or not value.size):
            value = value.astype(self.dtype(case))  # Python numbers have no type of their own
        if self.holds is Holds.MASK and value.dtype.kind != "b":
            raise UsageError(f"{name} must hold bool, not {value.dtype}")
        if self.holds is Holds.INDICES and value.dtype.kind not in "iu":
            raise UsageError(f"{name} must hold integers, not {value.dtype}")
        if not self.fits(value, case):
            must = "broadcast to" if self.holds is Holds.MASK else "have"
            raise UsageError(
                f"{name} has shape {value.shape}, but must {must} shape {self.shape(case)}"
            )
        return value

    def dtype(self, case: Case) -> DType:
        values = case.op.default_result(case.x.dtype)
        return np.dtype({Holds.MASK: bool, Holds.INDICES: np.int64}.get(self.holds, values))

    def poison(self, op: Op, dtype: DType) -> Any:
        """What fills the memory around it."""
        if self.holds is Holds.VALUES:
            return op.poison(dtype)
        # A mask lets in, and an index takes in, what is read beyond `x`. No result is likely 101.
        return dtype.type(0 if self.holds is Holds.INDICES else 101.5 if is_float(dtype) else 101)

    def to_rows(self, value: Array, case: Case) -> Array:
        """A matrix with a row for each of the case's."""
        match self.role:
            case Role.TERM:
                return to_rows(np.broadcast_to(value, case.x.shape), case.axes)
            case Role.COLUMN:
                return np.broadcast_to(value.reshape(1, -1), (case.outputs, case.length))
            case Role.ROW:
                return value.reshape(-1, 1)
        return case.op.form.to_rows(value, case)

    def edited(self, value: Array, edit: Callable[[Array], Array], old: Case, new: Case) -> Array:
        """The elements that go with the terms which an edit of `x` keeps."""
        rows = self.to_rows(value, old)
        if not (old.x.size and new.x.size) or rows.shape[1] not in (1, old.length):
            return self.refitted(value, new)
        spread = from_rows(np.broadcast_to(rows, (old.outputs, old.length)), old.x.shape, old.axes)
        kept, shape = edit(spread), self.shape(new)
        if self.role is Role.COLUMN:
            kept = to_rows(kept, new.axes)[0]
        elif kept.shape != shape:
            kept = to_rows(kept, new.axes)[:, 0]
        elif value.shape != old.x.shape and kept.ndim == old.x.ndim and self.role is Role.TERM:
            sides = (1,) * (kept.ndim - value.ndim) + value.shape  # a mask stays broadcast
            kept = kept[tuple(slice(1 if n == 1 else None) for n in sides)]
            return np.array(kept.reshape(kept.shape[kept.ndim - value.ndim :]))
        return self.refitted(np.array(kept), new)

    def refitted(self, value: Array, case: Case) -> Array:
        """The same elements, repeated or cut to suit a case of another shape."""
        if not self.fits(value, case):
            some = value if value.size else np.full(1, self.plain, value.dtype)
            value = np.resize(some, self.shape(case))
        if self.holds is Holds.INDICES and self.role is Role.ROW and case.length:
            value = np.asarray(np.minimum(value, case.length - 1))  # they point into the row
        return value


@dataclass(frozen=True)
class Param:
    draw: Draw
    checked: Callable[[str, Any, Case], Any]  # from a user's value to a Python number or text
    default: Any = None  # None if there is none
    simpler: Sequence[Any] = ()
    spellings: tuple[str, ...] = ()  # other names that a function may give it
    wrapper: Callable[..., Op] | None = None  # of an option
