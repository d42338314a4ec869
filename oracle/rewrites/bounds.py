"""The values that a graph's outputs may take: the judge's intervals, carried from node to node."""

from functools import cache
from typing import NamedTuple

import numpy as np

from ..arrays.axes import shape_without, to_rows
from ..arrays.dtypes import Array, format_of, is_float
from ..judge import Verdict, accepted_for
from ..judge.accepted import interval
from ..model.contract import Contract
from ..model.operation import Op
from ..model.rules import Rules
from .graph import Graph, Step, move
from .ops import MOVES, REDUCTIONS, UNARY

# ONNX keeps the element type, and promises no wider accumulator and nothing on integer overflow.
_ONNX = Contract(result_dtype="same", accumulator="native", overflow="unspecified")
_ROUNDINGS = 8
"""What one library function may lose: as much as the judge allows LOG_ADD for its exp and log."""


class Bounds(NamedTuple):
    """Each element lies from `low` to `high`, unless `unknown`. For exact ones, `low is high`."""

    low: Array
    high: Array
    unknown: Array

    def outside(self, got: Array) -> Array:
        return np.asarray(~(self.unknown | ((self.low <= got) & (got <= self.high))))

    def tally(self) -> Verdict:
        exact = int(np.count_nonzero((self.low == self.high) & ~self.unknown))
        vague = self.unknown
        if self.low is not self.high and is_float(self.low.dtype):
            vague = vague | (self.high - self.low > 0.5 * np.maximum(abs(self.high), 1))
        undecided = int(np.count_nonzero(vague))
        return Verdict(exact, self.low.size - exact - undecided, undecided)


def bounds(graph: Graph, x: Array) -> list[Bounds]:
    """For each output in turn."""
    tensors = [Bounds(x, x, np.zeros(x.shape, bool))]
    for step in graph.steps:
        b = tensors[step.source]
        if step.op in MOVES:
            low, high, unknown = (move(step.op, each, step.axes) for each in b)
            tensors.append(Bounds(low, low if b.low is b.high else high, unknown))
        elif step.op in REDUCTIONS:
            tensors.append(_reduction(step, b))
        else:
            tensors.append(_unary(step.op, b))
    return [tensors[i] for i in graph.outputs]


def _finite(low: Array, high: Array, unknown: Array) -> Bounds:
    """ONNX leaves much unsaid about NaN and infinities, so nothing past one is judged."""
    unknown = np.asarray(unknown | ~(np.isfinite(low) & np.isfinite(high)))
    low = np.asarray(low)
    return Bounds(low, low if (low == high).all() else np.asarray(high), unknown)


def _unary(op: str, b: Bounds) -> Bounds:
    if op == "Identity":
        return b
    (function, exact, floor), dtype = UNARY[op], b.low.dtype
    # The extremes are at the ends or at zero.
    points = [b.low] if b.low is b.high else [b.low, b.high, np.clip(dtype.type(0), b.low, b.high)]
    values = [function(point if exact else point.astype(np.float64)) for point in points]
    low, high = np.minimum.reduce(values), np.maximum.reduce(values)
    if not exact:
        to = format_of(dtype)
        size = np.maximum(np.maximum(abs(low), abs(high)), max(floor, to.smallest_normal))
        radius = _ROUNDINGS * to.unit * size
        low, high = (low - radius).astype(dtype), (high + radius).astype(dtype)
    return _finite(low, high, b.unknown)


def _reduction(step: Step, b: Bounds) -> Bounds:
    op, before, after = REDUCTIONS[step.op]
    axes = step.reduced(b.low.ndim)
    rules = _rules(op, b.low.dtype.name)

    def judged(x: Array) -> Bounds:
        return _accepted(to_rows(x, axes), rules, len(axes))

    b = _unary(before, b)
    if b.low is b.high:
        low, high, unknown = judged(b.low)
    else:
        # A reduction grows with each of its terms, or with their magnitudes.
        grows = _unary("Abs", b) if op in (Op.SQUARE_ADD, Op.MUL) else b
        least, most = judged(grows.low), judged(grows.high)
        low, high, unknown = least.low, most.high, least.unknown | most.unknown
        if op is Op.MUL:
            either_sign = to_rows((b.low < 0) & (b.high > 0), axes).any(1)
            negative = to_rows(b.low < 0, axes).sum(1) % 2 == 1
            low, high = (
                np.where(either_sign | negative, -high, low),
                np.where(negative & ~either_sign, -low, high),
            )
    shape = shape_without(b.low.shape, axes, step.keepdims != 0)
    unknown = unknown | to_rows(b.unknown, axes).any(1)
    return _unary(after, _finite(*(each.reshape(shape) for each in (low, high, unknown))))


@cache
def _rules(op: Op, dtype: str) -> Rules:
    return _ONNX.rules(op, dtype)


def _accepted(rows: Array, rules: Rules, depth: int) -> Bounds:
    unknown = np.zeros(len(rows), bool)
    if not len(rows):
        return Bounds(np.empty(0, rules.result), np.empty(0, rules.result), unknown)
    a = accepted_for(rows, rules, depth)
    for mask in a.undecided, a.anything, a.nan, a.plus_inf, a.minus_inf:
        if mask is not None:
            unknown |= mask
    return Bounds(*interval(a, rules.result, +1), unknown)
