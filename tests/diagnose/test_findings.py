"""Findings are minimal, and their diagnoses say what experiments showed."""

import itertools

import ml_dtypes
import numpy as np
import pytest

import oracle
from oracle.adapters import resolve
from oracle.diagnose.evidence import guess_for
from oracle.diagnose.experiment import Experiment
from oracle.diagnose.guesses import Guess
from oracle.diagnose.minimize import BUDGET
from oracle.diagnose.needs import needs_of
from oracle.judge import Kind
from oracle.run.runner import LocalRunner
from tests.support import error_of, only


def findings(op, fn, dtype="float32", **options):
    found = oracle.check({op: fn}, dtypes=dtype, **{"seed": 1, **options}).findings
    for finding in found:
        error_of(finding.reproducer, {op: fn})
    return found


def rows_of(x, axis):
    case = oracle.Case("sum", x, axis)
    return case.rows()


def by_rows(kernel):
    def reduce(x, axis=None, keepdims=False):
        return kernel(rows_of(x, axis)).reshape(oracle.output_shape(x.shape, axis, keepdims))

    return reduce


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("dtype", ["float32", "int16"])
def test_a_dropped_last_element_is_reported_with_its_threshold(seed, dtype):
    total = by_rows(lambda rows: (rows[:, :-1] if rows.shape[1] > 5000 else rows).sum(1))
    finding = only(findings("sum", total, dtype, seed=seed))
    assert str(finding.case) == f"{dtype}[5001], all {np.dtype(dtype).type(1)}; axis=None"
    assert (finding.actual, finding.accepted.low, finding.accepted.high) == (5000, 5001, 5001)
    assert finding.needs == ("5001 or more elements (5000 pass)", "any layout")
    assert finding.looks == "as if the last element is left out"
    assert not finding.declare


