"""Keeping to a time budget: each check's share of it, and what a call is likely to cost."""

import math
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from numbers import Real
from typing import Any, NamedTuple

from ..errors import UsageError
from ..model.case import Case
from ..model.rules import Rules
from ..run.runner import Outcome, Runner
from .sources import Pending

_GRACE = 0.08  # of the budget: how far past its end a late failure may be minimised
_SLICES = 60  # at first, no call may take more than one of so many parts of a share


class Share(NamedTuple):
    """Times on the monotonic clock."""

    search: float  # until when to look for failures
    explain: float  # until when to minimise them, which borrows from later checks
    last: float  # after which not even a first call is made
    longest_call: float


class Budget(NamedTuple):
    seconds: float
    end: float

    @classmethod
    def of(cls, seconds: Any, start: float | None = None) -> "Budget | None":
        if seconds is None:
            return None
        if (
            isinstance(seconds, bool)
            or not isinstance(seconds, Real)
            or not 0 < float(seconds) < math.inf
        ):
            raise UsageError(f"budget must be a positive number of seconds, not {seconds!r}")
        return cls(float(seconds), (time.monotonic() if start is None else start) + float(seconds))

    @property
    def cut_off(self) -> float:
        """When a call that is still running is ended."""
        return self.end + 2 * _GRACE * self.seconds

    def part(self, parts: int) -> "Budget":
        """The first of so many equal parts of what is left."""
        now = time.monotonic()
        return Budget(self.seconds / parts, now + (self.end - now) / parts)

    def share(self, checks_left: int, workers: int = 1, timeout: float = math.inf) -> Share:
        """For the check that starts now. What it does not use goes to the others."""
        now = time.monotonic()
        left, grace = max(self.end - now, 0), _GRACE * self.seconds
        own = left / math.ceil(max(checks_left, 1) / workers)
        explain = now + (own + left) / 2 + (grace if own == left else 0)
        return Share(now + 0.9 * own, explain, self.end + grace, timeout / 3)


class OutOfTimeError(Exception):
    """The next call would not end in time."""


class Costs:
    """Upper estimates of a call's time, from the calls so far."""

    def __init__(self) -> None:
        self._seen: dict[tuple[int, int], tuple[int, int, float]] = {}
        self._surprises: deque[float] = deque([0], maxlen=20)  # such as compilations

    def add(self, rows: int, elements: int, seconds: float) -> None:
        if self._seen:
            self._surprises.append(max(seconds - self._scaled(rows, elements), 0))
        self._seen[rows.bit_length(), elements.bit_length()] = (
            max(rows, 1),
            max(elements, 1),
            seconds,
        )

    def _scaled(self, rows: int, elements: int) -> float:
        """Twice the size takes at most twice the time. A long step is trusted less."""
        estimates = []
        for known_rows, known_elements, seconds in self._seen.values():
            factor = max(rows / known_rows, elements / known_elements, 1)
            estimates.append(seconds * factor * max(factor / 16, 1))
        return min(estimates, default=0)

    def estimate(self, rows: int, elements: int) -> float:
        return self._scaled(rows, elements) + max(self._surprises)

    @property
    def least(self) -> float:
        return self.estimate(0, 0)


class PacedRunner:
    """Times each call, and starts none that is unlikely to end by `until`."""

    def __init__(self, runner: Runner, share: Share) -> None:
        self._runner, self.share, self._costs = runner, share, Costs()
        self.until = share.last
        self.left_nothing_out = True

    @property
    def hurried(self) -> bool:
        return self._runner.hurried

    @hurried.setter
    def hurried(self, value: bool) -> None:
        self._runner.hurried = value

    def forget(self) -> None:
        self._runner.forget()

    @property
    def time_left(self) -> float:
        return self.until - time.monotonic()

    def run(
        self, case: Case, rules: Rules, *, confirm: bool = False, poisoned: bool = True
    ) -> Outcome:
        size = (case.outputs if case.in_range else 1), case.x.size
        if self._costs.estimate(*size) > min(self.time_left, self.share.longest_call):
            self.left_nothing_out = False
            raise OutOfTimeError
        start = time.monotonic()
        outcome = self._runner.run(case, rules, confirm=confirm, poisoned=poisoned)
        if not (outcome.restarted or confirm):
            self._costs.add(*size, time.monotonic() - start)
        return outcome

    @contextmanager
    def explaining(self) -> Iterator[None]:
        searching, self.until = self.until, self.share.explain
        complete = self.left_nothing_out
        try:
            yield
        finally:
            self.until, self.left_nothing_out = searching, complete

    def affordable(self, plan: Iterable[tuple[int, Pending]]) -> Iterator[tuple[int, Pending]]:
        """The plan in its order, except that what is slow on this target waits for the rest."""
        self.until = self.share.search
        limit = self.time_left / _SLICES
        complete, self.left_nothing_out = self.left_nothing_out, False
        while True:
            later, ran = [], False
            for position, pending in plan:
                least = self._costs.least
                if self.time_left <= least:
                    return
                most = min(max(limit, 4 * least), self.time_left, self.share.longest_call)
                if self._costs.estimate(pending.rows, pending.elements) < most:
                    ran = True
                    yield position, pending
                else:
                    later.append((position, pending))
            if not later or (limit > self.time_left and not ran):
                self.left_nothing_out = complete and not later
                return
            plan, limit = later, 3 * limit
