"""Which inputs and arguments a target takes. No call goes outside what it has declared."""

import random
from collections.abc import Iterator

import numpy as np

from ..axes import Axis
from ..case import Case
from ..contract import CHOICES
from ..dtypes import DTYPES, DType
from ..errors import UsageError
from ..generate import LAYOUTS, layout_named
from ..judge import Kind
from ..judge.failures import WrongDType
from ..layout import PLAIN
from ..ops import refuse_result
from ..search.runner import Runner
from ..search.sources import simplest
from ..terms import Terms

_RANKS = range(9)


def with_limits(terms: Terms, runner: Runner) -> Terms:
    """The terms, narrowed to the calls that the target takes, and with its result type."""
    terms = _with_axes(terms, runner)
    plain = simplest(terms)[-1]
    terms = _with_result(terms, plain, runner)
    if terms.keepdims and not _taken(plain.replace(keepdims=True), terms, runner):
        terms = terms.replace(keepdims=False)
    return _with_layouts(terms, plain, runner)


def _taken(case: Case, terms: Terms, runner: Runner) -> bool:
    failure = runner.run(case, terms).verdict.failure
    return failure is None or failure.kind not in (Kind.RAISED, Kind.SHAPE)


def _spellings(rank: int) -> Iterator[Axis]:
    yield from (None, ())
    if rank:
        yield from (-1, (rank - 1,))
    if rank > 1:
        yield from (0, (0, rank - 1))


def _with_axes(terms: Terms, runner: Runner) -> Terms:
    """The setting of `axes` and `ranks` that covers the most calls, and none that is not taken."""
    forms = [(rank, axis) for rank in terms.ranks or _RANKS for axis in _spellings(rank)]
    taken = {}
    for rank, axis in forms:
        if terms.allows_axes(rank, axis, False):
            x = np.ones(((1,) * rank + (2, 3, 8))[3:], terms.dtype)
            taken[rank, axis] = _taken(Case(terms.op, x, axis, layout=PLAIN), terms, runner)
    best, most = terms, 0
    for axes in CHOICES["axes"]:
        narrowed = terms.replace(axes=axes)
        covered = [form for form in forms if narrowed.allows_axes(*form, False)]
        if any(form not in taken for form in covered):
            continue
        refused = {rank for rank, axis in covered if not taken[rank, axis]}
        ranks = [rank for rank, _ in covered if rank not in refused]
        if len(ranks) > most:
            listed = tuple(dict.fromkeys(ranks)) if refused else terms.ranks
            best, most = narrowed.replace(ranks=listed), len(ranks)
    return best


def _with_result(terms: Terms, plain: Case, runner: Runner) -> Terms:
    usual = terms.replace(result_dtype="widen")
    failure = runner.run(plain, usual).verdict.failure
    if not isinstance(failure, WrongDType) or not _could_be_meant(failure.got, usual):
        return usual
    same = terms.replace(result_dtype="same")
    return same if same.result == failure.got else terms.replace(result_dtype=failure.got.name)


def _could_be_meant(result: DType | str, terms: Terms) -> bool:
    if isinstance(result, str) or result.name not in DTYPES:
        return False
    try:
        refuse_result(terms.op, terms.dtype, result)
    except UsageError:
        return False
    return True


def _with_layouts(terms: Terms, plain: Case, runner: Runner) -> Terms:
    values = (np.arange(plain.x.size) * 7 % 3).reshape(plain.x.shape)
    case = plain.replace(x=values.astype(terms.dtype))
    if runner.run(case, terms).verdict.failure:
        return terms
    for name in LAYOUTS:
        laid_out = case.replace(layout=layout_named(name, case.x.shape, random.Random(0)))
        if terms.allows(laid_out) and runner.run(laid_out, terms).verdict.failure:
            for layouts in ("aligned", "contiguous"):
                if not terms.replace(layouts=layouts).allows(laid_out):
                    terms = terms.replace(layouts=layouts)
                    break
    return terms
