"""MEAN. It divides, so no result is exact."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..arrays.dtypes import FLOAT64, FLOATS, Array, DType, format_of
from ..generate.integers import integer_sum_patterns
from ..generate.patterns import Pattern
from ..judge.accepted import INFLATION, OWN_UNIT, Accepted, lost_below, union, vague, within_depth
from ..judge.gradients import rounded, underflow_of_backward
from ..judge.sums import Measured, accept_sums, bound_of_sum
from ..judge.tiles import extreme
from ..judge.usual import accumulator
from ..judge.usual.drift import Algorithm, runs
from ..judge.usual.orders import BLOCKS, CHAINS, EVERY_ORDER, Order
from ..judge.usual.simulation import Trial
from ..judge.usual.summation import Summation, underflow
from ..model.case import Case
from ..model.operation import Op, floated
from ..model.rows import Rows
from ..model.rules import Rules
from ..reference import folds, slopes
from .add import ADD, SumOrders, sum_patterns
from .gradients import UPSTREAM
from .options import DTYPE, OUT, WHERE
from .reducer import ARITHMETIC, Reducer
from .wrapper import Wrapper


def _bound(n: Any, axes: int, s: Measured, rules: Rules) -> Accepted:
    """`n` is the number of terms, for all rows or for each."""
    u, live = rules.working.unit * INFLATION, s.m > 0
    a = Accepted(s.estimate.value / n)
    size, mass = abs(a.value), s.mass / n
    a.doubt = OWN_UNIT * size + 2 * FLOAT64.smallest * live
    if s.estimate.doubt is not None:
        a.doubt += s.estimate.doubt / n
    if s.estimate.residual is not None:
        a.residual = s.estimate.residual / n
        a.doubt += OWN_UNIT * abs(a.residual)
    roundings = np.minimum(s.m + _roundings_on_zeros(n, rules), n)
    a.radius = (within_depth(roundings, rules) + (2 * axes + rules.narrowing)) * u * mass
    a.radius += (roundings + axes) * live * lost_below(rules)
    a.mass, a.size = mass, np.maximum(size, mass / s.m)
    a.undecided = vague(a.radius, a.size, rules)
    return a


def _roundings_on_zeros(n: Any, rules: Rules) -> Any:
    """What the zeros of a row cost a running mean, which rounds on them too.

    Their errors add up as a random walk until a step is only a few units in the last place, and
    from there in one direction. Truncation goes in one direction from the start.
    """
    if rules.working.truncates:
        return n
    return 8 * np.sqrt(n) + n * n * rules.working.unit


def _allow_stored_total(a: Accepted, n: Any, rules: Rules) -> None:
    """The sum and the count are each rounded to the input's type, in which they may overflow."""
    assert a.radius is not None
    size = np.where(np.isfinite(a.value), abs(a.value) + a.radius, 0)
    a.radius = a.radius + 2 * rules.element.unit * INFLATION * size
    a.anything = union(a.anything, np.maximum(size, 1) * n > rules.element.largest)


def _accept_means(n: Any, axes: int, terms: Array, rules: Rules) -> Accepted:
    a = accept_sums(partial(_bound, n, axes), terms, rules)
    if rules.stores_total:
        _allow_stored_total(a, n, rules)
    if rules.most_roundings:
        return a
    # Merging two means by `a + (b - a) * weight` errs in proportion to `a`, however little that
    # weighs, and `a` may be as large as one term.
    assert a.radius is not None and a.size is not None
    peak = np.maximum(extreme(np.maximum, terms, 0), -extreme(np.minimum, terms, 0))
    error = 2 * rules.working.unit * INFLATION * peak.astype(np.float64)
    a.radius = np.where(np.isfinite(error), np.maximum(a.radius, error), a.radius)
    a.undecided = union(a.undecided, vague(a.radius, a.size, rules))
    return a


class DivideLast(Summation):
    def effect(self) -> float:
        return 1 / self.batch.length


class DivideFirst(Summation):
    def operands(self, window: Array) -> Array:
        return window / self.batch.length


