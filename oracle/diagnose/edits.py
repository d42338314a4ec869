"""Simpler relatives of a case, for minimising it and for finding out what it needs."""

from collections.abc import Iterator
from functools import partial
from operator import methodcaller

import numpy as np

from ..arrays.axes import Axis, Shape, to_rows
from ..arrays.dtypes import Array, bits_of
from ..arrays.formatting import commonest
from ..arrays.layout import PLAIN
from ..model.case import Case


def respelled(case: Case) -> Iterator[Case]:
    """The same reduction with plainer spellings of its axes, plainest first."""
    for axis in _spellings(case.axes, case.x.ndim):
        if axis == case.axis or not case.in_range:
            return
        yield case.replace(axis=axis)


def _spellings(axes: Shape, ndim: int) -> list[Axis]:
    whole: list[Axis] = [None] if len(axes) == ndim else []
    return [*whole, *(axes if len(axes) == 1 else ()), axes]


def flattened(case: Case, output: int = 0) -> Iterator[Case]:
    """The terms of one output as a vector, then those of all as a vector and as a matrix."""
    layout, outputs = case.layout._replace(strides=None), case.outputs

    def rows(x: Array) -> Array:
        return to_rows(x, case.axes)

    if case.x.ndim > 1 and output < outputs:
        for axis in (None, 0):
            yield case.edited(lambda x: rows(x)[output], axis=axis, layout=layout)
    if case.x.ndim > 1 and outputs > 1:  # a kernel may be picked by the size of the whole
        yield case.edited(
            lambda x: rows(x).ravel(), axis=case.op.form.default_axis(1), layout=layout
        )
    if case.x.ndim > 2:
        yield case.edited(rows, axis=1, layout=layout)
        yield case.edited(lambda x: rows(x).T, axis=0, layout=layout)


def as_plain_as(model: Case, case: Case, output: int) -> Iterator[Case]:
    """The case without the axes, layouts and keepdims that `model` does without, plainest first.

    A vector holds the terms of that one output.
    """
    plain = case.replace(keepdims=False) if case.keepdims and not model.keepdims else case
    if model.is_plainly_laid_out:
        if not case.is_plainly_laid_out:
            plain = plain.replace(layout=PLAIN, layouts=dict.fromkeys(case.layouts, PLAIN))
        rows = partial(to_rows, axes=case.axes)
        if case.x.size and case.x.ndim > model.x.ndim and len(model.axes) == 1:
            if model.x.ndim == 1:
                yield plain.edited(lambda x: rows(x)[output], axis=model.axis)
            elif model.x.ndim == 2:
                yield plain.edited(lambda x: np.moveaxis(rows(x), 1, *model.axes), axis=model.axis)
    if plain is not case:
        yield plain


def without_axis(case: Case, gone: int) -> Case:
    """The case with an axis of length 1 taken out, spelled as nearly as it was."""
    ndim = case.x.ndim

    def moved(axis: int) -> int:
        return axis - (axis > gone) if axis >= 0 else axis + (axis < gone - ndim)

    axis = case.axis
    if isinstance(axis, int):
        axis = () if axis % ndim == gone else moved(axis)
    elif axis is not None:
        axis = tuple(moved(each) for each in axis if each % ndim != gone)
    x = case.x.squeeze(gone)
    kept = [i for i in range(ndim) if i != gone]
    layout = case.layout.resized(case.x.shape, x.shape, kept)
    return case.edited(partial(np.squeeze, axis=gone), axis=axis, layout=layout)


def merged(case: Case) -> Iterator[Case]:
    """Two neighbouring axes as one, where both are reduced or both are kept."""
    shape, layout = case.x.shape, case.layout._replace(strides=None)
    for i in range(len(shape) - 1):
        if (i in case.axes) == (i + 1 in case.axes):
            joined = (*shape[:i], shape[i] * shape[i + 1], *shape[i + 2 :])
            axes = tuple(axis - (axis > i) for axis in case.axes if axis != i + 1)
            axis: Axis = axes[0] if isinstance(case.axis, int) else axes
            axis = None if case.axis is None else axis
            yield case.edited(methodcaller("reshape", joined), axis=axis, layout=layout)


class Cutter:
    """Shortens or lengthens one axis of a case, and tries to keep what sets the failure off."""

    def __init__(self, case: Case, axis: int) -> None:
        self.case, self.axis = case, axis
        self.length = case.x.shape[axis]
        self._uniform = False
        self._marked = np.zeros(self.length, bool)
        if case.x.size:
            fill, others = commonest(case.x)
            self._uniform = not len(others)
            unusual = bits_of(case.x) != bits_of(np.asarray(fill))
            self._marked = np.moveaxis(unusual, axis, 0).reshape(self.length, -1).any(1)

    def _take(self, positions: Array) -> Case:
        return self.case.edited(methodcaller("take", positions, self.axis))

    def to(self, length: int) -> Iterator[Case]:
        """The head, the tail, and both ends with the unusual values between them."""
        n = self.length
        head, tail = np.arange(length), np.arange(n - length, n)
        ranks = np.where(self._marked, -1, np.minimum(np.arange(n), np.arange(n)[::-1]))
        ends = np.sort(np.argsort(ranks, kind="stable")[:length])
        tried: list[Array] = []
        for positions in [head] if self._uniform else [head, tail, ends]:
            telling = self._marked[positions].any() or not self._marked.any()
            if (telling or not tried) and not any(np.array_equal(positions, t) for t in tried):
                tried.append(positions)
                yield self._take(positions)

    def longer(self, extra: int) -> Iterator[Case]:
        """More of an ordinary slice, at the end and at the start."""
        ordinary, whole = np.full(extra, np.argmin(self._marked)), np.arange(self.length)
        yield self._take(np.concatenate([whole, ordinary]))
        if not self._uniform:
            yield self._take(np.concatenate([ordinary, whole]))


def filled(case: Case, value: object) -> Case:
    return case.replace(x=np.full(case.x.shape, value, case.x.dtype))
