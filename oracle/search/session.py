"""One check from start to finish: run each case, and turn new failures into findings."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from ..adapters import Target
from ..diagnose.experiment import Experiment
from ..diagnose.finding import Finding
from ..diagnose.history import History
from ..diagnose.investigate import REPEATS, Diagnosis, investigate
from ..files.cases import Calls, stored_calls
from ..judge import Failure, judge
from ..judge.failures import BatchesDiffer, Raised, Refusal, ResultChanged, RunsDiffer, WrongValue
from ..model.case import Case
from ..model.contract import pairs
from ..run.runner import LocalRunner, Outcome, Runner
from . import sources
from .advice import Adviser
from .checks import Check, Options, Result
from .draft import Draft
from .support import is_unsupported, other_dtypes
from .triage import Triage

_INVESTIGATIONS = 10
"""In one check. Past that, the target is broken enough."""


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

    @quietly()
    def run(self) -> Result:
        if self._is_supported():
            self._drop_refused_options()
            # Stored cases get no position: a finding adds to them, and would shift the others.
            stored = ((0, calls) for calls in self._stored())
            for position, calls in chain(stored, enumerate(self._generated(), 1)):
                if self._has_enough():
                    break
                self._attempt(position, calls)
        return self.result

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
            if outcome.verdict.failure and not self._has_enough():  # the rest are run again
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
            case = sources.simplest(self.rules, [name])[0]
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
            other = Session(self.target, check, self.options, self.observer, self.runner)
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

    def _generated(self) -> Iterator[Calls]:
        how = self.rules, self.options.seed, self.options.effort, self.target.few_shapes
        cases = chain(sources.simplest(self.rules), sources.planned(*how), sources.drawn(*how))
        return map(Calls, cases)

    def _try_witnesses(self) -> None:
        shown = []
        for entry in self.target.known:
            if not entry.concerns(self.rules.op, self.check.dtype, self.check.gradient):
                continue
            case = entry.witness.case
            rules = self.target.rules(case.op, case.x.dtype)
            experiment = Experiment.showing(entry.witness, self.runner, rules, entry.kind)
            outcome = experiment.run(case, confirm=True) if rules.allows(case) else None
            failure = outcome and outcome.verdict.failure
            if failure and failure.kind is entry.kind:
                self._triage.known.append(entry)
                self.result.known.append(entry.reason)
                continue
            self.result.stale.append(entry.reason)
            if outcome and failure and (rules.op, rules.dtype) == (self.rules.op, self.rules.dtype):
                shown.append((entry.witness, outcome))
        self.runner.forget()
        for witness, outcome in shown:  # these fail in another way than their entries say
            self._record(0, witness, outcome)

    def _attempt(self, position: int, calls: Calls) -> None:
        if self._triage.would_kill(calls.case):
            self._count_excuse(calls.case, None)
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

    def _count_excuse(self, case: Case, failure: Failure | None) -> None:
        if entry := self._triage.entry_for(case, failure):
            self.result.excused[entry.reason] = self.result.excused.get(entry.reason, 0) + 1

    def _record(self, position: int, calls: Calls, outcome: Outcome) -> None:
        case, triage = calls.case, self._triage
        self.result.count(case.x.size, outcome.verdict)
        if failure := outcome.verdict.failure:
            if triage.excused(case, outcome):
                self._count_excuse(case, failure)
            elif triage.is_worth_investigating(case, failure, self.options.minimize):
                self._follow_up(position, calls, outcome)
        self._history.add(case)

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
        if self.options.minimize:
            self._tell(found)
            experiment = Experiment(self.runner, self.rules, failure.kind, self._triage.excused)
            guesses = self._triage.guesses
            found = investigate(found, outcome, self._history, experiment, guesses, self._tell)
        self.runner.forget()
        if self._triage.worsens(found) or not self._triage.repeats(found):
            if self.options.minimize:
                found = self._checked_over(found, position, calls)
            finding = Draft.of(found, self.check, self.target).finding(self.options)
            others = [each for each in self.result.findings if each.cause != finding.cause]
            self.result.findings = [*others, finding]
            self.observer.tell(finding)
        self._triage.found.append(found)

    def _checked_over(self, found: Diagnosis, position: int, first: Calls) -> Diagnosis:
        """The diagnosis as it holds from a fresh start, with a setting that would allow it."""
        found = self.observer.confirm_from_fresh_start(
            found, first, lambda: islice(self._generated(), max(position - 1, 0))
        )
        triage = self._triage
        adviser = Adviser(self.target, self.runner, self.rules, triage.excused, triage.would_kill)
        setting = adviser.setting_for(found, first.case)
        self.runner.forget()
        return replace(found, declare=str(setting or ""))

    def _tell(self, found: Diagnosis) -> None:
        self.observer.tell(Draft.of(found, self.check, self.target))
