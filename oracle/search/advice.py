"""Trying a contract setting on a live target, before a finding recommends it."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain

from ..adapters import Target
from ..diagnose import hints
from ..diagnose.investigate import Diagnosis
from ..errors import UsageError
from ..judge import FATAL, Failure, Kind
from ..judge.failures import Raised
from ..model.arguments import Holds
from ..model.case import Case
from ..model.contract import Setting, pairs
from ..model.rules import Rules
from ..model.scopes import Scope
from ..run.runner import Outcome, Runner
from . import sources
from .budget import OutOfTimeError
from .sizes import sizes_taken
from .support import setting_without, working_dtypes

_SEED = -1  # which no run draws, so that the cases are new ones


class _InconclusiveError(Exception):
    """A trial ran into a crash or a hang, each repeat of which would cost a process."""


class Adviser:
    def __init__(
        self,
        target: Target,
        runner: Runner,
        rules: Rules,
        excused: Callable[[Case, Outcome], bool],
        would_kill: Callable[[Case], bool],
    ) -> None:
        self._target, self._runner, self._rules = target, runner, rules
        self._excused, self._would_kill = excused, would_kill

    def setting_for(self, found: Diagnosis, first: Case) -> Setting | None:
        """A setting that accepts the call or leaves it out, and that holds on other cases too."""
        if found.stateful:
            return None
        try:
            for setting in self._candidates(found):
                cures = self._failure(found.calls.case, hints.under(setting, self._rules)) is None
                if cures and self._holds(setting, found, first):
                    return self._scoped(setting, found.calls.case)
            return self._without_the_dtype(found)
        except (_InconclusiveError, OutOfTimeError):
            return None

    def _candidates(self, found: Diagnosis) -> Iterator[Setting]:
        kind, needs = found.failure.kind, [need.key for need in found.needs]
        guessed = found.guess.settings(self._rules.op) if found.guess else []
        yield from guessed
        for setting in hints.candidates(self._rules, kind, needs):
            # A narrower accumulator allows any small error, so it takes a guess to suggest it.
            if setting not in guessed and setting.key != "accumulator":
                yield setting
        if kind is Kind.RAISED:
            yield from self._limits()

    def _limits(self) -> Iterator[Setting]:
        def takes(case: Case) -> bool:
            return not isinstance(self._failure(case, self._rules), Raised)

        for key in ("lengths", "outputs"):
            if sizes := sizes_taken(key, self._rules, takes):
                yield Setting(key, sizes, Scope(self._rules.op))

    def _failure(self, case: Case, rules: Rules) -> Failure | None:
        if not (rules.allows(case) and self._rules.allows(case)) or self._would_kill(case):
            return None
        outcome = self._runner.run(case, rules)
        failure = outcome.verdict.failure
        if failure and failure.kind in FATAL:
            raise _InconclusiveError
        return None if self._excused(case, outcome) else failure

    def _holds(self, setting: Setting, found: Diagnosis, first: Case) -> bool:
        amended = hints.under(setting, self._rules)
        if not any(map(self._rules.allows, sources.simplest(amended))):
            return False  # it would leave nothing to check
        planned = sources.planned(amended, _SEED, "quick", self._target.few_shapes)
        return all(
            hints.survives(
                setting, self._rules, partial(self._failure, case), partial(_recurs, found, case)
            )
            for case in chain([first], sources.simplest(amended), planned)
        )

    def _scoped(self, setting: Setting, case: Case) -> Setting:
        """The setting for this dtype alone, if it would fail one that passes today."""
        op, contract = self._rules.op, self._target.contract
        for _, dtype in pairs(contract, op):
            try:
                rules = self._target.rules(op, dtype)
            except UsageError:  # the limits leave it no case, and it was not asked for
                continue
            if rules.dtype == self._rules.dtype or not op.heeds(setting.key, setting.value, dtype):
                continue
            if not case.options and not self._suits(setting, rules, case):
                return setting._replace(scope=Scope(op, self._rules.dtype.name))
        return setting

    def _suits(self, setting: Setting, rules: Rules, case: Case) -> bool:
        """Whether the setting gives another dtype the right type, and no new failure."""
        values = {
            n: v.astype(rules.dtype) for n, o, v in case.operands() if o.holds is Holds.VALUES
        }
        alike = case.replace(x=case.x.astype(rules.dtype), **values)
        return hints.survives(
            setting,
            rules,
            partial(self._failure, alike),
            lambda failure: failure.kind is Kind.DTYPE and setting.key == "result_dtype",
        )

    def _without_the_dtype(self, found: Diagnosis) -> Setting | None:
        gradient = found.calls.case.upstream is not None
        plain: Iterable[Case] = sources.simplest(self._rules)
        if gradient or found.failure.kind is not Kind.RAISED:
            return None
        if not all(self._failure(case, self._rules) for case in plain):
            return None
        working = partial(working_dtypes, self._target, self._runner)
        ops = dict.fromkeys(op for op, _ in pairs(self._target.contract, among=self._target.ops))
        setting = setting_without(self._rules.op, working, ops)
        if setting is None or self._rules.dtype.name in setting.value:
            return None
        return setting


def _recurs(found: Diagnosis, case: Case, failure: Failure) -> bool:
    return failure.kind is found.failure.kind and found.covers(case)
