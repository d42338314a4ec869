"""The definition of right: plain loops, exact arithmetic, one rounding."""

from .folds import Between, Exact, exactly
from .loops import gradient, reduce
from .rounding import round_float, to_result

__all__ = ["Between", "Exact", "exactly", "gradient", "reduce", "round_float", "to_result"]
