"""A few numbers and names that expand to a case of any size."""

from typing import NamedTuple

import numpy as np

from ..arrays.axes import Axis, Shape, from_rows, matrix_shape, normalize_axes
from ..arrays.dtypes import Array
from ..arrays.layout import PLAIN, Layout
from ..model.case import Case
from ..model.rules import Rules
from .arguments import make_case
from .patterns import RowMaker, patterns_for


class Recipe(NamedTuple):
    """The rows take the `patterns` in turn, so that one call can try many."""

    shape: Shape
    axis: Axis
    keepdims: bool
    patterns: tuple[str, ...]
    seed: int
    layout: Layout = PLAIN
    spots: tuple[int | None, ...] = ()  # where each pattern plants; by default, at random
    options: tuple[str, ...] = ()


@np.errstate(all="ignore")
def expand(recipe: Recipe, rules: Rules) -> Case:
    axes = normalize_axes(recipe.axis, len(recipe.shape))
    outputs, length = matrix_shape(recipe.shape, axes)
    rng = np.random.default_rng(recipe.seed)
    catalogue, turn = patterns_for(rules), len(recipe.patterns)

    def fill(i: int, height: int) -> Array:
        maker = RowMaker(rules, height, length, rng, recipe.spots[i] if recipe.spots else None)
        return catalogue[recipe.patterns[i]].fill(maker)

    if outputs and length and turn == 1:
        rows = fill(0, outputs)
    else:
        rows = np.empty((outputs, length), rules.dtype)
        for i in range(min(turn, outputs) if length else 0):
            rows[i::turn] = fill(i, len(range(i, outputs, turn)))
    x = from_rows(rows, recipe.shape, axes)
    seed = recipe.seed + 1
    return make_case(
        rules, x, recipe.axis, recipe.keepdims, recipe.layout, options=recipe.options, seed=seed
    )
