"""A time budget. The clock is one that the target advances, so no test waits or times itself."""

import json
import time
from pathlib import Path

import numpy as np
import pytest

import oracle
from tests.support import cli, python, write


class Slow:
    ops, contract = ("sum", "max"), oracle.Contract()

    def __init__(self, monkeypatch, per_call, per_row, per_element, faulty=False):
        self.now, self.longest, self.faulty = 0.0, 0.0, faulty
        self.costs = np.array([per_call, per_row, per_element])
        monkeypatch.setattr(time, "monotonic", lambda: self.now)

    def reduce(self, case):
        seconds = self.costs @ [1, case.outputs, case.x.size]
        self.now, self.longest = self.now + seconds, max(self.longest, seconds)
        y = getattr(np, case.op.names[0])(case.x, case.axis, keepdims=case.keepdims)
        return np.zeros_like(y) if self.faulty and case.length > 50 else y


COSTS = [(0.5, 0, 0), (0.05, 0.02, 0), (0.001, 0, 1e-3)]


@pytest.mark.parametrize("costs", COSTS)
def test_every_check_gets_its_share_and_the_run_ends_in_time(costs, monkeypatch):
    target = Slow(monkeypatch, *costs)
    report = oracle.check(target, dtypes=["int8", "float32"], budget=60, seed=0)
    assert report.ok
    assert 48 <= target.now <= 60
    cases = [each.cases for each in report.results]
    assert min(cases) > max(cases) / 3 > 5
    assert 0 < report.plan_run < 0.9
    assert f"about {report.plan_run:.0%} of the plan" in str(report)


@pytest.mark.parametrize("costs", COSTS)
def test_minimising_is_within_the_budget(costs, monkeypatch):
    target = Slow(monkeypatch, *costs, faulty=True)
    report = oracle.check(target, ops="sum", dtypes=["int8", "float32"], budget=90, seed=0)
    assert [each.status for each in report.results] == ["failed"] * 2
    assert target.now <= 1.1 * 90


def test_a_budget_that_is_enough_runs_the_whole_plan(monkeypatch):
    options = {"ops": "sum", "dtypes": "int8", "seed": 0, "effort": "quick"}
    whole = oracle.check(Slow(monkeypatch, 0, 0, 0), **options)
    report = oracle.check(Slow(monkeypatch, 1e-3, 0, 0), budget=600, **options)
    assert (report.plan_run, report.cases) == (1, whole.cases + 4)  # which time longer rows


def test_a_check_that_got_no_time_is_no_pass(monkeypatch):
    report = oracle.check(Slow(monkeypatch, 5, 0, 0), dtypes="int8", budget=2)
    assert not report.ok
    assert "the budget ran out" in str(report)


@pytest.mark.parametrize("budget", [0, -1, float("nan"), "60", True])
def test_a_bad_budget(budget):
    with pytest.raises(oracle.UsageError, match="positive number of seconds"):
        oracle.check({"sum": np.sum}, budget=budget)


SLOW = """
    import time
    def sum(x, axis=None, keepdims=False):
        time.sleep({})
        y = x.sum(axis, keepdims=keepdims)
        return y + (x.dtype == "int16" and x.size > 5)
"""


@pytest.mark.slow
def test_a_slow_target_has_not_hung_and_a_log_shows_progress():
    write("slow.py", SLOW.format("0.02 + 1e-3 * x.size"))
    options = "--dtype", "int16", "--dtype", "int32", "--jobs", "1", "--json", "r.json"
    done = cli("check", "slow.py", *options, "--budget", "8", "--timeout", "2")
    report = json.loads(Path("r.json").read_text())
    assert {each["kind"] for each in report["findings"]} == {"value"}
    assert report["results"][1]["status"] == "passed" and report["plan_run"] < 1
    log = done.stdout.partition("ok: passed")[0]
    assert "s] FAIL ADD int16: wrong value" in log and " of 2 checks done" in log


def test_a_call_that_outlasts_the_budget_is_neither_a_hang_nor_a_pass():
    write("stuck.py", SLOW.format("600 * (x.size == 3)"))
    done = cli("check", "stuck.py", "--dtype", "int32", "--budget", "4")
    assert done.returncode == 2 and "the budget ran out during a call" in done.stderr


def test_a_budget_in_pytest():
    write("slow.py", SLOW.format("0.01 + 1e-3 * x.size"))
    done = python("-m", "pytest", "--oracle", "slow.py", "--oracle-budget", "1", "-k", "uint")
    assert "4 passed" in done.stdout and "the budget ended the search" in done.stdout
