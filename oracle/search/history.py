"""Whether a failure depends on earlier calls, or on chance."""

from collections import deque
from typing import Any, NamedTuple

import numpy as np

from ..case import Case
from ..judge import Failure, Kind
from ..layout import PLAIN
from ..ops import identity, poison
from .edits import filled
from .lab import FATAL, Lab
from .runner import WATCHED, Outcome

_TRIES = 40


class History:
    """The calls that may have left something behind."""

    def __init__(self) -> None:
        self.recent: deque[Case] = deque(maxlen=WATCHED)
        self.largest: Case | None = None
        self._first_of_shape: dict[Any, Case] = {}

    def add(self, case: Case) -> None:
        if case.x.size > 1 << 21:  # too large to hold on to several
            self.recent.clear()
        elif self.largest is None or case.x.size > self.largest.x.size:
            self.largest = case
        self.recent.append(case)
        if case.x.size <= 4096:
            self._first_of_shape.setdefault((case.x.shape, case.axes), case)

    def twin(self, case: Case) -> list[Case]:
        first = self._first_of_shape.get((case.x.shape, case.axes))
        return [] if first is None else [first]

    def suspects(self, case: Case) -> list[Case]:
        older = [self.largest] if self.largest else []
        return list(dict.fromkeys([*reversed(self.recent), *self.twin(case), *older]))


class Dependence(NamedTuple):
    """What was learned. The lab is left set up to show the failure, if anything can."""

    note: str = ""
    steady: bool = True  # experiments mean something: the same calls give the same verdict


def _same(a: Outcome, b: Outcome) -> bool:
    if a.output is None or b.output is None:
        return (a.verdict.failure is None) == (b.verdict.failure is None)
    return a.output.tobytes() == b.output.tobytes()


def _blank(case: Case) -> Case:
    return filled(case, identity(case.op, case.x.dtype))


def depends(case: Case, first: Outcome, failure: Failure, history: History, lab: Lab) -> Dependence:
    if failure.kind is Kind.RESULT_CHANGED:
        between = list(history.recent)[-(failure.index or 1) :]
        for lab.earlier in (between[:1], between):
            if lab.failure(case):
                return Dependence("an earlier result to overwrite")
        return Dependence("an earlier result to overwrite", steady=False)
    if failure.kind in FATAL and lab.failure(case):  # it failed in a new process
        return Dependence()

    # There is no fresh start within a process, but harmless calls often amount to one.
    other = case.replace(x=np.ones((1,) * max(case.x.ndim, 1), case.x.dtype), layout=PLAIN)
    wipe = [_blank(each) for each in [history.largest or case, other] if lab.terms.allows(each)]
    outcomes = []
    for lab.reset in ([], wipe, [*wipe, _blank(case)]) if case.in_range else ([],):
        outcomes.append(lab.run(case))
        if not outcomes[-1].verdict.failure:
            return _after_a_clean_start(case, history, lab, wipe)
    lab.reset = []
    if not all(_same(first, outcome) for outcome in outcomes):
        lab.earlier = list(dict.fromkeys([*history.twin(case), *list(history.recent)[-2:]]))
        return Dependence("perhaps earlier calls: the result changes from call to call", False)
    if first.output is not None and case.x.size and (twin := history.twin(case)):
        others = [*twin, _blank(case), filled(case, poison(case.op, case.x.dtype))]
        # A constant function would give that one result for other shapes too.
        stuck = all(_same(first, lab.run(each)) for each in others)
        if stuck and lab.passes(twin[0]) and twin[0] is not case:
            lab.earlier = twin
            return Dependence("an earlier call of the same shape, whose result comes back", False)
    return Dependence()


def _after_a_clean_start(case: Case, history: History, lab: Lab, wipe: list[Case]) -> Dependence:
    lab.reset = lab.reset or wipe
    if all(lab.passes(case) for _ in range(3)):
        for lab.earlier in [*([each] for each in history.suspects(case)), list(history.recent)]:
            if all(lab.failure(case) for _ in range(6)):
                return Dependence("an earlier call")
    lab.reset = lab.earlier = []
    seen = sum(lab.failure(case) is not None for _ in range(_TRIES))
    if not seen:
        lab.earlier = list(history.recent)
        return Dependence(f"luck or older calls: it did not recur in {_TRIES} tries", False)
    lab.repeats = min(12 * _TRIES // seen, 200)
    return Dependence(f"luck: it failed {seen} of {_TRIES} tries")
