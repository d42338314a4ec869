"""One check from start to finish: run each case, and turn new failures into findings."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from itertools import count, islice

import numpy as np

from ..adapters import Target
from ..adapters.known import Known
from ..diagnose.experiment import Experiment
from ..diagnose.finding import Finding
from ..diagnose.guesses import guess_called
from ..diagnose.history import History
from ..diagnose.investigate import REPEATS, Diagnosis, investigate
from ..files.cases import Calls, stored_calls
from ..judge import Failure, Verdict, judge
from ..judge.failures import BatchesDiffer, Raised, Refusal, ResultChanged, RunsDiffer, WrongValue
from ..model.case import Case
from ..model.contract import pairs
from ..run.runner import LocalRunner, Outcome, Runner
from . import accepted, huge, sources
from .accepted import AcceptedFault
from .advice import Adviser
from .budget import OutOfTimeError, PacedRunner
from .checks import Check, Options, Result
from .draft import Draft
from .progress import CUT_SHORT
from .sources import Pending
from .support import is_unsupported, other_dtypes
from .triage import Triage

_INVESTIGATIONS = 10
"""In one check. Past that, the target is broken enough."""

_NEW_PROCESS = 30  # seconds that are enough to start one and import any library


@contextmanager
def quietly() -> Iterator[None]:
    """Overflow is routine here, and a warning must not become the target's exception."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        yield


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


