"""Where an array's elements lie in memory."""

import ctypes
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .axes import Shape
from .dtypes import Array

ALIGNMENT = 64
"""Bytes in the widest vector register."""

MARGIN = 256
"""Elements of poison before and after an array."""


class Layout(NamedTuple):
    """Strides (None for C order) and the distance past an aligned address, both in elements.

    `skew` is further bytes, as in an array read from the middle of a file.
    """

    strides: Shape | None = None
    offset: int = 0
    writeable: bool = True
    skew: int = 0

    @classmethod
    def of(cls, x: Array) -> "Layout":
        strides = tuple(stride // x.itemsize for stride in x.strides)
        whole = all(stride % x.itemsize == 0 for stride in x.strides)
        plain = strides == strides_for(x.shape) or not whole or x.size == 0
        # The alignment of an array that owns its memory is the allocator's whim.
        offset, skew = divmod(0 if x.base is None else x.ctypes.data % ALIGNMENT, x.itemsize)
        return cls(None if plain else strides, offset, x.flags.writeable, skew)

    @property
    def is_plain(self) -> bool:
        return self == PLAIN

    def may_overlap(self, shape: Shape) -> bool:
        """Whether two elements may lie at one address, as in a broadcast or in sliding windows."""
        if self.strides is None:
            return False
        extent = 1
        for stride, n in sorted(zip(map(abs, self.strides), shape, strict=False)):
            if n > 1 and stride < extent:
                return True
            extent += stride * (n - 1)
        return False

    def resized(self, old: Shape, new: Shape, kept: Sequence[int] | None = None) -> "Layout":
        """The like layout for shape `new`, whose axes are the axes `kept` of shape `old`."""
        if self.strides is None or (old == new and kept is None):
            return self
        if kept is None and len(old) != len(new):
            return self._replace(strides=None)
        strides = self.strides
        inner_first = sorted(range(len(old)), key=lambda i: (abs(strides[i]), old[i] > 1))
        moving = [i for i in inner_first if strides[i]]
        gaps, extent = {}, 1
        for i in moving:
            gaps[i] = abs(strides[i]) - extent
            extent = abs(strides[i]) * old[i]
        if any(gap < 0 and old[i] > 1 for i, gap in gaps.items()):  # windows keep their hop
            return self._replace(strides=tuple(strides[i] for i in kept or range(len(new))))
        gaps = {i: max(gap, 0) for i, gap in gaps.items()}
        source = dict(enumerate(range(len(old)) if kept is None else kept))
        target = {was: now for now, was in source.items()}
        moved = strides_for(
            new,
            order=[target[i] for i in reversed(inner_first) if i in target],
            gaps={now: gaps.get(was, 0) for now, was in source.items()},
            backward=[now for now, was in source.items() if strides[was] < 0],
            broadcast=[now for now, was in source.items() if strides[was] == 0],
        )
        return self._replace(strides=None if moved == strides_for(new) else moved)


PLAIN = Layout()


def strides_for(
    shape: Shape,
    *,
    order: Sequence[int] | None = None,
    gaps: Mapping[int, int] | None = None,
    backward: Collection[int] = (),
    broadcast: Collection[int] = (),
) -> Shape:
    """Strides with the axes nested in `order`, outermost first, each longer by its gap."""
    strides = [0] * len(shape)
    extent = 1
    for i in reversed(range(len(shape)) if order is None else order):
        if i not in broadcast:
            step = extent + (gaps.get(i, 0) if gaps else 0)
            strides[i] = -step if i in backward else step
            extent = step * max(shape[i], 1)
    return tuple(strides)


def reach(shape: Shape, strides: Shape) -> tuple[int, int]:
    """How many elements of memory lie before an array's first element, and from it on."""
    if 0 in shape:
        return 0, 0
    ends = [stride * (n - 1) for n, stride in zip(shape, strides, strict=True)]
    return -sum(end for end in ends if end < 0), sum(end for end in ends if end > 0) + 1


def place(values: Array, layout: Layout, poison: Any) -> tuple[Array, memoryview]:
    """A copy of `values` laid out in new memory, and that memory. All else in it is poison."""
    itemsize, strides = values.itemsize, layout.strides
    before, after = (0, values.size) if strides is None else reach(values.shape, strides)
    memory = np.empty((before + after + 2 * MARGIN) * itemsize + ALIGNMENT, np.uint8).data
    address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    first = MARGIN + before
    first += (layout.offset - address // itemsize - first) % (ALIGNMENT // itemsize)
    flat = np.frombuffer(memory, values.dtype, len(memory) // itemsize - 1, layout.skew % itemsize)
    if strides is None:
        flat[:first] = flat[first + after :] = poison
    else:
        flat[:] = poison
        strides = tuple([stride * itemsize for stride in strides])
    x: Array = np.ndarray(values.shape, values.dtype, flat, first * itemsize, strides)
    refill(x, values, layout)
    return x, memory


def refill(x: Array, values: Array, layout: Layout) -> None:
    """Write `values` into an array that `place` made."""
    x.setflags(write=True)
    if layout.strides and 0 in layout.strides:
        once = tuple([slice(None if stride else 1) for stride in layout.strides])
        x[once] = values[once]
    else:
        x[...] = values
    x.setflags(write=layout.writeable)
