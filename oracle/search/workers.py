"""Running checks in long-lived worker processes.

A whole check runs in one worker at full speed. If that worker dies or hangs, a new one runs the
check again, now making each call in a process of its own, and so can minimise the cause.
"""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from multiprocessing.connection import wait
from typing import Any, NamedTuple, Self

import cloudpickle

from ..adapters import Target
from ..case import Case
from ..casefile import Calls
from ..errors import UsageError
from ..judge import Failure
from .checks import Check, Options, Result, checks_for
from .finding import Finding
from .investigate import Diagnosis
from .isolation import RemoteRunner, in_a_new_process
from .lab import FATAL
from .process import GoneError, Post, Process
from .runner import LocalRunner
from .session import Observer, Session
from .sources import simplest


class Task(NamedTuple):
    check: Check
    replay: Calls | None = None  # only these calls, and no search
    fatal_at: dict[int, Failure] | None = None


class _TimedRunner(LocalRunner):
    """Tells the parent which case is running, and since when."""

    def __init__(self, post: Post) -> None:
        super().__init__(post.target.adapter)
        self._progress = post.progress

    def call(self, case: Case) -> Any:
        self._progress[0] = time.monotonic()
        try:
            return super().call(case)
        finally:
            self._progress[0] = 0


def _describe(post: Post, *selection: Any) -> tuple[str, list[Check]]:
    return post.target.name, checks_for(post.target, *selection)


class _Reporter(Observer):
    """Keeps the parent informed, and tries each new cause from a fresh start."""

    def __init__(self, post: Post, task: Task, timeout: float) -> None:
        self._post, self._task, self._timeout = post, task, timeout

    def reached(self, position: int) -> Failure | None:
        self._post.progress[1] = position
        return self._task.fatal_at.get(position) if self._task.fatal_at and position else None

    def vet(
        self, found: Diagnosis, first: Calls, before: Callable[[], Iterator[Calls]]
    ) -> Diagnosis:
        case, sound = first.case, self._post.scratch.setdefault("vetted", set())
        if found.failure.kind in FATAL or (case.op, found.cause) in sound:
            return found
        terms = self._post.target.contract.terms(case.op, case.x.dtype)
        vetted = in_a_new_process(
            found, first, before, terms, RemoteRunner(self._post, self._timeout)
        )
        if not vetted.stateful:
            sound.add((case.op, found.cause))
        return vetted

    def found(self, finding: Finding) -> None:
        self._post.send(finding)


def _perform(post: Post, task: Task, options: Options, timeout: float) -> Result:
    with closing(RemoteRunner(post, timeout)) as remote:
        runner = _TimedRunner(post) if task.fatal_at is None else remote
        session = Session(post.target, task.check, options, runner, _Reporter(post, task, timeout))
        result = session.run() if task.replay is None else session.replay(task.replay)
    for failure in task.fatal_at.values() if task.fatal_at else ():
        if not (result.findings or result.known):
            needs = ("luck: it came before the search began, and did not recur",)
            case = simplest(session.terms, task.check.gradient)[0]
            result.findings.append(Finding.of(case, failure, needs=needs))
    return result


class Workers:
    """`load` returns the target. It runs in each worker, and never in this process."""

    def __init__(self, load: Callable[[], Target], jobs: int, timeout: float) -> None:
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

    def _staff(self, count: int) -> None:
        while len(self._processes) < min(count, self._jobs):
            self._processes.append(Process(self._loader))

    def describe(self, ops: Any, dtypes: Any, gradients: bool) -> tuple[str, list[Check]]:
        """The target's name and its checks."""
        self._staff(1 if ops and dtypes and len(ops) == len(dtypes) == 1 else 2)
        self._processes[0].submit(_describe, ops, dtypes, gradients)
        described: tuple[str, list[Check]] = self._processes[0].receive()
        return described

    def run(self, tasks: Iterable[Task], options: Options) -> Iterator[Result | Finding]:
        """Each finding as soon as it is made, and each result when its check ends."""
        waiting = deque(tasks)
        busy: dict[Process, Task] = {}
        try:
            while waiting or busy:
                self._staff(len(waiting) + len(busy))
                for process in self._processes:
                    if waiting and process not in busy:
                        busy[process] = waiting.popleft()
                        process.progress[1] = 0
                        process.submit(_perform, busy[process], options, self._timeout)
                wait([process.pipe for process in busy], 0.05)
                for process, task in list(busy.items()):
                    try:
                        message = self._poll(process)
                    except GoneError as gone:
                        self._processes.remove(process)
                        del busy[process]
                        waiting.appendleft(_again(task, int(process.progress[1]), gone.failure))
                        continue
                    if isinstance(message, Result):
                        del busy[process]
                    if message is not None:
                        yield message
        finally:
            if busy:
                self.close()

    def _poll(self, process: Process) -> Any:
        if process.pipe.poll() or not process.alive:
            return process.receive()
        began = process.progress[0]
        if began and time.monotonic() - began > self._timeout:
            raise process.hung(self._timeout)
        return None


def _again(task: Task, position: int, failure: Failure) -> Task:
    if task.fatal_at is not None:  # it died while the target ran elsewhere
        raise UsageError(f"a worker process was lost in {task.check.label}: {failure.got}")
    return task._replace(fatal_at={position: failure})
