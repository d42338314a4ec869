"""Whether a failure depends on earlier calls, or on chance."""

from collections import deque
from typing import NamedTuple

import numpy as np

from ..arrays.layout import PLAIN
from ..judge import FATAL, Failure
from ..judge.failures import ResultChanged
from ..model.case import Case
from ..run.runner import WATCHED, Outcome
from .edits import Cutter, filled
from .experiment import Experiment

_TRIES = 40


class History:
    """The calls that may have left something behind."""

    def __init__(self) -> None:
        self.recent: deque[Case] = deque(maxlen=WATCHED)
        self.largest: Case | None = None
        self._first_of_shape: dict[tuple[int, ...], Case] = {}

    def add(self, case: Case) -> None:
        if case.x.size > 1 << 21:  # too large to hold on to several
            self.recent.clear()
        elif self.largest is None or case.x.size > self.largest.x.size:
            self.largest = case
        self.recent.append(case)
        if case.x.size <= 4096:
            self._first_of_shape.setdefault(case.x.shape, case)

    def last(self, count: int) -> tuple[Case, ...]:
        return tuple(self.recent)[-count:]

    def twin(self, case: Case) -> list[Case]:
        first = self._first_of_shape.get(case.x.shape)
        return [] if first is None else [first]

    def suspects(self, case: Case) -> list[Case]:
        older = [self.largest] if self.largest else []
        return list(dict.fromkeys([*reversed(self.recent), *self.twin(case), *older]))


class Dependence(NamedTuple):
    """What was learned. The experiment is left set up to show the failure, if anything can."""

    note: str = ""
    steady: bool = True  # experiments mean something: the same calls give the same verdict
    instead: tuple[Case, Failure] | None = None  # a relative of the case that shows it better


def _same(a: Outcome, b: Outcome) -> bool:
    if a.output is None or b.output is None:
        return (a.verdict.failure is None) == (b.verdict.failure is None)
    return a.output.tobytes() == b.output.tobytes()


def _blank(case: Case) -> Case:
    return filled(case, case.op.identity(case.x.dtype))


def depends(
    case: Case, first: Outcome, failure: Failure, history: History, experiment: Experiment
) -> Dependence:
    if isinstance(failure, ResultChanged):
        between = history.last(failure.age)
        for earlier in (between[:1], between):
            experiment.earlier = earlier
            if experiment.failure(case):
                return Dependence("an earlier result to overwrite")
        return Dependence("an earlier result to overwrite", steady=False)
    if not case.in_range or (failure.kind in FATAL and experiment.failure(case)):
        return Dependence()  # a fatal failure has just recurred in a new process

    # There is no fresh start within a process, but harmless calls often amount to one.
    wipe = [_blank(each) for each in _wipers(case, history) if experiment.rules.allows(each)]
    outcomes = []
    for reset in ([], wipe, [*wipe, _blank(case)]):
        experiment.reset = reset
        outcomes.append(experiment.run(case))
        if not outcomes[-1].verdict.failure:
            return _after_a_clean_start(case, history, experiment, wipe)
    experiment.reset = []
    if not all(_same(first, outcome) for outcome in outcomes):
        if 0 < (seen := _failures_in_tries(case, experiment)) < _TRIES:
            return _by_luck(seen, experiment)
        experiment.earlier = list(dict.fromkeys([*history.twin(case), *history.last(2)]))
        return Dependence("perhaps earlier calls: the result changes from call to call", False)
    for twin in history.twin(case):
        if shown := _cached_by_shape(twin, case, experiment):
            return Dependence("an earlier call of the same shape", False, shown)
    return Dependence()


def _wipers(case: Case, history: History) -> list[Case]:
    """The largest call so far, a row as large, one with the longest of tails, and a tiny one."""
    largest, leading = history.largest or case, (1,) * max(case.x.ndim - 1, 0)
    axis = None if case.axis is None else -1
    rows = [np.ones((*leading, n), case.x.dtype) for n in (largest.x.size or 1, 4095, 1)]
    return [largest, *(case.replace(x=x, axis=axis, layout=PLAIN) for x in rows)]


def _cached_by_shape(twin: Case, case: Case, experiment: Experiment) -> tuple[Case, Failure] | None:
    """Nothing wipes such a cache, but it is empty for a shape that it has not met."""
    if not case.x.size or not case.x.ndim:
        return None
    axis = int(np.argmax(case.x.shape))

    def stretched(each: Case, extra: int) -> Case:
        return next(Cutter(each, axis).longer(extra))

    # The three lengths leave the same remainder for every usual block size.
    if not all(experiment.passes(stretched(case, extra)) for extra in (101, 101 + 1920)):
        return None
    experiment.earlier, longer = [stretched(twin, 101 + 960)], stretched(case, 101 + 960)
    if failure := experiment.failure(longer, confirm=True):
        return longer, failure
    experiment.earlier = []
    return None


def _after_a_clean_start(
    case: Case, history: History, experiment: Experiment, wipe: list[Case]
) -> Dependence:
    experiment.reset = experiment.reset or wipe
    if all(experiment.passes(case) for _ in range(3)):
        spoilers = [filled(each, case.op.poison(case.x.dtype)) for each in (case, *wipe)]
        suspects = [[each] for each in history.suspects(case) + spoilers]
        for earlier in [*suspects, list(history.recent)]:
            experiment.earlier = earlier
            if all(experiment.failure(case) for _ in range(6)):
                return Dependence("an earlier call")
    experiment.reset = experiment.earlier = []
    seen = _failures_in_tries(case, experiment)
    if not seen:
        experiment.earlier = list(history.recent)
        return Dependence(f"luck or older calls: it did not recur in {_TRIES} tries", False)
    return _by_luck(seen, experiment)


def _failures_in_tries(case: Case, experiment: Experiment) -> int:
    return sum(experiment.failure(case) is not None for _ in range(_TRIES))


def _by_luck(seen: int, experiment: Experiment) -> Dependence:
    experiment.repeats = min(12 * _TRIES // seen, 200)
    return Dependence(f"luck: it failed {seen} of {_TRIES} tries")
