"""Scans: each prefix of a row, judged by its reducer's rule."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np

from ..arrays.dtypes import Array, limits
from ..generate.patterns import Pattern, RowMaker, Tier
from ..judge.accepted import Accepted, contains, for_a_float_result
from ..judge.usual import UsualBound
from ..model.forms import PER_ELEMENT
from ..model.operation import Op
from ..model.rows import Row, Rows
from ..model.rules import Rules
from ..reference import Between
from .add import ADD
from .nans import SkipNan
from .reducer import Reducer
from .wrapper import AlwaysDefined


class Scan(AlwaysDefined):
    form, cost = PER_ELEMENT, 8
    inner: Reducer

    def __new__(cls, inner: Reducer, name: str, *others: str) -> Self:
        return super().__new__(cls, inner, name)

    def __init__(self, inner: Reducer, name: str, *others: str) -> None:
        super().__init__(inner, name)
        self.names = (name.lower(), *others)
        self.fields = inner.fields - {"depth", "logs", "empty"}
        if inner is not ADD:  # whose errors alone keep one scale along a row
            self.fields -= {"order"}
        self.options = {key: inner.options[key] for key in ("dtype", "out") if key in inner.options}

    def exact(self, row: Row, rules: Rules, bits: int) -> Callable[[int], Between]:
        running, done = self.inner.fold(rules, bits), 0

        def up_to(column: int) -> Between:
            nonlocal running, done
            if column + 1 < done:
                running, done = self.inner.fold(rules, bits), 0
            terms = row.terms[done : column + 1]
            running.extend([term for term in terms if term is not None] if row.gaps else terms)
            done = column + 1
            return running.value()

        return up_to

    def accept(self, rows: Rows, rules: Rules) -> Accepted:
        terms = rows.filled(self.identity(rules.dtype))
        if not rules.rounds:
            return self.inner.bound_prefixes(terms, rules)
        terms = terms if rules.floating else terms.astype(np.float64)
        a = for_a_float_result(self.inner.bound_prefixes(terms, rules), rules)
        if rows.results is None or a.radius is None or "order" not in self.fields:
            return a
        return self._for_usual_orders(a, rows, rules)

    def _for_usual_orders(self, proven: Accepted, rows: Rows, rules: Rules) -> Accepted:
        """A drift is the most that an order errs on the way, so it covers every prefix."""
        assert rows.results is not None and proven.radius is not None and self.inner.simulation
        got, whole = rows.results.ravel(), self.inner.accept(rows.replace(results=None), rules)
        whole.rows = rows.filled(self.identity(rules.dtype))
        if whole.radius is None or not contains(got, proven, surely=False).all():
            return proven
        usual = UsualBound(self.inner.simulation, rows, rules)
        for result in (whole.value.astype(got.dtype), None):  # a balanced tree's bound, then all
            bound = np.repeat(np.asarray(usual.narrow(whole, result).radius), rows.x.shape[1])
            tighter = (bound > 0) & (bound < proven.radius)
            a = replace(proven, radius=np.where(tighter, bound, proven.radius))
            if contains(got, a, surely=True).all():
                break
        # A running sum passes through zero, so its bound is held against its row's largest value.
        size = np.repeat(abs(a.value).reshape(rows.x.shape).max(1), rows.x.shape[1])
        a.undecided = None if a.undecided is None else a.undecided & (a.radius > 0.5 * size)
        a.drift = np.where(tighter, bound / self.inner.simulation.margin, 0)
        return a

    def under(self, rules: Rules) -> Op:
        return SkipNan(self) if rules.nan == "ignore" else self

    def patterns(self, rules: Rules) -> list[Pattern]:
        """A value at a row's start has to be carried across every block, so "lone" plants there."""
        plain = self.inner.patterns(rules)
        early = [
            each._replace(fill=partial(_backward, each), spots=min(each.spots, 4))
            for each in plain
            if each.name in ("lone", "nan")
        ]
        late = [
            each._replace(name=f"late {each.name}", spots=1)
            for each in plain
            if each.name in ("lone", "nan")
        ]
        others = [each._replace(spots=1) for each in plain if each.name not in ("lone", "nan")]
        # Every block of a rising row has a new maximum, and the identities between need a carry.
        steps = [Pattern("steps", partial(_steps, rules), Tier.CORE)] if self.selects else []
        return [*steps, *others, *early, *late]

    def misreadings(self, rules: Rules) -> Mapping[str, Op | Callable[[Array], Array]]:
        def shifted(rows: Array) -> Array:
            return np.hstack([np.full((len(rows), 1), rules.identity), rows[:, :-1]])

        return {"each result leaves out its own term, as an exclusive scan does": shifted}


def _backward(pattern: Pattern, make: RowMaker) -> Array:
    return pattern.fill(make)[:, ::-1]


def _steps(rules: Rules, make: RowMaker) -> Array:
    """New records, a few or many in each row, with losers between them."""
    rows, count = make.blank(), min((3, 20, 120)[make.below(3)], make.length)
    if rules.dtype.kind == "b":
        return make.plant(rows, ~rules.identity)[:, ::-1]
    records = np.arange(1, count + 1)
    records = records if rules.identity == limits(rules.dtype)[0] else records[::-1]
    places = np.sort(make.rng.integers(0, make.length, (make.outputs, count)), 1)
    places[:, 0] = 0
    rows[np.arange(make.outputs)[:, None], places] = records
    return rows
