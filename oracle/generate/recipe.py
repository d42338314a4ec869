"""A few numbers and names that expand to a case of any size."""

from typing import NamedTuple

import numpy as np

from ..axes import Axis, Shape, from_rows, matrix_shape, normalize_axes
from ..case import Case
from ..contract import Terms
from ..layout import PLAIN, Layout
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
    spot: int | None = None


@np.errstate(all="ignore")
def expand(recipe: Recipe, terms: Terms, *, gradient: bool = False) -> Case:
    axes = normalize_axes(recipe.axis, len(recipe.shape))
    outputs, length = matrix_shape(recipe.shape, axes)
    rng = np.random.default_rng(recipe.seed)
    catalogue, turn = patterns_for(terms), len(recipe.patterns)

    def paint(name: str, height: int) -> np.ndarray:
        return catalogue[name].paint(Canvas(terms, height, length, rng, recipe.spot))

    if outputs and length and turn == 1:
        rows = paint(recipe.patterns[0], outputs)
    else:
        rows = np.empty((outputs, length), terms.dtype)
        for i, name in enumerate(recipe.patterns[: outputs if length else 0]):
            rows[i::turn] = paint(name, len(range(i, outputs, turn)))
    x = from_rows(rows, recipe.shape, axes)
    case = Case(terms.op, x, recipe.axis, recipe.keepdims, layout=recipe.layout)
    if gradient:
        weights = rng.uniform(0.25, 4, outputs) * rng.choice([-1, 1], outputs)
        case.upstream = weights.astype(terms.dtype).reshape(case.output_shape)
    return case
