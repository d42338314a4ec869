"""One check from start to finish: which calls are made, and in what order."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

import numpy as np

from ..adapters import Target
from ..files.cases import Calls, stored_calls
from ..judge import Failure
from ..judge.failures import Raised, Refusal
from ..model.case import Case
from ..model.contract import pairs
from ..model.rules import Rules
from ..run.runner import LocalRunner, Outcome, Runner
from . import huge, sources
from .budget import OutOfTimeError, PacedRunner
from .checks import Check, Options, Result
from .recorder import Observer, Recorder
from .sources import Pending
from .support import is_unsupported, other_dtypes

_QUIET_SWEEPS = 3
"""Accepting ends after so many sweeps in a row have shown no new form of a fault."""


@contextmanager
def quietly() -> Iterator[None]:
    """Overflow is routine here, and a warning must not become the target's exception."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        yield


def _planned(
    rules: Rules, seed: int, effort: str, few_shapes: bool, pace: PacedRunner | None
) -> Iterator[Pending]:
    yield from map(Pending.of, sources.simplest(rules))
    yield from sources.pending(rules, seed, effort, few_shapes, hurried=pace is not None)
    if pace is None or pace.time_left > 1:  # importing Hypothesis takes a while
        yield from map(Pending.of, sources.drawn(rules, seed, effort, few_shapes))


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
        self._recorder = Recorder(
            self.target, self.result, self.rules, options, self.runner, observer
        )
        self._ran = 0  # cases of the plan

    @quietly()
    def run(self) -> Result:
        finished = False
        with suppress(OutOfTimeError):
            if self._is_supported():
                self._drop_refused_options()
                for calls in self._stored():  # no position: a finding would shift the others
                    if not self._recorder.has_enough():
                        self._attempt(0, calls)
                self._sweep(self.options.seed)
                self._sweep_until_all_is_accepted()
                if self.options.effort == "thorough" and not (self._pace or self.result.known):
                    huge.search(self.target, self.rules, self._call, self.observer, self.result)
            finished = not self._pace or self._pace.left_nothing_out
        if not (finished or self.result.unsupported):
            size = sources.plan_size(self.rules, self.options.effort, self.target.few_shapes)
            self.result.plan_run = min(self._ran / max(size, 1), 0.99)
        return self.result

    def _sweep(self, seed: int) -> None:
        effort, few_shapes = self.options.effort, self.target.few_shapes
        self._recorder.planned = partial(_planned, self.rules, seed, effort, few_shapes, self._pace)
        planned = self._recorder.planned()
        if self._pace:
            numbered = self._pace.affordable(enumerate(planned, 1))
        else:
            numbered = enumerate(sources.made_in_batches(planned), 1)
        for position, pending in numbered:
            if self._recorder.has_enough():
                break
            if not self.rules.op.objection(case := pending.make()):
                with suppress(OutOfTimeError):
                    self._attempt(position, Calls(case))
            self._ran += 1

    def _sweep_until_all_is_accepted(self) -> None:
        """Other seeds show a fault in other forms, each of which would fail a later run."""
        recorder, seed = self._recorder, self.options.seed
        left = _QUIET_SWEEPS if self.options.accepting and recorder.investigations else 0
        while left and not recorder.has_enough():
            before, seed = recorder.investigations, seed + 1
            self._sweep(seed)
            left = left - 1 if recorder.investigations == before else _QUIET_SWEEPS

    @quietly()
    def replay(self, calls: Calls) -> Result:
        if not pairs(self.target.contract, self.check.op, self.check.dtype, self.target.ops):
            self.result.unsupported = "the target does not have this op and dtype"
        elif self.check.gradient and not hasattr(self.target.adapter, "gradient"):
            self.result.unsupported = "the target has no method gradient(case, upstream)"
        elif not all(map(self.rules.allows, calls.all)):
            self.result.unsupported = "the contract does not allow this case"
        else:
            self._recorder.try_witnesses()
            self._attempt(1, calls)
        return self.result

    def _is_supported(self) -> bool:
        """Make the first calls. Unless they are all refused on purpose, a failure is a finding."""
        self._recorder.try_witnesses()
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
            if not self._recorder.has_enough():
                self._recorder.record(0, Calls(case), outcome)
        return True

    def _drop_refused_options(self) -> None:
        """A signature may name an option only to refuse it, as jax's do with `out`."""
        op = self.rules.op
        if self.target.declared.setting("options", op, self.check.dtype) is not None:
            return  # they are promised
        optional = op.options.keys() - self.rules.required
        for name in [name for name in self.rules.options if name in optional]:
            case = sources.simplest(self.rules, [name])[-1]
            outcome = self.runner.run(case, self.rules)
            failure = outcome.verdict.failure
            if isinstance(failure, Raised) and failure.refuses is Refusal.OP_OR_DTYPE:
                self.result.refused.append(name)
            elif failure and not self._recorder.has_enough():
                self._recorder.record(0, Calls(case), outcome)
        if self.result.refused:
            kept = tuple(name for name in self.rules.options if name not in self.result.refused)
            self.rules = self._recorder.rules = self.rules.replace(options=kept)

    def _op_works(self) -> bool:
        """Whether another dtype gets a result. Those calls are judged too."""
        for dtype in other_dtypes(self.target.contract, self.rules.op, self.check.dtype):
            check = self.check._replace(dtype=dtype)
            options = replace(self.options, share=None)  # the runner keeps to it already
            other = Session(self.target, check, options, self.observer, self.runner)
            for case in sources.simplest(other.rules):
                outcome = self.runner.run(case, other.rules)
                if other._would_go_unseen(case, outcome):
                    other._recorder.try_witnesses()
                    other._recorder.record(0, Calls(case), outcome)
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

    def _attempt(self, position: int, calls: Calls) -> None:
        if self._recorder.skips(calls.case):
            return
        if fatal := self.observer.reached(position):
            self._recorder.record(position, calls, Outcome.failed(fatal))
            return
        earlier = [(Calls(case), self.runner.run(case, self.rules)) for case in calls.earlier]
        for _ in range(calls.repeats):
            outcome = self.runner.run(calls.case, self.rules)
            if outcome.verdict.failure:
                break
        for before, its_outcome in earlier:
            if its_outcome.verdict.failure and not outcome.verdict.failure:
                self._recorder.record(position, before, its_outcome)
            else:
                self._recorder.history.add(before.case)
        self._recorder.record(position, calls, outcome)
