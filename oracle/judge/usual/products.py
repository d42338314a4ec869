"""Usual ways to multiply. Every order has as many roundings, and each counts in full."""

import math
from collections.abc import Iterator, Sequence
from functools import partial, reduce

import numpy as np

from ...arrays.dtypes import Array
from ..accepted import Accepted
from . import accumulator
from .drift import Algorithm, runs
from .orders import CHAINS, FORWARD, MORE_LANES, Order
from .simulation import Batch, Simulation, Trial


class Product(Algorithm):
    """`result *= abs(term)`; signs do nothing to the errors."""

    neutral = 1.0

    def __init__(self, batch: Batch) -> None:
        super().__init__(batch)
        bottom = max(batch.rules.floor, self.working.smallest_normal)
        # The product of a block is the ratio of two partial products, so each gets half the range.
        self.room = -math.log2(bottom) / 2

    def operands(self, window: Array) -> Array:
        return abs(window)

    def summands(self, operands: Array) -> Array:
        octaves: Array = np.log2(operands)
        return octaves

    def exact(self, total: Array, count: Array) -> Array:
        product: Array = np.exp2(total)
        return product

    def step(self, result: Array, operand: Array, count: Array) -> tuple[Array, Array]:
        return accumulator.multiply(result, operand, self.working)

    def weight(self, result: Array, count: Array) -> Array:
        return 1 / result

    def across_lanes(self, largest: Array, last: Array) -> Array:
        # Short lanes err as much as long ones here, so a sum without signs would swamp the rest.
        joined: Array = largest.max(axis=1) + abs(np.cumsum(last, axis=1)).max(axis=1)
        return joined


def conversion(batch: Batch) -> Array:
    """The error of rounding the terms into the accumulator, which equal terms all share."""
    error = np.zeros(len(batch.rows))
    for window in FORWARD.windows(batch.rows, batch.shape):
        error += (accumulator.rounded(window, batch.rules.working) / window - 1).sum(axis=1)
    return abs(error) * batch.scale


def tree(order: Order, fan_in: int, batch: Batch) -> Array:
    """The error of a tree of products, which repeats one error many times if the terms repeat."""
    working = batch.rules.working
    error = np.zeros(len(batch.rows))
    for window in order.windows(batch.rows, batch.shape):
        level = accumulator.rounded(abs(window), working)
        while level.shape[1] >= fan_in:
            whole = level.shape[1] - level.shape[1] % fan_in
            products = level[:, 0:whole:fan_in]
            for place in range(1, fan_in):
                factors = level[:, place:whole:fan_in]
                products, errors = accumulator.multiply(products, factors, working)
                error += abs((errors / products).sum(axis=1))
            level = np.hstack([products, level[:, whole:]])
    return error * batch.scale


class ProductOrders(Simulation):
    def scale(self, proven: Accepted) -> Array:
        return abs(proven.value)

    def size(self, proven: Accepted) -> Array:
        return abs(proven.value)

    def roundings(self, length: int) -> float:
        return self.margin * math.sqrt(length)  # what every run allows for chance alone

    def plain_loop(self, columns: Array) -> Array:
        return np.asarray(reduce(np.multiply, columns))

    def trials(self, axis_orders: Sequence[Order]) -> Iterator[Trial]:
        # A periodic product can leave the range in as many lanes as its period, and in no others.
        lanes = [*MORE_LANES, Order(lanes=32), Order(lanes=256)]
        yield from runs(Product, [*CHAINS, *axis_orders])
        for fan_in in (2, 3, 5):
            yield partial(tree, FORWARD, fan_in)
        for order in (Order(shuffle=0), *axis_orders):
            yield partial(tree, order, 2)
        yield conversion
        yield from runs(Product, lanes)
