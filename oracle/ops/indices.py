"""ARGMIN and ARGMAX. The first NaN wins, and the contract's `ties` says which winner counts."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from ..arrays.dtypes import Array, DType
from ..arrays.layout import Layout
from ..errors import UsageError
from ..generate.patterns import Pattern, RowMaker, Tier
from ..judge.accepted import Accepted, union
from ..judge.tiles import as_float64
from ..model.case import Case
from ..model.forms import ONE_AXIS_OR_ALL
from ..model.operation import Op
from ..model.rows import Row, Rows
from ..model.rules import Rules
from ..reference import Between, exactly, folds
from .extrema import Extremum
from .nans import SkipNan
from .options import OUT
from .wrapper import Wrapper


class ArgExtremum(Wrapper):
    form = ONE_AXIS_OR_ALL
    fields = frozenset({"nan", "ties"})
    options = {"out": OUT}
    inner: Extremum

    def default_result(self, dtype: DType) -> DType:
        return np.dtype(np.int64)

    same_result = default_result

    def exact(self, row: Row, rules: Rules, bits: int) -> Callable[[int], Between]:
        places = folds.winners(row.terms, self.inner.pick)
        if not places:
            raise UsageError(f"{rules.op} has no value for a row with no term to pick")
        last = rules.ties == "last" and not any(term != term for term in row.terms)
        return lambda column: exactly(places[-1] if last else places[0])

    def accept(self, rows: Rows, rules: Rules) -> Accepted:
        outputs, length = rows.x.shape
        if not length:
            return Accepted(np.zeros(outputs, np.int64), anything=np.ones(outputs, bool))
        start = self.identity(rules.dtype)
        x = rows.filled(start)
        x = as_float64(x) if rules.floating and x.itemsize == 2 else x
        best = self.inner.ufunc.reduce(x, 1, keepdims=True)
        winners = x == best
        if rules.floating and np.isnan(best).any():
            winners |= np.isnan(x)
        last = rules.ties == "last"
        a = Accepted(length - 1 - winners[:, ::-1].argmax(1) if last else winners.argmax(1))
        if rules.ties == "any":
            a.among = winners
        elif last and rules.floating and np.isnan(best).any():
            # The first NaN wins, but a kernel that reads the row backwards meets the last first.
            places = np.arange(length)
            first = np.isnan(best) & (places == winners.argmax(1)[:, None])
            a.among = first | (places == a.value[:, None])
        left_open = []
        if rows.present is not None:  # NumPy warns that it cannot tell such a winner from a NaN
            left_open.append((best[:, 0] == start) & ~rows.present.all(1))
        if rules.floating and rules.nan == "unspecified":
            left_open.append(np.isnan(best[:, 0]))
        a.anything = union(*left_open)
        if rules.floating and rules.flushes:
            self._allow_any_subnormal(a, x, best, rules)
        return a

    def _allow_any_subnormal(self, a: Accepted, x: Array, best: Array, rules: Rules) -> None:
        """Hardware that reads subnormals as zero finds them all equal."""
        tiny = abs(x) < rules.element.smallest_normal
        tied = (abs(best) < rules.element.smallest_normal) & (tiny & (x != 0)).any(1, keepdims=True)
        if tied.any():
            right = np.arange(x.shape[1]) == a.value[:, None] if a.among is None else a.among
            a.among = right | (tied & tiny)

    def may_raise(self, case: Case, rules: Rules) -> bool:
        return not case.length

    def must_raise(self, case: Case, rules: Rules) -> bool:
        return not case.length and case.outputs > 0 and rules.empty != "unspecified"

    def among_zeros(self, value: Any, position: int, length: int) -> Any:
        return position if self.inner.pick(0, value) != 0 else 0

    def under(self, rules: Rules) -> Op:
        return SkipNan(self) if rules.nan == "ignore" else self

    def patterns(self, rules: Rules) -> list[Pattern]:
        plain = {each.name: each for each in self.inner.patterns(rules)}

        def repeated(name: str, make: RowMaker) -> Array:
            """The row's winner once or twice more: in the next place, the same lane, or far off."""
            rows = np.array(plain[name].fill(make))
            best = self.inner.ufunc.reduce(rows, 1)
            return make.plant(rows, *[best if make.outputs > 1 else best[0]] * (1 + make.below(2)))

        ties = [Pattern("ties", partial(repeated, "distinct"), Tier.CORE, spots=4)]
        ties.append(plain.pop("winners")._replace(tier=Tier.CORE))
        if "nan" in plain:
            ties.append(Pattern("tied NaN", partial(repeated, "nan"), Tier.CORE, 3, special=True))
        if rules.floating:
            ties.append(Pattern("both zeros", lambda make: make.among([0.0, -0.0])))
        return [*plain.values(), *ties]

    def seeds(self, rules: Rules) -> Iterator[Case]:
        fortran = np.array([[3, 1], [4, 2]]).astype(rules.dtype)
        yield Case(rules.op, fortran, layout=Layout((1, 2)))
        yield Case(
            rules.op, np.array([2, 1, 0, 3, 1, 3, 0]).astype(rules.dtype), 0, layout=Layout((10,))
        )
