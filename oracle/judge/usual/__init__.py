"""Tighter sets for ordinary data: what orders that do not look at the values come near.

`bound` narrows the proven sets, and `table` picks each op's `Piece`. A piece lists `orders` and
algorithms, which `drift` runs in an `accumulator`. These bounds are measured, not proved.
"""

from .bound import Unexplained, UsualBound

__all__ = ["Unexplained", "UsualBound"]
