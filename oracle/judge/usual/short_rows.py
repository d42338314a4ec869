"""A short cut for many short rows, where working out a bound for each costs the most."""

import numpy as np

from ...arrays.dtypes import FLOAT32, FLOAT64, Array
from ...model.rules import Rules
from .simulation import SHORT, Simulation


def matches_plain_loop(simulation: Simulation, terms: Array, got: Array, rules: Rules) -> bool:
    """Whether a left-to-right loop in the accumulator stays in range and gives exactly `got`.

    Such a result is a few roundings from the truth, and inside the bound on every order.
    """
    if terms.shape[1] > SHORT or rules.working not in (FLOAT32, FLOAT64):
        return False
    if rules.narrowing or rules.flushes or rules.most_roundings:
        return False
    try:
        with np.errstate(all="raise"):
            results = simulation.plain_loop(terms.T.astype(rules.working.name, copy=False))
            return results is not None and np.array_equal(results.astype(got.dtype), got)
    except FloatingPointError:
        return False
