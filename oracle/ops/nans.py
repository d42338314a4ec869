"""Skipping NaN, under a name such as `nansum` or under `Contract(nan="ignore")`."""

import math
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from ..arrays.dtypes import Array
from ..generate.patterns import EVERY_SEAM, Pattern, RowMaker, Tier
from ..judge.accepted import Accepted
from ..model.case import Case
from ..model.operation import Op
from ..model.rows import Row, Rows
from ..model.rules import Rules
from ..reference import Between
from .wrapper import Wrapper


class SkipNan(Wrapper):
    """Where every term is NaN, a minimum or a maximum is NaN too.

    Under the contract's setting it may also be the value that the kernel started from.
    """

    def __init__(self, inner: Op, name: str | None = None) -> None:
        super().__init__(inner, name)
        if name is not None:
            self.fields = inner.fields - {"nan"}
            self.options = {key: each for key, each in inner.options.items() if key != "upstream"}
        self._picks_a_value = inner.selects and "ties" not in inner.fields

    def exact(self, row: Row, rules: Rules, bits: int) -> Callable[[int], Between]:
        terms = [None if term != term else term for term in row.terms]
        skipped = self.inner.exact(Row(terms, row.arguments, gaps=True), rules, bits)
        if not (self._picks_a_value and self.has_own_name and None in terms):
            return skipped
        zeros = [None if term is None else 0 for term in terms]
        marked = self.inner.exact(Row(zeros, row.arguments, gaps=True), rules, bits)
        plain = self.inner.exact(row, rules, bits)
        return lambda column: skipped(column) if marked(column).low == 0 else plain(column)

    def accept(self, rows: Rows, rules: Rules) -> Accepted:
        if not rules.floating or not (missing := np.isnan(rows.x)).any():
            return self.inner.accept(rows, rules)
        kept = rows.only(~missing)
        a = self.inner.accept(kept, rules)
        if self._picks_a_value and np.isinf(a.value).any():
            # With every term 0, a result is 0 unless it has no term.
            nothing = self.inner.accept(kept.replace(x=np.zeros_like(rows.x)), rules).value != 0
            only_nan = nothing & np.isnan(self.inner.accept(rows, rules).value)
            if self.has_own_name:
                a.value = np.where(only_nan, a.value.dtype.type(np.nan), a.value)
            else:
                a.nan = only_nan
        return a

    def may_raise(self, case: Case, rules: Rules) -> bool:
        if "ties" in self.fields and rules.floating:
            missing = np.isnan(rows := case.rows())
            if (missing.any(1) & (missing | (rows == rules.identity)).all(1)).any():
                return True  # there is no index to give, or none that NumPy tells from a NaN's
        return self.inner.may_raise(case, rules)

    def misreadings(self, rules: Rules) -> Mapping[str, Op | Callable[[Array], Array]]:
        return {
            "NaN is not skipped": self.inner,
            "NaN counts as 0": partial(np.nan_to_num, posinf=np.inf, neginf=-np.inf),
        }

    def patterns(self, rules: Rules) -> list[Pattern]:
        plain = self.inner.patterns(rules)
        if not rules.floating:
            return plain
        if "ties" in self.fields:  # a call that may raise would not show its other rows
            plain = [each for each in plain if each.name != "all nan"]
        return with_holes(plain)


def with_holes(plain: list[Pattern]) -> list[Pattern]:
    """The patterns, after some more that have NaN in many places."""
    first, lone = plain[0], next(each for each in plain if each.name == "lone")

    def one_number(make: RowMaker) -> Array:
        values = first.fill(make)[:, 0]
        return make.plant(make.full(math.nan), values if make.outputs > 1 else values[0])

    def any_other(make: RowMaker) -> Array:
        return plain[make.below(len(plain))].fill(make)

    def extremes(make: RowMaker) -> Array:
        """What a kernel that puts a finite value in place of NaN would take it for."""
        largest = make.rules.element.largest
        return make.full((math.inf, -math.inf, largest, -largest)[make.below(4)])

    holed = [
        Pattern("with NaN here and there", partial(_with_holes, first.fill, _scattered), Tier.CORE),
        Pattern("lone among NaN", one_number, Tier.CORE),
        Pattern("after NaN", partial(_with_holes, first.fill, _leading), Tier.CORE),
        Pattern("before NaN", partial(_with_holes, first.fill, _trailing)),
        Pattern("any with NaN", partial(_with_holes, any_other, _scattered)),
    ]
    if lone.spots >= EVERY_SEAM:  # one term decides
        holed.append(Pattern("extreme after NaN", partial(_with_holes, extremes, _leading)))
    return [*(each._replace(special=True) for each in holed), *plain]


def _with_holes(
    fill: Callable[[RowMaker], Array], where: Callable[[RowMaker], Array], make: RowMaker
) -> Array:
    rows, holes = np.array(fill(make)), where(make)
    if holes.all():  # rows of nothing but NaN are a pattern of their own
        holes[make.below(make.length)] = False
    # Each row gets the holes at another offset, but for the runs at either end.
    if where is _scattered and make.outputs > 1:
        shifted = np.lib.stride_tricks.sliding_window_view(
            np.resize(holes, make.length + make.outputs), make.length
        )
        np.putmask(rows, shifted[: make.outputs], np.nan)
    else:
        rows[:, holes] = np.nan
    return rows


def _scattered(make: RowMaker) -> Array:
    return np.resize(make.rng.random(min(make.length, 1021)) < 0.25, make.length)


def _leading(make: RowMaker) -> Array:
    """Enough to fill the first block, or all but the last, of a kernel that works in blocks."""
    return np.arange(make.length) < (make.length // 2, make.length * 7 // 8)[make.below(2)]


def _trailing(make: RowMaker) -> Array:
    return _leading(make)[::-1].copy()
