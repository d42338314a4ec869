"""What a run shows while it goes on: a bar on a terminal, and plain lines in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from ..errors import printable
from ..search import Finding
from . import text
from .terminal import is_plain

_QUIET, _INTERVAL = 3, 15  # seconds before the first line, and at most between two


class _Log:
    def __init__(self, total: int) -> None:
        self._total, self._done = total, 0
        self._start, self._due = time.monotonic(), _QUIET
        self._causes: set[object] = set()
        self._unsaid: list[Finding] = []

    def __call__(self, event: object, finished: bool) -> None:
        self._done += finished
        if isinstance(event, Finding) and text.cause_across_ops(event) not in self._causes:
            self._causes.add(text.cause_across_ops(event))
            self._unsaid.append(event)
        if (elapsed := round(time.monotonic() - self._start)) < _QUIET:
            return
        lines = [f"FAIL {text.in_one_line(finding)}" for finding in self._unsaid]
        if elapsed >= self._due and self._done < self._total:
            lines.append(f"{self._done} of {self._total} checks done")
            self._due = elapsed + min(elapsed, _INTERVAL)
        for line in lines:
            print(printable(f"[{elapsed} s] {line}"), flush=True)
        self._unsaid.clear()


@contextmanager
def progress(total: int) -> Iterator[Callable[[object, bool], None]]:
    """A function that takes each event, or None as time passes, and whether a check ended."""
    if is_plain():
        yield _Log(total)
        return
    columns = "checking", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, transient=True) as bar:
        task = bar.add_task("", total=total)
        yield lambda event, finished: bar.advance(task, finished)
