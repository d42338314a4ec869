"""Right code passes, and what a finding advises is true."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import oracle
from oracle import Case, Contract
from tests.diagnose.test_findings import by_rows
from tests.support import cli, only, python, write

QUICK = {"effort": "quick", "seed": 0}
FLOAT32 = {"dtypes": "float32", **QUICK}


def running_mean(rows):
    mean = np.zeros(len(rows), rows.dtype)
    for count, column in enumerate(rows.T, 1):
        mean += (column - mean) / rows.dtype.type(count)
    return mean


def rescaled_mean(rows):
    mean = np.zeros(len(rows), rows.dtype)
    for count, column in enumerate(rows.T, 1):
        share = 1 / rows.dtype.type(count)
        mean = mean * (1 - share) + column * share
    return mean


@pytest.mark.parametrize("mean", [running_mean, rescaled_mean])
@pytest.mark.parametrize("length", [3, 56, 300, 5000, 60_000])
def test_a_running_mean_may_round_on_zeros(mean, length):
    x = np.zeros((64, length), np.float32)
    x[:, 0] = [3, *np.random.default_rng(0).uniform(1, 2, 63)]
    rules = Contract().rules("mean", "float32")
    assert oracle.judge.judge(Case("mean", x, 1), mean(x), rules).failure is None


def scaled_squares(rows):
    """Each term is divided by the largest before it is squared."""
    scale = np.abs(rows).max(1, initial=0)
    usable = np.isfinite(scale) & (scale > 0)
    scale = np.where(usable, scale, 1).astype(rows.dtype)
    return np.sum((rows / scale[:, None]) ** 2, 1) * scale * scale


def allowed_by_its_advice(target, **options):
    """The first finding's setting, after making sure that the target passes under it."""
    finding = oracle.check(target, **options).findings[0]
    setting = finding.declare.partition("--contract ")[2]
    contract = Contract().with_settings([setting])
    report = oracle.check(target, contract=contract, **options | {"seed": 1})
    assert report.ok, report
    return setting


def test_a_contract_can_allow_scaled_squares():
    target = {"sum_of_squares": by_rows(scaled_squares)}
    assert allowed_by_its_advice(target, **FLOAT32) == "SQUARE_ADD.squares=scaled"
    wrong = {"sum_of_squares": by_rows(lambda rows: scaled_squares(rows[:, :64]))}
    assert oracle.check(wrong, contract={"squares": "scaled"}, **FLOAT32).findings


def test_a_function_with_no_axis_may_reduce_the_last():
    assert oracle.check({"sum": lambda x: x.sum(-1)}, contract=Contract(axes="last"), **FLOAT32)


class Lazy:
    def __init__(self, compute):
        self.compute = compute

    def __array__(self, dtype=None, copy=None):
        return np.asarray(self.compute())


def test_an_error_on_conversion_is_judged_as_a_raise():
    assert oracle.check({"max": lambda x, **k: Lazy(lambda: x.max(**k))}, **FLOAT32)
    broken = {"max": lambda x, **k: Lazy(lambda: x.max(**k) if x.size < 9 else 1 / 0)}
    finding = only(oracle.check(broken, **FLOAT32).findings)
    assert finding.kind == "raised"
    with pytest.raises(ZeroDivisionError):
        exec(finding.reproducer, {"target": broken})


def test_a_list_need_not_show_the_axes_after_an_empty_one():
    assert oracle.check({"sum": lambda x, **k: np.sum(x, **k).tolist()}, dtypes="int8", seed=0)
    with pytest.raises(AssertionError, match="wrong shape"):
        oracle.assert_reduction([], "sum", np.zeros((3, 0, 2)), axis=2)


@pytest.mark.parametrize("op", ["sum", "prod", "min", "all", "any", "mean"])
def test_none_for_an_empty_input_can_be_allowed(op):
    target = {op: lambda x, **k: getattr(np, op)(x, **k) if x.size else None}
    assert allowed_by_its_advice(target, **FLOAT32).endswith(".empty=unspecified")


def exact_sum(x, **arguments):
    return np.asarray(np.sum(x.astype(object), **arguments), object)


def checked_sum(x, **arguments):
    return np.array(exact_sum(x, **arguments).tolist(), np.int64).reshape(
        np.sum(x, **arguments).shape
    )


def widening_sum(x, **arguments):
    wide = np.sum(x, **arguments)
    return wide.astype(x.dtype) if (wide.astype(x.dtype) == wide).all() else wide


@pytest.mark.parametrize(
    ("total", "dtype", "fields"),
    [
        (checked_sum, "int64", {}),
        (lambda x, **k: exact_sum(x, **k).tolist(), "int64", {}),
        (widening_sum, "int16", {"result_dtype": "same"}),
    ],
)
def test_an_unspecified_overflow_may_raise_or_widen(total, dtype, fields):
    def check(function, **more):
        return oracle.check({"sum": function}, dtypes=dtype, contract=fields | more, **QUICK)

    assert check(total, overflow="unspecified").ok
    assert check(total).findings
    assert check(
        lambda x, **k: total(x[..., :9] if x.ndim else x, **k), overflow="unspecified"
    ).findings


def test_a_key_may_name_several_ops_or_dtypes():
    contract = Contract(
        nan={("min", "max"): "ignore"}, accumulator={("float16", "bfloat16"): "native"}
    )
    assert {contract.rules(op, "float32").nan for op in ("min", "max")} == {"ignore"}
    assert {contract.rules("sum", d).accumulator for d in ("float16", "bfloat16")} == {"native"}


