"""What a faulty kernel may be computing in place of its op."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from ..arrays.dtypes import FORMATS, Array, as_dtype, limits
from ..arrays.formatting import number
from ..judge import Failure
from ..judge.depth import least_depth
from ..judge.failures import WrongValue
from ..model.case import Case
from ..model.contract import Setting
from ..model.operation import Op
from ..model.rules import Rules
from ..model.scopes import Scope
from ..run.runner import Outcome
from .experiment import Experiment
from .positions import spoiled_run


@dataclass(frozen=True)
class Guess:
    """The target computes rightly, but on other terms or under another contract."""

    text: str
    key: str
    rows: Callable[[Array], Array] | None = None
    changes: Mapping[str, Any] = field(default_factory=dict)  # of the rules
    positional: bool = False  # tied to this shape, so it says nothing of other cases
    ignores: str = ""  # an option, or a param that keeps its default

    def settings(self, op: Op) -> list[Setting]:
        """The contract settings that say the same."""
        if "stores_total" in self.changes:  # which no setting says, but this one allows
            return [Setting("accumulator", "native", Scope(op))]
        keys = self.changes.keys() - {"op", "result_dtype"}
        return [Setting(key, self.changes[key], Scope(op)) for key in keys]


def wrong_row(case: Case, failure: Failure, rules: Rules) -> int:
    if isinstance(failure, WrongValue) and failure.index is not None:
        return rules.operation(case).form.place(case, failure.index)[0]
    return 0


def guesses_about(
    case: Case, outcome: Outcome, failure: WrongValue, experiment: Experiment
) -> Iterator[Guess]:
    """Every guess that is worth a test, the most specific first."""
    yield from _miscounts(case, failure, experiment)
    yield from _broken_promises(case, outcome, experiment.rules)
    yield from _misreadings(case, failure, experiment.rules)


def guess_called(text: str, case: Case, outcome: Outcome, rules: Rules) -> Guess | None:
    """The guess that was once told of this failure in these words."""
    failure = outcome.verdict.failure
    if not isinstance(failure, WrongValue):
        return None
    guesses = chain(_broken_promises(case, outcome, rules), _misreadings(case, failure, rules))
    return next((guess for guess in guesses if guess.text == text), None)


def _miscounts(case: Case, failure: WrongValue, experiment: Experiment) -> Iterator[Guess]:
    run = spoiled_run(case, wrong_row(case, failure, experiment.rules), experiment)
    if run is None:
        return
    count = run.stop - run.start
    if count == case.length:
        which = "all elements" if count > 1 else "the element"
    elif run.stop == case.length or run.start == 0:
        which = f"the {'last' if run.start else 'first'} "
        which += f"{count} elements" if count > 1 else "element"
    else:
        which = f"elements {run.start} to {run.stop - 1}" if count > 1 else f"element {run.start}"
    which += " of each row" * (case.outputs > 1) + (" are" if count > 1 else " is")

    def left_out(rows: Array) -> Array:
        rows = rows.copy()
        rows[:, run] = case.op.identity(rows.dtype)
        return rows

    def doubled(rows: Array) -> Array:
        return np.hstack([rows, rows[:, run]])

    yield Guess(f"as if {which} left out", "left out", left_out, positional=True)
    yield Guess(f"as if {which} counted twice", "twice", doubled, positional=True)


def _broken_promises(case: Case, outcome: Outcome, rules: Rules) -> Iterator[Guess]:
    if rules.logs == "relative":
        text = "as if it takes log(1 + t) and not log1p(t), which loses a small result"
        yield Guess(text, "logs", changes={"logs": "absolute"})
    promised = rules.for_case(case).most_roundings
    if promised and outcome.output is not None:
        depth = least_depth(case, outcome.output, rules)
        text = f"as if a term passes through {depth} or more roundings, not at most {promised}"
        if depth:
            yield Guess(text, "depth", changes={"depth": None})
    if rules.floating and rules.rounds and not rules.faithful:
        text = "as if it rounds to either neighbour, as truncation does, and not to the nearest"
        yield Guess(text, "rounding", changes={"rounding": "faithful"})


def _misreadings(case: Case, failure: Failure, rules: Rules) -> Iterator[Guess]:
    got = failure.got.item()
    for name in case.arguments:
        if name in case.options or getattr(case.op.argument(name), "default", None) is not None:
            yield Guess(f"as if {name} is ignored", f"no {name}", ignores=name)
    if rules.floating:
        yield from _specials(case, got, rules)
    if "variance" in rules.op.fields and rules.variance != "one-pass":
        text = "as if the variance is mean(x * x) - mean(x) ** 2, which cancels"
        yield Guess(text, "variance", changes={"variance": "one-pass"})
    if "intermediates" in rules.op.fields and not rules.element.holds(rules.working):
        text = f"as if each step is rounded to {rules.element.name}"
        yield Guess(text, "narrow", changes={"intermediates": "element"})
    if rules.rounds and not rules.element.holds(rules.working):
        text = f"as if the sum and the count are rounded to {rules.element.name} before dividing"
        yield Guess(text, "narrow", changes={"stores_total": True})
    if "ties" in rules.op.fields:
        for ties in ("first", "last"):
            yield Guess(f"as if the {ties} of equal terms wins", "ties", changes={"ties": ties})
    for text, other in rules.op.misreadings(rules).items():
        if isinstance(other, Op):
            yield Guess(f"as if {text}", text, changes={"op": other})
        else:
            yield Guess(f"as if {text}", text, other)
    least, greatest = limits(rules.dtype)
    for start in dict.fromkeys([0, 1, got] if rules.result.kind != "b" or rules.op.selects else []):
        if least <= start <= greatest:
            value = rules.dtype.type(start)
            text = f"as if it starts from, or pads with, {number(value)}"
            yield Guess(text, "start", partial(_with_extra, value))
    casts = ["float32", "float16", "bfloat16"] if rules.floating else ["int32", "int16", "int8"]
    if rules.floating and np.isfinite(case.x).all():
        casts.append("int64")
    for name in casts:
        yield Guess(f"as if each input is first cast to {name}", "narrow", partial(_through, name))
    if not rules.floating and (rules.op.selects or "overflow" in rules.op.fields):
        sign = "u" * (rules.result.kind == "u")
        for name in ("float64", "float32", *(f"{sign}int{bits}" for bits in (32, 16, 8))):
            yield Guess(f"as if it computes in {name}", "narrow", changes={"result_dtype": name})
    elif rules.rounds:
        yield from _accumulators(case, rules)


def _specials(case: Case, got: float, rules: Rules) -> Iterator[Guess]:
    if rules.nan != "ignore" and rules.op.heeds("nan", "ignore", rules.dtype.name):
        yield Guess("as if NaN is ignored", "nan", changes={"nan": "ignore"})
    if got == 0 or ((case.x != 0) & (abs(case.x) < rules.element.smallest_normal)).any():
        text = "as if subnormals are flushed to zero"
        yield Guess(text, "flush", changes={"subnormals": "flush"})


def _accumulators(case: Case, rules: Rules) -> Iterator[Guess]:
    """The widest first, so that the guess that holds says how wide it behaves."""
    peak = np.abs(case.x[np.isfinite(case.x)].astype(np.float64)).max(initial=0)
    for name, form in FORMATS.items():
        if name == "tf32" and case.x.itemsize == 2:
            continue  # matrix units use it only in place of float32 input
        if not form.holds(rules.working) and peak <= form.largest:
            text = (
                f"as if the accumulator, or a step on the way, is {name} "
                f"({form.precision} bits), not {rules.working.name}"
            )
            setting = "native" if form is rules.element else name
            yield Guess(text, "narrow", changes={"accumulator": setting})


def _with_extra(value: Any, rows: Array) -> Array:
    return np.hstack([rows, np.full((len(rows), 1), value, rows.dtype)])


def _through(name: str, rows: Array) -> Array:
    return rows.astype(as_dtype(name)).astype(rows.dtype)
