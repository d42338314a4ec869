"""AND, OR and COUNT_NONZERO, which ask only whether each term is zero."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..arrays.dtypes import (
    Array,
    DType,
    bits_of,
    limits,
)
from ..generate.patterns import EVERY_SEAM, Pattern, RowMaker, Tier, constant, planted
from ..judge.accepted import (
    Accepted,
)
from ..judge.tiles import count, fold, scan
from ..model.rows import Rows
from ..model.rules import Rules
from ..reference import folds
from .options import OUT, WHERE
from .reducer import Reducer


def _truths(rules: Rules) -> dict[str, Any]:
    """True values that some cast, sum or product would take for false."""
    if rules.floating:
        element = rules.element
        truths = {"half": 0.5, "negative": -1, "256": 256, "huge": 2.0**element.max_exponent}
        truths |= {"tiny": element.smallest_normal, "nan": math.nan, "-inf": -math.inf}
        return truths if rules.flushes else truths | {"subnormal": element.smallest}
    least, greatest = map(int, limits(rules.dtype))
    if rules.dtype.kind == "b":
        return {}
    return {"two": 2, "top bit": least or greatest // 2 + 1, "every bit": -1 if least else greatest}


def _patterns(rules: Rules) -> list[Pattern]:
    truths = _truths(rules)
    wants_all = bool(rules.identity)
    false = [0.0, -0.0] if rules.floating else [0]
    true = [1, *truths.values()]

    def neutral(make: RowMaker) -> Array:
        return make.among(true if wants_all else false)

    def decisive(make: RowMaker) -> Any:
        return make.among(false if wants_all else true, 1).squeeze()

    def sometimes(make: RowMaker) -> Array:
        """Outputs of both kinds, in case they are mixed up."""
        return make.plant(neutral(make), make.among([0, 1], 1).squeeze())

    def counted(make: RowMaker, live: bool) -> Array:
        """So many terms of one kind that a narrow count of them wraps to zero."""
        k = max((n for n in (2, 256, 65536) if n <= make.length), default=1)
        return make.scatter(np.full((make.outputs, k), live, rules.dtype), make.full(not live))

    def spaced(make: RowMaker) -> Array:
        """One decisive term in each of 256 blocks, so that a count of those blocks wraps."""
        rows = make.blank()
        rows[:, np.arange(256) * make.length // 256] = not wants_all
        return rows

    patterns = [
        Pattern("sometimes", sometimes, Tier.CORE),
        Pattern(
            "lone", lambda make: make.plant(make.blank(), not wants_all), Tier.CORE, EVERY_SEAM
        ),
        Pattern("neutral", neutral, Tier.CORE),
        Pattern(
            "odd one out",
            lambda make: make.plant(neutral(make), decisive(make)),
            Tier.CORE,
            spots=3,
        ),
        constant("ones", 1, Tier.CORE),
        constant("zeros", 0, Tier.CORE),
        Pattern("counted", partial(counted, live=not wants_all)),
        Pattern("spaced", spaced),
    ]
    for name, value in truths.items():
        patterns.append(constant(f"all {name}", value, Tier.USUAL if wants_all else Tier.MINOR))
        if wants_all:
            patterns.append(
                planted(
                    f"zero among {name}", partial(RowMaker.full, value=value), 0, tier=Tier.MINOR
                )
            )
        patterns.append(
            planted(name, RowMaker.blank, value, tier=Tier.MINOR if wants_all else Tier.USUAL)
        )
    if rules.floating:
        patterns += [
            constant("negative zeros", -0.0),
            planted("negative zero", RowMaker.blank, -0.0),
        ]
    if rules.dtype.kind != "b":
        opposite = limits(rules.dtype)[1] if rules.dtype.kind == "u" else -1
        patterns.append(planted("cancelling", RowMaker.blank, 1, opposite))
    return patterns


def _of_truths(reduce: Callable[[Array], Array], terms: Array, rules: Rules) -> Accepted:
    if not rules.floating:
        return Accepted(reduce(terms if terms.dtype == bool else terms != 0))
    magnitudes = bits_of(terms) << 1  # without the sign, and fast for the 16-bit types too
    a = Accepted(reduce(magnitudes != 0))
    if rules.flushes:
        normal = bits_of(np.array(rules.element.smallest_normal, terms.dtype)) << 1
        a.anything = a.value != reduce(magnitudes >= normal)
    return a


class Logical(Reducer):
    options = {"where": WHERE, "out": OUT}
    assumed = True
    ufunc: np.ufunc

    def default_result(self, dtype: DType) -> DType:
        return np.dtype(bool)

    same_result = default_result

    def bound(self, terms: Array, rules: Rules, rows: Rows) -> Accepted:
        return _of_truths(partial(fold, self.ufunc, start=self.neutral, dtype=bool), terms, rules)

    def patterns(self, rules: Rules) -> list[Pattern]:
        return _patterns(rules)


class And(Logical):
    names, aliases = ("all",), ("and", "logical_and")
    neutral, spoiler, ufunc = 1, 0, np.logical_and

    def fold(self, rules: Rules, bits: int) -> folds.Fold:
        return folds.Running(True, lambda result, term: result and term != 0)


class Or(Logical):
    names, aliases = ("any",), ("or", "logical_or")
    neutral, spoiler, ufunc = 0, 1, np.logical_or

    def fold(self, rules: Rules, bits: int) -> folds.Fold:
        return folds.Running(False, lambda result, term: result or term != 0)


class CountNonzero(Reducer):
    options = {"where": WHERE, "out": OUT}
    spoiler = 1

    def default_result(self, dtype: DType) -> DType:
        return np.dtype(np.int64)

    same_result = default_result

    def fold(self, rules: Rules, bits: int) -> folds.Fold:
        return folds.Running(0, lambda counted, term: counted if term == 0 else counted + 1)

    def bound(self, terms: Array, rules: Rules, rows: Rows) -> Accepted:
        return _of_truths(
            lambda truths: scan(lambda t: (count(t),), truths, dtype=bool)[0].astype(np.int64),
            terms,
            rules,
        )

    def patterns(self, rules: Rules) -> list[Pattern]:
        """Each term counts here, so one call shows them all."""
        true = [1, *_truths(rules).values()]
        dense = [
            Pattern("all true", lambda make: make.among(true), Tier.CORE),
            Pattern("mostly true", lambda make: make.among([0, *true, *true]), Tier.CORE),
        ]
        return dense + [each._replace(spots=min(each.spots, 2)) for each in _patterns(rules)]


AND, OR = And("AND"), Or("OR")
