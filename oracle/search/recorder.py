"""What becomes of each outcome: it is counted, excused, accepted, or made a finding."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from itertools import islice

from ..adapters import Target
from ..adapters.known import Known
from ..diagnose.experiment import Experiment
from ..diagnose.finding import Finding
from ..diagnose.guesses import guess_called
from ..diagnose.history import History
from ..diagnose.investigate import REPEATS, Diagnosis, investigate
from ..files.cases import Calls
from ..judge import Failure, judge
from ..judge.failures import BatchesDiffer, ResultChanged, RunsDiffer, WrongValue
from ..model.case import Case
from ..model.rules import Rules
from ..run.runner import Outcome, Runner
from . import accepted
from .accepted import AcceptedFault
from .advice import Adviser
from .budget import OutOfTimeError, PacedRunner
from .checks import Options, Result
from .draft import Draft
from .progress import CUT_SHORT
from .sources import Pending
from .triage import Triage

_INVESTIGATIONS = 10
"""In one check. Past that, the target is broken enough."""

_NEW_PROCESS = 30  # seconds that are enough to start one and import any library


class Observer:
    """For a caller that watches a session from outside, and may be able to start new processes."""

    def __init__(self, tell: Callable[[Draft | Finding], None]) -> None:
        self.tell = tell  # of a failure as far as it has been shrunk, then of its finding

    def reached(self, position: int) -> Failure | None:
        """This case is next (0: none). Returns what an earlier process died of there."""
        return None

    def confirm_from_fresh_start(
        self, found: Diagnosis, first: Calls, before: Callable[[], Iterator[Calls]]
    ) -> Diagnosis:
        """A last word on a diagnosis, given the calls that first failed and those before them."""
        return found


class Recorder:
    """Fills in a check's `result`."""

    def __init__(
        self,
        target: Target,
        result: Result,
        rules: Rules,
        options: Options,
        runner: Runner,
        observer: Observer,
    ) -> None:
        self.target, self.result, self.check, self.rules = target, result, result.check, rules
        self.options, self.runner, self.observer = options, runner, observer
        self.planned: Callable[[], Iterable[Pending]] = list  # the sweep under way, from its start
        self._pace = runner if isinstance(runner, PacedRunner) else None
        self._triage, self.history = Triage(runner, rules), History()
        self._newly_accepted: dict[tuple[object, ...], AcceptedFault] = {}
        self.investigations = 0

    def skips(self, case: Case) -> bool:
        """Whether the case is bound to repeat a crash or a hang."""
        if fatal := self._triage.would_kill(case):
            self._count_excuse(self._triage.entry_for(case, None))
        return fatal

    def has_enough(self) -> bool:
        if self.options.accepting:
            return self.investigations >= 4 * _INVESTIGATIONS
        return len(self._triage.found) >= (1 if self.options.fail_fast else _INVESTIGATIONS)

    def _entries(self) -> Iterator[Known]:
        yield from self.target.known
        for path in (self.options.accepted, *self.target.accepted):
            if path is not None and (path.exists() or path != self.options.accepted):
                yield from accepted.load(path, self.target, self.check)

    def try_witnesses(self) -> None:
        shown = []
        for entry in self._entries():
            if not entry.concerns(self.rules.op, self.check.dtype, self.check.gradient):
                continue
            case = entry.witness.case
            rules = self.target.rules(case.op, case.x.dtype)
            experiment = Experiment.showing(entry.witness, self.runner, rules, entry.kind)
            outcome = experiment.run(case, confirm=True) if rules.allows(case) else None
            failure = outcome and outcome.verdict.failure
            if outcome and failure and failure.kind is entry.kind:
                if isinstance(entry, AcceptedFault):
                    entry.guess = guess_called(entry.record.looks, case, outcome, rules)
                self._know(entry)
                continue
            self.result.stale.append(entry.reason)
            if outcome and failure and (rules.op, rules.dtype) == (self.rules.op, self.rules.dtype):
                shown.append((entry.witness, outcome))
        self.runner.forget()
        for witness, outcome in shown:  # these fail in another way than their entries say
            self.record(0, witness, outcome)

    def _know(self, entry: Known) -> None:
        self._triage.known.append(entry)
        self.result.known_throughout |= isinstance(entry, AcceptedFault)
        if entry.reason not in self.result.known:
            self.result.known.append(entry.reason)

    def _count_excuse(self, entry: Known | None) -> None:
        if entry is not None:
            self.result.excused[entry.reason] = self.result.excused.get(entry.reason, 0) + 1

    def record(self, position: int, calls: Calls, outcome: Outcome) -> None:
        case, triage = calls.case, self._triage
        self.result.count(case.x.size, outcome.verdict)
        if failure := outcome.verdict.failure:
            with self._time_to_explain():
                entry, minimize = None, self.options.minimize
                with suppress(OutOfTimeError):
                    entry = triage.entry_for(case, outcome)
                self._count_excuse(entry)
                if not (
                    entry or triage.is_reported(case, outcome)
                ) and triage.is_worth_investigating(case, failure, minimize):
                    self._follow_up(position, calls, outcome)
        self.history.add(case)

    def _time_to_explain(self) -> AbstractContextManager[None]:
        return self._pace.explaining() if self._pace else nullcontext()

    def _follow_up(self, position: int, calls: Calls, outcome: Outcome) -> None:
        failure = outcome.verdict.failure
        if isinstance(failure, WrongValue) and outcome.output is not None:
            failure = judge(calls.case, outcome.output, self.rules, confirm=True).failure
        if failure is None:
            return
        self.observer.reached(0)
        found = Diagnosis(calls, failure)
        if isinstance(failure, ResultChanged):
            found = Diagnosis(Calls(calls.case, self.history.last(failure.age)), failure)
        elif isinstance(failure, BatchesDiffer) and not failure.same_call:
            found = Diagnosis(Calls(calls.case, self.history.last(1)), failure)
        elif isinstance(failure, RunsDiffer):
            found = Diagnosis(calls._replace(repeats=REPEATS), failure)
        calls = found.calls
        self.investigations += 1
        if self.options.minimize:
            found = self._investigated(found, outcome)
        self.runner.forget()
        if self.options.accepting and found.stands_alone and CUT_SHORT not in found.notes:
            self._accept(found)
            return
        if self._triage.worsens(found) or not self._triage.repeats(found):
            if self.options.minimize:
                found = self._checked_over(found, position, calls)
            finding = Draft.of(found, self.check, self.target).finding(self.options)
            others = [each for each in self.result.findings if each.cause != finding.cause]
            self.result.findings = [*others, finding]
            self.observer.tell(finding)
        self._triage.found.append(found)

    def _investigated(self, found: Diagnosis, outcome: Outcome) -> Diagnosis:
        latest = found

        def tell(smaller: Diagnosis) -> None:
            nonlocal latest
            latest = smaller
            if not self.options.accepting:
                self.observer.tell(Draft.of(smaller, self.check, self.target))

        tell(found)
        experiment = Experiment(self.runner, self.rules, found.failure.kind, self._triage.excused)
        given = self._triage.guesses + self._triage.accepted_guesses
        try:
            return investigate(found, outcome, self.history, experiment, given, tell)
        except OutOfTimeError:
            self.runner.hurried = False
            return latest if latest.needs else replace(latest, notes=[CUT_SHORT])

    def _accept(self, found: Diagnosis) -> None:
        """One entry for each cause, whose conditions widen to cover each form that it takes."""
        entry = AcceptedFault.of(found, self.target.name, self.check.function)
        case = found.calls.case
        # Without a guess, an entry excuses only what fails with no more axes than its witness has.
        form = () if entry.guess else (case.x.ndim, len(case.axes))
        key = (*found.cause, entry.record.looks, entry.record.result, *form)
        if (earlier := self._newly_accepted.setdefault(key, entry)) is entry:
            self._know(entry)
            self.result.accepted.append(entry.record)
        else:
            earlier.record.when = earlier.record.when.widened(entry.record.when)
        self._count_excuse(earlier)

    def _checked_over(self, found: Diagnosis, position: int, first: Calls) -> Diagnosis:
        """The diagnosis as it holds from a fresh start, with a setting that would allow it."""
        earlier = (Calls(each.make()) for each in islice(self.planned(), max(position - 1, 0)))
        if self._pace is None or self._pace.time_left > _NEW_PROCESS:
            found = self.observer.confirm_from_fresh_start(found, first, lambda: earlier)
        triage = self._triage
        adviser = Adviser(self.target, self.runner, self.rules, triage.excused, triage.would_kill)
        setting = adviser.setting_for(found, first.case)
        self.runner.forget()
        return replace(found, setting=setting)
