"""The worked example of a C kernel: right as it stands, and caught with each of its mistakes."""

import json
import shutil
import signal

import numpy as np
import pytest

import oracle
from tests.support import ROOT, cli, python

pytestmark = pytest.mark.skipif(not shutil.which("gcc"), reason="the example is built with gcc")

EXAMPLE = ROOT / "docs" / "examples" / "c_kernel.py"


def test_the_right_build_passes():
    report = oracle.check(EXAMPLE, seed=0)
    assert report.ok, str(report)
    assert [(r.check.op, r.status) for r in report.results] == [
        ("ADD", "passed"),
        ("MAX", "passed"),
    ]


def test_the_poison_exposes_a_read_past_the_end():
    (finding,) = oracle.check(f"{EXAMPLE}:reads_past_end", ops="sum", seed=0).findings
    assert (finding.kind, finding.case.x.shape) == ("value", (9,))
    assert np.isnan(finding.actual) and np.isfinite(finding.case.x).all()
    assert "9 elements (8 and 16 pass)" in finding.needs
    assert "reads memory outside the array" in finding.looks

    assert "AssertionError: nan" in python("-c", finding.reproducer).stderr
    assert python("-c", finding.reproducer.replace("reads_past_end", "adapter")).returncode == 0


def test_a_dropped_nan_is_named():
    (finding,) = oracle.check(f"{EXAMPLE}:drops_nan", ops="max", seed=0, effort="quick").findings
    assert finding.case.x.size == 1
    assert finding.looks == "as if NaN is ignored"
    assert "MAX.nan=ignore" in finding.declare


@pytest.mark.slow
def test_a_segfault_is_minimised_and_the_other_op_still_checked(tmp_path):
    options = "--seed", 0, "--effort", "quick", "--jobs", 1, "--json", "report.json"
    run = cli("check", f"{EXAMPLE}:segfaults", *options)
    assert run.returncode == 1, run.stderr
    report = json.loads((tmp_path / "report.json").read_text())
    (finding,) = report["findings"]
    assert (finding["op"], finding["kind"]) == ("ADD", "crashed")
    assert "SIGSEGV" in finding["actual"]
    assert "4097 or more elements (4096 pass)" in finding["needs"]
    assert [result["status"] for result in report["results"]] == ["failed", "passed"]
    assert python("-c", finding["reproducer"]).returncode == -signal.SIGSEGV
