"""A few numbers and names that expand to a case of any size."""

from typing import NamedTuple

import numpy as np

from ..axes import Axis, Shape, from_rows, matrix_shape, normalize_axes
from ..case import Case
from ..dtypes import Array
from ..layout import PLAIN, Layout
from ..terms import Terms
from .canvas import Canvas
from .catalogue import patterns_for


class Recipe(NamedTuple):
    """The rows take the `patterns` in turn, so that one call can try many."""

    shape: Shape
    axis: Axis
    keepdims: bool
    patterns: tuple[str, ...]
    seed: int
    layout: Layout = PLAIN
    spots: tuple[int | None, ...] = ()  # where each pattern plants; by default, by lot


@np.errstate(all="ignore")
def expand(recipe: Recipe, terms: Terms, *, gradient: bool = False) -> Case:
    axes = normalize_axes(recipe.axis, len(recipe.shape))
    outputs, length = matrix_shape(recipe.shape, axes)
    rng = np.random.default_rng(recipe.seed)
    catalogue, turn = patterns_for(terms), len(recipe.patterns)

    def paint(i: int, height: int) -> Array:
        canvas = Canvas(terms, height, length, rng, recipe.spots[i] if recipe.spots else None)
        return catalogue[recipe.patterns[i]].paint(canvas)

    if outputs and length and turn == 1:
        rows = paint(0, outputs)
    else:
        rows = np.empty((outputs, length), terms.dtype)
        for i in range(min(turn, outputs) if length else 0):
            rows[i::turn] = paint(i, len(range(i, outputs, turn)))
    x = from_rows(rows, recipe.shape, axes)
    case = Case(terms.op, x, recipe.axis, recipe.keepdims, layout=recipe.layout)
    if gradient:
        weights = rng.uniform(0.25, 4, outputs) * rng.choice([-1, 1], outputs)
        case.upstream = weights.astype(terms.dtype).reshape(case.output_shape)
    return case
