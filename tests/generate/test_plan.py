"""What the planned sweep guarantees, read from the recipes that it really yields."""

import math
from itertools import combinations, islice, product

import numpy as np
import pytest

from oracle import Contract, normalize_axes
from oracle.arrays.axes import matrix_shape
from oracle.generate import Recipe, expand, factors, plan
from oracle.generate.plan import DESIGN, LARGEST_DESIGNED

RULES = Contract().rules("sum", "float32")


def is_possible(pair):
    """The exceptions that the manual lists."""
    row = {"length": 4, "outputs": 2, "path": "last", "unit_axis": "kept", "unit_stride": "plain"}
    row |= (
        {"outputs": 1, "length": 1}
        if max(pair.get("length", 0), pair.get("outputs", 0)) > 4096
        else {}
    )
    row |= pair
    if "outputs" in pair and "path" in pair and pair["outputs"] == 1:
        return pair["path"] in ("last", "trailing")
    if row["path"] not in ("last", "outer", "middle"):
        if pair.get("length", 4) < 4:
            return False
        row["length"] = max(row["length"], 4)
    if row["length"] >= 65536 and pair.get("coverage", "MIXED") != "MIXED":
        return False  # the lists have these pairs
    fits = row["length"] * row["outputs"] <= LARGEST_DESIGNED
    return fits and (row["unit_axis"] != "none" or row["unit_stride"] == "plain")


def test_every_possible_pair_of_levels_meets():
    rows = factors.rows_of(factors.space_of(RULES, 1, LARGEST_DESIGNED), DESIGN, 0)
    for a, b in combinations(factors.FACTORS, 2):
        met = {(row[a], row[b]) for row in rows}
        every = product(factors.FACTORS[a], factors.FACTORS[b])
        assert met == {(x, y) for x, y in every if is_possible({a: x, b: y})}, (a, b)


def features(recipe):
    axes = normalize_axes(recipe.axis, len(recipe.shape))
    outputs, length = matrix_shape(recipe.shape, axes)
    units = [s for n, s in zip(recipe.shape, recipe.layout.strides or (), strict=False) if n == 1]
    return {
        "length": (length >= 64) + (length >= 4096) + (length >= 65_000),
        "outputs": (outputs > 1) + (outputs >= 256) + (outputs >= 32768),
        "rank": max(len(recipe.shape), 4),
        "unit axis": 1 in recipe.shape,
        "odd unit stride": any(not 0 <= stride <= outputs * length for stride in units),
        "zero stride": 0 in (recipe.layout.strides or ()),
        "negative axis": "-" in str(recipe.axis),
        "tuple": isinstance(recipe.axis, tuple),
        "keepdims": recipe.keepdims,
        "NaN": "nan" in recipe.patterns,
    }


@pytest.mark.parametrize("seed", range(3))
def test_the_default_effort_really_runs_those_pairs(seed):
    seen = [features(recipe) for recipe in plan(RULES, seed, "default")]
    for a, b in combinations(seen[0], 2):
        if {a, b} not in ({"length", "outputs"}, {"unit axis", "odd unit stride"}):
            every = set(product({each[a] for each in seen}, {each[b] for each in seen}))
            assert {(each[a], each[b]) for each in seen} == every, (a, b)


@pytest.mark.parametrize("op", ["max", "cumsum", "softmax"])
def test_each_effort_is_a_prefix_of_the_next(op):
    rules = Contract().rules(op, "float32")
    quick, default = (list(plan(rules, 4, effort)) for effort in ("quick", "default"))
    assert default[: len(quick)] == quick and len(default) > 3 * len(quick)
    assert list(islice(plan(rules, 4, "thorough"), len(default))) == default


def test_a_target_that_compiles_meets_high_ranks_at_large_sizes():
    shapes = {recipe.shape for recipe in plan(RULES, 0, "default", few_shapes=True)}
    assert len(shapes) <= 45
    assert {len(s) for s in shapes if 1 in s and math.prod(s) >= 4096} >= {5, 6, 7, 8}


def test_thorough_reaches_millions_of_outputs():
    recipes = plan(RULES, 0, "thorough")
    sizes = [
        matrix_shape(each.shape, normalize_axes(each.axis, len(each.shape))) for each in recipes
    ]
    assert max(outputs for outputs, _ in sizes) > 4 * 10**6
    assert max(length for _, length in sizes) > 2**24


@pytest.mark.parametrize("op", ["sum", "argmax", "cumprod", "segment_sum", "var", "layer_norm"])
def test_the_default_effort_runs_the_whole_design(op, monkeypatch):
    ended, geometries = [], factors.geometries

    def watched(rows, rng):
        yield from geometries(rows, rng)
        ended.append(op)

    monkeypatch.setattr(factors, "geometries", watched)
    assert list(plan(Contract().rules(op, "float32"), 0, "default")) and ended


@pytest.mark.parametrize("op", ["nansum", "nanprod", "nanmean", "nanmax", "nanargmin", "nanvar"])
def test_the_lone_number_among_nan_is_a_live_one_at_every_position(op):
    rules = Contract().rules(op, "float32")
    x = expand(Recipe((40, 40), 1, False, ("lone among NaN",), seed=0), rules).x
    numbers = ~np.isnan(x)
    assert (numbers.sum(0) == 1).all() and (numbers.sum(1) == 1).all()
    assert (x[numbers] != rules.identity).mean() > 0.5
