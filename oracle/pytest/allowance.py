"""A time budget for checks that run among other tests, whose time does not count."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

import pytest

from ..search.budget import Budget, Share


class Allowance:
    def __init__(self, seconds: float, checks: int) -> None:
        self._seconds, self._checks = seconds, checks
        self._spent, self._done = 0.0, 0

    @classmethod
    def of_session(cls, session: pytest.Session, seconds: float) -> "Allowance":
        if _OF_SESSION not in session.stash:
            checks = sum(item.get_closest_marker("oracle") is not None for item in session.items)
            session.stash[_OF_SESSION] = cls(seconds, checks)
        return session.stash[_OF_SESSION]

    @contextmanager
    def turn(self, config: pytest.Config | None) -> Iterator[tuple[Budget, Share]]:
        """Under xdist, each worker has all the seconds for its part of the checks."""
        workers = getattr(config, "workerinput", {}).get("workercount", 1)
        own = math.ceil(self._checks / workers)
        # A worker may be sent more checks than that, and each must still get some time.
        left = max(self._seconds - self._spent, 0.2 * self._seconds / own)
        start = time.monotonic()
        budget = Budget(self._seconds, start + left)
        try:
            yield budget, budget.share(own - self._done)
        finally:
            self._spent += time.monotonic() - start
            self._done += 1


_OF_SESSION = pytest.StashKey[Allowance]()
