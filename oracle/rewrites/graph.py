"""A small graph as plain data, which is easier to generate and shrink than a ModelProto."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from ..arrays.axes import Shape, normalize_axes, output_shape
from ..arrays.dtypes import Array
from .ops import MOVES, REDUCTIONS, has_second_input, takes_dtype

Dims: TypeAlias = tuple[int | str, ...]
"""A length, a dynamic dim's name ("N" or "M"), or "?" for a dynamic dim with no name."""

# Shapes are worked out with primes for dynamic dims: what holds for those holds for any length.
_PRIMES = {"N": 101, "M": 103, "?": 107}


class Step(NamedTuple):
    """One node. Tensor 0 is the graph's input, and tensor `i + 1` the result of step `i`."""

    op: str
    axes: Shape | None = None  # or Reshape's shape, Transpose's perm, Flatten's one axis
    keepdims: int | None = None  # None leaves the attribute out
    noop: bool = False
    held: str = "initializer"  # how the axes arrive, where they are an input; see `model.py`
    source: int = 0

    def reduced(self, rank: int) -> Shape:
        return normalize_axes(self.axes or (() if self.noop else None), rank)


class Graph(NamedTuple):
    dims: Dims
    steps: tuple[Step, ...]
    outputs: tuple[int, ...]
    opset: int = 18
    dtype: str = "float32"
    annotated: bool = False  # with node names and value_info, as exporters write them

    @property
    def dynamic(self) -> bool:
        return any(isinstance(dim, str) for dim in self.dims)

    def shapes(self) -> list[Dims]:
        """The dims of each tensor. Raises ValueError if a step does not fit its input."""
        shapes = [tuple(_PRIMES[dim] if isinstance(dim, str) else dim for dim in self.dims)]
        for step in self.steps:
            if not takes_dtype(step.op, self.opset, self.dtype):
                raise ValueError(f"{step.op} does not take {self.dtype}")
            if (step.noop or step.axes == ()) and not has_second_input(step.op, self.opset):
                raise ValueError(f"{step.op} takes no empty axes in opset {self.opset}")
            shapes.append(_shape_after(step, shapes[step.source]))
        return [tuple(map(_dim, shape)) for shape in shapes]

    @property
    def valid(self) -> bool:
        try:
            return bool(self.shapes() and self.outputs) and 0 not in self.outputs
        except (ValueError, IndexError):
            return False


def chain(dims: Dims, steps: Sequence[Step], opset: int = 18) -> Graph:
    """Each step reads the one before it, and the last is the output."""
    linked = tuple(step._replace(source=i) for i, step in enumerate(steps))
    return Graph(dims, linked, (len(steps),), opset)


def move(op: str, x: Array, axes: Shape | None) -> Array:
    """The result of an op that only rearranges elements."""
    if op == "Squeeze":
        return np.squeeze(x, axes)
    if op == "Transpose":
        return np.transpose(x, axes)
    if axes is None:
        raise ValueError(f"{op} needs its axes")
    if op == "Unsqueeze":
        return np.expand_dims(x, axes)
    if op == "Reshape":
        return x.reshape([n or x.shape[i] for i, n in enumerate(axes)])
    (axis,) = axes
    if abs(axis) > x.ndim:
        raise ValueError("the axis of Flatten is out of range")
    return x.reshape(int(np.prod(x.shape[:axis])), -1)


def _shape_after(step: Step, shape: Shape) -> Shape:
    if step.op in REDUCTIONS:
        return output_shape(shape, step.reduced(len(shape)), step.keepdims != 0)
    if step.op not in MOVES:
        return shape
    dynamic = any(isinstance(_dim(n), str) for n in shape)
    if step.op == "Squeeze" and (step.axes == () or (step.axes is None and dynamic)):
        raise ValueError("the rank of the result is not fixed")
    return move(step.op, np.broadcast_to(False, shape), step.axes).shape


def _dim(length: int) -> int | str:
    """The dim that a length stands for. A product with a dynamic dim in it has no name."""
    for name, prime in _PRIMES.items():
        if length and length % prime == 0:
            return name if length == prime else "?"
    return length
