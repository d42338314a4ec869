"""Hypothesis strategies for reductions.

Everything shrinks towards a small, contiguous array of simple values, reduced over all axes.
"""

import math
import random
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
from hypothesis import strategies as st
from hypothesis.strategies import DrawFn, SearchStrategy
from numpy.typing import DTypeLike

from .arrays.axes import Axis, Shape, matrix_shape, normalize_axes
from .arrays.dtypes import Array, DType, as_dtype, format_of, is_float, limits
from .arrays.layout import PLAIN, Layout, place
from .arrays.sizes import nearest
from .errors import UsageError
from .generate import LAYOUTS, Recipe, expand, layout_named, make_case, patterns_for
from .generate.layouts import with_unit_stride
from .generate.limits import legal_shape
from .model.case import Case
from .model.contract import Contract, pairs
from .model.operation import Op, OpLike
from .model.rules import Rules

__all__ = [
    "arrays",
    "axes",
    "cases",
    "dtypes",
    "elements",
    "large_cases",
    "layouts",
    "ops",
    "shapes",
]

_Ops = Iterable[OpLike] | OpLike | None
_DTypes = Iterable[DTypeLike] | DTypeLike | None


def _as_strategy(shape: SearchStrategy[Shape] | Shape) -> SearchStrategy[Shape]:
    return shape if isinstance(shape, SearchStrategy) else st.just(tuple(shape))


def ops() -> SearchStrategy[Op]:
    """Any of the first nine ops."""
    return st.sampled_from(list(Op))


def dtypes(op: OpLike = Op.ADD) -> SearchStrategy[DType]:
    """The element types for which `op` is checked."""
    return st.sampled_from(Op(op).assumed_dtypes()).map(as_dtype)


@st.composite
def shapes(
    draw: DrawFn,
    *,
    min_dims: int = 0,
    max_dims: int = 4,
    min_side: int = 0,
    max_side: int = 6,
    max_size: int = 64,
) -> Shape:
    """Shapes, now and then with an empty axis. Sides stay within `max_size` where they can."""
    shape: list[int] = []
    for _ in range(draw(st.integers(min_dims, max_dims))):
        least = min(max(min_side, 1), max_side)
        room = max_size // max(math.prod(shape), 1)
        shape.append(draw(st.integers(least, max(least, min(max_side, room)))))
    if shape and min_side == 0 and draw(st.integers(0, 9)) == 9:
        shape[draw(st.integers(0, len(shape) - 1))] = 0
    return tuple(shape)


@cache
def axes(ndim: int) -> SearchStrategy[Axis]:
    """Every valid spelling: None, an int or a tuple, maybe negative, unsorted or empty."""
    if not ndim:
        return st.sampled_from([None, ()])
    single = st.sampled_from([*range(ndim), *range(-1, -ndim - 1, -1)])
    several = st.lists(single, unique_by=lambda axis: axis % ndim, max_size=ndim).map(tuple)
    return st.one_of(st.none(), single, several)


@st.composite
def layouts(draw: DrawFn, shape: Shape) -> Layout:
    """Every kind of strides, alignment and writeability that a check uses."""
    name = draw(st.sampled_from(LAYOUTS))
    rng = random.Random(draw(st.integers(0, 255)))
    unit = draw(st.sampled_from(("plain", "plain", "zero", "odd"))) if 1 in shape else "plain"
    return with_unit_stride(layout_named(name, shape, rng), shape, unit, rng)


def elements(dtype: DTypeLike, *, finite: bool = False) -> SearchStrategy[Any]:
    """Python numbers that `dtype` holds exactly: small ones, limits and any others."""
    return _elements(as_dtype(dtype), finite)


@cache
def _elements(dtype: DType, finite: bool) -> SearchStrategy[Any]:
    if dtype.kind == "b":
        return st.booleans()
    if not is_float(dtype):
        least, greatest = limits(dtype)
        return st.integers(least, greatest) | st.sampled_from([greatest, least])
    form = format_of(dtype)
    edges = [form.largest, form.smallest_normal, form.smallest, 0.0] + [math.inf] * (not finite)
    edges += [math.nan] * (not finite)
    # Any bit pattern is exact by construction, and bfloat16 needs no special treatment.
    unsigned = f"u{dtype.itemsize}"
    top = int(np.array(form.largest, dtype).view(unsigned))
    magnitudes = st.one_of(
        st.none(),
        st.floats(0, 100, allow_subnormal=False).map(lambda value: dtype.type(value).item()),
        st.sampled_from(edges),
        st.integers(0, top).map(lambda bits: np.array(bits, unsigned).view(dtype).item()),
    )
    # The sign is drawn apart, so that any value can shrink to a small one of the same sign.
    return st.builds(
        lambda small, magnitude: (
            float(small) if magnitude is None else math.copysign(magnitude, small)
        ),
        st.integers(-9, 9),
        magnitudes,
    )


@st.composite
def _values(draw: DrawFn, dtype: DType, shape: Shape, each: SearchStrategy[Any]) -> Array:
    size = math.prod(shape)
    # A short list repeats to fill the array, so that values shrink apart from the shape.
    listed = draw(st.lists(each, min_size=min(size, 1), max_size=min(size, 256)))
    return np.resize(np.array(listed, dtype), size).reshape(shape)


