"""Bringing shapes and values inside the contract's limits."""

import math

import numpy as np

from ..arrays.axes import (
    Axis,
    Shape,
    from_rows,
    kept_axes,
    matrix_shape,
    normalize_axes,
    resize_rows,
    to_rows,
)
from ..arrays.dtypes import Array
from ..arrays.layout import Layout
from ..arrays.sizes import Sizes, nearest
from ..model.limits import ends_of
from ..model.rules import Rules

_ROOMY = 1 << 20  # elements that any shape may grow to


def legal_shape(shape: Shape, axes: Shape, rules: Rules) -> Shape:
    """The most similar shape of a legal length and number of outputs, if these axes have one."""
    wanted, most = list(shape), max(math.prod(shape), _ROOMY)
    # Many short rows must not become as many long ones.
    while math.prod(sides := _snapped(wanted, axes, rules)) > most and max(wanted) > 1:
        wanted[wanted.index(max(wanted))] //= 2
    return sides


def _snapped(shape: list[int], axes: Shape, rules: Rules) -> Shape:
    sides = list(shape)
    for group, sizes in (axes, rules.lengths), (kept_axes(len(shape), axes), rules.outputs):
        if group and sizes is not None and math.prod(sides[i] for i in group) not in sizes:
            _share_out(sides, group, sizes)
    return tuple(sides)


def _share_out(sides: list[int], group: Shape, sizes: Sizes) -> None:
    """The shorter sides become divisors of a legal size, and the longest takes the rest."""
    rest = nearest(sizes, max(math.prod(sides[i] for i in group), 1))
    *shorter, longest = sorted(group, key=sides.__getitem__)
    for i in shorter:
        sides[i] = next(n for n in range(max(sides[i], 1), 0, -1) if rest % n == 0)
        rest //= sides[i]
    sides[longest] = rest


def resized(x: Array, axis: Axis, layout: Layout, rules: Rules) -> tuple[Array, Layout]:
    """The array with its rows, and their terms, repeated or cut to a legal number."""
    axes = normalize_axes(axis, x.ndim)
    shape = legal_shape(x.shape, axes, rules)
    if shape == x.shape:
        return x, layout
    rows = to_rows(x, axes) if x.size else np.ones((1, 1), x.dtype)
    rows = resize_rows(rows, *matrix_shape(shape, axes))
    return np.ascontiguousarray(from_rows(rows, shape, axes)), layout.resized(x.shape, shape)


def confined(x: Array, rules: Rules) -> Array:
    """Legal values in the same order of size, and as far as possible with the same bits."""
    return x if rules.values == "any" else _moved_into_range(x, rules)


@np.errstate(all="ignore")
def _moved_into_range(x: Array, rules: Rules) -> Array:
    if rules.in_extent(x):
        return x
    low, high = ends_of(rules)
    values = np.where(np.isnan(wide := x.astype(np.float64)), float(rules.identity), wide)
    finite = values[np.isfinite(values)]
    if isinstance(rules.values, tuple) and finite.size:
        if low == 0 and not rules.op.selects and rules.identity >= 0:  # zeros stay zeros
            values, finite = abs(values), abs(finite)
        least, most = finite.min() / 2, finite.max() / 2  # halves, so that no difference overflows
        # A power of two keeps an exact sum exact.
        excess = np.maximum((most - least) / (high / 2 - low / 2), 1)
        if low <= 0 <= high:
            excess = max(excess, 2 * most / high if high else 0, 2 * least / low if low else 0)
        scale = np.nan_to_num(np.exp2(-np.ceil(np.log2(excess))))
        shift = max(low - 2 * least * scale, 0) + min(high - 2 * most * scale, 0)
        values = np.where(np.isinf(values), values, values * scale + shift)
    if rules.floating:
        huge = rules.element.largest / 8  # in place of an infinity, with room for a difference
        values = np.where(np.isinf(values), np.sign(values) * huge, values)
        return np.asarray(np.clip(values, low, high).astype(x.dtype))
    # Beyond 2**53 an integer's float may lie outside the dtype, so the ends are set apart.
    inside = np.where((values > low) & (values < high), np.rint(values), 0).astype(x.dtype)
    return np.where(
        values <= low, x.dtype.type(low), np.where(values >= high, x.dtype.type(high), inside)
    )
