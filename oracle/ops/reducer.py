"""What the ops that fold each row into one value have in common."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays.dtypes import Array
from ..generate.patterns import Pattern, general_patterns
from ..judge.accepted import Accepted, for_a_float_result, union
from ..judge.tiles import as_float64
from ..judge.usual import UsualBound
from ..judge.usual.short_rows import matches_plain_loop
from ..judge.usual.simulation import Simulation
from ..model.case import Case
from ..model.operation import Op
from ..model.rows import Row, Rows
from ..model.rules import Rules
from ..reference import Between, folds, slopes, to_result
from .nans import SkipNan

ARITHMETIC = frozenset({"accumulator", "rounding", "order", "nan"})
"""The contract fields that bear on any op that rounds."""


class Reducer(Op):
    """A subclass gives `fold`, the loop that defines it, and `bound`, the same for many rows."""

    needs_terms = False
    """Whether libraries raise for an empty row, as they do for MAX."""
    simulation: Simulation | None = None
    """How usual orders of evaluation err, if it rounds."""
    combiner: "Reducer | None" = None
    """The op that combines its partial results, if not itself."""

    def fold(self, rules: Rules, bits: int) -> folds.Fold:
        """An empty fold, good to about `bits` bits where it is not exact."""
        raise NotImplementedError

    def bound(self, terms: Array, rules: Rules, rows: Rows) -> Accepted:
        """The right results for a matrix of terms, in which the identity fills any gaps."""
        raise NotImplementedError

    def bound_prefixes(self, terms: Array, rules: Rules) -> Accepted:
        """For a scan: the right results for every prefix of every row, in linear time."""
        raise NotImplementedError

    def slopes(self, terms: list[Any], bits: int) -> slopes.Slope:
        """For a gradient: the derivative with respect to each term."""
        raise NotImplementedError

    def bound_gradient(self, rows: Array, upstream: Array, rules: Rules, axes: int) -> Accepted:
        """For a gradient: the right values, given float64 rows and a column of upstream values."""
        raise NotImplementedError

    def exact(self, row: Row, rules: Rules, bits: int) -> Callable[[int], Between]:
        terms = [term for term in row.terms if term is not None] if row.gaps else row.terms
        value = self.fold(rules, bits).extend(terms).value()
        return lambda column: value

    def accept(self, rows: Rows, rules: Rules) -> Accepted:
        if not rows.x.shape[1]:
            return self._accept_empty(len(rows.x), rules)
        terms = rows.filled(self.identity(rules.dtype))
        if not rules.rounds:
            return self.bound(terms, rules, rows)
        if not rules.floating:
            terms = terms.astype(np.float64)  # as NumPy reads integers whose result is a float
        if rows.results is None or self.simulation is None:
            return for_a_float_result(self.bound(terms, rules, rows), rules)
        got = rows.results.ravel()
        if rows.present is None and matches_plain_loop(self.simulation, terms, got, rules):
            return Accepted(got)
        a = for_a_float_result(self.bound(terms, rules, rows), rules)
        a.rows = terms
        return UsualBound(self.simulation, rows, rules).narrow(a, got)

    def _accept_empty(self, outputs: int, rules: Rules) -> Accepted:
        value = self.fold(rules, 64).value().low
        a = Accepted(np.full(outputs, to_result(value, rules.result), rules.result))
        if rules.empty == "unspecified" and (self.needs_terms or value != value):
            a.anything = np.ones(outputs, bool)
        return a

    def patterns(self, rules: Rules) -> list[Pattern]:
        return general_patterns(rules)

    def may_raise(self, case: Case, rules: Rules) -> bool:
        return self.needs_terms and not case.length and rules.empty != "identity"

    def must_raise(self, case: Case, rules: Rules) -> bool:
        return self.needs_terms and not case.length and rules.empty == "raise" and case.outputs > 0

    def under(self, rules: Rules) -> Op:
        return SkipNan(self) if rules.nan == "ignore" else self


def exact_where_possible(
    whole: Accepted, ufunc: np.ufunc, terms: Array, bound: Callable[[Array], Accepted]
) -> Accepted:
    """The sets of all prefixes. Those of a row that is exact as a `whole` are exact too."""
    loose = union(whole.radius, whole.relative, whole.nan, whole.plus_inf, whole.minus_inf)
    exact = (
        np.isfinite(whole.value) if ufunc is np.add else np.isfinite(1 / whole.value + whole.value)
    )
    if loose is not None:
        exact &= loose == 0
    if not exact.any():
        return bound(as_float64(terms))
    if exact.all():
        return Accepted(ufunc.accumulate(as_float64(terms), 1).ravel())
    positions = np.arange(terms.size).reshape(terms.shape)
    easy = Accepted(ufunc.accumulate(as_float64(terms[exact]), 1).ravel())
    parts = [
        (positions[exact].ravel(), easy),
        (positions[~exact].ravel(), bound(as_float64(terms[~exact]))),
    ]
    return Accepted.joined(parts, terms.size)