class RunningMean(Algorithm):
    """`mean += (term - mean) / count`."""

    neutral = np.nan  # every number moves a mean, so NaN marks the padding

    def operands(self, window: Array) -> Array:
        return window

    def summands(self, operands: Array) -> Array:
        return np.where(np.isnan(operands), 0, operands)

    def exact(self, total: Array, count: Array) -> Array:
        mean: Array = total / np.maximum(count, 1)
        return mean

    def step(self, result: Array, operand: Array, count: Array) -> tuple[Array, Array]:
        change = np.where(np.isnan(operand), 0, (operand - result) / count)
        return accumulator.add(result, accumulator.rounded(change, self.working), self.working)

    def weight(self, result: Array, count: Array) -> Array:
        weight: Array = count / self.batch.length / self.scale[:, None, None]
        return weight


class MeanOrders(SumOrders):
    def roundings(self, length: int) -> float:
        return super().roundings(length) + 2  # a reciprocal, and the product with it

    def plain_loop(self, columns: Array) -> Array:
        return super().plain_loop(columns) / len(columns)

    def trials(self, axis_orders: Sequence[Order]) -> Iterator[Trial]:
        yield from runs(DivideLast, [*CHAINS, *BLOCKS, *axis_orders])
        yield from runs(RunningMean, CHAINS)
        # Divided terms round even where the terms themselves add up exactly, so it is they that
        # stand for both kinds of sum in the other orders.
        yield from runs(DivideFirst, [*EVERY_ORDER, *axis_orders])
        yield partial(underflow, DivideFirst)


class TotalInOut(Wrapper):
    """NumPy keeps the total in `out` before it divides, so it may be as narrow as the result."""

    def accept(self, rows: Rows, rules: Rules) -> Accepted:
        if not format_of(self.result(rules)).holds(rules.working):
            rules = rules.replace(accumulator="native")
        return self.inner.accept(rows, rules)


class Mean(Reducer):
    names, aliases = ("mean",), ("average",)
    fields = ARITHMETIC | {"depth"}
    options = {"where": WHERE, "dtype": DTYPE, "upstream": UPSTREAM}
    options["out"] = replace(OUT, wrapper=TotalInOut)
    assumed = True
    simulation = MeanOrders()

    def assumed_dtypes(self) -> tuple[str, ...]:
        return FLOATS

    def default_result(self, dtype: DType) -> DType:
        return floated(dtype)

    def fold(self, rules: Rules, bits: int) -> folds.Fold:
        return folds.Mean()

    def bound(self, terms: Array, rules: Rules, rows: Rows) -> Accepted:
        length, axes = terms.shape[1], len(rows.shape)
        if rows.present is None:
            if length == 1:
                return accept_sums(bound_of_sum, terms, rules)
            return _accept_means(length, axes, terms, rules)
        counts = np.count_nonzero(rows.present, 1)
        n = np.maximum(counts, 1).astype(np.float64)
        a = _accept_means(n, axes, terms, rules)
        a.value, a.gain = np.where(counts, a.value, np.nan), length / n
        if rules.empty == "unspecified":
            a.anything = counts == 0
        return a

    def may_raise(self, case: Case, rules: Rules) -> bool:
        return not case.length and rules.empty == "unspecified"

    def patterns(self, rules: Rules) -> list[Pattern]:
        if rules.floating:
            return sum_patterns(rules, divides=True)
        # A sum of large integers must not wrap on its way to the mean.
        return integer_sum_patterns(rules.replace(result_dtype="int64", overflow="wrap"))

    def among_zeros(self, value: Any, position: int, length: int) -> Any:
        return value / length

    def misreadings(self, rules: Rules) -> Mapping[str, Op | Callable[[Array], Array]]:
        return {"the sum is not divided": ADD}

    def slopes(self, terms: list[Any], bits: int) -> slopes.Slope:
        return slopes.of_mean(terms, bits)

    def bound_gradient(self, rows: Array, upstream: Array, rules: Rules, axes: int) -> Accepted:
        # For each axis the count, its reciprocal and the product are rounded.
        a = rounded(upstream / rows.shape[1], 3 * max(axes, 1) + rules.narrowing, rules)
        a.radius = (max(axes, 1) + abs(upstream)) * underflow_of_backward(rules)
        a.doubt = FLOAT64.unit * abs(a.value)
        return a


MEAN = Mean("MEAN")
