"""From a failure to a minimal, explained one."""

from collections.abc import Callable
from dataclasses import dataclass, field

from ..case import Case
from ..casefile import Calls
from ..judge import Failure, Kind
from ..judge.failures import BatchesDiffer, Raised, RunsDiffer, WrongValue
from .batches import minimize_batches
from .finding import Finding
from .guesses import Guess, guess_for
from .history import Dependence, History, depends
from .lab import Lab
from .minimize import BUDGET, minimize
from .needs import Need, in_any_layout, needs_of
from .runner import Outcome

_DIAGNOSIS_BUDGET = 250

REPEATS = 100
"""How often a saved case is tried, if its fault is that its result varies."""


@dataclass
class Diagnosis:
    calls: Calls
    failure: Failure
    needs: list[Need] = field(default_factory=list)
    guess: Guess | None = None
    notes: list[str] = field(default_factory=list)
    looks: str = ""
    declare: str = ""
    strays: bool = False  # the memory around the input matters
    stateful: bool = False

    @property
    def cause(self) -> tuple[str, ...]:
        if self.stateful:
            return (self.failure.kind, "state")
        what = self.guess.key if self.guess else "strays" * self.strays
        if isinstance(self.failure, Raised):
            what = self.failure.error_type
        # One cause may show through several values, but not on several paths.
        paths = {"layout", "spelling", "keepdims", "no axes", "0-d"}
        keys = {need.key for need in self.needs if not self.guess or need.key in paths}
        return (self.failure.kind, what, *sorted(keys))

    def covers(self, case: Case) -> bool:
        return all(need.met_by(case) for need in self.needs)

    def finding(self) -> Finding:
        return Finding.of(
            self.calls.case.placed(),
            self.failure,
            needs=(*(need.text for need in self.needs), *self.notes),
            looks=self.looks,
            declare=self.declare,
            cause=self.cause,
            earlier=self.calls.earlier,
        )


def investigate(
    seen: Diagnosis,
    outcome: Outcome,
    history: History,
    lab: Lab,
    given: list[Guess],
    shrunk: Callable[[Diagnosis], None],
) -> Diagnosis:
    """The failure `seen` is confirmed, and stands if the minimal case cannot be.

    `shrunk` is told of each smaller case that fails.
    """
    case, failure = seen.calls.case, seen.failure
    if isinstance(failure, BatchesDiffer):
        return _between_batches(seen, failure, lab)
    lab.budget, lab.runner.hurried = _DIAGNOSIS_BUDGET, failure.kind is Kind.TIMED_OUT
    if isinstance(failure, RunsDiffer):  # luck is the fault itself
        lab.repeats, dependence = 8, Dependence()
    else:
        dependence = depends(case, outcome, failure, history, lab)
    note, steady, instead = dependence
    if instead is not None:
        case, failure = instead
    if steady:
        earlier = lab.earlier
        small = _minimized(case, failure, lab, shrunk)
        if confirmed := lab.failure(small, confirm=True):
            case, failure = small, confirmed
        else:
            lab.earlier = earlier
    found = Diagnosis(Calls(case, tuple(lab.earlier), lab.repeats), failure, stateful=bool(note))
    lab.budget = _DIAGNOSIS_BUDGET
    if steady and not lab.earlier:
        _explain(found, lab, given)
    if isinstance(failure, RunsDiffer):
        found.calls = found.calls._replace(repeats=REPEATS)
    found.notes += [note] if note else []
    lab.runner.hurried = False
    return found


def _between_batches(seen: Diagnosis, failure: BatchesDiffer, lab: Lab) -> Diagnosis:
    lab.budget = 2 * BUDGET  # each trial takes two batches
    calls, what = minimize_batches(seen.calls, failure, lab)
    lab.earlier = calls.earlier
    confirmed = lab.failure(calls.case)
    if confirmed is None:
        return seen
    return Diagnosis(calls, confirmed, looks=f"as if a row's result depends on {what}")


def _minimized(case: Case, failure: Failure, lab: Lab, shrunk: Callable[[Diagnosis], None]) -> Case:
    def fails(smaller: Case) -> bool:
        shown = lab.failure(smaller) if lab.budget > 0 else None
        if shown and failure.overflowed and not shown.overflowed:
            return False  # a rounding error would not tell how bad the fault can get
        if shown:
            shrunk(Diagnosis(Calls(smaller, tuple(lab.earlier), lab.repeats), shown))
        return shown is not None

    def spent() -> bool:
        return lab.budget <= 0

    lab.budget = BUDGET
    if len(lab.earlier) == 1:
        case = _minimized_pair(case, lab)
    return minimize(case, fails, spent, wrong_output(case, failure))


def wrong_output(case: Case, failure: Failure) -> int:
    """The row to keep when a case is cut down to one."""
    if isinstance(failure, WrongValue) and case.upstream is None:
        return failure.index or 0
    return 0


def _minimized_pair(case: Case, lab: Lab) -> Case:
    """Shrink the earlier call, and with it the case where their shapes must stay equal."""
    (before,) = lab.earlier
    paired = before.x.shape == case.x.shape and before.axes == case.axes
    best = case

    def fails_after(candidate: Case) -> bool:
        nonlocal best
        then = case
        if paired:
            values = case.x.ravel()[: candidate.x.size].reshape(candidate.x.shape)
            then = candidate.replace(x=values)
        lab.earlier = [candidate]
        if not (lab.terms.allows(candidate) and lab.fails(then)):
            return False
        best = then
        return True

    smallest = minimize(before, fails_after, lambda: lab.budget <= BUDGET / 2)
    if fails_after(smallest):
        return best
    lab.earlier = [before]
    return case


def _explain(found: Diagnosis, lab: Lab, given: list[Guess]) -> None:
    case, failure = found.calls.case, found.failure
    found.needs = needs_of(case, lab)
    if found.needs and in_any_layout(case, lab):
        found.notes.append("any layout")
    if failure.kind is Kind.VALUE:
        usual, bare = lab.run(case).output, lab.run(case, poisoned=False).output
        changed = usual is not None and bare is not None and usual.tobytes() != bare.tobytes()
        found.strays = changed and lab.repeats == 1
    if found.strays:
        found.looks = "as if it reads memory outside the array: what lies there changes the result"
    elif lab.repeats == 1 and (guess := guess_for(case, failure, lab, given)):
        found.guess, found.looks = guess, guess.text