class Session:
    def __init__(
        self,
        target: Target,
        check: Check,
        options: Options,
        observer: Observer,
        runner: Runner | None = None,
    ) -> None:
        assert check.op is not None
        self.target = target.ready_for(check.op, check.function)
        self.check, self.options, self.observer = check, options, observer
        self.runner = runner or LocalRunner(self.target.adapter)
        direct = self.runner if isinstance(self.runner, LocalRunner) else None
        self._call = (direct or LocalRunner(self.target.adapter)).call
        self._pace = None
        if options.share is not None:
            self.runner = self._pace = PacedRunner(self.runner, options.share)
        self.rules = self.target.rules(check.op, check.dtype)
        if check.gradient:
            op = check.op  # NumPy's options have no gradient here, but a formula's own do
            own = [n for n in self.rules.options if n not in op.options or not op.assumed]
            self.rules = self.rules.replace(gradient=True, options=tuple(own))
        self.result = Result(check, whole_only=self.rules.axes == "all")
        if function := self.target.function(check.op):
            self.result.unpassed = function.unpassed
            self.result.unsigned = not function.has_signature
        self._history = History()
        self._triage = Triage(self.runner, self.rules)
        self._seed, self._ran = options.seed, 0  # of the plan under way, and how much of it
        self._newly_accepted: dict[tuple[str, ...], AcceptedFault] = {}
        self._investigations = 0

    @quietly()
    def run(self) -> Result:
        finished = False
        with suppress(OutOfTimeError):
            if self._is_supported():
                self._drop_refused_options()
                for calls in self._stored():  # no position: a finding would shift the others
                    if not self._has_enough():
                        self._attempt(0, calls)
                self._sweep()
                self._sweep_until_all_is_accepted()
                if self.options.effort == "thorough" and not (self._pace or self.result.known):
                    self._try_huge_inputs()
            finished = not self._pace or self._pace.left_nothing_out
        if not (finished or self.result.unsupported):
            size = sources.plan_size(self.rules, self.options.effort, self.target.few_shapes)
            self.result.plan_run = min(self._ran / max(size, 1), 0.99)
        self.result.accepted = [entry.record for entry in self._newly_accepted.values()]
        return self.result

    def _sweep(self) -> None:
        planned: Iterator[tuple[int, Pending]] = enumerate(self._planned(), 1)
        for position, pending in self._pace.affordable(planned) if self._pace else planned:
            if self._has_enough():
                break
            if not self.rules.op.objection(case := pending.make()):
                with suppress(OutOfTimeError):
                    self._attempt(position, Calls(case))
            self._ran += 1

    def _sweep_until_all_is_accepted(self) -> None:
        """Other seeds show a fault in other forms, each of which would fail a later run."""
        before = 0
        while self.options.accepting and before < self._investigations and not self._has_enough():
            before, self._seed = self._investigations, self._seed + 1
            self._sweep()

    def _try_huge_inputs(self) -> None:
        """Their positions are negative, since they are outside the plan."""
        positions = count(-1, -1)
        for series in () if self.result.findings else huge.inputs(self.rules):
            for passed, sparse, position in zip([None, *series], series, positions, strict=False):
                failure = self.observer.reached(position)
                if passed is None:
                    if failure or not huge.streams(sparse, self._call, self.rules):
                        self.result.too_large = True
                        break
                elif failure := failure or huge.failure_of(sparse, self._call, self.rules):
                    source = self.target.source(sparse.case(self.rules))
                    found = huge.finding(sparse, passed, failure, source, self.rules)
                    self.result.findings.append(replace(found, function=self.check.function))
                    return
                self.result.count(math.prod(sparse.shape), Verdict())

    @quietly()
    def replay(self, calls: Calls) -> Result:
        if not pairs(self.target.contract, self.check.op, self.check.dtype, self.target.ops):
            self.result.unsupported = "the target does not have this op and dtype"
        elif self.check.gradient and not hasattr(self.target.adapter, "gradient"):
            self.result.unsupported = "the target has no method gradient(case, upstream)"
        elif not all(map(self.rules.allows, calls.all)):
            self.result.unsupported = "the contract does not allow this case"
        else:
            self._try_witnesses()
            self._attempt(1, calls)
        return self.result

    def _has_enough(self) -> bool:
        if self.options.accepting:
            return self._investigations >= 4 * _INVESTIGATIONS
        return len(self._triage.found) >= (1 if self.options.fail_fast else _INVESTIGATIONS)

    def _is_supported(self) -> bool:
        """Make the first calls. Unless they are all refused on purpose, a failure is a finding."""
        self._try_witnesses()
        made: list[tuple[Case, Outcome]] = []

        def failures() -> Iterator[Failure | None]:
            for case in sources.probes_of_support(self.rules):
                outcome = self.runner.run(case, self.rules)
                if outcome.verdict.failure or outcome.output is not None:  # or it was free to raise
                    made.append((case, outcome))
                    yield outcome.verdict.failure

        op, contract = self.rules.op, self.target.contract
        if is_unsupported(failures(), op, self.check.dtype, contract, self._op_works) and made:
            refusal = made[0][1].verdict.failure
            assert refusal is not None
            self.result.unsupported = refusal.got
            return False
        for case, outcome in made:
            if not self._has_enough():
                self._record(0, Calls(case), outcome)
        return True

    def _drop_refused_options(self) -> None:
        """A signature may name an option only to refuse it, as jax's do with `out`."""
        op = self.rules.op
        if self.target.declared.setting("options", op, self.check.dtype) is not None:
            return  # they are promised
        for name in [
            name
            for name in self.rules.options
            if name in op.options and name not in self.rules.required
        ]:
            case = sources.simplest(self.rules, [name])[-1]
            outcome = self.runner.run(case, self.rules)
            failure = outcome.verdict.failure
            if isinstance(failure, Raised) and failure.refuses is Refusal.OP_OR_DTYPE:
                self.result.refused.append(name)
            elif failure and not self._has_enough():
                self._record(0, Calls(case), outcome)
        if self.result.refused:
            kept = tuple(name for name in self.rules.options if name not in self.result.refused)
            self.rules = self.rules.replace(options=kept)

    def _op_works(self) -> bool:
        """Whether another dtype gets a result. Those calls are judged too."""
        for dtype in other_dtypes(self.target.contract, self.rules.op, self.check.dtype):
            check = self.check._replace(dtype=dtype)
            options = replace(self.options, share=None)  # the runner keeps to it already
            other = Session(self.target, check, options, self.observer, self.runner)
            for case in sources.simplest(other.rules):
                outcome = self.runner.run(case, other.rules)
                if other._would_go_unseen(case, outcome):
                    other._try_witnesses()
                    other._record(0, Calls(case), outcome)
                    self.result.findings += other.result.findings
                if not isinstance(outcome.verdict.failure, Raised):
                    return True
        return False

    def _would_go_unseen(self, case: Case, outcome: Outcome) -> bool:
        """Whether a call that another check made shows a failure that this check will not."""
        failure = outcome.verdict.failure
        if failure is None or (isinstance(failure, Raised) and failure.may_be_meant):
            return False
        asked = self.options.request.dtypes
        if asked and self.check.dtype not in asked:
            return True
        return self.runner.run(case, self.rules).verdict.failure is None

    def _stored(self) -> Iterator[Calls]:
        options, rules = self.options, self.rules
        if options.store is not None:
            for calls in stored_calls(options.cwd / options.store, rules.op, rules.dtype):
                same_pass = Check.of(calls.case).gradient == self.check.gradient
                if same_pass and calls.case.op is rules.op and all(map(rules.allows, calls.all)):
                    yield calls

    def _planned(self) -> Iterator[Pending]:
        how = self.rules, self._seed, self.options.effort, self.target.few_shapes
        yield from map(Pending.of, sources.simplest(self.rules))
        yield from sources.pending(*how, hurried=self._pace is not None)
        if self._pace is None or self._pace.time_left > 1:  # importing Hypothesis takes a while
            yield from map(Pending.of, sources.drawn(*how))

    def _entries(self) -> Iterator[Known]:
        yield from self.target.known
        for path in (self.options.accepted, *self.target.accepted):
            if path is not None and (path.exists() or path != self.options.accepted):
                yield from accepted.load(path, self.target, self.check)

    def _try_witnesses(self) -> None:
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
            self._record(0, witness, outcome)

    def _know(self, entry: Known) -> None:
        self._triage.known.append(entry)
        self.result.known_throughout |= isinstance(entry, AcceptedFault)
        if entry.reason not in self.result.known:
            self.result.known.append(entry.reason)

    def _attempt(self, position: int, calls: Calls) -> None:
        if self._triage.would_kill(calls.case):
            self._count_excuse(self._triage.entry_for(calls.case, None))
            return
        if fatal := self.observer.reached(position):
            self._record(position, calls, Outcome.failed(fatal))
            return
        earlier = [(Calls(case), self.runner.run(case, self.rules)) for case in calls.earlier]
        for _ in range(calls.repeats):
            outcome = self.runner.run(calls.case, self.rules)
            if outcome.verdict.failure:
                break
        for before, its_outcome in earlier:
            if its_outcome.verdict.failure and not outcome.verdict.failure:
                self._record(position, before, its_outcome)
            else:
                self._history.add(before.case)
        self._record(position, calls, outcome)

    def _count_excuse(self, entry: Known | None) -> None:
        if entry is not None:
            self.result.excused[entry.reason] = self.result.excused.get(entry.reason, 0) + 1

    def _record(self, position: int, calls: Calls, outcome: Outcome) -> None:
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
        self._history.add(case)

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
            found = Diagnosis(Calls(calls.case, self._history.last(failure.age)), failure)
        elif isinstance(failure, BatchesDiffer) and not failure.same_call:
            found = Diagnosis(Calls(calls.case, self._history.last(1)), failure)
        elif isinstance(failure, RunsDiffer):
            found = Diagnosis(calls._replace(repeats=REPEATS), failure)
        calls = found.calls
        self._investigations += 1
        if self.options.minimize:
            found = self._investigated(found, outcome)
        self.runner.forget()
        if self.options.accepting and not found.stateful and CUT_SHORT not in found.notes:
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
        try:
            return investigate(
                found, outcome, self._history, experiment, self._triage.guesses, tell
            )
        except OutOfTimeError:
            self.runner.hurried = False
            return latest if latest.needs else replace(latest, notes=[CUT_SHORT])

    def _accept(self, found: Diagnosis) -> None:
        """One entry for each cause, whose conditions widen to cover each form that it takes."""
        entry = AcceptedFault.of(found, self.target.name, self.check.function)
        key = (*found.cause, entry.record.looks)
        if (earlier := self._newly_accepted.setdefault(key, entry)) is entry:
            self._know(entry)
        else:
            earlier.record.when = earlier.record.when.widened(entry.record.when)
        self._count_excuse(earlier)

    def _checked_over(self, found: Diagnosis, position: int, first: Calls) -> Diagnosis:
        """The diagnosis as it holds from a fresh start, with a setting that would allow it."""
        earlier = (Calls(each.make()) for each in islice(self._planned(), max(position - 1, 0)))
        if self._pace is None or self._pace.time_left > _NEW_PROCESS:
            found = self.observer.confirm_from_fresh_start(found, first, lambda: earlier)
        triage = self._triage
        adviser = Adviser(self.target, self.runner, self.rules, triage.excused, triage.would_kill)
        setting = adviser.setting_for(found, first.case)
        self.runner.forget()
        return replace(found, setting=setting)
