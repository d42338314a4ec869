"""The conditions that send a kernel down one path or another, and the design that crosses them."""

import math
import random
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from ..arrays.dtypes import Array
from ..arrays.sizes import Sizes, nearest
from ..model.rules import Rules
from . import covering
from .covering import Columns
from .geometries import PATHS, Coverage, Geometry, along, with_rank
from .layouts import LAYOUTS, layout_named

FACTORS: dict[str, dict[Any, float]] = {
    "length": dict.fromkeys((1, 2, 4, 16, 64, 256, 1024, 4096, 16384, 65536), 1),
    "residue": {"ragged": 4, "multiple": 1, "one over": 1, "one under": 1},
    "outputs": {1: 3, 2: 1, 8: 1, 40: 2, 256: 1, 1024: 1, 4096: 1, 16384: 1, 65536: 1},
    "path": dict.fromkeys(PATHS, 1) | {"last": 4, "outer": 3},
    "rank": {0: 20, 3: 4, 4: 1, 5: 1, 6: 1, 7: 1, 8: 1},  # 0 is the least that the path needs
    "unit_axis": {"none": 12, "kept": 1, "reduced": 1},
    "unit_stride": {"plain": 12, "zero": 1, "odd": 1},
    "spelling": {"plain": 4, "negative": 1, "tuple": 1, "shuffled": 1},
    "keepdims": {False: 2, True: 1},
    "layout": dict.fromkeys(LAYOUTS, 1) | {"contiguous": 12},
    "coverage": {"MIXED": 2, "CORE": 1, "ALL": 1},
    "options": {"none": 2, "each": 2, "several": 1},
}
"""Each level with how common it is in real calls. A size stands for those a little above it."""

LARGER = {"length": (1 << 18, 1 << 20, 1 << 22), "outputs": (1 << 20, 1 << 22)}
_LARGER_FROM = 1 << 22  # elements, in the largest case of a design that has those levels

# Fast paths are chosen by size and position together, and only for plain arrays.
_CROSSES = {
    ("length", "outputs", "path", "plain"): 3.0,
    ("length", "path", "coverage", "plain"): 3.0,
    ("length", "residue", "inner", "plain"): 2.0,
    ("size", "path", "layout", "untouched"): 6.0,
    ("size", "layout", "coverage", "untouched"): 2.0,
    ("size", "rank", "unit_axis"): 3.0,
    ("size", "path", "keepdims"): 2.0,
    ("path", "spelling", "keepdims"): 1.0,
}

CALL = 25_000
"""What a call costs, in elements."""

_CALLS = {"MIXED": 2, "CORE": 9, "ALL": 36}  # for one row; more rows share them out


class Space(NamedTuple):
    """The levels that a contract leaves, and what sizes and calls cost."""

    levels: tuple[tuple[str, tuple[Any, ...]], ...]
    whole: tuple[str, ...]  # the paths that can have a single output
    largest: int
    per_element: float
    per_shape: int


def _derived(c: Columns) -> Columns:
    untouched = (c["rank"] == 0) & (c["unit_axis"] == "none")
    return {
        "untouched": untouched,
        "plain": untouched & (c["layout"] == "contiguous"),
        "size": np.searchsorted([4096, 1 << 16], c["length"] * c["outputs"], "right"),
        "inner": c["path"] == "last",
    }


def _possible(space: Space, c: Columns) -> Array:
    one_axis = np.isin(c["path"], ("last", "outer", "middle"))
    possible: Array = (
        (c["length"] * c["outputs"] <= space.largest)
        & ((c["outputs"] > 1) | np.isin(c["path"], space.whole))
        & ((c["length"] > 2) | one_axis | (len(set(c["length"])) == 1))
        & ((c["unit_axis"] != "none") | (c["unit_stride"] == "plain"))
    )
    if space.largest < _LARGER_FROM and not space.per_shape:
        # Each pattern takes a call of a long row, and `exhaustive.every_pattern` makes those.
        possible &= (c["length"] < 65536) | (c["coverage"] == "MIXED")
    return possible


def _cost(space: Space, c: Columns) -> Array:
    turns = np.select([c["coverage"] == name for name in _CALLS], list(_CALLS.values()))
    calls = np.ceil(turns / c["outputs"]) + (turns > 2) * (c["outputs"] > 1)
    elements = 1.2 * c["length"] * c["outputs"] + 4 * c["outputs"]
    cost: Array = space.per_shape + calls * (CALL + space.per_element * elements)
    return cost


@lru_cache(maxsize=32)
def rows_of(space: Space, budget: float, round_: int) -> Sequence[Mapping[str, Any]]:
    levels = {
        name: {each: FACTORS[name].get(each, 1) for each in some} for name, some in space.levels
    }
    model = covering.Model(
        levels, _CROSSES, _derived, partial(_possible, space), partial(_cost, space)
    )
    return covering.design(model, budget, round_)