def test_an_amendment_changes_only_what_it_names():
    amendment = {"accumulator": {"prod": "float64"}}
    own, amended = (oracle.adapters.resolve("numpy", each).contract for each in (None, amendment))
    for op in oracle.Op:
        was, now = (each.rules(op, "float16").accumulator for each in (own, amended))
        assert now == ("float64" if op == "MUL" else was)


def test_a_gradient_case_on_a_target_with_no_gradient_is_not_its_fault():
    oracle.save_case(Case("sum", np.float32([1, 2]), upstream=np.float32(1)), "case.json")
    done = cli("replay", "numpy", "case.json")
    assert done.returncode == 2 and "no method gradient" in done.stderr


def test_a_replayed_case_with_nothing_to_decide_passes():
    oracle.save_case(Case("sum", np.zeros((0, 3), np.float32), 1), "case.json")
    assert oracle.replay("numpy", "case.json").ok


def test_a_setting_is_tried_on_new_cases_before_it_is_advised():
    def keeps_a_last_nan(rows):
        largest = np.fmax.reduce(rows, 1)
        return np.where(np.isnan(rows[:, -1]), rows[:, -1], largest)

    target = {"max": by_rows(keeps_a_last_nan)}
    assert allowed_by_its_advice(target, **FLOAT32) == "MAX.nan=unspecified"


def test_advice_for_one_dtype_is_not_given_for_another():
    def total(x, **arguments):
        return np.sum(x, dtype=np.uint32 if x.dtype == np.uint8 else x.dtype, **arguments)

    report = oracle.check({"sum": total}, dtypes=["int32", "uint8"], **QUICK)
    advice = {finding.dtype: finding.declare for finding in report.findings}
    assert advice["int32"].endswith("--contract ADD.int32.result_dtype=same")
    assert advice["uint8"] == ""
    assert str(report).count("FAIL  ADD") == 2


def test_a_few_ulps_do_not_look_like_a_narrow_accumulator():
    def logsumexp(x, **arguments):
        exact = np.logaddexp.reduce(x.astype(np.float64), initial=-np.inf, **arguments)
        return np.where(abs(exact) < 1e30, exact * (1 + 2**-20), exact).astype(x.dtype)

    findings = oracle.check({"logsumexp": logsumexp}, **FLOAT32).findings
    assert findings and not any("accumulator" in each.diagnosis for each in findings)


@pytest.mark.parametrize("where", ["tri.py", "kernels.py"])
@pytest.mark.sampled(2)
def test_the_reproducer_of_an_adapter_in_a_file_runs(where):
    pytest.importorskip("torch")

    def save(kernel):
        files = {"tri.py": "", "kernels.py": ""}
        files[where] = f"def row_sum(t, dim): return {kernel}.sum(dim)\n"
        files["tri.py"] += "from kernels import *; import oracle.adapters.torch as t, oracle\n"
        files["tri.py"] += "rows = oracle.Contract(axes='last', ranks=[2], dtypes=['float32'])\n"
        files["tri.py"] += "adapter = t.TorchAdapter({'sum': row_sum}, contract=rows)"
        for name, text in files.items():
            write(f"src/{name}", text)

    save("t[:, :64]")
    cli("check", "src/tri.py:adapter", "--effort", "quick", "-x", "--json", "out.json")
    reproducer = json.loads(Path("out.json").read_text())["findings"][0]["reproducer"]
    assert re.search(r"AssertionError: 64.0\n$", python("-c", reproducer).stderr)
    save("t")
    assert python("-c", reproducer).returncode == 0


class Compiled:
    """Like a builtin: it has no signature, and takes no keepdims."""

    @property
    def __signature__(self):
        raise ValueError("no signature found")

    def __call__(self, a, axis=None):
        return np.sum(a, axis)


def test_a_function_with_no_signature_is_called_as_its_docstring_says_or_else_explained():
    function = Compiled()
    assert "wrap it: lambda x, axis:" in str(oracle.check({"sum": function}, **FLOAT32))
    function.__doc__ = "total(a, axis=None)\n\nThe sum."
    assert oracle.check({"sum": function}, **FLOAT32).ok


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_mean_that_merges_the_body_into_its_tail(dtype):
    """Chan's update, in the order in which torch's layer_norm has it."""

    def mean(x, axis):
        n = x.shape[1]
        if n <= 8 or not np.isfinite(x).all() or abs(x).max(initial=0) > 1e30:
            return x.mean(1)
        split = (n - 1) // 8 * 8
        body, tail = x[:, :split].mean(1), x[:, split:].mean(1)
        return tail + (body - tail) * x.dtype.type(split / n)

    contract = {"ranks": [2], "axes": "last"}
    report = oracle.check({"mean": mean}, dtypes=dtype, contract=contract, seed=0)
    assert report.ok, report


def test_a_cast_from_float64_to_float16_may_round_twice():
    x = np.array([[32520.0005, 0], [1, 2]])
    for first in (32512, 32528):
        with pytest.warns(oracle.UndecidedWarning, match="1 of 2"):
            oracle.assert_reduction(np.float16([first, 3]), "sum", x, 1, dtype="float16")
    with pytest.raises(AssertionError):
        oracle.assert_reduction(np.float16([32528, 4]), "sum", x, 1, dtype="float16")
