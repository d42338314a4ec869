"""The true vector-Jacobian product of each differentiable op."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays.axes import AxisLike
from ..arrays.dtypes import Array, as_array, is_float
from ..errors import UsageError
from ..model.case import Case
from ..model.operation import Op, OpLike
from .folds import Between, Exact, around, context, maximum, minimum, multiply
from .loops import slices
from .rounding import settle

Terms = list[Any]
Slope = Callable[[int], Between]
"""Bounds on the derivative of one output with respect to the term at a position."""


def _exactly(value: Exact) -> Between:
    return Between(value, value)


def _times(a: Exact, b: Exact) -> Exact:
    """An exact product, in which infinities and NaN behave as they do in floats."""
    if all(not isinstance(each, float) or math.isfinite(each) for each in (a, b)):
        return Fraction(a) * Fraction(b)
    return math.prod(e if isinstance(e, float) else (e > 0) - (e < 0) for e in (a, b))


def _add(terms: Terms, bits: int) -> Slope:
    return lambda i: _exactly(1)


def _square_add(terms: Terms, bits: int) -> Slope:
    return lambda i: _exactly(_times(2, terms[i]))


def _mean(terms: Terms, bits: int) -> Slope:
    return lambda i: _exactly(Fraction(1, len(terms)))


def _log_add(terms: Terms, bits: int) -> Slope:
    peak = maximum(terms, -math.inf)
    if not math.isfinite(peak):
        return lambda i: _exactly(math.nan)
    live = [term for term in terms if term != -math.inf]
    if set(live) == {peak}:  # the one case with rational slopes
        return lambda i: _exactly(Fraction(terms[i] == peak, len(live)))
    mp = context(bits)
    # Not even the largest upstream lifts exp(-1600) into the range of a float.
    weights = {term: mp.exp(max(mp.fsub(term, peak, exact=True), -1600)) for term in set(live)}
    total = mp.fsum(weights[term] for term in live)
    return lambda i: Between(*around(weights.get(terms[i], mp.zero) / total, len(live) + 8, bits))


def _multiply(terms: Terms, bits: int) -> Slope:
    # Dividing a term out of the product is exact for fractions; only specials cannot be undone.
    ordinary = [term for term in terms if term != 0 and math.isfinite(term)]
    specials = [i for i, term in enumerate(terms) if term == 0 or not math.isfinite(term)]
    whole = multiply(ordinary, bits)

    @cache
    def without(special: str | None) -> float:
        rest = [repr(terms[i]) for i in specials]
        if special is not None:
            rest.remove(special)
        return math.prod(map(float, rest))

    def slope(i: int) -> Between:
        if terms[i] == 0 or not math.isfinite(terms[i]):
            factor: Exact = without(repr(terms[i]))
        else:
            factor = _times(without(None), 1 / Fraction(terms[i]))
        return Between(_times(whole.low, factor), _times(whole.high, factor))

    return slope


def _shared_by(terms: Terms, winner: Exact) -> Slope:
    if winner != winner:
        return lambda i: _exactly(math.nan)
    ties = terms.count(winner)
    return lambda i: _exactly(Fraction(terms[i] == winner, ties))


_SLOPES: dict[Op, Callable[[Terms, int], Slope]] = {
    Op.ADD: _add,
    Op.SQUARE_ADD: _square_add,
    Op.LOG_ADD: _log_add,
    Op.MUL: _multiply,
    Op.MIN: lambda terms, bits: _shared_by(terms, minimum(terms, math.inf)),
    Op.MAX: lambda terms, bits: _shared_by(terms, maximum(terms, -math.inf)),
    Op.MEAN: _mean,
}
GRADIENT_OPS = tuple(_SLOPES)


def enclose_gradient(op: Op, terms: Terms, upstream: float) -> Callable[..., Between]:
    """A function from a position, and optionally `bits`, to bounds on that term's gradient."""
    slopes = cache(partial(_SLOPES[op], terms))

    def bounds(position: int, bits: int = 128) -> Between:
        return Between(*sorted(_times(upstream, end) for end in slopes(bits)(position)))

    return bounds


def gradient(
    op: OpLike, x: ArrayLike, upstream: ArrayLike, axis: AxisLike = None, keepdims: bool = False
) -> Array:
    """The gradient of `sum(upstream * reduce(op, x))` with respect to `x`, rounded once.

    `upstream` has the shape of the reduction's result. Tied minima or maxima share it equally.
    """
    array = as_array(x)
    if not is_float(array.dtype):
        array = array.astype(np.float64)
    case = Case(op, array, axis, keepdims, upstream=upstream)
    if case.op not in _SLOPES:
        raise UsageError(f"{case.op} has no gradient; these have: {', '.join(_SLOPES)}")
    result = np.empty(array.shape, array.dtype)
    for index, weight in zip(slices(case), np.ravel(upstream).tolist(), strict=True):
        terms = array[index].ravel().tolist()
        bounds = enclose_gradient(case.op, terms, weight)
        values = [settle(partial(bounds, i), array.dtype) for i in range(len(terms))]
        result[index] = np.array(values, array.dtype).reshape(array[index].shape)
    return result
