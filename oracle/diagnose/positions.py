"""Finding the positions in a row that a target reads wrongly."""

import numpy as np

from ..model.case import Case
from .experiment import Experiment


def spoiled_run(case: Case, output: int, experiment: Experiment) -> slice | None:
    """A run of positions at each of which one live term among identities goes wrong."""
    n, dtype = case.length, case.x.dtype
    blank = case.op.identity(dtype)
    two_valued = experiment.rules.result.kind == "b" or dtype.kind == "b"
    live = dtype.type(not blank if two_valued else 3)

    def spoiled(positions: slice | int) -> bool:
        rows = np.full((case.outputs, n), blank)
        rows[:, positions] = live
        return experiment.fails(case.with_rows(rows))

    if not case.x.size or spoiled(slice(0)):
        return None
    row = case.rows()[output]
    suspects = [n - 1, 0, *map(int, np.flatnonzero(row != row[n // 2])[:3])]
    bad = next(filter(spoiled, suspects), None)
    if bad is None:
        bad, beyond = 0, n
        while beyond - bad > 1:
            middle = (bad + beyond) // 2
            bad, beyond = (bad, middle) if spoiled(slice(bad, middle)) else (middle, beyond)
        if not spoiled(bad):
            return None

    def end_of_run(end: int, direction: int) -> int:
        step = 1
        while step:  # gallop outwards, then close in
            ahead = end + direction * step
            end, step = (ahead, step * 2) if 0 <= ahead < n and spoiled(ahead) else (end, step // 2)
        return end

    return slice(end_of_run(bad, -1), end_of_run(bad, +1) + 1)
