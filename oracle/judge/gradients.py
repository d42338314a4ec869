"""What a gradient may be. Each element has its own accepted set, derived as for the values."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..arrays.dtypes import FLOAT64, Array
from ..model.operation import TRAITS, Op
from ..model.rules import Rules
from .accepted import INFLATION, Accepted
from .logs import log_add
from .products import factors

Rule = Callable[[Array, Array, Rules, int], Accepted]
"""Takes float64 rows and a column of upstream values. Its arrays broadcast over the rows."""


def _limits(rules: Rules) -> tuple[float, float, float]:
    """The unit, least normal and largest value of a backward pass, which stores elements."""
    formats = rules.working, rules.element
    return (
        max(rules.working.unit, rules.element.unit * (2 if rules.faithful else 1)) * INFLATION,
        max(each.smallest_normal for each in formats),
        min(each.largest for each in formats),
    )


def _underflow(rules: Rules) -> float:
    return max(rules.floor, rules.element.smallest)


def _rounded(value: Array, roundings: Array | float, rules: Rules) -> Accepted:
    u, _, _ = _limits(rules)
    relative = np.expm1(np.asarray(roundings) * math.log1p(u))
    return Accepted(value, relative=relative, radius=np.full((1, 1), 2 * _underflow(rules)))


def _add(rows: Array, upstream: Array, rules: Rules, depth: int) -> Accepted:
    if rules.narrowing or rules.flushes:
        return _rounded(upstream, rules.narrowing, rules)
    return Accepted(upstream)


def _mean(rows: Array, upstream: Array, rules: Rules, depth: int) -> Accepted:
    # For each axis the count, its reciprocal and the product are rounded.
    a = _rounded(upstream / rows.shape[1], 3 * max(depth, 1) + rules.narrowing, rules)
    a.radius = (max(depth, 1) + abs(upstream)) * _underflow(rules)
    a.doubt = FLOAT64.unit * abs(a.value)
    return a


def _square_add(rows: Array, upstream: Array, rules: Rules, depth: int) -> Accepted:
    a = _rounded(2 * (rows * upstream), 1 + 2 * rules.narrowing, rules)
    a.doubt = FLOAT64.unit * abs(a.value) * (rules.element is FLOAT64)
    _, normal, largest = _limits(rules)
    peak = np.maximum(abs(a.value), 2 * np.maximum(abs(rows), abs(upstream)))
    a.anything = (peak > largest / 2) | ((abs(rows) < normal) & (rows != 0))
    return a


def _log_add(rows: Array, upstream: Array, rules: Rules, depth: int) -> Accepted:
    """exp(x - y), with `y` stored as an element: an error in the exponent becomes a factor."""
    u, _, _ = _limits(rules)
    forward = log_add(rows, rules, depth)
    assert forward.radius is not None
    y, peak = forward.value[:, None], rows.max(1, keepdims=True)
    gaps = np.maximum(rows - peak, -1600)
    weights = np.exp(gaps)
    error = forward.radius[:, None] + u * (abs(y) + abs(y - peak) + 2 * abs(gaps) + 8)
    a = Accepted(upstream * weights / weights.sum(1, keepdims=True))
    a.relative = np.expm1(np.minimum(error, 700))
    a.radius = (2 + abs(upstream)) * _underflow(rules) * (1 + a.relative)
    a.doubt = FLOAT64.unit * (rows.shape[1] * (weights > 0).mean() + 4 - gaps) * abs(a.value)
    a.undecided = a.relative > 0.5
    a.anything = ~np.isfinite(y) | (error > 1)
    return a


def _multiply(rows: Array, upstream: Array, rules: Rules, depth: int) -> Accepted:
    """The product of the other terms, whether by two scans or by dividing the whole."""
    _, normal, largest = _limits(rules)
    zero = rows == 0
    ordinary = np.where(zero, 1, rows)
    f = factors(ordinary, 53)
    whole = np.ldexp(f.fraction * (1 + f.correction), np.clip(f.exponent, -4000, 4000).astype(int))
    alive = zero.sum(1, keepdims=True) == zero
    roundings = (f.rough[:, None] + 2 * max(depth, 1)) * (1 + rules.narrowing)
    a = _rounded(upstream * (whole[:, None] / ordinary) * alive, roundings, rules)
    assert a.relative is not None
    a.doubt = FLOAT64.unit * abs(a.value) * np.minimum(f.rough[:, None], 3)
    reach = (f.up - f.down)[:, None] + abs(np.log2(abs(upstream) + (upstream == 0))) + 2
    a.anything = (reach > min(math.log2(largest), -math.log2(normal))) | (f.special[:, None] != 1)
    a.undecided = (a.relative > 0.5) & alive
    return a


def _shares(ufunc: np.ufunc, rows: Array, upstream: Array, rules: Rules, depth: int) -> Accepted:
    """Nothing for a loser. A tied winner has any share of the right sign; `unfair` adds them up."""
    _, normal, _ = _limits(rules)
    winner = ufunc.reduce(rows, 1, keepdims=True)
    tied = rows == winner
    ties = tied.sum(1, keepdims=True)
    a = Accepted(upstream * tied / ties, sign=np.sign(upstream))
    a.radius = abs(upstream) * tied * (ties > 1)
    a.anything = np.isnan(winner) | (rules.flushes & (abs(winner) < normal))
    return a


_RULES: dict[Op, Rule] = {
    Op.ADD: _add,
    Op.SQUARE_ADD: _square_add,
    Op.LOG_ADD: _log_add,
    Op.MUL: _multiply,
    Op.MIN: partial(_shares, np.minimum),
    Op.MAX: partial(_shares, np.maximum),
    Op.MEAN: _mean,
}


def accepted_gradient(rows: Array, upstream: Array, rules: Rules, depth: int) -> Accepted:
    """The accepted sets of the gradient's elements, row after row."""
    column = upstream.astype(np.float64).reshape(-1, 1)
    a = _RULES[rules.op](rows.astype(np.float64), column, rules, depth)
    # Libraries differ on the gradient of what is not finite, and no specification settles it.
    unsettled = ~np.isfinite(a.value) | ~np.isfinite(column)
    a.anything = unsettled if a.anything is None else a.anything | unsettled
    for name in Accepted.__slots__:
        if (each := getattr(a, name)) is not None:
            setattr(a, name, np.broadcast_to(each, rows.shape).ravel())
    return a


@dataclass(frozen=True)
class Shares:
    """What one output's gradient must add up to, however ties split it."""

    output: int
    whole: float
    error: float

    def __str__(self) -> str:
        return f"{self.whole} as the sum of the gradient over the tied terms"


def unfair(
    got: Array, upstream: Array, a: Accepted, rules: Rules, depth: int
) -> tuple[np.float64, Shares] | None:
    """For MIN and MAX, the first row of the gradient that does not add up to its upstream."""
    if TRAITS[rules.op].family != "order":
        return None
    assert a.anything is not None
    u, _, _ = _limits(rules)
    whole = upstream.astype(np.float64).ravel()
    ties = np.count_nonzero(a.value.reshape(got.shape), 1)
    # Each share is rounded, as are the count of ties and our own sum.
    error = abs(whole) * (3 * max(depth, 1) * u + ties * FLOAT64.unit)
    error += ties * (1 + abs(whole)) * _underflow(rules)
    settled = ~a.anything.reshape(got.shape).any(1)
    totals = got.astype(np.float64).sum(1)
    for i in map(int, np.flatnonzero(settled & (abs(totals - whole) > error))):
        return totals[i], Shares(i, float(whole[i]), float(error[i]))
    return None
