"""Telling a new fault from one that is known, or already reported."""

import numpy as np

from ..case import Case
from ..judge import Failure, Kind
from ..terms import Terms
from .guesses import Guess, explains, probes
from .investigate import Diagnosis
from .known import Known
from .lab import FATAL
from .runner import Outcome, Runner


class Triage:
    def __init__(self, runner: Runner, terms: Terms) -> None:
        self._runner, self._terms = runner, terms
        self.known: list[Known] = []
        self.found: list[Diagnosis] = []
        self._sorts_seen: set[tuple[object, ...]] = set()

    @property
    def guesses(self) -> list[Guess]:
        """Those that say something of any case."""
        return [each.guess for each in self.found if each.guess and not each.guess.positional]

    def would_kill(self, case: Case) -> bool:
        """Each crash or hang costs a process, so cases bound to repeat one are not run."""
        for entry in self.known:
            if entry.kind in FATAL and entry.matches(case):
                return True
        return any(each.failure.kind in FATAL and each.covers(case) for each in self.found)

    def excused(self, case: Case, outcome: Outcome) -> bool:
        """Whether a failure is a known one, or is shown to be one that is already reported."""
        if (failure := outcome.verdict.failure) is None:
            return False
        if any(entry.kind is failure.kind and entry.matches(case) for entry in self.known):
            return True
        if failure.kind is not Kind.VALUE:
            return False
        general = self.guesses
        sets = [[guess] for guess in general] + [general] * (len(general) > 1)
        if any(explains(guesses, case, outcome, self._terms) for guesses in sets):
            return True
        # Wherever a dropped element is the cause, it spoils ordinary values too.
        return any(
            each.guess and each.guess.positional and each.covers(case) for each in self.found
        ) and any(
            self._runner.run(probe, self._terms).verdict.failure
            for probe in probes(case, self._terms)
        )

    def deserves_a_look(self, case: Case, failure: Failure, minimize: bool) -> bool:
        """Of failures that meet an earlier finding's needs, only the first of each sort does."""
        alike = [each for each in self.found if each.failure.kind is failure.kind]
        if any(each.stateful for each in self.found) or (alike and not minimize):
            return False
        has_nan = self._terms.floating and bool(np.isnan(case.x).any())
        sort = failure.kind, has_nan, case.x.size == 0, case.layout.strides is None
        seen = sort in self._sorts_seen
        self._sorts_seen.add(sort)
        return not (seen and any(each.covers(case) for each in alike))

    def repeats(self, found: Diagnosis) -> bool:
        """Whether a minimised failure says nothing that an earlier finding does not."""
        return any(
            found.cause == each.cause or (each.covers(found.calls.case) and _vaguer(found, each))
            for each in self.found
        )


def _vaguer(later: Diagnosis, earlier: Diagnosis) -> bool:
    """Whether it shows no more than the same failure on an empty array, say, or on more rows."""
    if later.failure.kind is not earlier.failure.kind or later.guess or later.strays:
        return False
    if later.failure.kind is Kind.RAISED and later.cause[1] != earlier.cause[1]:
        return False
    extra = {need.key for need in later.needs} - {need.key for need in earlier.needs}
    # A narrow type explains only the results that it can hold, and spoils the others too.
    telling = earlier.needs or (earlier.guess and earlier.guess.key == "narrow")
    return bool(telling) and extra <= {"empty", "rank", "outputs", "length"}
