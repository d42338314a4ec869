"""Which calls a formula takes and how its results lie, found by running it on plain arrays."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ...arrays.axes import Axis, Shape, from_rows, normalize_axes, shape_without, to_rows
from ...arrays.dtypes import MAX_ELEMENTS, Array
from ...errors import UsageError, summary
from ...model.arguments import Holds, Operand, Role
from ...model.case import Case
from ...model.forms import Form, PerElement
from .signature import Signature

_LENGTHS = (12, 120, 32, 256, 768, 4096, *range(1, 12), 16, 64, 128, 512, 1024)
_RANKS = (2, 3, 1, 4, 5)


class PerRow(Form):
    def __init__(self, signature: Signature, several_axes: bool) -> None:
        self._several_axes, self._default = several_axes, signature.default_axis
        self.passes_keepdims = signature.has_keepdims
        axes = "any axes" if several_axes else "one axis"
        self.wording = axes if self.passes_keepdims else f"{axes}, and no keepdims"

    def takes(self, ndim: int, axis: Axis, keepdims: bool) -> bool:
        return (self._several_axes or isinstance(axis, int)) and self.passes_keepdims >= keepdims

    def default_axis(self, ndim: int) -> Axis:
        return None if self._several_axes else -1 if self._default is None else self._default


class AlongOneAxis(PerElement):
    def __init__(self, signature: Signature) -> None:
        self._default = -1 if signature.default_axis is None else signature.default_axis

    def default_axis(self, ndim: int) -> Axis:
        return self._default


class LastAxis(Form):
    """Each row has as many results as the formula gives it."""

    wording = "the last axis only"

    def __init__(self, signature: Signature, per_element: bool, independent: bool) -> None:
        self._signature, self.per_element, self.independent = signature, per_element, independent
        self.passes_axis = signature.has_axis
        self.passes_keepdims = signature.has_keepdims and not per_element
        self._shape_for = lru_cache(maxsize=1024)(self._measured)

    def takes(self, ndim: int, axis: Axis, keepdims: bool) -> bool:
        return ndim > 0 and axis in (-1, ndim - 1) and self.passes_keepdims >= keepdims

    def default_axis(self, ndim: int) -> Axis:
        return -1

    def output_shape(self, case: Case) -> Shape:
        shape, params = case.x.shape, params_of(case)
        if not self.independent:
            return self._shape_for(shape, case.keepdims, params)
        return shape[:-1] + self._shape_for((1, shape[-1]), case.keepdims, params)[1:]

    def _measured(self, shape: Shape, keepdims: bool, params: tuple[Any, ...]) -> Shape:
        x, arguments = sample(self._signature, shape, -1, blank=True)
        return tuple(np.shape(self._signature.tried(x, -1, keepdims, arguments | dict(params))))

    def width(self, case: Case) -> int:
        return math.prod(self.output_shape(case)[case.x.ndim - 1 if self.independent else 0 :])

    def to_rows(self, output: Array, case: Case) -> Array:
        return output.reshape(case.outputs if self.independent else 1, self.width(case))

    def position(self, case: Case, row: int, column: int) -> int:
        return row * self.width(case) + column

    def place(self, case: Case, position: int) -> tuple[int, int]:
        return divmod(position, self.width(case))


def params_of(case: Case) -> tuple[Any, ...]:
    return tuple([item for item in case.arguments.items() if item[0] not in case.layouts])


def sample(
    signature: Signature, shape: Shape, axis: Axis, *, blank: bool = False, options: bool = False
) -> tuple[Array, dict[str, Any]]:
    """`x` and the arguments for a trial run. With `blank`, only the shapes matter."""
    rng, axes = np.random.default_rng(0), normalize_axes(axis, len(shape))
    shapes = {
        Role.TERM: shape,
        Role.COLUMN: tuple(shape[i] for i in axes),
        Role.ROW: shape_without(shape, axes),
    }

    def values(sides: Shape, holds: Holds = Holds.VALUES) -> Array:
        drawn = np.full(sides, 0.5) if blank else np.asarray(rng.random(sides))
        if holds is Holds.INDICES:
            return np.asarray(drawn * math.prod(shapes[Role.COLUMN]), np.int64)
        return np.asarray(drawn < 0.8 if holds is Holds.MASK else drawn + 0.5)

    arguments = {name: param.simpler[0] for name, param in signature.params.items()}
    for name, each in {**signature.operands, **(signature.options if options else {})}.items():
        is_array = isinstance(each, Operand)
        arguments[name] = values(shapes[each.role], each.holds) if is_array else each.simpler[0]  # type: ignore[union-attr]
    return values(shape), arguments


class Found(NamedTuple):
    form: Form
    ranks: tuple[int, ...] | None
    lengths: range | None


@np.errstate(all="ignore")
def find(signature: Signature) -> Found:
    shape = first_shape(signature)
    n = shape[-1]
    trials = {rank: shape if rank == len(shape) else (*range(2, rank + 1), n) for rank in _RANKS}
    works = {rank: each for rank, each in trials.items() if _result(signature, each) is not None}
    result = _result(signature, shape)
    assert result is not None
    per_element = result.shape == shape
    independent = 2 in works and all(_agrees(signature, each, -1) for each in works.values())
    ranks = None if len(works) == len(_RANKS) else tuple(sorted(works))
    form: Form = LastAxis(signature, per_element, independent)
    if independent and signature.has_axis and ranks is None and _agrees(signature, (2, n, 3), 1):
        if per_element:
            form = AlongOneAxis(signature)
        elif result.shape == shape[:-1] and _agrees(signature, (n, 2), 0, signature.has_keepdims):
            axes = (None, (), (0, 2))
            meant = signature.has_keepdims or signature.default_axis is None
            form = PerRow(signature, meant and all(_agrees(signature, (2, 3, n), a) for a in axes))
    return Found(form, ranks, _lengths(signature, shape))


def _candidates() -> Iterator[Shape]:
    for n in _LENGTHS:
        for rank in _RANKS:
            yield (*range(2, rank + 1), n)
            if n**rank <= 1 << 16:
                yield (n,) * rank


@np.errstate(all="ignore")
def first_shape(signature: Signature) -> Shape:
    """One that the formula takes."""
    for shape in _candidates():
        if _result(signature, shape) is not None:
            return shape
    x, arguments = sample(signature, next(_candidates()), -1)
    name = signature.function.__name__
    try:
        returned = signature.tried(x, -1, False, arguments)
    except Exception as error:
        hint = "; does an operand need a role?" if signature.operands else ""
        raise UsageError(f"the formula {name} raised {summary(error)}{hint}") from error
    raise UsageError(f"the formula {name} must return one array, not a {type(returned).__name__}")


def _result(
    signature: Signature, shape: Shape, axis: Axis = -1, keepdims: bool = False, **params: Any
) -> Array | None:
    x, arguments = sample(signature, shape, axis)
    try:
        result = signature.tried(x, axis, keepdims, arguments | params)
    except Exception:  # which only says that it does not take this call
        return None
    return np.asarray(result) if isinstance(result, np.ndarray | np.generic) else None


def _agrees(signature: Signature, shape: Shape, axis: Axis, keepdims: bool = False) -> bool:
    """Whether the result is that of each row on its own."""
    whole, axes = _result(signature, shape, axis, keepdims), normalize_axes(axis, len(shape))
    x, arguments = sample(signature, shape, axis)
    rows, results = to_rows(x, axes), []
    for i in range(len(rows)):
        own = dict(arguments)
        for name, operand in signature.operands.items():
            matrix = to_rows(own[name], axes) if operand.role is Role.TERM else own[name].ravel()
            own[name] = matrix if operand.role is Role.COLUMN else matrix[i : i + 1]
        try:
            results.append(signature.tried(rows[i : i + 1].copy(), -1, False, own)[0])
        except Exception:
            return False
    expected = np.array(results)
    if expected.shape == rows.shape and whole is not None and whole.shape == shape:
        expected = from_rows(expected, shape, axes)
    else:
        expected = expected.reshape(shape_without(shape, axes, keepdims) + expected.shape[1:])
    same_shape = whole is not None and whole.shape == expected.shape
    return same_shape and np.allclose(whole, expected, 1e-6, 0, equal_nan=True)  # type: ignore[arg-type]


def _lengths(signature: Signature, shape: Shape) -> range | None:
    """A formula that splits its rows into groups takes only some lengths."""
    variants = [{name: v} for name, p in signature.params.items() for v in p.simpler] or [{}]

    def works(n: int) -> bool:
        return all(_result(signature, (*shape[:-1], n), **each) is not None for each in variants)

    n = next((m for m in range(shape[-1], 25 * shape[-1], shape[-1]) if works(m)), shape[-1])
    step = next((s for s in range(1, n + 1) if not n % s and works(n + s) and works(n + 2 * s)), 0)
    if not step:
        return range(n, n + 1)
    start = next(m for m in range(step, n + 1, step) if m == n or works(m))
    return None if start == step == 1 else range(start, MAX_ELEMENTS, step)
