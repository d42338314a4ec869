"""Tighter sets for ordinary data: what orders that do not look at the values come near.

`bound` narrows the proven sets, by an op's `Simulation`. That lists `orders` and
algorithms, which `drift` runs in an `accumulator`. These bounds are measured, not proved.
"""

from .bound import UsualBound

__all__ = ["UsualBound"]