def _legal(levels: Sequence[int], sizes: Sizes | None) -> tuple[int, ...]:
    return tuple(dict.fromkeys(filter(None, (nearest(sizes, n) for n in levels))))


def space_of(rules: Rules, per_element: float, largest: int, per_shape: int = 0) -> Space:
    rng = random.Random(0)

    def takes(geometry: Geometry) -> bool:
        rank, axes = len(geometry.shape), geometry.axes
        extra = min((each - rank for each in rules.ranks or [rank] if each >= rank), default=None)
        if extra is None:
            return False
        moved = tuple(axis + extra for axis in axes)
        spellings = [
            moved,
            moved[0] if len(axes) == 1 else moved,
            None if len(axes) == rank else moved,
        ]
        return any(rules.allows_axes(rank + extra, axis, False) for axis in spellings)

    whole = tuple(p for p in ("last", "trailing") if takes(along(p, 1, 64, Coverage.ONCE, rng)))
    paths = tuple(path for path in PATHS if takes(along(path, 8, 64, Coverage.ONCE, rng)))
    levels = {name: tuple(each) for name, each in FACTORS.items()}
    for name, sizes in ("length", rules.lengths), ("outputs", rules.outputs):
        larger = [n for n in LARGER[name] if n <= largest] if largest >= _LARGER_FROM else []
        levels[name] = _legal([*levels[name], *larger], sizes)
    if not paths:
        levels["outputs"], whole = (1,), whole or ("last",)
    elif levels["outputs"] == (1,):
        whole = whole or paths[:1]
    levels["path"] = tuple(dict.fromkeys(paths + whole))
    levels["rank"] = tuple(r for r in levels["rank"] if not (r and rules.ranks) or r in rules.ranks)
    levels["layout"] = tuple(
        n for n in LAYOUTS if rules.allows_layout(layout_named(n, (3, 4), rng))
    )
    if rules.layouts == "contiguous":
        levels["unit_stride"] = ("plain",)
    if rules.ranks and max(rules.ranks) < 3:
        levels["unit_axis"], levels["unit_stride"] = ("none",), ("plain",)
    if not (rules.keepdims and rules.op.form.passes_keepdims):
        levels["keepdims"] = (False,)
    if per_shape:  # once a shape is compiled, more values cost little
        levels["coverage"], levels["layout"] = ("ALL",), ("contiguous",)
    smallest = min(levels["length"]) * min(n for n in levels["outputs"] if n > 1 or whole)
    return Space(tuple(levels.items()), whole, max(largest, 8 * smallest), per_element, per_shape)


def _with_residue(scale: int, residue: str, rng: random.Random) -> int:
    if scale < 4:
        return scale if scale == 1 or residue == "multiple" else rng.choice((2, 3, 3))
    if residue == "ragged":
        most = 3.5 if scale < 1024 else 1.3
        return round(scale * rng.uniform(1.01, most)) + 2 | 1
    multiples = [scale, scale, scale * 3 // 2] + [scale * 2, scale * 3] * (scale < 16384)
    unit = 10 ** int(math.log10(scale))
    multiples.append(math.ceil(scale / unit) * unit)
    return rng.choice(multiples) + {"one over": 1, "one under": -1}.get(residue, 0)


def _drawn(row: Mapping[str, Any], rng: random.Random) -> Geometry:
    length = _with_residue(row["length"], row["residue"], rng)
    outputs = row["outputs"]
    if outputs > 1:
        outputs += rng.choice((0, 1, 1, 3, 5) if outputs > 2 else (0, 1))
    geometry = along(row["path"], outputs, length, Coverage[row["coverage"]], rng)
    return with_rank(geometry, row["rank"], row["unit_axis"], rng)


def geometries(rows: Sequence[Mapping[str, Any]], rng: random.Random) -> Iterator[Geometry]:
    """The rows with sizes drawn. Layouts trade places, so that each run meets other triples."""
    strided = sorted({row["layout"] for row in rows} - {"contiguous"})
    layouts = dict(zip(strided, rng.sample(strided, len(strided)), strict=True))
    for row in rows:
        # A draw can be four times its level, which is too costly where that is large already.
        draws = 4 if row["length"] * row["outputs"] >= 65536 else 1
        drawn = (_drawn(row, rng) for _ in range(draws))
        yield min(drawn, key=lambda each: math.prod(each.shape))._replace(
            layout=layouts.get(row["layout"], "contiguous"),
            unit_stride=row["unit_stride"],
            spelling=row["spelling"],
            keepdims=row["keepdims"],
            options=row["options"],
        )
