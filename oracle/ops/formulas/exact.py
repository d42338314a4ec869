"""The reference for a formula: one number at a time, with far more bits than any float has."""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np

from ...arrays.dtypes import Array, DType, Format
from ...reference import Exact, folds, round_float
from .arithmetic import REDUCERS

# Sums and products of float64 are exact in `_WIDE`. Quotients and functions never are.
_WIDE_BITS, _FINE_BITS = 4400, 256
_FAR = 2.0**40  # no float can tell a larger exponent from an infinite one


def as_exact(number: Any) -> Exact:
    mp = folds.context(_WIDE_BITS)
    if not mp.isfinite(number):
        return float(number)
    # Far outside every format, all magnitudes round alike.
    exponent = min(max(int(number.exp), -3 * _WIDE_BITS), _WIDE_BITS)
    return int(mp.sign(number)) * int(number.man) * Fraction(2) ** exponent


@cache
def _steps() -> dict[np.ufunc, Callable[..., Any]]:
    wide, fine = folds.context(_WIDE_BITS), folds.context(_FINE_BITS)

    def real(function: Callable[..., Any]) -> Callable[..., Any]:
        def step(a: Any) -> Any:
            result = function(fine.convert(a))
            return wide.nan if isinstance(result, fine.mpc) else wide.convert(result)

        return step

    def growing(function: Callable[..., Any]) -> Callable[..., Any]:
        return real(lambda a: function(a * fine.inf if abs(a) > _FAR else a))

    def divide(a: Any, b: Any) -> Any:
        return a * wide.inf if b == 0 else wide.fdiv(a, b, prec=_FINE_BITS)

    def logaddexp(a: Any, b: Any) -> Any:
        peak = folds.greater(a, b)
        if not wide.isfinite(peak):
            return peak
        return peak + steps[np.log1p](steps[np.exp](-abs(a - b)))

    steps: dict[np.ufunc, Callable[..., Any]] = {
        np.add: operator.add,
        np.subtract: operator.sub,
        np.multiply: operator.mul,
        np.divide: divide,
        np.negative: operator.neg,
        np.absolute: abs,
        np.maximum: folds.greater,
        np.minimum: folds.lesser,
        np.logaddexp: logaddexp,
        np.sqrt: real(fine.sqrt),
        np.exp: growing(fine.exp),
        np.exp2: growing(lambda a: fine.power(2, a) if fine.isfinite(a) else fine.exp(a)),
        np.expm1: growing(lambda a: fine.expm1(a) if fine.isfinite(a) else fine.exp(a) - 1),
        np.log: real(fine.ln),
        np.log2: real(lambda a: fine.log(a, 2)),
        np.log1p: real(lambda a: fine.log1p(a) if abs(a) < 0.5 else fine.ln(wide.convert(a) + 1)),
        np.tanh: growing(fine.tanh),
        np.less: lambda a, b: wide.mpf(a < b),
        np.less_equal: lambda a, b: wide.mpf(a <= b),
        np.equal: lambda a, b: wide.mpf(a == b),
        np.isnan: lambda a: wide.mpf(a != a),
    }
    return steps


def _each(function: Callable[..., Any], *numbers: Array) -> Array:
    with np.errstate(all="ignore"):
        return np.asarray(np.frompyfunc(function, len(numbers), 1)(*numbers), object)


class ExactArithmetic:
    """Its numbers are arrays of mpmath's."""

    one_pass = False

    def __init__(self, dtype: DType) -> None:
        self.dtype, self._mp = dtype, folds.context(_WIDE_BITS)

    def number(self, values: Array) -> Array:
        return _each(self._mp.mpf, values if values.dtype.kind in "iu" else values.astype(float))

    def shape(self, a: Array) -> tuple[int, ...]:
        return a.shape

    def rearranged(self, move: Callable[..., Array], *numbers: Array) -> Array:
        return np.asarray(move(*numbers), object)

    def step(self, ufunc: np.ufunc, *numbers: Array) -> Array:
        return _each(_steps()[ufunc], *numbers)

    def where(self, condition: Array, a: Array, b: Array) -> Array:
        return np.where(condition != 0, a, b)

    def cast(self, a: Array, to: Format) -> Array:
        return _each(lambda each: self._mp.mpf(round_float(as_exact(each), to)), a)

    def loosened(self, a: Array, roundings: int) -> Array:
        return a

    def fold(self, ufunc: np.ufunc, rows: Array, scan: bool) -> Array:
        results = np.empty(rows.shape if scan else len(rows), object)
        for i, row in enumerate(rows):
            running = folds.Running(self._mp.mpf(REDUCERS[ufunc].neutral), _steps()[ufunc])
            if scan:
                results[i] = [running.extend([term]).result for term in row]
            else:
                results[i] = running.extend(row).result
        return results

    def mean(self, rows: Array, counts: Array | None) -> Array:
        count = self.number(np.asarray(rows.shape[1]) if counts is None else counts)
        return self.step(np.divide, self.fold(np.add, rows, scan=False), count)

    def known(self, a: Array) -> Array:
        return _each(lambda each: math.nan if each != each else each, a).astype(float)
