"""Finding the strictest rules that one op and dtype meets.

It starts from the strictest of all and runs a check's own cases. Each failure that looser rules
allow is kept as a witness, and the rules become the strictest under which every witness passes.
"""

import math
from functools import partial
from typing import NamedTuple

from ..adapters import Target
from ..arrays.axes import PATHS
from ..arrays.dtypes import Array, Format
from ..generate.promises import depth_cases
from ..judge import Kind, NotAnArray, judge, judge_raise
from ..judge.depth import least_depth
from ..judge.failures import Raised
from ..model.case import Case
from ..model.rules import Depths, Rules
from ..run.runner import LocalRunner
from ..search import Check, quietly, sources
from ..search.sizes import sizes_taken
from .behaviour import Behaviour
from .choices import Choices, choices_for, shows_rounding, strictest
from .limits import with_limits, working_options

_LENGTHS = [4**power + 3 for power in range(2, 11)]
_MOST_UNEXPLAINED = 200  # past that, the target is too faulty for more cases to tell anything
_LIMITS = ("result_dtype", "axes", "keepdims", "ranks", "lengths", "outputs", "values", "layouts")


class _Witness(NamedTuple):
    case: Case
    response: Array | NotAnArray | Raised

    def passes(self, rules: Rules) -> bool:
        if not rules.allows(self.case):
            return True
        if isinstance(self.response, Raised):
            return judge_raise(self.case, self.response, rules).failure is None
        return judge(self.case, self.response, rules, confirm=False).failure is None


@quietly()
def measure(target: Target, check: Check, seed: int, runner: LocalRunner) -> Behaviour:
    assert check.op is not None
    declared = target.rules(check.op, check.dtype).replace(depth=None, reproducible=False)
    failures = (
        runner.run(case, declared).verdict.failure for case in sources.probes_of_support(declared)
    )
    first = next(failures)
    if isinstance(first, Raised) and all(isinstance(each, Raised) for each in failures):
        takes = partial(_gives_a_result, declared, runner)
        if not sizes_taken("lengths", declared, takes):
            return Behaviour(check, missing=first.got)
    rules = with_limits(declared, runner)
    # The search passes only the options that it must. The others are tried afterwards.
    offered = rules.options
    optional = set(rules.op.options) - set(rules.required)
    rules = rules.replace(options=tuple(name for name in offered if name not in optional))
    search = _Search(rules, choices_for(rules, narrow_accumulators=True), runner)
    search.run(seed, target.few_shapes)
    if search.wrong_values and rules.rounds and search.rules.narrowing:
        # A narrow accumulator allows much of what a plain fault does, and would be blamed for it.
        search = _Search(rules, choices_for(rules, narrow_accumulators=False), runner)
        search.run(seed, target.few_shapes)
    behaviour = search.behaviour(check)
    if offered:
        behaviour.settings["options"] = working_options(
            search.rules.replace(options=offered), runner
        )
    return behaviour


def _gives_a_result(rules: Rules, runner: LocalRunner, case: Case) -> bool:
    return not isinstance(runner.run(case, rules).verdict.failure, Raised)


