"""Telling a new fault from one that is known, or already reported."""

import numpy as np

from ..adapters.known import Known
from ..diagnose.edits import as_plain_as, flattened
from ..diagnose.evidence import explains, probes
from ..diagnose.guesses import Guess, wrong_row
from ..diagnose.investigate import Diagnosis
from ..judge import FATAL, Failure, Kind
from ..judge.failures import Raised
from ..model.case import Case
from ..model.rules import Rules
from ..run.runner import Outcome, Runner
from .accepted import AcceptedFault, sort_of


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

    @property
    def accepted_guesses(self) -> list[Guess]:
        return [e.guess for e in self.known if isinstance(e, AcceptedFault) and e.guess]

    def entry_for(self, case: Case, outcome: Outcome | None) -> Known | None:
        """The entry that covers a failure; or, for a case that was not run, a crash or a hang."""
        if outcome is None or (failure := outcome.verdict.failure) is None:
            return next((e for e in self.known if e.kind in FATAL and e.matches(case)), None)
        entries = [entry for entry in self.known if entry.kind is failure.kind]
        accepted = [entry for entry in entries if isinstance(entry, AcceptedFault)]
        for entry in entries:
            if (
                entry.matches(case)
                and self._looks_alike(entry, case, outcome)
                and not self._needs_more_than(entry, case, failure)
            ):
                return entry
        return next((each for each in accepted if self._comes_down_to(each, case, failure)), None)

    def _needs_more_than(self, entry: Known, case: Case, failure: Failure) -> bool:
        """Whether the same terms pass when they are laid out as plainly as the entry's witness.

        The failure then depends on a shape or layout that the accepted fault does not.
        """
        if not isinstance(entry, AcceptedFault) or entry.guess or failure.kind is not Kind.VALUE:
            return False
        if entry.witness.repeats > 1:  # then one pass shows nothing
            return False
        for plain in as_plain_as(entry.witness.case, case, wrong_row(case, failure, self._rules)):
            if self._rules.allows(plain) and entry.matches(plain):
                return self._runner.run(plain, self._rules).verdict.failure is None
        return False

    def _looks_alike(self, entry: Known, case: Case, outcome: Outcome) -> bool:
        if not isinstance(entry, AcceptedFault):
            return True
        if isinstance(failure := outcome.verdict.failure, Raised):
            return entry.record.error in ("", failure.error_type)
        if entry.guess is None:
            return failure is None or entry.record.result in ("", sort_of(failure))
        sets = [entry.guess], self.accepted_guesses
        return any(explains(guesses, case, outcome, self._rules) for guesses in sets)

    def _comes_down_to(self, entry: AcceptedFault, case: Case, failure: Failure) -> bool:
        """Whether the same rows, laid out so that the entry covers them, give the same failure."""
        if failure.kind in FATAL or not case.in_range:
            return False
        for plain in flattened(case.replace(keepdims=False), wrong_row(case, failure, self._rules)):
            if self._rules.allows(plain) and entry.matches(plain):
                outcome = self._runner.run(plain, self._rules)
                again = outcome.verdict.failure
                same = again and again.kind is failure.kind and str(again.got) == str(failure.got)
                if same and self._looks_alike(entry, plain, outcome):
                    return True
        return False

    def would_kill(self, case: Case) -> bool:
        """Each crash or hang costs a process, so cases bound to repeat one are not run."""
        if self.known and self.entry_for(case, None):
            return True
        return any(each.failure.kind in FATAL and each.covers(case) for each in self.found)

    def excused(self, case: Case, outcome: Outcome) -> bool:
        """Whether a failure is a known one, or is shown to be one that is already reported."""
        if outcome.verdict.failure is None:
            return False
        return self.entry_for(case, outcome) is not None or self.is_reported(case, outcome)

    def is_reported(self, case: Case, outcome: Outcome) -> bool:
        failure = outcome.verdict.failure
        assert failure is not None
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
        ) and self._fails_on_other_values(case)

    def _fails_on_other_values(self, case: Case) -> bool:
        others = filter(self._rules.allows, probes(case, self._rules))
        return any(self._runner.run(each, self._rules).verdict.failure for each in others)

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
