"""The project's speed targets."""

import io
import math
import os
import subprocess
import tarfile
from pathlib import Path

import mpmath
import numpy as np

import oracle
from oracle.adapters.numpy import adapter
from oracle.arrays.dtypes import FLOATS
from oracle.model.contract import pairs

from ..support import ROOT, cli, python
from .measure import best, duration, row, timed
from .usual import usual_test, with_numpy

FIRST_RELEASE = "94afddc"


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


def judging():
    """Rows of two, and MUL, against ADD on a vector of as many elements."""
    x = np.random.default_rng(1).uniform(0.999, 1.001, 10**6).astype(np.float32)
    baseline = best(oracle.assert_reduction, x.sum(), "sum", x)
    inputs = [(op, (-1, 2)) for op in ("sum", "sum_of_squares", "logsumexp", "prod", "max", "mean")]
    for op, shape in [*inputs, ("prod", (-1,)), ("prod", (-1, 1000)), ("prod", (-1, 40))]:
        rows = x.reshape(shape)
        ours = best(oracle.assert_reduction, with_numpy(op)(rows, -1), op, rows, -1)
        times = duration(ours), duration(baseline), f"{ours / baseline:.1f}x as long"
        row(f"assert_reduction, {op}, {rows.shape}", *times, "4x")


def default_effort():
    """The first nine ops with no options, which are all that the first release has."""
    archive = subprocess.check_output(["git", "archive", FIRST_RELEASE, "oracle"], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as package:
        package.extractall("first", filter="data")
    command = ["check", "numpy", "--jobs", 2, "--seed", 0]
    first = os.environ | {"PYTHONPATH": str(Path("first").resolve())}
    baseline, _ = timed(cli, *command, env=first, check=True)
    command += [word for op in oracle.Op for word in ("--op", op)] + ["--contract", "options="]
    command += ["--contract", f"mean.dtypes={','.join(FLOATS)}"]
    ours, _ = timed(cli, *command, check=True)
    compare("check numpy, nine ops, against 0.1.0", ours, baseline, "1.5x")


def quick_effort():
    everything = pairs(adapter.contract, among=adapter.ops)
    baseline, _ = timed(lambda: [usual_test(with_numpy(op), op, d) for op, d in everything])
    for jobs in (2, 1):
        ours, _ = timed(cli, "check", "numpy", "--jobs", jobs, "--effort", "quick", check=True)
        compare(f"check numpy --effort quick --jobs {jobs}", ours, baseline, "2x")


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
    judging()
    default_effort()
    quick_effort()
    idle_plugin()