class _Search:
    def __init__(self, limits: Rules, choices: Choices, runner: LocalRunner) -> None:
        self._choices, self._runner = choices, runner
        self._witnesses: list[_Witness] = []
        self._errors: dict[str, dict[int, int]] = {}
        self._unexplained = self.wrong_values = 0
        start = strictest(limits, choices, lambda _: True)
        assert start is not None
        self.rules = start

    def run(self, seed: int, few_shapes: bool) -> None:
        self._until_settled(seed, "quick", few_shapes)
        while True:
            accumulator = _accumulator(self.rules)
            level = "batches" if shows_rounding(self.rules) else "runs"
            depth = self._measured_depths(few_shapes)
            self.rules = self.rules.replace(depth=depth, reproducible=level)
            self._until_settled(seed, "default", few_shapes)
            if _accumulator(self.rules) == accumulator:  # a large case may show a narrower one
                return

    def _until_settled(self, seed: int, effort: str, few_shapes: bool) -> None:
        """The cases depend on the accumulator and on subnormals, so a change there starts anew."""
        while True:
            before = _accumulator(self.rules), self.rules.subnormals
            self._unexplained = self.wrong_values = 0
            for case in sources.planned(self.rules, seed, effort, few_shapes):
                self._try(case)
                if before != (_accumulator(self.rules), self.rules.subnormals):
                    break
            else:
                return

    def _try(self, case: Case) -> None:
        while self.rules.allows(case) and self._unexplained < _MOST_UNEXPLAINED:
            failure = self._runner.run(case, self.rules).verdict.failure
            if failure is None:
                return
            if not self._loosen(case, failure.kind):
                self._unexplained += 1
                if failure.kind is Kind.VALUE and case.x.size:
                    self.wrong_values += 1
                return

    def _loosen(self, case: Case, kind: Kind) -> bool:
        """Move to looser rules that allow what the call did. False if there are none."""
        before = self.rules
        if kind in (Kind.RUNS_DIFFER, Kind.BATCHES_DIFFER):
            self.rules = before.replace(
                reproducible="runs" if kind is Kind.BATCHES_DIFFER else False
            )
            return True
        witness = self._witness(case)
        if witness.passes(before):
            return False  # the failure did not repeat
        if before.depth and witness.passes(before.replace(depth=None)):
            self.rules = before.replace(depth=self._deepened(before.depth, witness))
            return True
        witnesses = [witness, *self._witnesses]

        def all_pass(rules: Rules) -> bool:
            return all(each.passes(rules) for each in witnesses)

        found = strictest(before.replace(depth=None), self._choices, all_pass)
        if found is None:
            return False
        same_sums = _accumulator(found) == _accumulator(before)
        self.rules = found.replace(depth=before.depth) if same_sums else found
        self._witnesses = witnesses
        return True

    def _witness(self, case: Case) -> _Witness:
        try:
            response = self._runner.call(case.placed(), self.rules)
        except (Exception, SystemExit) as error:
            return _Witness(case, Raised.of(error))
        # The target may reuse its buffer. A result too large to be right is not worth a copy.
        largest = max(case.x.size, math.prod(case.output_shape))
        if not isinstance(response, NotAnArray) and response.size <= largest:
            response = response.copy()
        return _Witness(case, response)

    def _deepened(self, depths: Depths, witness: _Witness) -> Depths:
        assert not isinstance(witness.response, NotAnArray | Raised)
        case = witness.case
        needed = least_depth(case, witness.response, self.rules)
        # A depth anywhere near the length is no bound: it is the error growing with the row.
        depth = _with_room(needed) if needed and 64 * needed < case.length else None
        return depths._replace(**{case.path: depth})

    def _measured_depths(self, few_shapes: bool) -> Depths | None:
        rules = self.rules.replace(depth=Depths(1, 1, 1), reproducible=False)
        if not (
            rules.op.heeds("depth", 1, rules.dtype.name) and rules.rounds and shows_rounding(rules)
        ):
            return None
        lengths = _LENGTHS[::2] if few_shapes else _LENGTHS
        self._errors = {path: self._errors_on(path, lengths, rules) for path in PATHS}
        return Depths(*(_promise(self._errors[path], rules.working) for path in PATHS))

    def _errors_on(self, path: str, lengths: list[int], rules: Rules) -> dict[int, int]:
        errors: dict[int, int] = {}
        for length in lengths:
            for case in filter(rules.allows, depth_cases(rules, path, length)):
                response = self._witness(case).response
                if isinstance(response, NotAnArray | Raised):
                    continue
                if depth := least_depth(case, response, rules, errors.get(length, 1)):
                    errors[length] = depth
        return errors

    def behaviour(self, check: Check) -> Behaviour:
        rules = self.rules
        keys = [*_LIMITS, *self._choices, "reproducible"] + (["depth"] if self._errors else [])
        settings = {key: getattr(rules, key) for key in keys}
        for key in ("ranks", "lengths"):
            if settings[key] == getattr(rules.op, key):  # the op's own limit, and not the target's
                settings[key] = None
        if rules.depth and not any(rules.depth):
            settings["depth"] = None
        accumulator = ""
        if rules.rounds:
            accumulator = rules.working.name
            for name in ("native", "default"):  # the later wins, as it need not be written
                if rules.replace(accumulator=name).working == rules.working:
                    settings["accumulator"] = name
        errors = {path: errors for path, errors in self._errors.items() if errors}
        return Behaviour(
            check,
            result=rules.result.name,
            accumulator=accumulator,
            settings=settings,
            errors=errors,
            unexplained=self._unexplained,
        )


def _accumulator(rules: Rules) -> Format | None:
    return rules.working if rules.rounds else None


def _with_room(depth: int) -> int:
    """What was measured is a lower limit, so leave room for other inputs."""
    return max(1 << (2 * depth - 1).bit_length(), 8)


def _promise(errors: dict[int, int], working: Format) -> int | None:
    """A depth that holds at any length, unless the error grows with the length."""
    if not errors:
        return None
    longest = max(errors)
    shorter = [depth for length, depth in errors.items() if 15 * length < longest]
    grows = errors[longest] > 4 * max(shorter, default=1)
    # With a coarse accumulator, the error stops growing once a row has lost all that it can.
    saturated = max(errors.values()) * working.unit > 1 / 32
    return None if grows or saturated else _with_room(max(errors.values()))