def test_a_dropped_tail_is_not_called_a_threshold():
    total = by_rows(lambda rows: rows[:, : rows.shape[1] // 8 * 8 or 8].sum(1))
    assert only(findings("sum", total)).needs[0] == "9 elements (8 and 16 pass)"


def test_an_ignored_nan_comes_with_the_setting_that_allows_it():
    def largest(x, axis=None, keepdims=False):
        return (np.fmax if x.size >= 4096 else np.maximum).reduce(x, axis, keepdims=keepdims)

    finding = only(findings("max", largest))
    assert str(finding.case) == "float32[4096], all 1.0 except x[0] = nan; axis=None"
    assert finding.looks == "as if NaN is ignored"
    # Smaller inputs keep their NaN, so `nan="ignore"` would fail them.
    assert finding.declare == (
        "Contract(nan={'MAX': 'unspecified'}), or --contract MAX.nan=unspecified"
    )


@pytest.mark.parametrize(
    ("op", "dtype", "fn"),
    [
        ("max", "float32", lambda x, **k: np.fmax.reduce(x, **k)),
        ("sum", "float16", lambda x, **k: np.sum(x, **k)),
        ("sum", "int16", lambda x, **k: np.sum(x, dtype=x.dtype, **k)),
        ("mean", "float32", lambda x, **k: np.mean(x, **k) if x.size else np.sum(x, **k)),
        (
            "sum",
            "int32",
            lambda x, axis, keepdims: np.sum(x, axis if axis != () else None, keepdims=keepdims),
        ),
        ("sum", "int32", lambda x, **k: np.sum(x.ravel("K").reshape(x.shape), **k)),
    ],
)
def test_the_declared_line_makes_the_target_pass(op, dtype, fn):
    declare = findings(op, fn, dtype, fail_fast=True)[0].declare
    python, setting = declare.split(", or --contract ")
    for contract in (
        eval(python, {"Contract": oracle.Contract}),
        oracle.Contract().with_settings([setting]),
    ):
        assert oracle.check({op: fn}, dtypes=dtype, contract=contract, effort="quick").ok


def test_another_starting_value():
    finding = only(findings("min", lambda x, **k: np.min(x, initial=100, **k), "int32"))
    assert finding.case.x.size == 1
    assert finding.looks == "as if it starts from, or pads with, 100"


def test_an_element_counted_twice():
    total = by_rows(lambda rows: rows.sum(1) + rows[:, 300:301].sum(1))
    finding = only(findings("sum", total, "int32"))
    assert finding.case.x.shape == (301,)
    assert finding.looks == "as if the last element is counted twice"


def test_integers_passed_through_floats():
    total = by_rows(lambda rows: rows.astype(np.float64).sum(1).astype(np.int64))
    finding = only(findings("sum", total, "int64"))
    assert finding.case.x.tolist() == [2**53 + 1]
    assert finding.looks == "as if it computes in float64"


PATHS = {
    "last axis": lambda x, axes: axes == (x.ndim - 1,) and x.ndim > 1,
    "outer axis": lambda x, axes: axes == (0,) and x.ndim > 1,
    "fused axes": lambda x, axes: 1 < len(axes) < x.ndim,
    "above 1 MiB": lambda x, axes: x.nbytes > 2**20,
}


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize(
    ("declared", "used", "bits"), [("float64", np.float32, 24), ("float32", ml_dtypes.bfloat16, 8)]
)
def test_a_declared_accumulator_is_verified_on_each_path(path, declared, used, bits):
    dtype = "float32" if declared == "float64" else "bfloat16"

    def total(x, axis=None, keepdims=False):
        narrow = PATHS[path](x, oracle.normalize_axes(axis, x.ndim))
        return x.sum(axis, used if narrow else declared, keepdims=keepdims).astype(x.dtype)

    (finding,) = findings("sum", total, dtype, contract={"accumulator": declared}, fail_fast=True)
    assert f"is {np.dtype(used)} ({bits} bits), not {declared}" in finding.looks


def test_rounding_between_axes():
    def total(x, axis=None, keepdims=False):
        y = x
        for each in oracle.normalize_axes(axis, x.ndim):
            y = y.sum(each, np.float32, keepdims=True).astype(x.dtype)
        return y.reshape(oracle.output_shape(x.shape, axis, keepdims))

    (finding,) = findings("sum", total, "float16", fail_fast=True)
    assert len(finding.case.axes) == 2
    assert "float16 (11 bits)" in finding.looks


def test_the_search_goes_on_past_one_fault():
    def kernel(rows):
        seen = rows[:, :-1] if rows.shape[1] > 700 else rows
        return np.fmax.reduce(seen, 1, initial=0)

    looks = {finding.looks for finding in findings("max", by_rows(kernel))}
    assert looks == {
        "as if it starts from, or pads with, 0.0",
        "as if NaN is ignored",
        "as if the last element is left out",
    }


def test_findings_that_share_a_cause_are_shown_once():
    report = oracle.check({"max": lambda x, **k: np.max(x, initial=0, **k)}, effort="quick")
    assert len(report.findings) == 8
    assert str(report).count("FAIL  MAX") == 1
    assert "MAX float32, int8, int16, int32, int64, float16, bfloat16, float64:" in str(report)


def test_minimising_takes_a_bounded_number_of_calls():
    calls = []

    def scrambled(rows):  # wrong by no rule that shrinking could follow
        calls.append(rows.size)
        return rows.sum(1) + (rows.size > 3000 and hash(rows.tobytes()) % 5 == 0)

    report = oracle.check({"sum": by_rows(scrambled)}, dtypes="int64", seed=1, fail_fast=True)
    assert report.findings
    assert len(calls) - report.cases < BUDGET + 600


def test_without_minimising_the_case_is_left_as_found():
    total = by_rows(lambda rows: (rows[:, :-1] if rows.shape[1] > 5000 else rows).sum(1))
    finding = only(findings("sum", total, minimize=False))
    assert finding.case.length > 5001
    assert not finding.diagnosis


def test_a_layout_is_kept_only_where_it_matters():
    def total(x, **arguments):
        return np.sum(x, **arguments) + any(stride < 0 for stride in x.strides)

    finding = only(findings("sum", total, "int64"))
    assert finding.case.x.strides == (-8,)
    assert "strides (-1,) in elements (a plain array passes)" in finding.needs


def test_a_write_past_the_end_is_a_changed_input():
    def total(x, **arguments):
        if x.ndim == 1 and x.flags.c_contiguous and x.flags.writeable:
            np.lib.stride_tricks.as_strided(x, (x.size + 1,), (x.itemsize,))[-1] = 0
        return np.sum(x, **arguments)

    finding = only(findings("sum", total))
    assert finding.kind == "input changed"
    assert "around x" in finding.actual


def test_an_exit_in_this_process_is_a_finding():
    def leave(x, **arguments):
        if x.size > 40:
            raise SystemExit(0)
        return np.sum(x, **arguments)

    finding = only(oracle.check({"sum": leave}, dtypes="int64", seed=1).findings)
    assert (finding.kind, finding.actual, finding.case.x.size) == ("crashed", "sys.exit(0)", 41)


def test_a_library_that_must_refuse_bad_axes():
    def total(x, axis=None, keepdims=False):
        return np.sum(x, axis % x.ndim if isinstance(axis, int) else axis, keepdims=keepdims)

    assert not findings("sum", total, effort="quick")
    finding = only(findings("sum", total, contract={"bad_axis": "raise"}, effort="quick"))
    assert finding.kind == "did not raise"
    assert not finding.case.in_range


def test_a_failure_that_an_earlier_cause_explains_gets_no_other():
    target = resolve({"mean": lambda x, axis: x.sum(axis) / np.float16(2)})
    rules, case = target.rules("mean", "float16"), oracle.Case("mean", np.float16([32768] * 2))
    experiment = Experiment(LocalRunner(target.adapter), rules, Kind.VALUE, lambda *_: False)
    narrow = Guess("as if it adds in float16", "narrow", changes={"accumulator": "native"})
    with np.errstate(all="ignore"):
        failure = experiment.run(case).verdict.failure
        assert guess_for(case, failure, experiment, [narrow]) is narrow


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_a_sum_that_is_stored_before_it_is_divided_is_not_taken_for_truncation(dtype, seed):
    def mean(rows):
        stored = rows.astype(np.float32).sum(1).astype(rows.dtype)
        return (stored.astype(np.float32) / rows.shape[1]).astype(rows.dtype)

    contract = {"values": (-300, 300), "lengths": range(1, 100)}
    finding = only(findings("mean", by_rows(mean), dtype, seed=seed, contract=contract))
    assert finding.looks == f"as if the sum and the count are rounded to {dtype} before dividing"


@pytest.mark.parametrize("seed", range(3))
def test_a_narrow_accumulator_of_a_mean_is_not_taken_for_a_stored_sum(seed):
    mean = by_rows(lambda rows: rows.cumsum(1)[:, -1] / rows.dtype.type(rows.shape[1]))
    contract = {"values": (-300, 300), "lengths": range(1, 100)}
    finding = only(findings("mean", mean, "float16", seed=seed, contract=contract))
    assert "the accumulator, or a step on the way, is float16" in finding.looks


@pytest.mark.parametrize("seed", range(3))
def test_a_mean_that_adds_in_bfloat16_is_not_said_to_add_in_a_wider_type(seed):
    mean = by_rows(lambda rows: rows.cumsum(1)[:, -1] / rows.dtype.type(rows.shape[1]))
    contract = {"values": (-10, 10), "lengths": range(1, 100)}
    finding = only(findings("mean", mean, "bfloat16", seed=seed, contract=contract, effort="quick"))
    assert "the accumulator, or a step on the way, is bfloat16" in finding.looks


def test_an_infinity_that_any_smaller_number_could_replace_is_not_said_to_be_needed():
    target = resolve({"max": lambda x: x[0]})
    rules = target.rules(oracle.Op.MAX, "float32")
    experiment = Experiment(LocalRunner(target.adapter), rules, Kind.VALUE, lambda *seen: False)
    experiment.budget = BUDGET
    case = oracle.Case("max", np.float32([-np.inf, 1]))
    assert experiment.fails(case) and needs_of(case, experiment) == []


def test_a_race_that_spoils_most_calls_in_different_ways_is_put_down_to_luck():
    errors = itertools.cycle(range(10))

    def total(x):
        return x.sum() + (next(errors) if x.size > 500 else 0)

    finding = only(oracle.check({"sum": total}, dtypes="int8", seed=1, fail_fast=True).findings)
    assert finding.case.x.size == 501 and finding.needs[-1] == "luck: it failed 36 of 40 tries"
