"""Finding the lengths, or the numbers of outputs, that a target takes without an error."""

from bisect import bisect_left
from collections.abc import Callable
from functools import cache

import numpy as np

from ..arrays.axes import kept_axes
from ..arrays.sizes import Sizes
from ..generate import make_case
from ..model.case import Case
from ..model.rules import Rules
from .sources import simplest

_LARGEST = 1 << 18  # that is tried
_NO_END = 1 << 31
_POWERS = [1 << power for power in range(_LARGEST.bit_length())]
_MODEL_WIDTHS = (384, 768, 1280, 1536, 2304, 2560, 3072, 3584, 5120, 6144, 7168, 100, 1000)
_STEPS = sorted({*_POWERS, 3, 5, 6, 10, 12, 24, 48, 96, 100})


def sizes_taken(key: str, rules: Rules, takes: Callable[[Case], bool]) -> Sizes | None:
    """For `key` "lengths" or "outputs". None if it takes every size that was tried, or none."""
    for template in reversed(simplest(rules)):
        axes = template.axes if key == "lengths" else kept_axes(template.x.ndim, template.axes)
        if len(axes) == 1:
            works = cache(lambda n, t=template, axis=axes[0]: _works(t, axis, n, rules, takes))
            if all(map(works, (1, 3, 1000, _LARGEST // 2 + 1))):
                return None
            if any(map(works, (*_POWERS[:15], *_MODEL_WIDTHS))):
                return _pattern(works)
    return None


def _works(template: Case, axis: int, n: int, rules: Rules, takes: Callable[[Case], bool]) -> bool:
    shape = tuple(n if i == axis else side for i, side in enumerate(template.x.shape))
    case = make_case(rules, np.ones(shape, rules.dtype), template.axis)
    return case.x.shape == shape and rules.allows(case) and takes(case)


def _pattern(works: Callable[[int], bool]) -> Sizes:
    good = [n for n in _POWERS if works(n)] or [n for n in _MODEL_WIDTHS if works(n)]
    base, top = min(good), max(good)
    fits = (s for s in _STEPS if s <= base and all(works(base + k * s) for k in (1, 2, 4)))
    if (step := next(fits, None)) is None:
        return tuple(sorted(good))
    lower = range(base % step or step, base + 1, step)
    start = lower[bisect_left(lower, True, key=works)]
    if top == _LARGEST:
        return range(start, _NO_END, step)
    upper = range(top - (top - start) % step, 2 * top + 1, step)
    return range(start, upper[bisect_left(upper, True, key=lambda n: not works(n)) - 1] + 1, step)
