"""Telling a new fault from one that is known, or already reported."""

import numpy as np

from ..adapters.known import Known
from ..diagnose.guesses import Guess, explains, probes
from ..diagnose.investigate import Diagnosis
from ..judge import FATAL, Failure, Kind
from ..judge.failures import Raised
from ..model.case import Case
from ..model.rules import Rules
from ..run.runner import Outcome, Runner


class Triage:
    def __init__(self, runner: Runner, rules: Rules) -> None:
        self._runner, self._rules = runner, rules
        self.known: list[Known] = []
        self.found: list[Diagnosis] = []
        self._sorts_seen: set[tuple[object, ...]] = set()

    @property
    def guesses(self) -> list[Guess]:
        """Those that say something of any case."""
        return [each.guess for each in self.found if each.guess and not each.guess.positional]

    def entry_for(self, case: Case, failure: Failure | None) -> Known | None:
        """The entry that covers a failure; or, for a case that was not run, a crash or a hang."""
        kinds = FATAL if failure is None else (failure.kind,)
        return next((e for e in self.known if e.kind in kinds and e.matches(case)), None)

    def would_kill(self, case: Case) -> bool:
        """Each crash or hang costs a process, so cases bound to repeat one are not run."""
        if self.known and self.entry_for(case, None):
            return True
        return any(each.failure.kind in FATAL and each.covers(case) for each in self.found)

    def excused(self, case: Case, outcome: Outcome) -> bool:
        """Whether a failure is a known one, or is shown to be one that is already reported."""
        if (failure := outcome.verdict.failure) is None:
            return False
        if self.entry_for(case, failure):
            return True
        if failure.kind is not Kind.VALUE:
            return False
        if failure.overflowed and not any(each.failure.overflowed for each in self.found):
            return False
        general = self.guesses
        sets = [[guess] for guess in general] + [general] * (len(general) > 1)
        if any(explains(guesses, case, outcome, self._rules) for guesses in sets):
            return True
        # Wherever a dropped element is the cause, it spoils ordinary values too.
        return any(
            each.guess and each.guess.positional and each.covers(case) for each in self.found
        ) and any(
            self._runner.run(probe, self._rules).verdict.failure
            for probe in probes(case, self._rules)
        )

    def is_worth_investigating(self, case: Case, failure: Failure, minimize: bool) -> bool:
        """Of failures that meet an earlier finding's needs, only the first of each sort does."""
        alike = [each for each in self.found if each.failure.kind is failure.kind]
        if any(each.stateful for each in self.found) or (alike and not minimize):
            return False
        has_nan = self._rules.floating and bool(np.isnan(case.x).any())
        sort = (
            failure.kind,
            failure.overflowed,
            has_nan,
            case.x.size == 0,
            case.layout.strides is None,
        )
        seen = sort in self._sorts_seen
        self._sorts_seen.add(sort)
        return not (seen and any(each.covers(case) for each in alike))

    def worsens(self, found: Diagnosis) -> bool:
        """Whether it shows that a cause, so far seen only to lose precision, can overflow too."""
        twins = [each for each in self.found if each.cause == found.cause]
        milder = bool(twins) and not any(each.failure.overflowed for each in twins)
        return milder and found.failure.overflowed

    def repeats(self, found: Diagnosis) -> bool:
        """Whether a minimised failure says nothing that an earlier finding does not."""
        return any(
            found.cause == each.cause or (each.covers(found.calls.case) and _vaguer(found, each))
            for each in self.found
        )


def _vaguer(later: Diagnosis, earlier: Diagnosis) -> bool:
    """Whether it shows no more than the same failure on an empty array, say, or on more rows."""
    if later.failure.kind is not earlier.failure.kind or later.guess or later.reads_outside:
        return False
    errors = [e.failure.error_type for e in (later, earlier) if isinstance(e.failure, Raised)]
    if len(set(errors)) > 1:
        return False
    extra = {need.key for need in later.needs} - {need.key for need in earlier.needs}
    # A narrow type explains only the results that it can hold, and spoils the others too.
    telling = earlier.needs or (earlier.guess and earlier.guess.key == "narrow")
    return bool(telling) and extra <= {"empty", "rank", "outputs", "length"}
