"""The formulas that come with the package."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from ...arrays.dtypes import Array
from ...generate.patterns import Pattern
from ...judge.accepted import Accepted
from ...model.case import Case
from ...model.rows import Rows
from ...model.rules import Rules
from ..gradients import UPSTREAM
from ..nans import with_holes
from . import signature
from .formula import Formula

_SPELLINGS = {
    "ddof": ("correction",),
    "eps": ("epsilon",),
    "weight": ("w", "gamma", "scale"),
    "bias": ("b", "beta"),
}
_DDOF = {"ddof": [1]}
_EPS = {"eps": [1e-3, 0.25, 1e-12]}


def _read(function: Any, params: Mapping[str, Sequence[Any]], **roles: str) -> signature.Signature:
    read = signature.read(function, roles, params)
    for arguments in read.params, read.options:
        for name, each in arguments.items():
            arguments[name] = replace(each, spellings=_SPELLINGS[name])  # type: ignore[assignment]
    return read


def _built_in(
    params: Mapping[str, Sequence[Any]] = {}, kind: type[Formula] = Formula, **roles: str
) -> Callable[[Any], Formula]:
    return lambda function: kind(function.__name__.upper(), _read(function, params, **roles))


class _Variance(Formula):
    def accept(self, rows: Rows, rules: Rules) -> Accepted:
        outputs, length = rows.x.shape
        no_freedom = rows.arguments["ddof"] >= length
        if no_freedom and not length:
            return Accepted(np.full(outputs, np.nan))
        # With no degree of freedom left, NumPy gives infinity and the Array API standard NaN.
        a = super().accept(rows, rules)
        a.nan = np.isinf(a.value) if no_freedom else None
        return a


class _SkipsNan(Formula):
    def patterns(self, rules: Rules) -> list[Pattern]:
        return with_holes(super().patterns(rules))


class _Backward(Formula):
    """Stands in for the forward formula in a call that has an `upstream`."""

    def __new__(cls, name: str, definition: signature.Signature) -> Self:
        return super().__new__(cls, name, definition)

    def __init__(self, name: str, definition: signature.Signature) -> None:
        super().__init__(name, definition, named=False)

    def accept(self, rows: Rows, rules: Rules) -> Accepted:
        # A backward pass reads what the forward one stored, in the input's type.
        a = super().accept(rows, rules.replace(intermediates="element"))
        # Libraries differ on the gradient of what is not finite, and no specification settles it.
        unsettled = ~np.isfinite(a.value)
        a.anything = unsettled if a.anything is None else a.anything | unsettled
        return a


def _backward_of(forward: Formula, **roles: str) -> Callable[[Any], None]:
    def decorate(function: Any) -> None:
        backward = _Backward(str(forward), _read(function, {}, **roles))
        upstream = replace(UPSTREAM, wrapper=lambda _: backward)
        forward.options = {**forward.options, "upstream": upstream}

    return decorate


@_built_in(_DDOF, _Variance)
def var(x: Array, axis: Any = None, keepdims: bool = False, ddof: float = 0) -> Any:
    return np.var(x, axis, ddof=ddof, keepdims=keepdims)


@_built_in(_DDOF, _Variance)
def std(x: Array, axis: Any = None, keepdims: bool = False, ddof: float = 0) -> Any:
    return np.sqrt(var(x, axis, keepdims, ddof))


@_built_in(_DDOF, _SkipsNan)
def nanvar(x: Array, axis: Any = None, keepdims: bool = False, ddof: float = 0) -> Any:
    return np.nanvar(x, axis, ddof=ddof, keepdims=keepdims)


@_built_in(_DDOF, _SkipsNan)
def nanstd(x: Array, axis: Any = None, keepdims: bool = False, ddof: float = 0) -> Any:
    return np.sqrt(nanvar(x, axis, keepdims, ddof))


def _draw_ddof(case: Case, rules: Rules, rng: np.random.Generator) -> Any:
    """Rows with no degree of freedom left decide little, so a few of them are enough."""
    ddof = (0, 0, 1, 1, 2, 6)[rng.integers(6)]
    return ddof if ddof < case.length or case.outputs < 8 else 0


for _each in var, std, nanvar, nanstd:
    _each.params = {"ddof": replace(_each.params["ddof"], draw=_draw_ddof)}
for _plain, _skipping in (var, nanvar), (std, nanstd):
    _plain.skipping_nan, _plain.fields = _skipping, _plain.fields | {"nan"}


@_built_in()
def l1_norm(x: Array, axis: Any = None, keepdims: bool = False) -> Any:
    return np.sum(abs(x), axis, keepdims=keepdims)


@_built_in()
def l2_norm(x: Array, axis: Any = None, keepdims: bool = False) -> Any:
    return np.linalg.vector_norm(x, axis=axis, keepdims=keepdims)


@_built_in()
def softmax(x: Array, axis: int = -1) -> Any:
    weights = np.exp(x - np.max(x, axis, keepdims=True))
    return weights / np.sum(weights, axis, keepdims=True)


@_backward_of(softmax)
def _softmax_backward(x: Array, upstream: Array, axis: int = -1) -> Any:
    y = softmax(x, axis)
    return y * (upstream - np.sum(upstream * y, axis, keepdims=True))


@_built_in()
def log_softmax(x: Array, axis: int = -1) -> Any:
    gaps = x - np.max(x, axis, keepdims=True)
    return gaps - np.log(np.sum(np.exp(gaps), axis, keepdims=True))


@_backward_of(log_softmax)
def _log_softmax_backward(x: Array, upstream: Array, axis: int = -1) -> Any:
    return upstream - np.exp(log_softmax(x, axis)) * np.sum(upstream, axis, keepdims=True)


@_built_in(_EPS, weight="column")
def rms_norm(x: Array, axis: int = -1, eps: float = 1e-6, weight: Any = None) -> Any:
    y = x / np.sqrt(np.mean(x * x, axis, keepdims=True) + eps)
    return y if weight is None else y * weight


@_backward_of(rms_norm, weight="column")
def _rms_norm_backward(
    x: Array, upstream: Array, axis: int = -1, eps: float = 1e-6, weight: Any = None
) -> Any:
    g = upstream if weight is None else upstream * weight
    rms = np.sqrt(np.mean(x * x, axis, keepdims=True) + eps)
    y = x / rms
    return (g - y * np.mean(g * y, axis, keepdims=True)) / rms


@_built_in(_EPS, weight="column", bias="column")
def layer_norm(
    x: Array, axis: int = -1, eps: float = 1e-5, weight: Any = None, bias: Any = None
) -> Any:
    y = (x - np.mean(x, axis, keepdims=True)) / np.sqrt(np.var(x, axis, keepdims=True) + eps)
    y = y if weight is None else y * weight
    return y if bias is None else y + bias


@_backward_of(layer_norm, weight="column", bias="column")
def _layer_norm_backward(
    x: Array,
    upstream: Array,
    axis: int = -1,
    eps: float = 1e-5,
    weight: Any = None,
    bias: Any = None,
) -> Any:
    g = upstream if weight is None else upstream * weight
    deviation = np.sqrt(np.var(x, axis, keepdims=True) + eps)
    y = (x - np.mean(x, axis, keepdims=True)) / deviation
    centred = g - np.mean(g, axis, keepdims=True)
    return (centred - y * np.mean(g * y, axis, keepdims=True)) / deviation


@_built_in()
def vecdot(x: Array, y: Array, axis: int = -1) -> Any:
    return np.sum(x * y, axis)
