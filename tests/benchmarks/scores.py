"""Faults caught and false alarms, beside the usual test's."""

import re

import oracle

from ..zoo import CORRECT, FAULTY
from .measure import duration, row, timed
from .usual import usual_test

# Each batch by the names of its files. The first that matches takes a specimen.
BATCHES = {
    "regressions": "regressions",
    "unseen": "unseen",
    "held out": "held_out",
    "indices, scans and others": "_(indices|scans|nans|segments|options|counts)$",
    "formulas": "_(softmax|norms|variance|vecdot)$",
    "reported": "reported",
    "tuned": "",
}


def batch_of(specimen):
    return next(
        name for name, files in BATCHES.items() if re.search(files, specimen.make.__module__)
    )


def ours(specimen, seed, effort):
    target = {specimen.op: specimen.build(seed)}
    options = {"seed": seed, "effort": effort, "fail_fast": True, "minimize": False}
    report = oracle.check(target, dtypes=specimen.dtypes, contract=specimen.contract, **options)
    return bool(report.findings)


def usual(specimen, seed, effort):
    runs = (usual_test(specimen.build(seed), specimen.op, d, seed) for d in specimen.dtypes)
    return not all(passed for passed, _, _ in runs)


def flagged(test, specimens, *arguments):
    return [specimen.name for specimen in specimens if test(specimen, *arguments)]


def run(options):
    row("", "faults caught", "time", "false alarms")
    for batch in BATCHES:
        faulty, correct = (
            [s for s in shelf if batch_of(s) == batch] for shelf in (FAULTY, CORRECT)
        )
        # The usual test knows only the first nine ops, and nothing of contracts.
        plain = [specimen for specimen in correct if not specimen.contract]
        runs = (
            [(usual, plain, 0, "usual test")]
            if batch in ("regressions", "unseen", "held out", "tuned")
            else []
        )
        for seed in range(options.seeds):
            runs += [(ours, correct, seed, effort) for effort in ("quick", "default")]
        for test, right, seed, effort in runs:
            seconds, caught = timed(flagged, test, faulty, seed, effort)
            alarms = flagged(test, right, seed, effort)
            scores = f"{len(caught)} of {len(faulty)}", f"{len(alarms)} of {len(right)}"
            row(f"{batch}, {effort}, seed {seed}", scores[0], duration(seconds), scores[1])
            if effort == "default":
                for each in alarms + [s.name for s in faulty if s.name not in caught]:
                    print(f"  wrong about {each}")
