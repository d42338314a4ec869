"""The worked example in Triton: its right kernels pass, and its faulty twins are caught.

Each test starts a process, since the example may set TRITON_INTERPRET for the one it runs in.
"""

import json
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.support import ROOT, cli, python

pytestmark = pytest.mark.skipif(
    not (find_spec("triton") and find_spec("torch")), reason="the example needs triton and torch"
)

EXAMPLE = ROOT / "docs" / "examples" / "triton_kernels.py"

USUAL_TEST = f"""
import runpy
import numpy as np
import torch

example = runpy.run_path({str(EXAMPLE)!r})
torch.manual_seed(0)
x, weight = (torch.randn(*shape).half().to(example["DEVICE"]) for shape in [(4, 1024), (1024,)])
wide = x.float()
rms = (wide.square().mean(1, keepdim=True) + 1e-6).sqrt()
for got, want in [
    (example["softmax"](x, faulty=True), wide.softmax(1)),
    (example["rms_norm"](x, weight, 1e-6, faulty=True), wide / rms * weight),
]:
    np.testing.assert_allclose(got.cpu(), want.cpu(), rtol=1e-3, atol=1e-5)
"""


def check(target):
    # The interpreter runs one row after another. Few rows bound the work, where a budget would
    # make the cases depend on the machine's speed.
    options = "--seed", 0, "--effort", "quick", "--jobs", 1, "--contract", "outputs=1:4"
    run = cli("check", f"{EXAMPLE}:{target}", *options, "--json", "report.json")
    assert run.returncode in (0, 1), run.stderr
    report = json.loads(Path("report.json").read_text())
    return run, report, {(r["op"], r["dtype"]): r["status"] for r in report["results"]}


def test_the_twins_pass_a_usual_test():
    run = python("-c", USUAL_TEST)
    assert run.returncode == 0, run.stderr


@pytest.mark.slow
def test_the_right_kernels_pass():
    run, _, statuses = check("right")
    assert run.returncode == 0, run.stdout
    assert list(statuses.values()) == ["passed"] * 4


@pytest.mark.slow
def test_both_twins_are_caught():
    run, report, statuses = check("faulty")
    assert run.returncode == 1
    assert statuses == {
        ("SOFTMAX", "float16"): "failed",
        ("SOFTMAX", "float32"): "failed",
        ("RMS_NORM", "float16"): "failed",
        ("RMS_NORM", "float32"): "passed",
    }
    assert {finding["kind"] for finding in report["findings"]} == {"value"}

    reproducer = next(f["reproducer"] for f in report["findings"] if f["op"] == "RMS_NORM")
    assert "AssertionError" in python("-c", reproducer).stderr
    assert python("-c", reproducer.replace(".faulty", ".right")).returncode == 0
