"""Arithmetic on integers: exact, modulo the size of the result type."""

from ..arrays.dtypes import Array, limits
from ..model.rules import Rules
from .accepted import Accepted


def accepted(wrapped: Array, rules: Rules, highest: Array | None, lowest: Array | None) -> Accepted:
    """`highest` and `lowest` bound the partial results, if overflow is unspecified."""
    a = Accepted(wrapped.astype(rules.result))
    if highest is not None and lowest is not None:
        least, greatest = limits(rules.result)
        slack = 1 + 2.0**-24 * (rules.result.itemsize == 8)  # the bounds are rounded floats
        a.anything = (highest * slack > greatest) | (lowest * slack < least)
    return a


def may_misbehave(rules: Rules) -> bool:
    return rules.overflow == "unspecified" and rules.result.kind != "b"