@st.composite
def arrays(
    draw: DrawFn,
    dtype: SearchStrategy[DType] | DTypeLike,
    shape: SearchStrategy[Shape] | Shape | None = None,
    *,
    elements: SearchStrategy[Any] | None = None,
    contiguous: bool = False,
) -> Array:
    """Arrays with real strides, and NaN or another telltale in the gaps."""
    drawn = as_dtype(draw(dtype) if isinstance(dtype, SearchStrategy) else dtype)
    sides = draw(shapes() if shape is None else _as_strategy(shape))
    each = _elements(drawn, False) if elements is None else elements
    values = draw(_values(drawn, sides, each))
    return place(values, PLAIN if contiguous else draw(layouts(sides)), Op.ADD.poison(drawn))[0]


def _rules(ops: _Ops, dtypes: _DTypes, contract: Contract | None) -> SearchStrategy[Rules]:
    contract = contract or Contract()
    chosen = [contract.rules(*pair) for pair in pairs(contract, ops, dtypes)]
    if not chosen:
        raise UsageError("no op is defined for these dtypes under this contract")
    return st.sampled_from(chosen)


def _ranks(rules: Rules, least: int, most: int) -> list[int]:
    return [rank for rank in rules.ranks or range(least, most + 1) if _takes_rank(rules, rank)]


def _takes_rank(rules: Rules, rank: int) -> bool:
    if rank < 2 and not rules.allows_sizes(1, nearest(rules.lengths, 1) if rank else 1):
        return False
    return any(rules.allows_axes(rank, axis, False) for axis in ((None, -1, 0) if rank else [None]))


def _arguments(
    draw: DrawFn, rules: Rules, shape: Shape, max_size: int
) -> tuple[Shape, Axis, bool, Layout]:
    """The nearest legal shape, with an axis, keepdims and a layout that the contract allows."""
    rank = len(shape)
    allowed = [a for a in (draw(axes(rank)), None, -1, 0) if rules.allows_axes(rank, a, False)]
    for axis in allowed:
        reduced = normalize_axes(axis, rank)
        sides = legal_shape(shape, reduced, rules)
        if sides != shape and math.prod(sides) > max_size:
            fewer_rows = tuple(n if i in reduced else min(n, 2) for i, n in enumerate(sides))
            sides = legal_shape(fewer_rows, reduced, rules)
        if rules.allows_sizes(*matrix_shape(sides, reduced)):
            break
    keepdims = rules.allows_axes(rank, axis, True) and draw(st.booleans())
    layout = draw(layouts(sides))
    return sides, axis, keepdims, layout if rules.allows_layout(layout) else PLAIN


def _options(draw: DrawFn, rules: Rules) -> tuple[str, ...]:
    return tuple(name for name in rules.options if name in rules.op.options and draw(st.booleans()))


@st.composite
def _small(
    draw: DrawFn,
    rules: Rules,
    shape: SearchStrategy[Shape] | Shape | None = None,
    each: SearchStrategy[Any] | None = None,
) -> Case:
    if shape is None:
        rank = draw(st.sampled_from(_ranks(rules, 0, 4)))
        shape = shapes(min_dims=rank, max_dims=rank)
    sides = draw(_as_strategy(shape).filter(lambda drawn: _takes_rank(rules, len(drawn))))
    sides, axis, keepdims, layout = _arguments(draw, rules, sides, 2**14)
    x = draw(_values(rules.dtype, sides, _elements(rules.dtype, False) if each is None else each))
    if not (rules.options or rules.op.operands or rules.gradient):
        return make_case(rules, x, axis, keepdims, layout).placed()
    options, seed = _options(draw, rules), draw(st.integers(0, 2**32))
    with np.errstate(all="ignore"):
        return make_case(rules, x, axis, keepdims, layout, options=options, seed=seed).placed()


@st.composite
def _large(draw: DrawFn, rules: Rules, max_size: int) -> Case:
    sides: list[int] = []
    for _ in range(draw(st.sampled_from(_ranks(rules, 1, 3)))):
        room = max(max_size // math.prod(sides), 1)
        near = 1 << draw(st.integers(0, room.bit_length()))
        sides.append(min(max(near + draw(st.integers(-3, 40)), 1), room))
    shape = tuple(reversed(sides) if draw(st.booleans()) else sides)
    shape, axis, keepdims, layout = _arguments(draw, rules, shape, max_size)
    pattern = draw(st.sampled_from(list(patterns_for(rules))))
    recipe = Recipe(shape, axis, keepdims, (pattern,), draw(st.integers(0, 2**32)), layout)
    return expand(recipe._replace(options=_options(draw, rules)), rules).placed()


def cases(
    ops: _Ops = None,
    dtypes: _DTypes = None,
    *,
    contract: Contract | None = None,
    shape: SearchStrategy[Shape] | Shape | None = None,
    elements: SearchStrategy[Any] | None = None,
) -> SearchStrategy[Case]:
    """Small cases that the contract allows, drawn element by element."""
    chosen = _rules(ops, dtypes, contract)
    return chosen.flatmap(lambda rules: _small(rules, shape, elements).filter(rules.allows))


def large_cases(
    ops: _Ops = None,
    dtypes: _DTypes = None,
    *,
    contract: Contract | None = None,
    max_size: int = 2**17,
) -> SearchStrategy[Case]:
    """Cases of up to `max_size` elements, expanded from a drawn shape, pattern and seed."""
    chosen = _rules(ops, dtypes, contract)
    return chosen.flatmap(lambda rules: _large(rules, max_size).filter(rules.allows))


def cases_under(rules: Rules) -> SearchStrategy[Case]:
    """What a check draws."""
    return (_small(rules) | _large(rules, 2**14)).filter(rules.allows)
