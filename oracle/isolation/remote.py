"""Making each call in another process, so that a crash or a hang can be studied."""

import time
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

from ..diagnose.experiment import Experiment
from ..diagnose.history import History
from ..diagnose.investigate import Diagnosis, investigate
from ..files.cases import Calls
from ..judge import Failure, Verdict
from ..judge.failures import Raised
from ..model.case import Case
from ..model.rules import Rules
from ..run.runner import LocalRunner, Outcome
from ..search.checks import Check
from ..search.session import quietly
from .process import GoneError, Process, Worker


def _run(
    worker: Worker, check: Check, forget: bool, case: Case, rules: Rules, options: dict[str, Any]
) -> Outcome:
    if "runner" not in worker.scratch:
        worker.scratch["runner"] = LocalRunner(
            worker.target.ready_for(case.op, check.function).adapter
        )
    runner = worker.scratch["runner"]
    if forget:
        runner.forget()
    with quietly():
        outcome: Outcome = runner.run(case, rules, **options)
    return outcome


class RemoteRunner:
    """With `wary`, a process in which the target raised is not used again."""

    def __init__(self, worker: Worker, check: Check, timeout: float, *, wary: bool = False) -> None:
        self._worker, self._check, self._timeout, self._wary = worker, check, timeout, wary
        self._process: Process | None = None
        self._forget = False
        self._slowest = 0.0
        self.hurried = False
        self.lost_a_process = False

    def forget(self) -> None:
        self._forget = True

    def run(
        self, case: Case, rules: Rules, *, confirm: bool = False, poisoned: bool = True
    ) -> Outcome:
        self._process = self._process or Process(self._worker.loader, self._worker.folder)
        options = {"confirm": confirm, "poisoned": poisoned}
        self._process.submit(_run, self._check, self._forget, case, rules, options)
        self._forget = False
        patience = 0.25 + 4 * self._slowest if self.hurried and not confirm else self._timeout
        start = time.monotonic()
        try:
            outcome: Outcome = self._process.receive(min(patience, self._timeout))
        except GoneError as gone:
            self._process, self.lost_a_process = None, True
            return Outcome(Verdict(failure=gone.failure), restarted=True)
        self._slowest = max(self._slowest, time.monotonic() - start)
        if self._wary and isinstance(outcome.verdict.failure, Raised):
            self.close()
            return outcome._replace(restarted=True)
        return outcome

    def close(self) -> None:
        if self._process is not None:
            self._process.close()
            self._process = None


def in_a_new_process(
    found: Diagnosis,
    first: Calls,
    before: Callable[[], Iterator[Calls]],
    rules: Rules,
    runner: RemoteRunner,
) -> Diagnosis:
    """The diagnosis if it holds from a fresh start. If not, an older call was part of the cause."""

    def failure(calls: Calls) -> Failure | None:
        with closing(runner):
            return Experiment.showing(calls, runner, rules, found.failure.kind).failure(
                calls.case, confirm=True
            )

    if failure(found.calls):
        return found
    if alone := failure(first):
        if isinstance(alone, Raised) and not first.earlier:
            # An error that sticks, as a GPU's do, had made every later call fail.
            experiment = Experiment.showing(first, runner, rules, alone.kind)
            with closing(runner):
                seen, outcome = Diagnosis(first, alone), Outcome.failed(alone)
                return investigate(seen, outcome, History(), experiment, [], lambda _: None)
        return Diagnosis(first, alone, stateful=True)
    # A cache keeps what it saw first, so find the shortest history after which the case fails.
    older = tuple(calls.case for calls in before() if calls.case.x.size <= 2**16)
    enough = bisect_left(
        range(len(older) + 1), True, key=lambda n: bool(failure(Calls(first.case, older[:n])))
    )
    pair = Calls(first.case, older[max(enough - 1, 0) : enough])
    if after := failure(pair):
        return Diagnosis(pair, after, notes=["an earlier call"], stateful=True)
    note = "older calls or luck: it does not recur in a new process, so repeat the run's seed"
    return Diagnosis(found.calls, found.failure, notes=[note], stateful=True)
