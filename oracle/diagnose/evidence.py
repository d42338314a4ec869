"""Testing guesses. One is told only if it also predicts the results of new calls."""

from collections.abc import Iterator, Sequence
from functools import cache, partial

import numpy as np

from ..arrays.dtypes import Format
from ..arrays.layout import PLAIN
from ..generate.limits import confined
from ..generate.patterns import RowMaker, Tier, patterns_for, seams
from ..judge import Failure, Verdict, Want
from ..judge.failures import WrongValue
from ..judge.verdict import judge_rows
from ..model.case import Case
from ..model.forms import PER_ROW
from ..model.rows import Rows
from ..model.rules import Rules
from ..run.runner import Outcome
from .edits import Cutter
from .experiment import Experiment
from .guesses import Guess, guesses_about, wrong_row

# Of a length far from a power of two, so that dividing by it magnifies an earlier rounding.
_MANY_ROWS = (400, 11)


def explains(
    guesses: Sequence[Guess], case: Case, outcome: Outcome, rules: Rules, *, firmly: bool = False
) -> bool:
    """Whether the first wrong row, or else all of them, would be right given the guesses.

    `firmly` refuses an explanation under which nearly anything would be right.
    """
    output, failure = outcome.output, outcome.verdict.failure
    if output is None or case.upstream is not None or not isinstance(failure, WrongValue | None):
        return False
    if not output.size:
        return True
    if not case.op.form.independent and any(guess.rows for guess in guesses):
        return False
    top, bottom = 0, case.outputs
    if failure is not None:
        top = wrong_row(case, failure, rules)
        bottom = top + 1
    for guess in guesses:
        rules = rules.replace(**guess.changes) if guess.changes else rules
        if guess.ignores in case.arguments:
            default = getattr(case.op.argument(guess.ignores), "default", None)
            case = case.replace(**{guess.ignores: default})
    op, rows = rules.operation(case), Rows.of(case).band(top, bottom)
    for change in filter(None, (guess.rows for guess in guesses)):
        x = change(rows.x)
        if x.shape != rows.x.shape and (case.arguments or op.form is not PER_ROW):
            return False
        rows = rows.replace(x=x)
    results = op.form.to_rows(output, case)[top:bottom]
    got = results.astype(op.result(rules))
    if got.astype(results.dtype).tobytes() != results.tobytes():
        return False  # the guessed type cannot hold it
    verdict = judge_rows(op, rows, got, rules.for_case(case), confirm=False)
    return verdict.failure is None and not (firmly and verdict.undecided)


def probes(case: Case, rules: Rules) -> Iterator[Case]:
    """Other finite values in the same geometry, and with the same arguments."""
    usual = (p for p in patterns_for(rules).values() if p.tier < Tier.MINOR and not p.special)
    for seed, pattern in enumerate(usual if case.x.size else ()):
        maker = RowMaker(rules, case.outputs, case.length, np.random.default_rng(seed), 0)
        yield case.with_rows(confined(pattern.fill(maker), rules))


def guess_for(
    case: Case, failure: Failure, experiment: Experiment, given: Sequence[Guess]
) -> Guess | None:
    """`given` explain faults found before, which may be at work in this case too."""
    if not isinstance(failure, WrongValue) or case.upstream is not None:
        return None
    rules = experiment.rules

    @cache
    def evidence(under: Rules, thin: bool = False) -> list[tuple[Case, Outcome]]:
        cases = (_thinned(probe) if thin else probe for probe in probes(case, under))
        return [(probe, experiment.run(probe)) for probe in cases if rules.allows(probe)]

    def fits(guess: Guess, seen: tuple[Case, Outcome], firmly: bool = False) -> bool:
        others = [each for each in given if each.text != guess.text]
        sets = [[guess]] + [[guess, *others]] * bool(others)
        return any(explains(guesses, *seen, rules, firmly=firmly) for guesses in sets)

    seen = case, experiment.run(case)
    for earlier in given:  # with which any further guess would seem to fit
        if explains([earlier], *seen, rules):
            return earlier
    if len(given) > 1 and explains(given, *seen, rules):
        return None
    for guess in guesses_about(*seen, failure, experiment):
        if not fits(guess, seen):
            continue
        # Where the guess allows nearly anything, it must also explain a failure on few terms.
        if not fits(guess, seen, firmly=True) and not any(
            each[1].verdict.failure and fits(guess, each, firmly=True)
            for each in evidence(rules, thin=True)
        ):
            continue
        if "accumulator" in guess.changes and not any(
            _errs_as_much_as(guess, *each, rules)
            for each in (seen, *evidence(rules), *evidence(rules, thin=True))
        ):
            continue
        # And under a looser contract, it must hold on the patterns that are exact there.
        under = rules if "op" in guess.changes else rules.replace(**guess.changes)
        if not all(fits(guess, each) or experiment.excused(*each) for each in evidence(under)):
            continue
        if all(
            fits(guess, (probe, _for_every_row(outcome))) or experiment.excused(probe, outcome)
            for probe, outcome in _more_roundings(guess, case, experiment)
        ):
            return guess
    return None


def _more_roundings(
    guess: Guess, case: Case, experiment: Experiment
) -> Iterator[tuple[Case, Outcome]]:
    """Calls on longer rows and on many. On a few terms, one more rounding explains much else."""
    if not guess.changes.keys() & {"rounding", "stores_total", "accumulator"}:
        return
    shapes = [next(Cutter(case, i).longer(max(case.x.shape[i], 64))) for i in case.axes]
    if case.x.ndim == 1:
        many = partial(np.resize, new_shape=_MANY_ROWS)
        shapes.append(case.edited(many, axis=1, layout=PLAIN))
        shapes.append(case.edited(lambda x: many(x).T, axis=0, layout=PLAIN))
    rules = experiment.rules
    for shape in shapes:
        for probe in filter(rules.allows, probes(shape, rules.replace(**guess.changes))):
            yield probe, experiment.run(probe)


def _for_every_row(outcome: Outcome) -> Outcome:
    """With no wrong row singled out, `explains` looks at them all."""
    wrong_value = isinstance(outcome.verdict.failure, WrongValue)
    return outcome._replace(verdict=Verdict()) if wrong_value else outcome


def _errs_as_much_as(guess: Guess, case: Case, outcome: Outcome, rules: Rules) -> bool:
    """A narrow accumulator explains any small error, so it takes a large one to point to it."""
    failure = outcome.verdict.failure
    if not isinstance(failure, WrongValue) or not isinstance(failure.want, Want):
        return False
    precision = (rules.replace(**guess.changes).working.precision + rules.working.precision) // 2
    halfway = Format("halfway", precision, rules.working.max_exponent)
    got, right = float(failure.got), float(failure.want.low)
    if abs(got - right) < halfway.unit * abs(right):
        return False
    return not explains([Guess("", "", changes={"accumulator": halfway})], case, outcome, rules)


def _thinned(case: Case) -> Case:
    rows, few = case.rows(), seams(case.length)[:12]
    thin = np.full(rows.shape, case.op.identity(rows.dtype))
    thin[:, few] = rows[:, few]
    return case.with_rows(thin)
