"""From a failure to a minimal, explained one."""

from collections.abc import Callable
from dataclasses import dataclass, field

from ..files.cases import Calls
from ..judge import FATAL, Failure, Kind
from ..judge.failures import BatchesDiffer, Raised, RunsDiffer
from ..model.case import Case
from ..model.contract import Setting
from ..run.runner import Outcome
from .batches import minimize_batches
from .conditions import Conditions
from .evidence import guess_for
from .experiment import Experiment
from .finding import Finding
from .guesses import Guess, wrong_row
from .history import Dependence, History, depends
from .minimize import BUDGET, minimize
from .narrowing import narrowed
from .needs import Need, conditions_of, in_any_layout, needs_of

_DIAGNOSIS_BUDGET, _NARROWING_BUDGET = 250, 80

REPEATS = 100
"""How often a saved case is tried, if its fault is that its result varies."""


@dataclass
class Diagnosis:
    calls: Calls
    failure: Failure
    needs: list[Need] = field(default_factory=list)
    guess: Guess | None = None
    narrowed: Conditions | None = None  # the needs, and where else it was seen not to show
    notes: list[str] = field(default_factory=list)
    looks: str = ""
    setting: Setting | None = None  # under which it is no fault
    reads_outside: bool = False  # the memory around the input matters
    stateful: bool = False

    @property
    def cause(self) -> tuple[str, ...]:
        if self.stateful or isinstance(self.failure, RunsDiffer):  # whose needs are partly luck
            return (self.failure.kind, "state")
        what = self.guess.key if self.guess else "strays" * self.reads_outside
        if isinstance(self.failure, Raised):
            what = self.failure.error_type
        # One cause may show through several values, but not on several paths.
        paths = {"layout", "spelling", "keepdims", "no axes", "0-d"}
        keys = {
            need.key for need in self.needs if not self.guess or need.key in paths or need.argument
        }
        return (self.failure.kind, what, *sorted(keys))

    @property
    def stands_alone(self) -> bool:
        """Whether the case shows the fault with no earlier call, if need be by being repeated."""
        return not self.stateful or (self.calls.repeats > 1 and not self.calls.earlier)

    @property
    def conditions(self) -> Conditions:
        return conditions_of(self.needs)

    def covers(self, case: Case) -> bool:
        return self.conditions.met_by(case)

    def finding(self) -> Finding:
        return Finding.of(
            self.calls.case.placed(),
            self.failure,
            needs=(*(need.text for need in self.needs), *self.notes),
            looks=self.looks,
            declare=str(self.setting or ""),
            setting=self.setting,
            cause=self.cause,
            earlier=self.calls.earlier,
        )


def investigate(
    seen: Diagnosis,
    outcome: Outcome,
    history: History,
    experiment: Experiment,
    given: list[Guess],
    shrunk: Callable[[Diagnosis], None],
) -> Diagnosis:
    """The failure `seen` is confirmed, and stands if the minimal case cannot be.

    `shrunk` is told of each smaller case that fails.
    """
    case, failure = seen.calls.case, seen.failure
    if isinstance(failure, BatchesDiffer):
        return _between_batches(seen, failure, experiment)
    experiment.budget, experiment.runner.hurried = _DIAGNOSIS_BUDGET, failure.kind is Kind.TIMED_OUT
    if isinstance(failure, RunsDiffer):  # luck is the fault itself
        experiment.repeats, dependence = 8, Dependence()
    else:
        dependence = depends(case, outcome, failure, history, experiment)
    note, steady, instead = dependence
    if instead is not None:
        case, failure = instead
    if steady:
        earlier = experiment.earlier
        small = _minimized(case, failure, experiment, shrunk)
        if confirmed := experiment.failure(small, confirm=True):
            case, failure = small, confirmed
        else:
            experiment.earlier = earlier
    found = Diagnosis(
        Calls(case, tuple(experiment.earlier), experiment.repeats), failure, stateful=bool(note)
    )
    experiment.budget = _DIAGNOSIS_BUDGET
    if steady and not experiment.earlier:
        shrunk(found)  # which the rest fills in
        _explain(found, experiment, given)
    if isinstance(failure, RunsDiffer):
        found.calls = found.calls._replace(repeats=REPEATS)
    found.notes += [note] if note else []
    experiment.runner.hurried = False
    return found


def _between_batches(seen: Diagnosis, failure: BatchesDiffer, experiment: Experiment) -> Diagnosis:
    experiment.budget = 2 * BUDGET  # each trial takes two batches
    calls, what = minimize_batches(seen.calls, failure, experiment)
    experiment.earlier = calls.earlier
    confirmed = experiment.failure(calls.case)
    if confirmed is None:
        return seen
    return Diagnosis(calls, confirmed, looks=f"as if a row's result depends on {what}")


def _minimized(
    case: Case, failure: Failure, experiment: Experiment, shrunk: Callable[[Diagnosis], None]
) -> Case:
    def fails(smaller: Case) -> bool:
        shown = experiment.failure(smaller) if experiment.budget > 0 else None
        if shown and failure.overflowed and not shown.overflowed:
            return False  # a rounding error would not tell how bad the fault can get
        if shown:
            shrunk(Diagnosis(Calls(smaller, tuple(experiment.earlier), experiment.repeats), shown))
        return shown is not None

    def spent() -> bool:
        return experiment.budget <= 0

    experiment.budget = BUDGET
    if len(experiment.earlier) == 1:
        case = _minimized_pair(case, experiment)
    return minimize(
        case, fails, spent, wrong_row(case, failure, experiment.rules), experiment.rules
    )


def _minimized_pair(case: Case, experiment: Experiment) -> Case:
    """Shrink the earlier call, and with it the case where their shapes must stay equal."""
    (before,) = experiment.earlier
    paired = before.x.shape == case.x.shape and before.axes == case.axes
    best = case

    def fails_after(candidate: Case) -> bool:
        nonlocal best
        then = case
        if paired:
            values = case.x.ravel()[: candidate.x.size].reshape(candidate.x.shape)
            then = candidate.replace(x=values)
        experiment.earlier = [candidate]
        if not (experiment.rules.allows(candidate) and experiment.fails(then)):
            return False
        best = then
        return True

    smallest = minimize(before, fails_after, lambda: experiment.budget <= BUDGET / 2)
    if fails_after(smallest):
        return best
    experiment.earlier = [before]
    return case


def _explain(found: Diagnosis, experiment: Experiment, given: list[Guess]) -> None:
    case, failure = found.calls.case, found.failure
    found.needs = needs_of(case, experiment)
    if found.needs and in_any_layout(case, experiment):
        found.notes.append("any layout")
    if failure.kind is Kind.VALUE:
        usual, bare = experiment.run(case).output, experiment.run(case, poisoned=False).output
        changed = usual is not None and bare is not None and usual.tobytes() != bare.tobytes()
        found.reads_outside = changed and experiment.repeats == 1
    if found.reads_outside:
        found.looks = "as if it reads memory outside the array: what lies there changes the result"
    elif experiment.repeats == 1 and (guess := guess_for(case, failure, experiment, given)):
        found.guess, found.looks = guess, guess.text
    if (not found.guess or found.guess.positional) and failure.kind not in FATAL:
        experiment.budget = _NARROWING_BUDGET
        found.narrowed = narrowed(found.conditions, case, experiment)
