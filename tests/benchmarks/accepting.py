"""How well accepted faults do their two jobs: to excuse themselves, and to hide nothing else."""

import inspect
import random
from functools import wraps
from pathlib import Path

import oracle
from oracle.adapters.targets import resolve
from oracle.search import Check, Observer, Options, Session, accepted

from ..zoo import FAULTY
from .measure import row
from .scores import batch_of

LATER_SEEDS = 11, 12, 13


def accept(specimen, function):
    """The file that `check --accept` would write, or None if a finding remains."""
    target = resolve({specimen.op: function}, specimen.contract)
    check = Check(oracle.Op(specimen.op), *specimen.dtypes)
    options = Options(0, accepting=True)
    result = Session(target, check, options, Observer(lambda finding: None)).run()
    if result.findings or not result.accepted:
        return None
    path = Path(f"{specimen.name}.json")
    accepted.append(path, result.accepted)
    return path


def fails(specimen, function, path, seed):
    options = {"dtypes": specimen.dtypes, "contract": specimen.contract, "seed": seed}
    target = {specimen.op: function}
    report = oracle.check(target, known=[path], fail_fast=True, minimize=False, **options)
    return bool(report.findings)


def with_both_faults(specimen, old, new):
    """A function that is `old` where that is wrong, and `new` elsewhere. `shown` counts the
    calls that only the new fault spoils."""

    def is_wrong(y, x, keywords):
        contract = specimen.contract | {"order": "any"}
        try:
            oracle.assert_reduction(y, specimen.op, x, contract=contract, **keywords)
        except (AssertionError, oracle.UsageError):
            return True
        return False

    @wraps(old)
    def both(x, **keywords):
        if is_wrong(y := old(x, **keywords), x, keywords):
            return y
        both.shown += is_wrong(y := new(x, **keywords), x, keywords)
        return y

    both.shown = 0
    return both


def newcomers(specimen, old):
    """Up to three other faults of the same op, dtype, contract and signature."""
    wanted = specimen.op, specimen.dtypes, specimen.contract
    others = [s for s in FAULTY if s is not specimen and (s.op, s.dtypes, s.contract) == wanted]
    built = [(each.name, each.build(0)) for each in others]
    alike = [each for each in built if inspect.signature(each[1]) == inspect.signature(old)]
    return random.Random(specimen.name).sample(alike, min(3, len(alike)))


def run(options):
    green, caught = [], []
    for specimen in (each for each in FAULTY if batch_of(each) == "unseen"):
        old = specimen.build(0)
        if (path := accept(specimen, old)) is None:
            continue
        later = [not fails(specimen, old, path, seed) for seed in LATER_SEEDS]
        green += later
        if not all(later):
            print(f"  {specimen.name} fails a later run")
            continue
        for name, new in newcomers(specimen, old):
            both = with_both_faults(specimen, old, new)
            if (failed := fails(specimen, both, path, LATER_SEEDS[0])) or both.shown:
                caught.append(failed)
                if not failed:
                    print(f"  {specimen.name} hides {name}")
    row("later runs that are green", f"{sum(green)} of {len(green)}")
    row("second faults that fail the run", f"{sum(caught)} of {len(caught)}")
