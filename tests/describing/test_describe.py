"""`describe` says what a target does, and the target passes a check under that contract."""

import json
from operator import attrgetter
from pathlib import Path

import numpy as np
import pytest

import oracle
from tests.diagnose.test_findings import by_rows
from tests.search.test_promises import blocked, pairwise, sequential, truncating_tree
from tests.support import cli, python, write
from tests.zoo import CORRECT, kit


def described(op, function, dtype="float32"):
    """The settings, after a check on other cases has passed under the contract as it is printed."""
    description = oracle.describe({op: function}, dtypes=dtype, seed=0)
    pasted = {"oracle": oracle}
    exec(str(description).rpartition("\n\n")[2], pasted)
    report = oracle.check({op: function}, contract=pasted["contract"], seed=1)
    assert report.ok, f"{description}\n{report}"
    return description[op, dtype].settings


def test_numpys_sum():
    settings = described("sum", np.sum)
    assert (settings["accumulator"], settings["reproducible"]) == ("default", "runs")
    assert 16 <= settings["depth"].full <= 64 and settings["depth"].other is None


def only_rows(x, axis):
    assert x.ndim == 2 and axis in (1, -1) and x.flags.c_contiguous and x.flags.aligned
    return x.max(1)


@pytest.mark.parametrize(
    ("op", "dtype", "function", "expected"),
    [
        ("sum", "float32", by_rows(pairwise), {"reproducible": "batches", "rounding": "nearest"}),
        ("sum", "float32", by_rows(truncating_tree), {"rounding": "faithful"}),
        ("sum", "float32", by_rows(sequential), {"depth": None}),
        (
            "sum",
            "float32",
            by_rows(lambda rows: blocked(rows, 4096 if len(rows) < 256 else 256)),
            {"reproducible": "runs"},
        ),
        (
            "sum",
            "float32",
            by_rows(lambda rows: rows.sum(1, np.float64).astype(np.float32)),
            {"accumulator": "float64"},
        ),
        (
            "sum",
            "float32",
            by_rows(lambda rows: kit.flush_subnormals(pairwise(kit.flush_subnormals(rows)))),
            {"subnormals": "flush", "accumulator": "default"},
        ),
        ("sum", "float16", np.sum, {"accumulator": "native"}),
        ("mean", "float16", np.mean, {"accumulator": "default", "subnormals": "keep"}),
        ("sum", "int8", lambda x, **k: x.sum(dtype=np.int32, **k), {"result_dtype": "int32"}),
        (
            "max",
            "float32",
            lambda x, **k: np.fmax.reduce(x, **k),
            {"nan": "ignore", "empty": "raise"},
        ),
        ("max", "int8", lambda x, **k: x.max(initial=-128, **k), {"empty": "identity"}),
        ("max", "int8", only_rows, {"axes": "last", "ranks": (2,), "layouts": "contiguous"}),
    ],
)
@pytest.mark.sampled(3)
def test_what_a_kernel_does_is_found(op, dtype, function, expected):
    settings = described(op, function, dtype)
    assert {key: settings[key] for key in expected} == expected


@pytest.mark.parametrize("specimen", CORRECT[::14], ids=attrgetter("name"))
@pytest.mark.sampled(7)
def test_a_correct_implementation_passes_under_its_description(specimen):
    assert described(specimen.op, specimen.build(7), specimen.dtypes[-1])


def test_a_real_fault_is_left_to_check():
    target = {"sum": by_rows(lambda rows: pairwise(rows[:, :-1] if rows.shape[1] > 700 else rows))}
    description = oracle.describe(target, dtypes="float32", seed=0)
    assert description["sum", "float32"].accumulator == "float32"
    assert "some failures fit no contract" in str(description)
    assert oracle.check(target, contract=description.contract, effort="quick").findings


MODULE = """
    import os
    import numpy as np

    def sum(x, axis=None, keepdims=False):
        if x.dtype == np.uint8:
            os.abort()
        assert x.dtype == np.float32
        return np.sum(x, axis, keepdims=keepdims)
"""


def test_the_command_survives_a_crash_and_writes_json_and_a_plot():
    pytest.importorskip("matplotlib")
    write("mine.py", MODULE)
    dtypes = "--dtype", "int8", "--dtype", "uint8", "--dtype", "float32"
    done = cli("describe", "mine", *dtypes, "--json", "out.json", "--plot", "errors.png")
    assert (done.returncode, done.stderr) == (0, "")
    assert "dtypes=['float32']" in done.stdout and "killed by SIGABRT" in done.stdout
    report = json.loads(Path("out.json").read_text())
    assert eval(report["contract"]).rules("sum", "float32").depth.full
    assert max(report["behaviours"][2]["errors"]["other"].values()) > 500_000
    assert Path("errors.png").read_bytes().startswith(b"\x89PNG")


def test_a_plot_that_cannot_be_drawn_is_refused_before_the_run():
    script = "import sys; sys.modules['matplotlib'] = None; from oracle.cli import main\n"
    done = python("-c", script + "sys.exit(main(['describe', 'absent', '--plot', 'a.png']))")
    assert done.returncode == 2 and "extra [plot]" in done.stderr
    pytest.importorskip("matplotlib")
    assert "must be one of" in cli("describe", "absent", "--plot", "a.txt").stderr
