"""Sets of legal sizes: a range, or a sorted tuple."""

import math
from bisect import bisect_left
from typing import TypeAlias

Sizes: TypeAlias = range | tuple[int, ...]


def nearest(sizes: Sizes | None, n: int) -> int:
    """The least legal size from `n` on, or else the greatest."""
    return n if sizes is None else sizes[min(bisect_left(sizes, n), len(sizes) - 1)]


def below(sizes: Sizes | None, n: int) -> int | None:
    """The greatest legal size under `n`."""
    if sizes is None:
        return n - 1 if n else None
    place = bisect_left(sizes, n)
    return sizes[place - 1] if place else None


def common(a: Sizes | None, b: Sizes | None) -> Sizes | None:
    if a is None or b is None:
        return b if a is None else a
    if isinstance(a, range) and isinstance(b, range):
        step, start = math.lcm(a.step, b.step), max(a.start, b.start)
        first = next((n for n in range(start, start + step) if n in a and n in b), None)
        return () if first is None else range(first, min(a.stop, b.stop), step)
    listed, other = (b, a) if isinstance(a, range) else (a, b)
    return tuple(n for n in listed if n in other)
