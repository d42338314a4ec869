"""A covering design: rows of factor levels, each chosen for what it adds beside what it costs."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from ..arrays.dtypes import Array

Columns = dict[str, Array]
"""Some rows: for each factor, the level that each row has."""

_POOL, _CANDIDATES = 6000, 300


class Model(NamedTuple):
    levels: Mapping[str, Mapping[Any, float]]  # each with how common it is
    crosses: Mapping[tuple[str, ...], float]  # beyond pairs, with what each combination is worth
    derived: Callable[[Columns], Columns]  # more factors for the crosses, which follow from these
    possible: Callable[[Columns], Array]
    cost: Callable[[Columns], Array]


class _Pool:
    """Possible rows, each with the numbers of the combinations that it covers."""

    def __init__(self, model: Model, rng: np.random.Generator) -> None:
        drawn = {name: _drawn(levels, rng) for name, levels in model.levels.items()}
        columns = {name: np.array(list(model.levels[name]))[drawn[name]] for name in drawn}
        kept = model.possible(columns)
        self.columns = {name: column[kept] for name, column in columns.items()}
        self.cost = model.cost(self.columns)
        indices = {name: index[kept] for name, index in drawn.items()}
        indices |= {name: each.astype(int) for name, each in model.derived(self.columns).items()}
        pairs: dict[tuple[str, ...], float] = dict.fromkeys(combinations(model.levels, 2), 1.0)
        numbers: list[Array] = []
        worths: list[float] = []
        for cross, worth in {**pairs, **model.crosses}.items():
            sizes = [int(indices[name].max()) + 1 for name in cross]
            numbers.append(len(worths) + np.ravel_multi_index([indices[n] for n in cross], sizes))
            worths += [worth] * math.prod(sizes)
        self.covers, self.worth, self.pairs = np.stack(numbers, 1), np.array(worths), len(pairs)


def _drawn(levels: Mapping[Any, float], rng: np.random.Generator) -> Array:
    """Common levels at the start of the pool, and then all alike, so that rare pairs are there."""
    weights = np.array(list(levels.values()), float)
    common = rng.choice(len(levels), _POOL, p=weights / weights.sum())
    return np.concatenate([common, rng.integers(0, len(levels), 2 * _POOL)])


def design(model: Model, budget: float, seed: int) -> Sequence[dict[str, Any]]:
    """Greedy rows until `budget` is spent, and then the cheapest for each pair that is left."""
    rng = np.random.default_rng(seed)
    pool = _Pool(model, rng)
    worth, chosen, spent = pool.worth.copy(), [], 0.0
    while spent < budget:
        # Squaring leans towards the start of the pool, where the common levels are.
        some = (rng.random(_CANDIDATES) ** 2 * len(pool.cost)).astype(int)
        gains = worth[pool.covers[some]].sum(1)
        chosen.append(best := some[np.argmax(gains / pool.cost[some])])
        worth[pool.covers[best]] *= 0.02  # a repeat is worth a little, with other sizes and values
        spent += pool.cost[best]
    pairs = pool.covers[:, : pool.pairs]
    missing = np.ones(len(worth), bool)
    missing[pairs[chosen]] = False
    useful = np.arange(len(pairs))
    while (gains := missing[pairs[useful]].sum(1)).any():
        chosen.append(best := useful[np.argmax(gains / pool.cost[useful])])
        missing[pairs[best]], useful = False, useful[gains > 0]
    picked = (column[chosen].tolist() for column in pool.columns.values())
    return [dict(zip(pool.columns, row, strict=True)) for row in zip(*picked, strict=True)]
