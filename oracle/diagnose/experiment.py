"""Experiments on one failure, within a budget of calls."""

from collections.abc import Callable, Sequence

from ..files.cases import Calls
from ..judge import Failure, Kind, Verdict
from ..model.case import Case
from ..model.rules import Rules
from ..run.runner import Outcome, Runner

_RESTART = 16  # what a trial costs, in calls, when it takes a process down


class Experiment:
    """Says whether a case shows the failure. `excused` tells failures that are someone else's."""

    def __init__(
        self, runner: Runner, rules: Rules, kind: Kind, excused: Callable[[Case, Outcome], bool]
    ) -> None:
        self.runner, self.rules, self.kind, self.excused = runner, rules, kind, excused
        self.budget = 0.0
        self.reset: Sequence[Case] = ()  # calls that put the target back as it started
        self.earlier: Sequence[Case] = ()
        self.repeats = 1

    @classmethod
    def showing(cls, calls: Calls, runner: Runner, rules: Rules, kind: Kind) -> "Experiment":
        """An experiment that is set up to make the calls, and excuses nothing."""
        experiment = cls(runner, rules, kind, lambda case, outcome: False)
        experiment.earlier, experiment.repeats = calls.earlier, calls.repeats
        return experiment

    def run(self, case: Case, rules: Rules | None = None, **options: bool) -> Outcome:
        """The first failure among the repeats, after the reset and the earlier calls."""
        for before in self.reset:
            self._call(before, self.rules)
        self.runner.forget()
        for before in self.earlier:
            self._call(before, self.rules)
        for _ in range(self.repeats):
            outcome = self._call(case, rules or self.rules, **options)
            if outcome.verdict.failure:
                break
        return outcome

    def _call(self, case: Case, rules: Rules, **options: bool) -> Outcome:
        if not rules.allows(case):
            return Outcome(Verdict())
        outcome = self.runner.run(case, rules, **options)
        cost = _RESTART if outcome.restarted else 1 + case.x.size / 2**20
        self.budget -= cost / self.repeats
        return outcome

    def failure(self, case: Case, **options: bool) -> Failure | None:
        """The failure of this kind that `case` shows, if it is one that a user would be told of."""
        if not self.rules.allows(case):
            return None
        outcome = self.run(case, None, **options)
        failure = outcome.verdict.failure
        ours = failure is not None and failure.kind is self.kind
        return failure if ours and not self.excused(case, outcome) else None

    def fails(self, case: Case) -> bool:
        return self.budget > 0 and self.failure(case) is not None

    def passes(self, case: Case) -> bool:
        """Whether the case was run and found right. This is more than not failing."""
        allowed = self.budget > 0 and self.rules.allows(case)
        return allowed and self.run(case).verdict.failure is None
