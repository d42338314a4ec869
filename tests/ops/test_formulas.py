"""Formulas: what they take and refuse, their exact values, and what is found with them."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings

import oracle
from oracle import Contract, UsageError
from tests.support import cli, error_of, only, python, write

QUICK = {"dtypes": "float32", "effort": "quick", "seed": 0}


@oracle.formula(weight="column", params={"eps": [0.5]})
def scaled_rms(x, weight, eps=1e-6):
    return x / np.sqrt(np.mean(x * x, axis=-1, keepdims=True) + eps) * weight


@oracle.formula(target="label")
def cross_entropy(logits, target):
    log_p = oracle.Op.LOG_SOFTMAX(logits)
    return -np.take_along_axis(log_p, target[..., None], -1)[..., 0]


@oracle.formula(mask="mask")
def masked_softmax(x, mask, axis=-1):
    return oracle.Op.SOFTMAX(np.where(mask, x, -np.inf), axis)


@oracle.formula(params={"groups": [2]})
def group_norm(x, groups=4):
    g = x.reshape(*x.shape[:-1], groups, -1)
    return ((g - g.mean(-1, keepdims=True)) / np.sqrt(g.var(-1, keepdims=True) + 1e-5)).reshape(
        x.shape
    )


@oracle.formula(out="row")
def accumulate(x, out, scale=0.3):
    return out + scale * x.sum(-1)


@oracle.formula
def batch_centred(x):
    return x - x.mean()


@oracle.formula
def huber(x, y, axis=None, keepdims=False):
    gap = abs(x - y)
    return np.sum(np.where(gap < 1, 0.5 * gap**2, gap - 0.5), axis, keepdims=keepdims)


@oracle.formula
def capped_scan(x, axis=-1):
    return np.tanh(np.cumsum(np.clip(x, -2, 2), axis) / 8) + np.log1p(np.exp2(-abs(x)))


OWN = [scaled_rms, cross_entropy, masked_softmax, group_norm, accumulate, batch_centred, huber]
OWN.append(capped_scan)


@pytest.mark.parametrize("formula", OWN)
@pytest.mark.sampled(2)
def test_a_formula_passes_as_its_own_kernel(formula):
    report = oracle.check(
        {formula: formula.__wrapped__}, **QUICK | {"dtypes": ["float32", "float64"]}
    )
    assert report.ok, report
    assert all(each.cases > 100 and each.undecided_share < 0.3 for each in report.results), report


@pytest.mark.parametrize("formula", OWN)
def test_a_kernel_that_is_a_little_off_is_caught(formula):
    def kernel(x, *operands, **keywords):
        return formula(x, *operands, **keywords) * np.float32(1.001)

    finding = only(oracle.check({formula: kernel}, fail_fast=True, **QUICK).findings)
    assert finding.case.x.size <= 8
    assert isinstance(error_of(finding.reproducer, {formula: kernel}), AssertionError)


@pytest.mark.parametrize("formula", OWN)
def test_the_exact_value_is_what_numpy_nearly_gives(formula):
    @settings(max_examples=15)
    @given(oracle.strategies.cases(formula, "float64", contract=Contract(values=(-3, 3))))
    def check(case):
        how = {"axis": case.axis} if formula.form.passes_axis else {}
        how |= {"keepdims": True} if case.keepdims else {}
        with np.errstate(all="ignore"):
            plain = formula(case.x, **how, **case.arguments)
        exact = oracle.reduce(formula, case.x, **how, **case.arguments)
        np.testing.assert_allclose(exact, plain, 1e-9, 1e-9, strict=True)

    check()


@pytest.mark.parametrize(
    ("op", "x", "arguments", "want"),
    [
        ("var", np.float32([2281.5, 2281.25]), {"ddof": 1}, 0.03125),
        ("var", [1, 2, 3, 4, 5], {"ddof": 6}, math.inf),
        ("var", [1, 3], {"correction": 1}, 2),
        ("var", [0.1] * 3, {}, 0),
        ("nanvar", [0.1, math.nan, 0.1], {}, 0),
        ("std", [1, math.nan, 3], {"nan": "ignore"}, 1),
        ("l2_norm", [3e200, 4e200], {}, math.hypot(3e200, 4e200)),
        ("l1_norm", [[1, -2], [3, -4]], {"axis": 0}, [4, 6]),
        ("softmax", [1e308, 1e308, -math.inf], {}, [0.5, 0.5, 0]),
        ("log_softmax", [0, -200], {}, [-math.exp(-200), -200]),
        ("rms_norm", [3, -3], {"eps": 7, "weight": [2, 0.5]}, [1.5, -0.375]),
        ("layer_norm", [1, 3], {"eps": 0, "bias": [0, 10]}, [-1, 11]),
        ("vecdot", [1e16, 1, -1e16], {"y": [1, 1, 1]}, 1),
    ],
)
def test_the_true_result(op, x, arguments, want):
    np.testing.assert_array_equal(oracle.reduce(op, x, **arguments), want)


@pytest.mark.parametrize(
    ("body", "named"),
    [
        (lambda x: np.sin(x), "np.sin"),
        (lambda x: np.sort(x), "np.sort"),
        (lambda x: x @ x.T, "np.matmul"),
        (lambda x: x.round(), ".round"),
        (lambda x: np.asarray(x) * 2, "plain floats"),
        (lambda x: x / math.sqrt(x.sum()), "Python numbers"),
        (lambda x: x if x.max() > 0 else -x, "in `if`"),
        (lambda x: x[x > 0], "as an index"),
        (lambda x: x.astype(int), "astype"),
        (lambda x: np.cumsum(x, -1, out=np.empty(x.shape)), "np.cumsum with these arguments"),
    ],
)
def test_a_call_with_no_rule_is_refused_at_once_with_its_line(body, named):
    with pytest.raises(UsageError, match="a formula cannot use") as caught:
        oracle.formula(body)
    assert named in str(caught.value)
    assert f"test_formulas.py, line {body.__code__.co_firstlineno}" in str(caught.value)


@pytest.mark.parametrize(
    ("define", "said"),
    [
        (lambda: oracle.formula(w="columns")(lambda x, w: x * w), "unknown role 'columns'"),
        (lambda: oracle.formula(v="column")(lambda x, w: x * w), "unknown argument.*'v'"),
        (lambda: oracle.formula(lambda x: (x, x)), "must return one array, not a tuple"),
        (lambda: oracle.formula(lambda x, *more: x), "must name each argument"),
        (lambda: oracle.formula(params={"k": 3})(lambda x, k=1: x), "must be a list"),
        (lambda: oracle.reduce(scaled_rms, np.ones((2, 3)), weight=[1, 2]), "must have shape"),
        (lambda: oracle.reduce(scaled_rms, np.ones((2, 3))), "needs the argument weight"),
        (lambda: oracle.reduce(cross_entropy, np.ones((1, 3)), target=[3]), "target holds 3"),
        (lambda: oracle.reduce(group_norm, np.ones(6)), r"does not take shape \(6,\)"),
        (lambda: oracle.reduce("rms_norm", np.ones((2, 2)), 0, weight=[1, 2]), "the last axis"),
    ],
)
def test_a_mistake_is_named(define, said):
    with pytest.raises(UsageError, match=said):
        define()


def test_a_formula_with_a_built_in_name_leaves_the_built_in_alone():
    @oracle.formula
    def softmax(x):
        return 2 * x

    assert oracle.reduce(softmax, [1.0]) == 2
    assert oracle.reduce("softmax", [1.0]) == 1
    assert oracle.Op("own_softmax") is softmax


def test_a_comparison_that_rounding_can_turn_keeps_both_branches():
    @oracle.formula
    def above_a_tenth(x):
        return np.where(x * 0.1 > 0.3, x, 0).sum(-1)

    for got in (0, 3):
        with pytest.warns(oracle.UndecidedWarning):
            oracle.assert_reduction(np.float32(got), above_a_tenth, np.float32([3]))
    with pytest.raises(AssertionError):
        oracle.assert_reduction(np.float32(0), above_a_tenth, np.float32([4]))


@pytest.mark.parametrize(("length", "error"), [(4096, 5e-4), (4096, 5e-5), (50_257, 2e-4)])
def test_assert_reduction_is_sharp_on_an_rms_norm(length, error):
    x = np.random.default_rng(0).standard_normal((2, length)).astype(np.float32)
    in_turn = np.cumsum(x * x, 1)[:, -1:] / np.float32(length)
    for got in oracle.Op.RMS_NORM(x), x / np.sqrt(in_turn + np.float32(1e-6)):
        oracle.assert_reduction(got, "rms_norm", x)
    with pytest.raises(AssertionError):
        oracle.assert_reduction(oracle.Op.RMS_NORM(x) * np.float32(1 + error), "rms_norm", x)


def test_a_finding_names_the_operand_and_the_param_that_it_needs():
    def strides_ignored(x, weight, eps):
        packed = np.lib.stride_tricks.as_strided(weight, strides=(weight.itemsize,))
        return scaled_rms(x, packed if weight.strides[0] > 0 else weight, eps)

    def eps_ignored(x, weight, eps):
        return scaled_rms(x, weight)

    def diagnosis(kernel):
        return only(oracle.check({scaled_rms: kernel}, fail_fast=True, **QUICK).findings).diagnosis

    assert "weight with strides" in diagnosis(strides_ignored)
    assert "eps=0.5 (1e-06 passes)" in diagnosis(eps_ignored)
    assert "as if eps is ignored" in diagnosis(eps_ignored)


def test_an_option_with_no_default_is_always_passed():
    def rms_norm(x, w, eps):
        return scaled_rms(x, w, eps)

    assert oracle.check({"rms_norm": rms_norm}, **QUICK)


@pytest.mark.parametrize(
    ("op", "dtype", "kernel", "setting"),
    [
        (
            "var",
            "float32",
            lambda x, axis: np.mean(x * x, axis) - np.mean(x, axis) ** 2,
            {"variance": "one-pass"},
        ),
        (
            "vecdot",
            "float16",
            lambda x, y, axis: np.sum(x * y, axis, np.float32).astype(x.dtype),
            {"intermediates": "element"},
        ),
    ],
)
def test_a_legal_choice_needs_its_setting(op, dtype, kernel, setting):
    options = QUICK | {"dtypes": dtype}
    finding = oracle.check({op: kernel}, fail_fast=True, **options).findings[0]
    assert next(iter(setting)) in finding.declare
    assert oracle.check({op: kernel}, contract=setting, **options)


@pytest.mark.parametrize("op", ["softmax", "log_softmax", "rms_norm", "layer_norm"])
def test_a_backward_formula_is_the_slope_of_the_forward_one(op):
    x, upstream = np.random.default_rng(0).standard_normal((2, 2, 5))
    arguments = {"weight": np.linspace(1, 2, 5)} if "norm" in op else {}

    def loss(t):
        return np.sum(upstream * oracle.Op(op)(t, **arguments))

    steps = 1e-6 * np.eye(10).reshape(10, 2, 5)
    slopes = np.reshape([(loss(x + step) - loss(x - step)) / 2e-6 for step in steps], x.shape)
    np.testing.assert_allclose(oracle.gradient(op, x, upstream, **arguments), slopes, atol=1e-7)


@pytest.mark.slow
def test_a_row_whose_bits_depend_on_the_batch():
    """https://github.com/vllm-project/vllm/pull/48391"""

    def rms_norm(x, weight, eps):
        lanes, squares = (1024 if x.size < 256 * x.shape[-1] else 256), x * x
        padded = np.pad(squares, [(0, 0)] * (x.ndim - 1) + [(0, -x.shape[-1] % lanes)])
        total = padded.reshape(*x.shape[:-1], padded.shape[-1] // lanes, lanes).sum(-2).sum(-1)
        return x / np.sqrt(total[..., None] / x.shape[-1] + eps) * weight

    contract = {"reproducible": "batches", "ranks": [2], "layouts": "contiguous"}
    report = oracle.check({"rms_norm": rms_norm}, contract=contract, fail_fast=True, **QUICK)
    finding = only(report.findings)
    assert "between a batch of 255 and one of 256" in finding.looks
    assert isinstance(error_of(finding.reproducer, {"rms_norm": rms_norm}), AssertionError)


@pytest.mark.slow
def test_the_command_line_and_its_files():
    write(
        "fused.py",
        """
        import numpy as np
        import oracle

        @oracle.formula(weight="column")
        def weighted(x, weight):
            return (x * weight).sum(-1)

        table = {weighted: lambda x, weight: (x * weight)[..., :100].sum(-1)}
        """,
    )
    done = cli("check", "fused.py:table", "--dtype", "float32", "--json", "report.json")
    assert done.returncode == 1, done.stderr
    finding = json.loads(Path("report.json").read_text())["findings"][0]
    assert finding["case"].startswith("float32[101]")
    assert "AssertionError" in python("-c", finding["reproducer"]).stderr
    saved = json.loads(Path(finding["case_file"]).read_text())
    assert (saved["op"], list(saved["operands"])) == ("weighted", ["weight"])
    assert cli("replay", "fused.py:table", finding["case_file"]).returncode == 1
    assert "unknown op 'weighted'" in cli("replay", "numpy", finding["case_file"]).stderr
    done = cli(
        "export", "v", "--op", "fused.py:weighted", "--dtype", "float32", "--effort", "quick"
    )
    assert done.returncode == 0 and "def " not in Path("v/manifest.json").read_text()


@pytest.mark.parametrize("op", ["var", "std"])
@pytest.mark.parametrize("wrong", [0, np.inf])
def test_the_variance_of_no_terms_is_nan(op, wrong):
    x = np.zeros((3, 0), np.float32)
    oracle.assert_reduction(np.full(3, np.nan, np.float32), op, x, axis=-1)
    with pytest.raises(AssertionError):
        oracle.assert_reduction(np.full(3, wrong, np.float32), op, x, axis=-1)


@pytest.mark.filterwarnings("error")
def test_a_dot_product_that_cancels_is_decided():
    x, y = np.float32([0.1, 0.3, 0.7]), np.float32([0.3, 0.6, -0.3])
    oracle.assert_reduction(np.vecdot(x, y), "vecdot", x, -1, y=y)
    with pytest.raises(AssertionError):
        oracle.assert_reduction(np.float32(1e-5), "vecdot", x, -1, y=y)
    x, y = np.random.default_rng(0).standard_normal((2, 1000, 2)).astype(np.float32)
    y[:, 1] = -x[:, 0] * y[:, 0] / x[:, 1]
    oracle.assert_reduction(np.vecdot(x, y), "vecdot", x, -1, y=y)
