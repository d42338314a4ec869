"""A case as rows of terms, which is how an op sees it: many at once, or one by one."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..arrays.axes import Shape
from ..arrays.dtypes import Array
from .arguments import Holds, Operand, Role
from .case import Case

_BLOCK = 1 << 16


class Numbers:
    """An array's elements as Python numbers, made a block at a time to save memory."""

    def __init__(self, array: Array) -> None:
        self._array = array

    def __len__(self) -> int:
        return len(self._array)

    def __iter__(self) -> Iterator[Any]:
        for start in range(0, len(self._array), _BLOCK):
            yield from self._array[start : start + _BLOCK].tolist()

    def __getitem__(self, part: slice) -> Numbers:
        return Numbers(self._array[part])


class Row(NamedTuple):
    """One row in Python numbers. With `gaps`, a term that is left out is None."""

    terms: Numbers | list[Any]
    arguments: Mapping[str, Any] = {}
    gaps: bool = False
    shape: Shape = ()  # before it was flattened


@dataclass(slots=True)
class Rows:
    x: Array  # a matrix
    shape: Shape  # of one row before it was flattened
    strides: Shape = ()  # and its strides
    arguments: Mapping[str, Any] = field(default_factory=dict)  # each operand is a matrix too
    present: Array | None = None  # which terms count, if not all do
    results: Array | None = None  # what came out, if only usual orders are to explain it

    @classmethod
    def of(cls, case: Case) -> Rows:
        x, arguments, whole = case.x, {}, not case.op.form.independent
        for name, value in case.arguments.items():
            argument = case.op.argument(name)
            if not isinstance(argument, Operand):
                arguments[name] = value
            elif argument.holds is not Holds.RESULTS:
                rows = argument.to_rows(value, case)
                arguments[name] = (
                    rows.reshape(1, -1) if whole and argument.role is not Role.COLUMN else rows
                )
        if whole:
            return cls(x.reshape(1, -1), x.shape, x.strides, arguments)
        shape = tuple([x.shape[axis] for axis in case.axes])
        return cls(case.rows(), shape, tuple([x.strides[axis] for axis in case.axes]), arguments)

    def replace(self, **changes: Any) -> Rows:
        return dataclasses.replace(self, **changes)

    def with_terms(self, x: Array, present: Array | None) -> Rows:
        """Rows of another length, which no longer lie along the case's axes."""
        return self.replace(x=x, present=present, shape=(x.shape[1],), strides=())

    def band(self, top: int, bottom: int) -> Rows:
        if top == 0 and bottom >= len(self.x):
            return self

        def cut(value: Any) -> Any:
            return value[top:bottom] if isinstance(value, np.ndarray) else value

        arguments = {name: cut(value) for name, value in self.arguments.items()}
        return Rows(
            cut(self.x), self.shape, self.strides, arguments, cut(self.present), cut(self.results)
        )

    def row(self, i: int) -> Row:
        arguments = {
            name: Numbers(value[i]) if isinstance(value, np.ndarray) else value
            for name, value in self.arguments.items()
        }
        return Row(Numbers(self.x[i]), arguments, shape=self.shape)

    def only(self, kept: Array) -> Rows:
        return self.replace(present=kept if self.present is None else self.present & kept)

    def filled(self, identity: Any) -> Array:
        """The terms, with the identity in place of those that do not count."""
        return self.x if self.present is None else np.where(self.present, self.x, identity)
