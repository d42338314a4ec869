"""NumPy's other functions, each written once in the steps of an `Arithmetic`."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from ...arrays.axes import from_rows, normalize_axes, shape_without, to_rows
from .arithmetic import REDUCERS
from .traced import RULES, Traced, refuse


def _traced(*values: Any) -> list[Any]:
    """All of them traced, as at least one is."""
    first = next(each for each in values if isinstance(each, Traced))
    return [first.like(first.number_of(each)) for each in values]


def _loosened(a: Traced, roundings: int) -> Any:
    return a.like(a.arithmetic.loosened(a.number, roundings))


def _truth(a: Any) -> Any:
    return (a == 0) == 0


def _where(condition: Any, a: Any, b: Any) -> Any:
    condition, a, b = _traced(_truth(condition), a, b)
    return a.like(a.arithmetic.where(condition.number, a.number, b.number))


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(exponent, Traced) or np.ndim(exponent):
        base, exponent = _traced(base, exponent)
    elif exponent == 0:
        return np.ones(base.shape)
    elif exponent < 0:
        return 1 / _power(base, -exponent)
    elif exponent == 0.5:
        return np.sqrt(base)
    elif exponent in range(1, 65):
        squares = [base * base] * (int(exponent) // 2)
        product = reduce(np.multiply, squares + [base] * (int(exponent) % 2))
        return product if exponent <= 2 else _loosened(product, 8)  # as `pow` may err
    return np.exp(exponent * np.log(base))


def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    low, high = (a_min if min is None else min), (a_max if max is None else max)
    a = a if low is None else np.maximum(a, low)
    return a if high is None else np.minimum(a, high)


def _joined(function: Any, arrays: Any, axis: int = 0) -> Any:
    first, *_ = parts = _traced(*arrays)
    numbers = (part.number for part in parts)
    return first.like(first.arithmetic.rearranged(lambda *a: function(a, axis), *numbers))


def _along_rows(
    compute: Callable[[Any], Any], a: Traced, axis: Any, keepdims: bool = False
) -> Traced:
    axes = normalize_axes(axis, a.ndim)
    result = a.like(compute(a.moved(partial(to_rows, axes=axes)).number))
    return result.moved(lambda array: array.reshape(shape_without(a.shape, axes, keepdims)))


def _reduce(
    ufunc: np.ufunc,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
) -> Any:
    if ufunc in _LOGICAL:
        (ufunc, initial), a = _LOGICAL[ufunc], _truth(a)
    if where is not None:
        a = np.where(where, a, REDUCERS[ufunc].neutral)
    a = a if dtype is None else a.astype(dtype)
    result = _along_rows(partial(a.arithmetic.fold, ufunc, scan=False), a, axis, keepdims)
    return result if initial is None else ufunc(result, initial)


def _scan(ufunc: np.ufunc, a: Any, axis: int | None = None, dtype: Any = None) -> Any:
    if ufunc in _LOGICAL:
        ufunc, a = _LOGICAL[ufunc][0], _truth(a)
    a = a if dtype is None else a.astype(dtype)
    a, axis = (a.ravel(), 0) if axis is None else (a, axis)
    axes = normalize_axes(axis, a.ndim)
    rows = a.like(a.arithmetic.fold(ufunc, a.moved(partial(to_rows, axes=axes)).number, scan=True))
    return rows.moved(partial(from_rows, shape=a.shape, axes=axes))


def _counts(where: Any, a: Traced, axis: Any, keepdims: bool) -> Any:
    """How many terms each result has."""
    if where is None:
        return math.prod(a.shape[i] for i in normalize_axes(axis, a.ndim))
    kept = _known(where, "a mask for a mean") != 0 if isinstance(where, Traced) else where
    return np.sum(np.broadcast_to(kept, a.shape), axis, keepdims=keepdims)


def _known(a: Traced, what: str) -> Any:
    values = a.arithmetic.known(a.number)
    return refuse(f"values that were rounded as {what}") if values is None else values


def _mean(
    a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = None
) -> Any:
    a, counts = (a if dtype is None else a.astype(dtype)), None
    if where is not None:
        a, counts = np.where(where, a, 0), np.ravel(_counts(where, a, axis, False))
    return _along_rows(partial(a.arithmetic.mean, counts=counts), a, axis, keepdims)


def _var(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    where: Any = None,
    correction: float | None = None,
) -> Any:
    a = a if dtype is None else a.astype(dtype)
    mean = partial(_mean, axis=axis, keepdims=keepdims, where=where)
    if a.arithmetic.one_pass:
        spread = mean(np.square(a)) - np.square(mean(a))
    else:
        spread = mean(np.square(a - mean(a, keepdims=True)))
    lost, n = (ddof if correction is None else correction), _counts(where, a, axis, keepdims)
    return spread * n / np.maximum(n - lost, 0) if lost else spread


def _nanvar(a: Any, axis: Any = None, *, ddof: float = 0, keepdims: bool = False) -> Any:
    kept = ~np.isnan(a)
    variance = _var(a, axis, ddof=ddof, keepdims=keepdims, where=kept)
    return np.where(_counts(kept, a, axis, keepdims) > max(ddof, 0), variance, np.nan)


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if ord is not None and len(normalize_axes(axis, x.ndim)) != 1:
        refuse("the norm of a matrix")
    return _vector_norm(x, axis=axis, keepdims=keepdims, ord=2 if ord is None else ord)


def _vector_norm(x: Any, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Any:
    if ord in (1, math.inf):
        return _reduce(np.add if ord == 1 else np.maximum, abs(x), axis, keepdims=keepdims)
    if ord != 2:
        refuse(f"a norm of order {ord}; write it with powers")
    # A careful kernel divides by the largest term before it squares, so no square is exact.
    return np.sqrt(np.sum(_loosened(np.square(x), 4), axis, keepdims=keepdims))


def _index_of(function: Any, a: Traced, axis: Any = None, *, keepdims: bool = False) -> Any:
    return function(_known(a, f"the input of {function.__name__}"), axis, keepdims=keepdims)


def _skipping_nan(function: Any, ufunc: np.ufunc, a: Any, *arguments: Any, **keywords: Any) -> Any:
    filled = np.where(np.isnan(a), REDUCERS[ufunc].neutral, a)
    result = function(ufunc, filled, *arguments, **keywords)
    if not REDUCERS[ufunc].selects:
        return result
    return np.where(np.all(np.isnan(a), *arguments, **keywords), np.nan, result)


_LOGICAL: dict[Any, tuple[Any, int]] = {
    np.logical_and: (np.minimum, 1),
    np.logical_or: (np.maximum, 0),
}

_UFUNCS: dict[Any, Callable[..., Any]] = {
    np.positive: lambda a: a.like(a.number),
    np.fabs: lambda a: abs(a),
    np.square: lambda a: a * a,
    np.reciprocal: lambda a: 1 / a,
    np.power: _power,
    np.float_power: _power,
    np.greater: lambda a, b: np.less(b, a),
    np.greater_equal: lambda a, b: np.less_equal(b, a),
    np.not_equal: lambda a, b: np.equal(a, b) == 0,
    np.isinf: lambda a: abs(a) == np.inf,
    np.isfinite: lambda a: abs(a) < np.inf,
    np.vecdot: lambda a, b, axis=-1: np.sum(a * b, axis),
    **dict.fromkeys((np.logical_not, np.invert), lambda a: a == 0),
    **dict.fromkeys((np.logical_and, np.bitwise_and), lambda a, b: np.minimum(a != 0, b != 0)),
    **dict.fromkeys((np.logical_or, np.bitwise_or), lambda a, b: np.maximum(a != 0, b != 0)),
}

_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.where: _where,
    np.clip: _clip,
    np.astype: Traced.astype,
    np.concatenate: partial(_joined, np.concatenate),
    np.stack: partial(_joined, np.stack),
    np.sum: partial(_reduce, np.add),
    np.prod: partial(_reduce, np.multiply),
    **dict.fromkeys((np.min, np.amin), partial(_reduce, np.minimum)),
    **dict.fromkeys((np.max, np.amax), partial(_reduce, np.maximum)),
    np.all: partial(_reduce, np.logical_and),
    np.any: partial(_reduce, np.logical_or),
    np.count_nonzero: lambda a, axis=None, keepdims=False: np.sum(a != 0, axis, keepdims=keepdims),
    np.argmin: partial(_index_of, np.argmin),
    np.argmax: partial(_index_of, np.argmax),
    np.cumsum: partial(_scan, np.add),
    np.cumprod: partial(_scan, np.multiply),
    np.mean: _mean,
    np.var: _var,
    np.std: lambda *arguments, **keywords: np.sqrt(np.var(*arguments, **keywords)),
    np.linalg.norm: _norm,
    np.linalg.vector_norm: _vector_norm,
    np.nansum: partial(_skipping_nan, _reduce, np.add),
    np.nanprod: partial(_skipping_nan, _reduce, np.multiply),
    np.nanmin: partial(_skipping_nan, _reduce, np.minimum),
    np.nanmax: partial(_skipping_nan, _reduce, np.maximum),
    np.nancumsum: partial(_skipping_nan, _scan, np.add),
    np.nancumprod: partial(_skipping_nan, _scan, np.multiply),
    np.nanmean: lambda a, axis=None, keepdims=False: _mean(
        a, axis, keepdims=keepdims, where=~np.isnan(a)
    ),
    np.nanvar: _nanvar,
    np.nanstd: lambda *arguments, **keywords: np.sqrt(np.nanvar(*arguments, **keywords)),
}

RULES.update(_FUNCTIONS)
RULES.update({(ufunc, "__call__"): rule for ufunc, rule in _UFUNCS.items()})
for _ufunc in (*REDUCERS, *_LOGICAL):
    RULES[_ufunc, "reduce"] = partial(_reduce, _ufunc)
    RULES[_ufunc, "accumulate"] = partial(_scan, _ufunc)
