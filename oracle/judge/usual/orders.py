"""The orders in which kernels take their terms, none of which looks at the values."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...arrays.axes import Shape
from ...arrays.dtypes import Array

WINDOW = 1 << 18
"""The most terms that are simulated at once, which bounds the memory."""


@dataclass(frozen=True)
class Order:
    """A sequence of a row's terms, and how it is shared among partial results."""

    backward: bool = False
    shuffle: int | None = None  # the seed
    nesting: Shape | None = None  # the reduced axes, outermost first, if not in C order
    lanes: int = 1  # term `i` goes to the partial result `i % lanes`
    block: int = 1  # so many neighbours are added up first, and then count as one term

    def windows(self, rows: Array, shape: Shape) -> Iterator[Array]:
        """The rows in this sequence, as float64, some columns at a time.

        `shape` is that of one row before it was flattened. Several rows must fit one window.
        """
        length = rows.shape[1]
        turn = self.lanes * self.block
        width = math.ceil(WINDOW / turn) * turn
        count = math.ceil(length / width)
        if self.backward:
            rows = rows[:, ::-1]
        for index in range(count):
            columns = slice(index * width, (index + 1) * width)
            if self.shuffle is not None:
                sample = rows[:, index::count]  # from all over the row
                rng = np.random.default_rng([self.shuffle, index])
                window = sample.take(rng.permutation(sample.shape[1]), axis=1)
            elif self.nesting is not None:
                nested = rows.reshape(-1, *shape).transpose(0, *(1 + i for i in self.nesting))
                window = nested if count == 1 else nested.flat[columns]
            else:
                window = rows[:, columns]
            yield window.astype(np.float64, order="C").reshape(len(rows), -1)


FORWARD, BACKWARD = Order(), Order(backward=True)

CHAINS = (FORWARD, BACKWARD, Order(shuffle=0), Order(lanes=2), Order(lanes=3), Order(lanes=8))
"""The orders with the longest runs, which drift most unless terms cancel."""

BLOCKS = (Order(block=2), Order(block=3), Order(block=5))

# Periodic terms can cancel in one lane count and pile up in another, so many are needed.
# 960 and 1024 have a large factor in common with most periods and most other lane counts.
MORE_LANES = tuple(Order(lanes=lanes) for lanes in (4, 5, 6, 7, 12, 16, 64, 960, 1024))

EVERY_ORDER = (*CHAINS, *BLOCKS, *MORE_LANES, Order(shuffle=1), Order(shuffle=2))


def axis_orders(shape: Shape, strides: Shape) -> list[Order]:
    """For several reduced axes: memory order, and each axis in turn as the innermost."""
    if len(strides) < 2:
        return []
    axes = [axis for axis, length in enumerate(shape) if length > 1]
    single = [axis for axis, length in enumerate(shape) if length == 1]
    nestings = [sorted(axes, key=lambda axis: -abs(strides[axis]))]
    for inner in axes:
        nestings.append([axis for axis in axes if axis != inner] + [inner])
    orders = [Order(nesting=(*single, *nesting)) for nesting in nestings if nesting != axes]
    return list(dict.fromkeys(orders))
