"""The vector-Jacobian product of a reduction. Each element has its own accepted set."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays.dtypes import Array, DType
from ..judge.accepted import Accepted
from ..judge.gradients import Shares, unfair
from ..model.arguments import Operand, Role
from ..model.case import Case
from ..model.forms import PER_ELEMENT
from ..model.operation import Op
from ..model.rows import Row, Rows
from ..model.rules import Rules
from ..reference import Between, slopes
from .nans import SkipNan
from .reducer import Reducer
from .wrapper import Wrapper


class Gradient(Wrapper):
    form = PER_ELEMENT

    def __init__(self, inner: Op) -> None:
        super().__init__(inner.inner if isinstance(inner, SkipNan) else inner)
        assert isinstance(self.inner, Reducer)
        self._reducer = self.inner

    def exact(self, row: Row, rules: Rules, bits: int) -> Callable[[int], Between]:
        (upstream,), slope = row.arguments["upstream"], self._reducer.slopes(list(row.terms), bits)
        return lambda column: Between(*sorted(slopes.times(upstream, end) for end in slope(column)))

    def accept(self, rows: Rows, rules: Rules) -> Accepted:
        x, upstream = rows.x.astype(np.float64), rows.arguments["upstream"].astype(np.float64)
        a = self._reducer.bound_gradient(x, upstream, rules, len(rows.shape))
        # Libraries differ on the gradient of what is not finite, and no specification settles it.
        unsettled = ~np.isfinite(a.value) | ~np.isfinite(upstream)
        if rules.nan == "ignore":
            unsettled = unsettled | np.isnan(x).any(1, keepdims=True)
        a.anything = unsettled if a.anything is None else a.anything | unsettled
        return a.flattened(x.shape)

    def cross_check(
        self, rows: Rows, results: Array, accepted: Accepted, rules: Rules
    ) -> tuple[Any, Shares] | None:
        if not self.selects:
            return None
        return unfair(results, rows.arguments["upstream"], accepted, rules, len(rows.shape))

    def result(self, rules: Rules) -> DType:
        return rules.dtype


def _draw_upstream(case: Case, rules: Rules, rng: np.random.Generator) -> Array:
    count = min(math.prod(case.output_shape), 4093)
    weights = rng.uniform(0.25, 4, count) * rng.choice([-1, 1], count)
    return np.resize(weights.astype(rules.dtype), case.output_shape)


UPSTREAM = Operand(Role.RESULT, _draw_upstream, wrapper=Gradient)
