"""Every other interface, on inputs small and large."""

import json
import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import ml_dtypes
import numpy as np
from hypothesis import HealthCheck, given, settings

import oracle
from oracle import Op, strategies
from oracle.adapters import BUILT_IN
from oracle.adapters.numpy import adapter

from ..support import ROOT, cli, python, write
from .measure import best, duration, row, timed

EXAMPLES = ROOT / "docs/examples"


def judging(op, x, axis):
    arguments = adapter.reduce(oracle.Case(op, x, axis)), op, x, axis
    return lambda: oracle.assert_reduction(*arguments, contract=adapter.contract)


def shapes(options):
    """assert_reduction on 10^6 elements: ADD, and the slowest other op."""
    near_one = np.random.default_rng(0).uniform(0.999, 1.001, 10**6)
    x = near_one.astype(np.float32)
    inputs = {
        "float32 vector": (x, None),
        "float64 vector": (near_one, None),
        "bfloat16, 1000 x 1000": (x.astype(ml_dtypes.bfloat16).reshape(1000, -1), 1),
        "outer axis, 1000 x 1000": (x.reshape(1000, -1), 0),
        "middle axis, 100 x 100 x 100": (x.reshape(100, 100, -1), 1),
        "rank 8, every other axis": (x.reshape(5, 5, 5, 5, 5, 5, 8, 8), (0, 2, 4, 6)),
        "rows of 2": (x.reshape(-1, 2), 1),
        "all NaN": (np.full(10**6, np.nan, np.float32), None),
        "10 elements": (x[:10], None),
    }
    row("assert_reduction", "ADD", "slowest op", "", "against ADD")
    for name, (x, axis) in inputs.items():
        times = {op: best(judging(op, x, axis)) for op in Op}
        worst = max(times, key=times.get)
        add = times[Op.ADD]
        row(name, duration(add), duration(times[worst]), worst, f"{times[worst] / add:.1f}x")


def peak_bytes(fn):
    tracemalloc.start()
    fn()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def scaling(options):
    row("assert_reduction, float32", "10^6", "10^7", "MB at 10^6", "MB at 10^7")
    for op, length in ((Op.ADD, -1), (Op.MUL, -1), (Op.LOG_ADD, -1), (Op.MAX, -1), (Op.ADD, 2)):
        draw = np.random.default_rng(0).uniform
        inputs = (draw(0.9999, 1.0001, n).astype(np.float32) for n in (10**6, 10**7))
        calls = [judging(op, x.reshape(1 if length < 0 else -1, length), 1) for x in inputs]
        times = (duration(best(call)) for call in calls)
        sizes = (f"{peak_bytes(call) / 1e6:.1f}" for call in calls)
        row(f"{op}, {'one row' if length < 0 else 'rows of 2'}", *times, *sizes)


def drawing(strategy):
    @settings(
        max_examples=300, database=None, deadline=None, suppress_health_check=list(HealthCheck)
    )
    @given(strategy)
    def draw(case):
        pass

    return timed(draw)[0] / 300


def commands(options):
    def command(what, *arguments):
        seconds, done = timed(cli, *arguments)
        row(what, duration(seconds), f"exit {done.returncode}")

    row("python -c 'import numpy', for scale", duration(best(python, "-c", "import numpy")))
    for size in (100, 10**6):
        write("late.py", f"def sum(x, **k): return x.sum(**k) + (x.size > {size})")
        one = "--dtype", "int64", "-x", "--store", size
        command(f"check and minimise, threshold {size:,}", "check", "late", *one)
        command("replay that case", "replay", "late", *Path(str(size)).iterdir())
    for name, chosen in {
        "all ops": (),
        "one op and dtype": ("--op", "sum", "--dtype", "float32"),
    }.items():
        command(f"export, {name}", "export", name, *chosen)
        python(EXAMPLES / "vectors_reader.py", name, check=True)
        size = sum(path.stat().st_size for path in Path(name, "inputs").iterdir())
        command(f"verify those {size / 1e6:.0f} MB", "verify", name)
    for example in sorted(EXAMPLES.glob("pass_*.py")):
        command(f"rewrite, {example.name}", "rewrite", f"{example}:rewrite")
    x = np.random.default_rng(0).uniform(0.5, 2, 10**4)
    for op in (Op.ADD, Op.LOG_ADD, Op.MUL):
        row(
            f"oracle.gradient, {op}, 10^4 float64",
            duration(best(oracle.gradient, op, x, 1.0, repeats=1)),
        )
    row("one draw of strategies.cases()", duration(drawing(strategies.cases())))
    row("one draw of strategies.large_cases()", duration(drawing(strategies.large_cases())))


def libraries(options):
    row("check, 2 jobs", "time", "cases", "findings", "MB a worker")
    for name in [*BUILT_IN, "array_api_strict", "torch --gradients"]:
        report = Path(f"{name}.json")
        command = [sys.executable, "-m", "oracle", "check", *name.split(), "--jobs", "2"]
        command += ["--seed", "0", "--json", report, "--store", f"{name} findings"]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        seconds, (_, _, usage) = timed(os.wait4, process.pid, 0)
        if report.exists():  # or else the library is not installed
            found = json.loads(report.read_text())
            counts = f"{found['cases']:,}", len(found["findings"]), usage.ru_maxrss // 1024
            row(name, duration(seconds), *counts)
