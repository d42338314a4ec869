"""The definition of right: plain loops, exact arithmetic, one rounding."""

from .folds import Between, Exact, enclose
from .gradients import GRADIENT_OPS, enclose_gradient, gradient
from .loops import reduce
from .rounding import round_float, to_result

__all__ = [
    "GRADIENT_OPS",
    "Between",
    "Exact",
    "enclose",
    "enclose_gradient",
    "gradient",
    "reduce",
    "round_float",
    "to_result",
]
