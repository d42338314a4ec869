"""One check from start to finish: run each case, and turn new failures into findings."""

import shlex
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from ..adapters import Target
from ..casefile import Calls, store_calls, stored_calls
from ..contract import pairs
from ..judge import Failure, Kind, judge
from . import sources
from .checks import Check, Options, Result
from .finding import Finding
from .history import History
from .investigate import Diagnosis, investigate
from .lab import Lab
from .reproducer import reproducer
from .runner import LocalRunner, Outcome, Runner
from .support import refusal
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
    """For a caller that watches a session from outside, and can start new processes."""

    def reached(self, position: int) -> Failure | None:
        """This case is next (0: none). Returns what an earlier process died of there."""
        return None

    def vet(
        self, found: Diagnosis, first: Calls, before: Callable[[], Iterator[Calls]]
    ) -> Diagnosis:
        """A last word on a diagnosis, given the calls that first failed and those before them."""
        return found

    def found(self, finding: Finding) -> None:
        """A finding is ready."""


class Session:
    def __init__(
        self,
        target: Target,
        check: Check,
        options: Options,
        runner: Runner | None = None,
        observer: Observer | None = None,
    ) -> None:
        assert check.op is not None
        self.target, self.check, self.options = target, check, options
        self.runner = runner or LocalRunner(target.adapter)
        self.observer = observer or Observer()
        self.terms = target.contract.terms(check.op, check.dtype)
        self.result = Result(check, whole_only=self.terms.axes == "all")
        self._history = History()
        self._triage = Triage(self.runner, self.terms)

    @quietly()
    def run(self) -> Result:
        self._try_witnesses()
        contract, gradient = self.target.contract, self.check.gradient
        self.result.unsupported = refusal(self.runner, contract, self.terms, gradient)
        if not self.result.unsupported:
            most = 1 if self.options.fail_fast else _INVESTIGATIONS
            # Stored cases get no position: a finding adds to them, and would shift the others.
            stored = ((0, calls) for calls in self._stored())
            for position, calls in chain(stored, enumerate(self._generated(), 1)):
                self._attempt(position, calls)
                if len(self._triage.found) >= most:
                    break
        return self.result

    @quietly()
    def replay(self, calls: Calls) -> Result:
        if not pairs(self.target.contract, self.check.op, self.check.dtype, self.target.ops):
            self.result.unsupported = "the target does not have this op and dtype"
        elif not all(map(self.terms.allows, calls.all)):
            self.result.unsupported = "the contract does not allow this case"
        else:
            self._try_witnesses()
            self._attempt(1, calls)
        return self.result

    def _stored(self) -> Iterator[Calls]:
        store, terms = self.options.store, self.terms
        for calls in stored_calls(store, terms.op, terms.dtype) if store else ():
            if Check.of(calls.case) == self.check and all(map(terms.allows, calls.all)):
                yield calls

    def _generated(self) -> Iterator[Calls]:
        options, terms, gradient = self.options, self.terms, self.check.gradient
        how = terms, options.seed, options.effort, self.target.few_shapes, gradient
        cases = chain(sources.simplest(terms, gradient), sources.planned(*how), sources.drawn(*how))
        return map(Calls, cases)

    def _try_witnesses(self) -> None:
        for entry in self.target.known:
            if entry.concerns(*self.check):
                case = entry.witness.case
                terms = self.target.contract.terms(case.op, case.x.dtype)
                if Lab.showing(entry.witness, self.runner, terms, entry.kind).failure(
                    case, confirm=True
                ):
                    self._triage.known.append(entry)
                    self.result.known.append(entry.reason)
                else:
                    self.result.stale.append(entry.reason)
        self.runner.forget()

    def _attempt(self, position: int, calls: Calls) -> None:
        case, triage = calls.case, self._triage
        if (triage.known or triage.found) and triage.would_kill(case):
            return
        fatal = self.observer.reached(position)
        outcome = Outcome.failed(fatal) if fatal else self._outcome(calls)
        self.result.count(case.x.size, outcome.verdict)
        failure = None if triage.excused(case, outcome) else outcome.verdict.failure
        if failure and triage.deserves_a_look(case, failure, self.options.minimize):
            self._follow_up(position, calls, outcome)
        self._history.add(case)

    def _outcome(self, calls: Calls) -> Outcome:
        for before in calls.earlier:
            self.runner.run(before, self.terms)
            self._history.add(before)
        for _ in range(calls.repeats):
            outcome = self.runner.run(calls.case, self.terms)
            if outcome.verdict.failure:
                break
        return outcome

    def _follow_up(self, position: int, calls: Calls, outcome: Outcome) -> None:
        failure = outcome.verdict.failure
        if failure is not None and failure.kind is Kind.VALUE:
            failure = judge(calls.case, outcome.output, self.terms, confirm=True).failure
        if failure is None:
            return
        self.observer.reached(0)
        if self.options.minimize:
            lab = Lab(self.runner, self.terms, failure.kind, self._triage.excused)
            found = investigate(
                calls.case, outcome, failure, self._history, lab, self._triage.guesses
            )
        elif failure.kind is Kind.RESULT_CHANGED:
            found = Diagnosis(Calls(calls.case, self._history.last(failure.index or 1)), failure)
        else:
            found = Diagnosis(calls, failure)
        self.runner.forget()
        if not self._triage.repeats(found):
            if self.options.minimize:
                found = self.observer.vet(
                    found, calls, lambda: islice(self._generated(), max(position - 1, 0))
                )
            self.result.findings.append(self._written_up(found))
            self.observer.found(self.result.findings[-1])
        self._triage.found.append(found)

    def _written_up(self, found: Diagnosis) -> Finding:
        path, rerun = None, ""
        try:
            path = self.options.store and store_calls(found.calls, self.options.store)
        except OSError as error:
            rerun = f"the case could not be saved in {self.options.store}: {error.strerror}"
        if path and self.target.spec:
            settings = [word for each in self.options.settings for word in ("--contract", each)]
            words = ["python", "-m", "oracle", "replay", self.target.spec, str(path), *settings]
            rerun = shlex.join(words)
        exact = found.strays or any(need.key == "alignment" for need in found.needs)
        script = reproducer(
            found.calls, found.failure, self.target.source, exact_memory=exact, path=path
        )
        return replace(found.finding(), reproducer=script, path=path, rerun=rerun)
