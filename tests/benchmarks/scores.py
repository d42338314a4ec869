"""Faults caught and false alarms, beside the usual test's."""

import oracle

from ..zoo import CORRECT, FAULTY
from .measure import duration, row, timed
from .usual import usual_test


def ours(specimen, seed):
    target = {specimen.op: specimen.build(seed)}
    options = {"seed": seed, "fail_fast": True, "minimize": False}
    report = oracle.check(target, dtypes=specimen.dtypes, contract=specimen.contract, **options)
    return bool(report.findings)


def usual(specimen, seed):
    runs = (usual_test(specimen.build(seed), specimen.op, d, seed) for d in specimen.dtypes)
    return not all(passed for passed, _, _ in runs)


def flagged(test, specimens, seed):
    return [specimen.name for specimen in specimens if test(specimen, seed)]


def run(options):
    # The usual test knows nothing of contracts, so only implementations without one can be fair.
    plain = [specimen for specimen in CORRECT if not specimen.contract]
    row("", "faults caught", "time", "false alarms")
    runs = [("usual test", usual, plain, 0)]
    runs += [("oracle.check", ours, CORRECT, seed) for seed in range(options.seeds)]
    for name, test, correct, seed in runs:
        seconds, caught = timed(flagged, test, FAULTY, seed)
        alarms = flagged(test, correct, seed)
        scores = f"{len(caught)} of {len(FAULTY)}", f"{len(alarms)} of {len(correct)}"
        row(f"{name}, seed {seed}", scores[0], duration(seconds), scores[1])
        if test is ours:
            for each in alarms + [s.name for s in FAULTY if s.name not in caught]:
                print(f"  wrong about {each}")
