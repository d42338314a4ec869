"""The fewest roundings that can explain a result."""

from bisect import bisect_left

from ..arrays.dtypes import Array
from ..model.case import Case
from ..model.rules import Depths, Rules
from .verdict import judge


def least_depth(case: Case, output: Array, rules: Rules, start: int = 1) -> int | None:
    """The least `depth` from `start` on under which the output is right; None if there is none."""

    def explains(depth: int) -> bool:
        promised = rules.replace(depth=Depths(depth, depth, depth))
        return judge(case, output, promised, confirm=False).failure is None

    if explains(start):
        return start
    if not explains(case.length):
        return None
    # Two significant digits are enough for a lower limit.
    depths = sorted(
        {start, case.length, *range(start, 100)}
        | {digits * 10**power for power in range(1, 8) for digits in range(10, 100)}
    )
    depths = [depth for depth in depths if start <= depth <= case.length]
    return depths[bisect_left(depths, True, key=explains)]
