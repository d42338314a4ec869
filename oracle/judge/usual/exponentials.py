"""Usual ways to sum exponentials. A relative error in that sum is an error in the result."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from ...arrays.dtypes import FLOAT64, Array
from ...model.rules import Rules
from ..accepted import OWN_UNIT, Accepted
from ..grids import split
from ..tiles import Measures, extreme, scan
from . import accumulator
from .drift import Algorithm, runs
from .orders import BACKWARD, BLOCKS, CHAINS, FORWARD, Order
from .simulation import Batch, Simulation, Trial
from .summation import Summation, underflow

_NEGLIGIBLE = -600.0  # an exponent that is as good as -inf; exp is slow where it underflows


def _peaks(rows: Array) -> Array:
    return extreme(np.maximum, rows, -np.inf).astype(np.float64)


def _shifted_exp(window: Array, shift: Array) -> Array:
    gaps: Array = window - shift[:, None]
    np.maximum(gaps, _NEGLIGIBLE, out=gaps)
    return np.exp(gaps, out=gaps)


def _operands(window: Array, shift: Array) -> Array:
    return np.where(window == -np.inf, 0, _shifted_exp(window, shift))


class ShiftedSum(Summation):
    """Adds `exp(term - max)`."""

    def __init__(self, batch: Batch) -> None:
        self.peak = _peaks(batch.rows)
        super().__init__(batch)

    def effect(self) -> Array:
        inverse_sum: Array = np.exp(self.peak - self.batch.value)
        return inverse_sum

    def operands(self, window: Array) -> Array:
        return _operands(window, self.peak)


class Chain(Algorithm):
    """`result = logaddexp(result, term)`. An operand is its term's share of the whole sum."""

    def __init__(self, batch: Batch) -> None:
        super().__init__(batch)
        self.final = batch.value[:, None, None]
        self.room = np.where(abs(batch.value) < self.working.largest / 2, np.inf, 0)

    def operands(self, window: Array) -> Array:
        return _operands(window, self.batch.value)

    def exact(self, total: Array, count: Array) -> Array:
        result: Array = self.final + np.maximum(np.log(total), _NEGLIGIBLE)
        return result

    def step(self, result: Array, operand: Array, count: Array) -> tuple[Array, Array]:
        rise = np.log1p(operand * np.exp(self.final - result))
        return accumulator.add(result, rise, self.working)

    def weight(self, result: Array, count: Array) -> Array:
        weight: Array = np.exp(result - self.final) / self.scale[:, None, None]
        return weight


def rescaling(order: Order, batch: Batch) -> Array:
    """What the online algorithm adds: it rescales its sum each time that its maximum rises.

    On a ramp it does so at every step, by one rounded factor, so count a rounding for each rise.
    """
    outputs = len(batch.rows)
    peak, share = np.full((outputs, 1), -np.inf), np.zeros((outputs, 1))
    rescaled = np.zeros(outputs)
    for window in order.windows(batch.rows, batch.shape):
        peaks = np.maximum.accumulate(np.hstack([peak, window]), axis=1)
        shares = np.cumsum(np.hstack([share, _operands(window, batch.value)]), axis=1)
        rescaled += np.where(window > peaks[:, :-1], shares[:, :-1], 0).sum(axis=1)
        peak, share = peaks[:, -1:], shares[:, -1:]
    return rescaled * batch.rules.working.unit


class LogSumOrders(Simulation):
    # Nothing cancels here, so orders differ little, and a chain's large drift needs less margin.
    margin = 4

    def scale(self, proven: Accepted) -> Array:
        scale: Array = abs(proven.value) + 8  # as in the proven bound, 8 is for exp and log
        return scale

    def size(self, proven: Accepted) -> Array:
        size: Array = np.maximum(abs(proven.value), 1)
        return size

    def limit(self, proven: Accepted) -> Array:
        # Losing all of the sum is a relative error of 1, but an error without end in its logarithm.
        return np.ones(len(proven.value))

    def roundings(self, length: int) -> float:
        return super().roundings(length) + 1

    def trials(self, axis_orders: Sequence[Order]) -> Iterator[Trial]:
        orders = [*CHAINS, *BLOCKS, *axis_orders]  # exponentials never cancel
        yield from runs(Chain, orders)
        yield from runs(ShiftedSum, orders)
        for order in (FORWARD, BACKWARD, *axis_orders):
            yield partial(rescaling, order)
        yield partial(underflow, ShiftedSum)

    def sharpened(self, proven: Accepted, rules: Rules) -> Accepted:
        """The rule adds in plain float64, which may err as much as such an accumulator does."""
        if rules.working.precision < FLOAT64.precision:
            return proven
        assert proven.rows is not None and proven.doubt is not None
        length, peak = proven.rows.shape[1], _peaks(proven.rows)
        grid = np.full(len(peak), 2.0 ** (length.bit_length() - FLOAT64.precision))

        def measure(tile: Array, peak: Array, grid: Array) -> Measures:
            return split(_shifted_exp(tile, peak), grid)

        _, exact_part, tiny_part = scan(measure, proven.rows, peak, grid)
        total = exact_part + tiny_part
        value = peak + np.log(total)
        # The gaps and the logarithm are at most about log(length), and err by a few roundings.
        roundings = 4 * math.log(length) + 8 + abs(value) + length * tiny_part / total
        better = OWN_UNIT * roundings < proven.doubt
        return dataclasses.replace(
            proven,
            value=np.where(better, value, proven.value),
            residual=None if proven.residual is None else np.where(better, 0, proven.residual),
            doubt=np.where(better, OWN_UNIT * roundings, proven.doubt),
        )
