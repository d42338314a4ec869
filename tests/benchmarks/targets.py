"""The project's speed targets."""

import math
from pathlib import Path

import mpmath
import numpy as np

import oracle
from oracle.model.contract import pairs

from ..support import cli, python
from .measure import best, duration, row, timed
from .usual import usual_test, with_numpy


def compare(what, ours, baseline, target):
    row(what, duration(ours), duration(baseline), f"{baseline / ours:.1f}x", target)


def throughput():
    def rates(run):
        runs = [timed(run, seed) for seed in range(6)][1:]  # the first one imports
        seconds = sum(each for each, _ in runs)
        return [sum(counts[i] for _, counts in runs) / seconds for i in (0, 1)]

    def check(seed):
        report = oracle.check({"sum": np.sum}, dtypes="float32", seed=seed)
        return report.cases, report.elements

    ours, usual = rates(check), rates(lambda seed: usual_test(np.sum, "sum", "float32", seed)[1:])
    for what, a, b, target in zip(("cases", "elements"), ours, usual, ("4x", "1000x"), strict=True):
        row(
            f"check, float32 sum: {what} a second",
            f"{a:,.0f}",
            f"{b:,.0f}",
            f"{a / b:.1f}x",
            target,
        )


def single_calls():
    rng = np.random.default_rng(0)
    for dtype in ("float32", "float64"):
        x = rng.random(10**6).astype(dtype)
        ours = best(oracle.assert_reduction, x.sum(), "sum", x)
        compare(f"assert_reduction, ADD, 10^6 {dtype}", ours, best(math.fsum, x), "10x")
    x = rng.standard_normal(10**5)
    baseline = best(mpmath.fsum, x.tolist())
    compare("reduce, ADD, 10^5 float64", best(oracle.reduce, "sum", x), baseline, "3x")


def whole_library():
    """The first nine ops with no options, which are all that the usual test knows."""
    everything = pairs(oracle.Contract())
    baseline, _ = timed(lambda: [usual_test(with_numpy(op), op, d) for op, d in everything])
    chosen = [word for op in oracle.Op for word in ("--op", op)] + ["--contract", "options="]
    for effort, target in (("default", ""), ("quick", "2x")):
        ours, _ = timed(cli, "check", "numpy", *chosen, "--jobs", 2, "--effort", effort, check=True)
        compare(f"check numpy, nine ops, 2 jobs, {effort}", ours, baseline, target)


def idle_plugin():
    Path("test_nothing.py").write_text("def test(): pass")
    variants = [], ["-p", "no:oracle.plugin"]
    runs = [
        [timed(python, "-m", "pytest", "-q", *v, check=True)[0] for v in variants]
        for _ in range(15)
    ]
    on, off = map(min, zip(*runs, strict=True))
    row(
        "pytest, not using us", duration(on), duration(off), f"{(on - off) * 1000:+.1f} ms", "10 ms"
    )


def run(options):
    row("", "ours", "baseline", "", "target")
    throughput()
    single_calls()
    whole_library()
    idle_plugin()
