"""Any axes from a back end that reduces one axis at a time."""

from typing import Any

import numpy as np

from ..arrays.dtypes import Array, DType, as_dtype, format_of, is_float
from ..judge import NotAnArray, as_output, judge
from ..model.case import Case
from ..model.contract import pairs
from ..model.operation import Op
from ..model.rules import Rules
from .protocol import Adapter
from .targets import resolve


class _MisshapenError(Exception):
    """Carries a step's unusable result past the final reshape, which would hide the fault."""


class Chain:
    def __init__(self, target: Any) -> None:
        self._inner = resolve(target)
        self._takes: dict[tuple[Op, DType], bool] = {}
        self.name = f"chained-{self._inner.name}"
        # Only a plain reduction can be done a few axes at a time.
        has = pairs(self._inner.contract, among=self._inner.ops)
        self.ops = tuple(dict.fromkeys(op for op, _ in has if op.assumed))
        self.known = self._inner.known
        self.compiles_per_shape = self._inner.few_shapes
        own = self._inner.contract
        # Reducing nothing takes an extra axis of length 1, which a fixed rank has no room for.
        axes = "any" if own.ranks is None else "nonempty"
        self.contract = own.replace(axes=axes, keepdims=True, bad_axis="unspecified", options=None)
        if own.ops is not None:
            self.contract = self.contract.replace(ops=self.ops)
        if self._inner.ops is None:  # or it would seem to have more dtypes than the back end
            del self.ops

    def reduce(self, case: Case) -> Any:
        try:
            return self._lowered(case)
        except _MisshapenError as error:
            return error.args[0]

    def _lowered(self, case: Case) -> Array:
        op, x, axes = case.op, case.x, case.axes
        rules = self._inner.contract.rules(op, x.dtype)
        if not axes:
            x, axes = x[..., None], (x.ndim,)
        if len(axes) == 1:
            return self._step(op, x, axes[0]).reshape(case.output_shape)
        carried = _carried(rules)
        first_dtype = carried if rules.floating and is_float(carried) else x.dtype
        combiner = getattr(op, "combiner", None) or op
        if not (self._can(op, first_dtype) and self._can(combiner, carried)):
            # With no way to combine partial results rightly, lay the terms along one axis.
            rows = case.rows().reshape((1,) * (x.ndim - 2) + (case.outputs, case.length))
            return self._step(op, np.ascontiguousarray(rows), x.ndim - 1).reshape(case.output_shape)
        x = self._step(op, x.astype(first_dtype, copy=False), axes[-1])
        for axis in reversed(axes[:-1]):
            x = self._step(combiner, x, axis)
        # Any other type is the back end's fault, which a cast would hide.
        return x.astype(rules.result if x.dtype == carried else x.dtype).reshape(case.output_shape)

    def _step(self, op: Op, x: Array, axis: int) -> Array:
        """Reduce one axis and keep it, with the arguments that the back end takes."""
        rules = self._inner.contract.rules(op, x.dtype)
        at = x.ndim - 1 if rules.axes == "last" else axis
        moved = np.moveaxis(x, axis, at)
        if rules.layouts == "contiguous":
            moved = moved.copy()
        case = Case(op, moved, at, rules.keepdims)
        returned = self._inner.adapter.reduce(case)
        result = as_output(returned, rules.result, case.output_shape)
        if isinstance(result, NotAnArray) or result.shape != case.output_shape:
            raise _MisshapenError(result)
        return np.moveaxis(result if case.keepdims else np.expand_dims(result, at), at, axis)

    def _can(self, op: Op, dtype: DType) -> bool:
        if (op, dtype) not in self._takes:
            self._takes[op, dtype] = self._try(op, dtype)
        return self._takes[op, dtype]

    def _try(self, op: Op, dtype: DType) -> bool:
        """Whether the back end has this op and dtype. A wrong answer to that is a fault too."""
        if not pairs(self._inner.contract, op, dtype, self._inner.ops):
            return False
        rules = self._inner.contract.rules(op, dtype)
        rank = min((rank for rank in rules.ranks or [2] if rank > 1), default=1)
        x = np.ones((1,) * (rank - 1) + (2,), dtype)
        try:
            result = self._step(op, x, rank - 1)
        except (NotImplementedError, TypeError, ValueError):
            return False
        case = Case(op, x, -1, keepdims=True)
        if failure := judge(case, result, rules).failure:
            raise AssertionError(f"{op} of {case} gave {failure.got}, not {failure.want}")
        return True


def _carried(rules: Rules) -> DType:
    """The type of partial results: rounding them to a narrower one would be a fault."""
    if not rules.rounds or format_of(rules.result).holds(rules.working):
        return rules.result
    return as_dtype("float64" if rules.working.name == "float64" else "float32")


def chained(target: Any) -> Adapter:
    """An adapter that lowers any axes to a chain of single-axis calls on `target`."""
    return Chain(target)
