"""Which inputs and arguments a target takes. No call goes outside what it has declared."""

import random
from collections.abc import Iterator
from functools import partial

import numpy as np

from ..arrays.axes import Axis
from ..arrays.dtypes import DTYPES, DType
from ..errors import UsageError
from ..generate import LAYOUTS, layout_named, make_case
from ..generate.limits import confined
from ..judge import Kind
from ..judge.failures import WrongDType
from ..model.case import Case
from ..model.contract import CHOICES
from ..model.operation import refuse_result
from ..model.rules import Rules
from ..run.runner import Runner
from ..search.sizes import sizes_taken
from ..search.sources import simplest

_RANKS = range(9)


def with_limits(rules: Rules, runner: Runner) -> Rules:
    """The rules, narrowed to the calls that the target takes, and with its result type."""
    for key in ("lengths", "outputs"):
        if getattr(rules, key) is None:
            takes = partial(_taken, rules=rules, runner=runner)
            rules = rules.replace(**{key: sizes_taken(key, rules, takes)})
    rules = _with_axes(rules, runner)
    plain = simplest(rules)[-1]
    rules = _with_result(rules, plain, runner)
    with_keepdims = plain.replace(keepdims=True)
    if rules.allows(with_keepdims) and not _taken(with_keepdims, rules, runner):
        rules = rules.replace(keepdims=False)
    return _with_layouts(rules, plain, runner)


def working_options(rules: Rules, runner: Runner) -> tuple[str, ...]:
    """Those of the options on offer that the target does not refuse."""
    return tuple(
        name for name in rules.options if _taken(simplest(rules, [name])[-1], rules, runner)
    )


def _taken(case: Case, rules: Rules, runner: Runner) -> bool:
    failure = runner.run(case, rules).verdict.failure
    return failure is None or failure.kind not in (Kind.RAISED, Kind.SHAPE)


def _spellings(rank: int) -> Iterator[Axis]:
    yield from (None, ())
    if rank:
        yield from (-1, 0, (rank - 1,))
    if rank > 1:
        yield (0, rank - 1)


def _with_axes(rules: Rules, runner: Runner) -> Rules:
    """The setting of `axes` and `ranks` that covers the most calls, and none that is not taken."""
    forms = [(rank, axis) for rank in rules.ranks or _RANKS for axis in _spellings(rank)]
    taken = {}
    for rank, axis in forms:
        if rules.allows_axes(rank, axis, False):
            shape = ((1,) * rank + (2, 3, 8))[3:]  # the last `rank` of ..., 1, 1, 2, 3, 8
            x = np.ones(shape, rules.dtype)
            case = make_case(rules, x, axis)
            taken[rank, axis] = not rules.allows(case) or _taken(case, rules, runner)
    best, most = rules, 0
    for axes in CHOICES["axes"]:
        narrowed = rules.replace(axes=axes)
        covered = [form for form in forms if narrowed.allows_axes(*form, False)]
        if any(form not in taken for form in covered):
            continue
        refused = {rank for rank, axis in covered if not taken[rank, axis]}
        ranks = [rank for rank, _ in covered if rank not in refused]
        if len(ranks) > most:
            listed = tuple(dict.fromkeys(ranks)) if refused else rules.ranks
            best, most = narrowed.replace(ranks=listed), len(ranks)
    return best


def _with_result(rules: Rules, plain: Case, runner: Runner) -> Rules:
    usual = rules.replace(result_dtype="widen")
    failure = runner.run(plain, usual).verdict.failure
    if not isinstance(failure, WrongDType) or not _could_be_meant(failure.got, usual):
        return usual
    same = rules.replace(result_dtype="same")
    return same if same.result == failure.got else rules.replace(result_dtype=failure.got.name)


def _could_be_meant(result: DType | str, rules: Rules) -> bool:
    if isinstance(result, str) or result.name not in DTYPES:
        return False
    try:
        refuse_result(rules.op, rules.dtype, result)
    except UsageError:
        return False
    return True


def _with_layouts(rules: Rules, plain: Case, runner: Runner) -> Rules:
    values = (np.arange(plain.x.size) * 7 % 3).reshape(plain.x.shape)
    case = plain.replace(x=confined(values.astype(rules.dtype), rules))
    if runner.run(case, rules).verdict.failure:
        return rules
    for name in LAYOUTS:
        laid_out = case.replace(layout=layout_named(name, case.x.shape, random.Random(0)))
        if rules.allows(laid_out) and runner.run(laid_out, rules).verdict.failure:
            for layouts in ("aligned", "contiguous"):
                if not rules.replace(layouts=layouts).allows(laid_out):
                    rules = rules.replace(layouts=layouts)
                    break
    return rules
