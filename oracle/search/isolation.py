"""Making each call in another process, so that a crash or a hang can be studied."""

import time
from typing import Any

from ..case import Case
from ..contract import Terms
from .process import GoneError, Post, Process
from .runner import LocalRunner, Outcome
from .session import quietly


def _run(post: Post, forget: bool, case: Case, terms: Terms, options: dict[str, Any]) -> Outcome:
    runner = post.scratch.setdefault("runner", LocalRunner(post.target.adapter))
    if forget:
        runner.forget()
    with quietly():
        outcome: Outcome = runner.run(case, terms, **options)
    return outcome


class RemoteRunner:
    def __init__(self, loader: bytes, timeout: float) -> None:
        self._loader, self._timeout = loader, timeout
        self._process: Process | None = None
        self._forget = False
        self._slowest = 0.0
        self.hurried = False

    def forget(self) -> None:
        self._forget = True

    def run(
        self, case: Case, terms: Terms, *, confirm: bool = False, poisoned: bool = True
    ) -> Outcome:
        self._process = self._process or Process(self._loader, leader=False)
        options = {"confirm": confirm, "poisoned": poisoned}
        self._process.submit(_run, self._forget, case, terms, options)
        self._forget = False
        patience = 0.25 + 4 * self._slowest if self.hurried and not confirm else self._timeout
        start = time.monotonic()
        try:
            outcome: Outcome = self._process.receive(min(patience, self._timeout))
        except GoneError as gone:
            self._process = None
            return Outcome.failed(gone.failure)
        self._slowest = max(self._slowest, time.monotonic() - start)
        return outcome

    def close(self) -> None:
        if self._process is not None:
            self._process.close()
