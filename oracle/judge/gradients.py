"""What the bounds on gradients have in common."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from ..arrays.dtypes import FLOAT64, Array
from ..model.rules import Rules
from .accepted import INFLATION, Accepted


def limits_of_backward(rules: Rules) -> tuple[float, float, float]:
    """The unit, least normal and largest value of a backward pass, which stores elements."""
    formats = rules.working, rules.element
    return (
        max(rules.working.unit, rules.element.unit * (2 if rules.faithful else 1)) * INFLATION,
        max(each.smallest_normal for each in formats),
        min(each.largest for each in formats),
    )


def underflow_of_backward(rules: Rules) -> float:
    return max(rules.floor, rules.element.smallest)


def rounded(value: Array, roundings: Array | float, rules: Rules) -> Accepted:
    u, _, _ = limits_of_backward(rules)
    relative = np.expm1(np.asarray(roundings) * math.log1p(u))
    return Accepted(
        value, relative=relative, radius=np.full((1, 1), 2 * underflow_of_backward(rules))
    )


@dataclass(frozen=True)
class Shares:
    """What one output's gradient must add up to, however ties split it."""

    output: int
    whole: float
    error: float

    def from_row(self, first: int) -> "Shares":
        return dataclasses.replace(self, output=first + self.output)

    def __str__(self) -> str:
        return f"{self.whole} as the sum of the gradient over the tied terms"


def unfair(
    got: Array, upstream: Array, a: Accepted, rules: Rules, axes: int
) -> tuple[np.float64, Shares] | None:
    """Where ties share it, the first row of the gradient that does not add up to its upstream."""
    assert a.anything is not None
    u, _, _ = limits_of_backward(rules)
    whole = upstream.astype(np.float64).ravel()
    ties = np.count_nonzero(a.value.reshape(got.shape), 1)
    # Each share is rounded, as are the count of ties and our own sum.
    error = abs(whole) * (3 * max(axes, 1) * u + ties * FLOAT64.unit)
    error += ties * (1 + abs(whole)) * underflow_of_backward(rules)
    settled = ~a.anything.reshape(got.shape).any(1)
    totals = got.astype(np.float64).sum(1)
    for i in map(int, np.flatnonzero(settled & (abs(totals - whole) > error))):
        return totals[i], Shares(i, float(whole[i]), float(error[i]))
    return None
