"""Running checks in long-lived worker processes.

A whole check runs in one worker at full speed. If that worker dies or hangs, a new one runs the
check again, now making each call in a process of its own, and so can minimise the cause.
"""

import os
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from multiprocessing.connection import wait
from typing import Any, NamedTuple, Self

import cloudpickle

from ..adapters import Target
from ..diagnose.finding import Finding
from ..diagnose.investigate import Diagnosis
from ..errors import UsageError
from ..files.cases import Calls
from ..judge import FATAL, Failure
from ..model.case import Case
from ..model.rules import Rules
from ..run.runner import LocalRunner
from ..search.checks import Check, Options, Request, Result, checks_for, for_each_function
from ..search.draft import Draft
from ..search.recorder import Observer
from ..search.session import Session
from ..search.sources import simplest
from .process import GoneError, Process, Worker
from .remote import RemoteRunner, in_a_new_process


class Task(NamedTuple):
    check: Check
    replay: Calls | None = None  # only these calls, and no search
    fatal_at: dict[int, Failure] | None = None


class TimedRunner(LocalRunner):
    """Tells the parent since when a call has been running."""

    def __init__(self, worker: Worker, check: Check) -> None:
        assert check.op is not None
        super().__init__(worker.target.ready_for(check.op, check.function).adapter)
        self._progress = worker.progress

    def call(self, case: Case, rules: Rules) -> Any:
        self._progress[0] = time.monotonic()
        try:
            return super().call(case, rules)
        finally:
            self._progress[0] = 0


def _list_checks(worker: Worker, request: Request) -> tuple[str, bool, list[Check]]:
    target = worker.target
    return target.name, target.on_accelerator, checks_for(target, request, request.gradients)


def _for_each_function(worker: Worker, check: Check) -> list[Check]:
    return for_each_function(check, worker.target)


class _Reporter(Observer):
    """Keeps the parent informed, and tries each new cause from a fresh start."""

    def __init__(self, worker: Worker, task: Task, timeout: float) -> None:
        super().__init__(worker.send)
        self._worker, self._task, self._timeout = worker, task, timeout

    def reached(self, position: int) -> Failure | None:
        self._worker.progress[1] = position
        return self._task.fatal_at.get(position) if self._task.fatal_at and position else None

    def confirm_from_fresh_start(
        self, found: Diagnosis, first: Calls, before: Callable[[], Iterator[Calls]]
    ) -> Diagnosis:
        case, check = first.case, self._task.check
        sound, cause = self._worker.scratch.setdefault("vetted", set()), (check.label, found.cause)
        if found.failure.kind in FATAL or cause in sound:
            return found
        target = self._worker.target.ready_for(case.op, check.function)
        runner = RemoteRunner(self._worker, check, self._timeout, wary=True)
        rules = target.rules(case.op, case.x.dtype)
        vetted = in_a_new_process(found, first, before, rules, runner)
        if vetted is found and not found.stateful:
            sound.add(cause)
        return vetted


def _perform(worker: Worker, task: Task, options: Options, timeout: float) -> Result:
    with closing(RemoteRunner(worker, task.check, timeout)) as remote:
        runner = TimedRunner(worker, task.check) if task.fatal_at is None else remote
        session = Session(
            worker.target, task.check, options, _Reporter(worker, task, timeout), runner
        )
        result = session.run() if task.replay is None else session.replay(task.replay)
    failure = (task.fatal_at or {}).get(0)
    if failure and not (result.findings or result.accepted or remote.lost_a_process):
        needs = ("luck: it came outside the planned cases, and did not recur",)
        case = simplest(session.rules)[0]
        result.findings.append(Finding.of(case, failure, needs=needs, function=task.check.function))
    return result


class Workers:
    """`load` returns the target. It runs in each worker, and never in this process.

    Without `jobs` there is a worker for each core, or one if the target runs on an accelerator.
    """

    def __init__(self, load: Callable[[], Target], jobs: int | None, timeout: float) -> None:
        try:
            self._loader: bytes = cloudpickle.dumps(load)
        except Exception as error:
            raise UsageError(
                f"the target cannot be sent to another process ({error}); name it by a string"
            ) from None
        self._jobs, self._timeout = jobs, timeout
        self._processes: list[Process] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        while self._processes:
            self._processes.pop().close()

    def _start(self, count: int) -> None:
        while len(self._processes) < min(count, self._jobs or 1):
            self._processes.append(Process(self._loader))

    def _ask(self, job: Callable[..., Any], *arguments: Any) -> Any:
        self._start(1)
        self._processes[0].submit(job, *arguments)
        try:
            return self._processes[0].receive()
        except GoneError as gone:
            self._processes.pop(0)
            raise UsageError(f"cannot load the target: {gone.failure.got}") from None

    def list_checks(self, request: Request) -> tuple[str, list[Check]]:
        """The target's name and its checks."""
        self._start(1 if len(request.ops) == len(request.dtypes) == 1 else 2)
        name, on_accelerator, checks = self._ask(_list_checks, request)
        self._jobs = self._jobs or (1 if on_accelerator else _cores())
        return name, checks

    def for_each_function(self, check: Check) -> list[Check]:
        checks: list[Check] = self._ask(_for_each_function, check)
        return checks

    def run(
        self, tasks: Iterable[Task], options: Options, job: Callable[..., Any] = _perform
    ) -> Generator[Any, None, None]:
        """Each draft and finding as soon as it is made, and what `job` returns for each task.

        None comes between them, as time passes.
        """
        waiting = deque(tasks)
        busy: dict[Process, Task] = {}
        try:
            while waiting or busy:
                self._start(len(waiting) + len(busy))
                for process in self._processes:
                    available = process.ready or not busy or process.has_news()
                    if waiting and process not in busy and available:
                        busy[process] = waiting.popleft()
                        process.progress[1] = 0
                        process.await_start()
                        own = self._with_share(options, len(waiting) + 1)
                        process.submit(job, busy[process], own, self._timeout)
                if options.budget and time.monotonic() > options.budget.cut_off:
                    for process, task in busy.items():
                        yield Result(task.check, plan_run=0, cut_off=bool(process.progress[0]))
                    yield from (Result(task.check, plan_run=0) for task in waiting)
                    return
                yield None
                with suppress(OSError):  # `_poll` will say what became of the process
                    wait([process.pipe for process in busy], 0.05)
                for process, task in list(busy.items()):
                    try:
                        message = self._poll(process)
                    except GoneError as gone:
                        self._processes.remove(process)
                        del busy[process]
                        waiting.appendleft(_again(task, int(process.progress[1]), gone.failure))
                        continue
                    if message is not None:
                        yield message
                    if not isinstance(message, Draft | Finding | None):
                        del busy[process]
                        if message.may_spoil_its_process or process.has_grown():
                            self._processes.remove(process)
                            process.close()
        finally:
            if busy:
                self.close()

    def _with_share(self, options: Options, checks_left: int) -> Options:
        if options.budget is None or options.share is not None:
            return options
        return replace(
            options, share=options.budget.share(checks_left, self._jobs or 1, self._timeout)
        )

    def _poll(self, process: Process) -> Any:
        if process.has_news():
            return process.receive()
        began = process.progress[0]
        if began and time.monotonic() - began > self._timeout:
            raise process.hung(self._timeout)
        return None


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _again(task: Task, position: int, failure: Failure) -> Task:
    if task.fatal_at is not None:  # it died while the target ran elsewhere
        raise UsageError(f"a worker process was lost in {task.check.label}: {failure.got}")
    return task._replace(fatal_at={position: failure})
