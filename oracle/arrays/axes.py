"""Axis spellings, and the shapes that follow from them."""

import math
import operator
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.exceptions import AxisError
from numpy.typing import NDArray

Shape: TypeAlias = tuple[int, ...]
Axis: TypeAlias = int | tuple[int, ...] | None
AxisLike: TypeAlias = int | Sequence[int] | None

_remembered = lru_cache(maxsize=256)  # a check asks about each shape many times


PATHS = ("full", "last", "other")
"""Libraries have separate code for reducing every axis, only the last, and any others."""


def path_of(axes: Shape, ndim: int) -> str:
    if len(axes) == ndim:
        return "full"
    return "last" if axes == (ndim - 1,) else "other"


def as_axis(axis: Any) -> Axis:
    """The same spelling in plain Python integers."""
    if axis is None or type(axis) is int:
        return axis
    try:
        if isinstance(axis, bool):
            raise TypeError
        if isinstance(axis, tuple | list) or np.ndim(axis):
            return tuple(map(operator.index, axis))
        return operator.index(axis)
    except TypeError:
        raise TypeError(f"axis must be None, an int or a tuple of ints, not {axis!r}") from None


def listed_axes(axis: Axis, ndim: int) -> tuple[int, ...]:
    """The axes as a tuple, with their signs and order kept and their range unchecked."""
    if axis is None:
        return tuple(range(ndim))
    return (axis,) if isinstance(axis, int) else axis


def normalize_axes(axis: AxisLike, ndim: int) -> tuple[int, ...]:
    """The reduced axes, non-negative and sorted. Out-of-range and repeated axes raise."""
    return _normalized(as_axis(axis), ndim)


@_remembered
def _normalized(axis: Axis, ndim: int) -> tuple[int, ...]:
    axes = []
    for each in listed_axes(axis, ndim):
        if not -ndim <= each < ndim:
            raise AxisError(each, ndim)
        if each % ndim in axes:
            raise ValueError(f"axis {each % ndim} is repeated in {axis!r}")
        axes.append(each % ndim)
    return tuple(sorted(axes))


def output_shape(shape: Sequence[int], axis: AxisLike = None, keepdims: bool = False) -> Shape:
    """The shape of a reduction's result."""
    return shape_without(tuple(shape), normalize_axes(axis, len(shape)), keepdims)


def backward_shape(shape: Sequence[int], axis: AxisLike = None) -> Shape:
    """The shape that an upstream gradient takes to broadcast over the input."""
    return output_shape(shape, axis, keepdims=True)


@_remembered
def shape_without(shape: Shape, axes: Shape, keepdims: bool = False) -> Shape:
    """`output_shape` for axes that are already normalised."""
    if keepdims:
        return tuple([1 if i in axes else n for i, n in enumerate(shape)])
    return tuple([n for i, n in enumerate(shape) if i not in axes])


@_remembered
def kept_axes(ndim: int, axes: Shape) -> Shape:
    return tuple([i for i in range(ndim) if i not in axes])


@_remembered
def matrix_shape(shape: Shape, axes: Shape) -> tuple[int, int]:
    """How many outputs there are, and how many terms each has."""
    return math.prod(shape_without(shape, axes)), math.prod([shape[i] for i in axes])


def to_rows(x: NDArray[Any], axes: Shape) -> NDArray[Any]:
    """A matrix with one row of terms for each output."""
    return x.transpose(kept_axes(x.ndim, axes) + axes).reshape(matrix_shape(x.shape, axes))


def resize_rows(rows: NDArray[Any], outputs: int, length: int) -> NDArray[Any]:
    """The rows, and their terms, repeated or cut to these numbers."""
    return rows.take(np.arange(outputs), 0, mode="wrap").take(np.arange(length), 1, mode="wrap")


def from_rows(rows: NDArray[Any], shape: Shape, axes: Shape) -> NDArray[Any]:
    """The inverse of `to_rows`."""
    sides, back = _unfolding(shape, axes)
    return rows.reshape(sides).transpose(back)


@_remembered
def _unfolding(shape: Shape, axes: Shape) -> tuple[Shape, Shape]:
    order = kept_axes(len(shape), axes) + axes
    return tuple(shape[i] for i in order), tuple(map(order.index, range(len(shape))))
