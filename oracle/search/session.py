"""One check from start to finish: run each case, and turn new failures into findings."""

import shlex
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain

import numpy as np

from ..adapters import Target
from ..case import Case
from ..casefile import Calls, store_calls, stored_calls
from ..contract import Terms, pairs
from ..judge import Failure, Kind, judge
from . import sources
from .checks import Check, Options, Result
from .finding import Finding
from .guesses import explains, probes
from .history import History
from .investigate import Diagnosis, investigate
from .known import Known
from .lab import FATAL, Lab
from .reproducer import reproducer
from .runner import LocalRunner, Outcome, Runner

_INVESTIGATIONS = 6
"""In one check. Past that, the target is broken enough."""

# Slips of the pen, which nobody raises to turn a request down.
_SLIPS = ("NameError", "AttributeError", "IndexError", "ZeroDivisionError", "UnboundLocalError")


@contextmanager
def quietly() -> Iterator[None]:
    """Overflow is routine here, and a warning must not become the target's exception."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        yield


class Session:
    def __init__(
        self, target: Target, check: Check, options: Options, runner: Runner | None = None
    ) -> None:
        assert check.op is not None
        self.target, self.check, self.options = target, check, options
        self.runner = runner or LocalRunner(target.adapter)
        self.terms = target.contract.terms(check.op, check.dtype)
        self.result = Result(check)
        # For whoever watches from another process, and knows where an earlier one died.
        self.on_finding: Callable[[Finding], None] = lambda finding: None
        self.on_position: Callable[[int], None] = lambda position: None
        self.fatal_at: dict[int, Failure] = {}
        self._history = History()
        self._known: list[Known] = []
        self._found: list[Diagnosis] = []
        self._looked_at: set[tuple[object, ...]] = set()
        self._investigations = 0

    @quietly()
    def run(self) -> Result:
        self._try_witnesses()
        if refusal := self._refusal():
            self.result.unsupported = refusal
            return self.result
        for position, calls in enumerate(self._calls(), 1):
            self._attempt(position, calls)
            if self._finished():
                break
        return self.result

    @quietly()
    def replay(self, calls: Calls) -> Result:
        if not pairs(self.target.contract, self.check.op, self.check.dtype, self.target.ops):
            self.result.unsupported = "the target does not have this op and dtype"
        elif not all(map(self.terms.allows, calls.all)):
            self.result.unsupported = "the contract does not allow this case"
        else:
            self._try_witnesses()
            self._attempt(1, calls)
        return self.result

    def _finished(self) -> bool:
        enough = self.options.fail_fast or self._investigations >= _INVESTIGATIONS
        return bool(self._found) and enough

    def _calls(self) -> Iterator[Calls]:
        options, terms, gradient = self.options, self.terms, self.check.gradient
        for calls in stored_calls(options.store, terms.op, terms.dtype) if options.store else ():
            if Check.of(calls.case) == self.check and all(map(terms.allows, calls.all)):
                yield calls
        arguments = terms, options.seed, options.effort, self.target.few_shapes, gradient
        simplest = sources.simplest(terms, gradient)
        yield from map(
            Calls, chain(simplest, sources.planned(*arguments), sources.drawn(*arguments))
        )

    def _try_witnesses(self) -> None:
        for entry in self.target.known:
            if entry.concerns(*self.check):
                case, earlier, repeats = entry.witness
                terms = self.target.contract.terms(case.op, case.x.dtype)
                lab = Lab(self.runner, terms, entry.kind, lambda *_: False)
                lab.earlier, lab.repeats = earlier, repeats
                if lab.failure(case, confirm=True):
                    self._known.append(entry)
                    self.result.known.append(entry.reason)
                else:
                    self.result.stale.append(entry.reason)
        self.runner.forget()

    def _refuses(self, terms: Terms) -> str:
        """The error with which the target turns down even the simplest cases."""
        error = ""
        for case in sources.simplest(terms, self.check.gradient):
            failure = self.runner.run(case, terms).verdict.failure
            if terms is self.terms:
                self._history.add(case)
            if failure is None or failure.kind is not Kind.RAISED:
                return ""
            error = failure.got
        return error

    def _refusal(self) -> str:
        """The error, if this op and dtype is unsupported. A broken promise is left to be found."""
        error = self._refuses(self.terms)
        if not error:
            return ""
        contract, op = self.target.contract, self.terms.op
        listed = contract.setting("dtypes", op, self.check.dtype) is not None
        if not listed and contract.ops is None and not error.startswith(_SLIPS):
            return error
        dtypes = dict.fromkeys(["float32", *(dtype for _, dtype in pairs(contract, op))])
        has_op = not all(self._refuses(contract.terms(op, dtype)) for dtype in dtypes)
        broken = listed if has_op else contract.ops is not None or error.startswith(_SLIPS)
        return "" if broken else error

    def _attempt(self, position: int, calls: Calls) -> None:
        case = calls.case
        self.on_position(position)
        if (self._known or self._found) and self._would_kill(case):
            return
        for before in calls.earlier:
            self.runner.run(before, self.terms)
            self._history.add(before)
        if position in self.fatal_at:
            outcome = Outcome.failed(self.fatal_at[position])
        else:
            for _ in range(calls.repeats):
                outcome = self.runner.run(case, self.terms)
                if outcome.verdict.failure:
                    break
        self.result.count(case.x.size, outcome.verdict)
        if (
            outcome.verdict.failure
            and not self._excused(case, outcome)
            and self._is_new(case, outcome)
        ):
            self._follow_up(calls, outcome)
        self._history.add(case)

    def _would_kill(self, case: Case) -> bool:
        """Each crash or hang costs a process, so cases bound to repeat one are not run."""
        return any(entry.kind in FATAL and entry.matches(case) for entry in self._known) or any(
            found.failure.kind in FATAL and found.covers(case) for found in self._found
        )

    def _excused(self, case: Case, outcome: Outcome) -> bool:
        """Whether a failure is a known one, or is shown to be one that is already reported."""
        if (failure := outcome.verdict.failure) is None:
            return False
        if any(entry.kind is failure.kind and entry.matches(case) for entry in self._known):
            return True
        guessed = [found for found in self._found if found.guess and failure.kind is Kind.VALUE]
        general = [found.guess for found in guessed if found.guess and not found.guess.positional]
        sets = [[guess] for guess in general] + [general] * (len(general) > 1)
        if any(explains(guesses, case, outcome.output, self.terms) for guesses in sets):
            return True
        # A dropped element spoils ordinary values too, wherever it is the cause.
        return any(
            found.covers(case) for found in guessed if found.guess and found.guess.positional
        ) and any(
            self.runner.run(probe, self.terms).verdict.failure for probe in probes(case, self.terms)
        )

    def _is_new(self, case: Case, outcome: Outcome) -> bool:
        """Of failures that meet an earlier finding's needs, one of each sort gets a closer look."""
        failure = outcome.verdict.failure
        assert failure is not None
        alike = [found for found in self._found if found.failure.kind is failure.kind]
        if any(found.stateful for found in self._found) or (alike and not self.options.minimize):
            return False
        special = self.terms.floating and bool(np.isnan(case.x).any())
        sort = failure.kind, special, case.x.size == 0, case.layout.strides is None
        if sort in self._looked_at and any(found.covers(case) for found in alike):
            return False
        self._looked_at.add(sort)
        return True

    def _follow_up(self, calls: Calls, outcome: Outcome) -> None:
        case, failure = calls.case, outcome.verdict.failure
        if failure is not None and failure.kind is Kind.VALUE:
            failure = judge(case, outcome.output, self.terms).failure
        if failure is None:
            return
        self._investigations += 1
        self.on_position(0)  # a crash from here on is not this case's
        if self.options.minimize:
            lab = Lab(self.runner, self.terms, failure.kind, self._excused)
            self.runner.hurried = failure.kind is Kind.TIMED_OUT
            found = investigate(case, outcome, failure, self._history, lab)
            self.runner.hurried = False
        else:
            found = Diagnosis(calls, failure)
            if failure.kind is Kind.RESULT_CHANGED:
                found.calls = Calls(case, tuple(self._history.recent)[-(failure.index or 1) :])
        self.runner.forget()
        repeated = any(found.cause == other.cause for other in self._found)
        self._found.append(found)
        if not repeated:
            self.result.findings.append(self._written_up(found))
            self.on_finding(self.result.findings[-1])

    def _written_up(self, found: Diagnosis) -> Finding:
        path, rerun = None, ""
        try:
            path = self.options.store and store_calls(found.calls, self.options.store)
        except OSError as error:
            rerun = f"the case could not be saved in {self.options.store}: {error.strerror}"
        if path and self.target.spec:
            settings = [word for each in self.options.settings for word in ("--contract", each)]
            words = ["python", "-m", "oracle", "replay", self.target.spec, str(path), *settings]
            rerun = shlex.join(words)
        exact = found.strays or any(need.key == "alignment" for need in found.needs)
        script = reproducer(
            found.calls, found.failure, self.target.source, exact_memory=exact, path=path
        )
        return replace(found.finding(), reproducer=script, path=path, rerun=rerun)
