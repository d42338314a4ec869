"""`assert_reduction` on ordinary data: what it refuses, what it accepts, and when it warns."""

import re
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest

import oracle
from oracle import Case, Contract, UndecidedWarning, assert_reduction
from oracle.adapters.numpy import adapter
from oracle.arrays.dtypes import FORMATS, Format, as_dtype
from oracle.judge import judge
from oracle.judge.usual import accumulator, drift, orders
from oracle.judge.usual.short_rows import matches_plain_loop
from oracle.judge.usual.simulation import Batch
from oracle.judge.usual.summation import Summation
from tests.benchmarks import accuracy, accuracy_data, accuracy_kernels
from tests.benchmarks.accuracy import OPS, reference, verdict_on

pytestmark = pytest.mark.filterwarnings(
    "error::oracle.UndecidedWarning", "ignore::RuntimeWarning:tests.benchmarks"
)

USUAL, ANY = Contract(), Contract(order="any")


def normal(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def uniform(seed, *shape):
    return np.random.default_rng(seed).random(shape, np.float32)


def refused(got, op, x, contract=USUAL):
    """For one row, and without waiting for the loops to confirm it."""
    return verdict_on(np.array([got], x.dtype), op, x[None], contract).failure is not None


@pytest.mark.parametrize(
    ("op", "draw", "length", "spoil", "seeds"),
    [
        ("sum", normal, 10**4, lambda x: x.sum() + 0.05, 20),
        ("sum", normal, 10**6, lambda x: x.sum() - 5, 3),
        ("sum", normal, 10**5, lambda x: 0, 5),
        ("sum", uniform, 10**6, lambda x: x.sum() * 1.002, 2),
        ("mean", uniform, 10**6, lambda x: x.mean() * 0.998, 3),
        ("sum", uniform, 8 * 10**6, lambda x: x[:4_400_000].sum(), 1),
        ("sumsq", normal, 10**5, lambda x: x[:-100] @ x[:-100], 3),
        ("logsumexp", normal, 50_257, lambda x: np.logaddexp.reduce(x[:-1105]), 20),
    ],
)
def test_faults_that_hide_in_the_proven_bound_are_refused(op, draw, length, spoil, seeds):
    for seed in range(seeds):
        x = draw(seed, length)
        assert refused(spoil(x), op, x), seed


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("op", OPS)
def test_half_the_proven_bound_is_refused_and_the_message_says_how_to_allow_it(op, dtype):
    x = np.random.default_rng(0).uniform(0.99, 1.01, 20_000).astype(dtype)
    wrong = (reference(op, x[None])[0] * (1 + 5000 * np.finfo(dtype).eps)).astype(dtype)
    with pytest.raises(AssertionError, match=r'(?s)usual orders err by .*Contract\(order="any"\)'):
        assert_reduction(wrong, op, x)
    assert_reduction(wrong, op, x, contract=ANY)
    assert judge(Case(op, x), wrong, USUAL.rules(op, dtype)).failure is None  # as `check` does


def test_a_result_beyond_the_proven_bound_is_not_blamed_on_the_order():
    x = uniform(0, 1000)
    with pytest.raises(AssertionError) as caught:
        assert_reduction(x.sum() + 1, "sum", x)
    assert "order" not in str(caught.value)


def test_a_refusal_names_its_output_among_many():
    x = normal(0, 20_000, 200)
    got = x.cumsum(1)[:, -1]
    got[17_000] += 0.001
    with pytest.raises(AssertionError, match=r"(?s)at \[17000\].*usual orders"):
        assert_reduction(got, "sum", x, 1)


@pytest.mark.parametrize("op", OPS)
def test_what_the_proven_judge_refuses_is_still_refused(op):
    rng = np.random.default_rng(0)
    contract = Contract(accumulator="native")
    for dtype, length in (("bfloat16", 20), ("float16", 40), ("float32", 18)):
        x = accuracy_data.draw(accuracy_data.TUNING, op, length, 3, rng).astype(as_dtype(dtype))
        errors = rng.normal(size=len(x)) * length * FORMATS[dtype].unit
        got = accuracy.rounded(reference(op, x) * (1 + errors), x.dtype)
        usual, _ = accuracy.refused_rows(got, op, x, contract)
        proven, _ = accuracy.refused_rows(got, op, x, contract.replace(order="any"))
        assert proven and set(proven) <= set(usual)


def test_no_usual_order_overflows_on_ordinary_factors():
    x = np.random.default_rng(0).uniform(0.9, 1.1, 10**4).astype(np.float32)
    assert_reduction(x.prod(), "prod", x)
    for special in (0, np.inf, np.nan):
        assert refused(special, "prod", x)
        assert not refused(special, "prod", x, ANY)


@pytest.mark.parametrize(("op", "large", "small"), [("sum", 3e37, -3e37), ("prod", 1e3, 1e-3)])
def test_an_overflow_that_a_usual_order_reaches_is_accepted(op, large, small):
    x = np.float32([large, small] * 50) * (1 + uniform(0, 100) / 100)
    assert not refused(np.inf, op, x)


@pytest.mark.parametrize("setting", accuracy.SETTINGS, ids=lambda setting: "-".join(setting[:3]))
def test_right_kernels_are_accepted(setting, monkeypatch):
    monkeypatch.setattr(accuracy, "REPEATS", {600: 1})
    with np.errstate(all="ignore"):
        counts, refusals = accuracy.right_results(False, 0, [setting])
    assert counts[600]["results"] > 1500
    assert not refusals


@pytest.mark.parametrize("op", OPS)
def test_numpy_is_accepted_in_every_layout(op):
    rng = np.random.default_rng(0)
    x = accuracy_data.draw(accuracy_data.TUNING, op, 20_000, 1, rng).astype(np.float32)
    for _, laid_out in accuracy.layouts(x):
        with np.errstate(all="ignore"):
            got = adapter.reduce(Case(op, laid_out, tuple(range(1, laid_out.ndim))))
        assert verdict_on(got, op, laid_out, USUAL).failure is None


@pytest.mark.parametrize("length", [5000, 30_000])  # the longer takes several windows
def test_memory_order_is_usual(length):
    # In C order every 13 terms cancel, and no simulated lane count keeps them apart.
    pattern = normal(0, 13) * 10
    x = np.asfortranarray(np.tile(pattern - pattern.mean(), (length, 1)))
    got = x.ravel("K").cumsum()[-1]
    assert verdict_on(got[None], "sum", x[None], USUAL).failure is None
    assert refused(got, "sum", x.ravel("C"))


def test_summing_in_sorted_order_needs_any_order():
    x = normal(0, 5, 10**5)
    got = np.sort(x).cumsum(1)[:, -1]
    assert verdict_on(got, "sum", x, USUAL).failure
    assert not verdict_on(got, "sum", x, ANY).failure


@pytest.mark.parametrize("op", OPS)
def test_truncating_accumulators_are_simulated(op):
    x = accuracy_data.draw(accuracy_data.TUNING, op, 2000, 1, np.random.default_rng(0))
    x = x.astype(np.float32)
    rules = Contract().rules(op, "float32").replace()
    vars(rules)["working"] = Format("float32", 24, 127, truncates=True)
    machine, case = accuracy_kernels.Machine(rules.working), Case(op, x, 1)
    for name, kernel in accuracy_kernels.tuning(op).items():
        with np.errstate(all="ignore"):
            got = kernel(machine, machine.fit(x)).astype(np.float32)
        if not judge(case, got, rules, False).failure:
            assert not judge(case, got, rules, False, usual=True).failure, name


@pytest.mark.parametrize("truncates", [False, True])
@pytest.mark.parametrize("precision", [8, 11, 24, 53])
def test_the_simulated_arithmetic_is_right(precision, truncates):
    working, rng = Format("test", precision, 1023, truncates), np.random.default_rng(0)
    values = rng.normal(size=(2, 200)) * 2.0 ** rng.integers(-12, 12, (2, 200))
    left, right = accumulator.rounded(values, working)
    for simulate, operation in (
        (accumulator.add, Fraction.__add__),
        (accumulator.multiply, Fraction.__mul__),
    ):
        for a, b, result, error in zip(left, right, *simulate(left, right, working), strict=True):
            true = operation(Fraction(a), Fraction(b))
            gap = Fraction(2) ** (int(np.frexp(float(true))[1]) - precision)
            assert result == (int if truncates else round)(true / gap) * gap
            assert error == pytest.approx(float(Fraction(result) - true), abs=float(gap) / 2**20)


def test_the_drift_of_stretches_is_that_of_the_whole_loop():
    x = np.full((1, 10**6), 0.1, np.float32)
    exact = np.arange(1, 10**6 + 1) * float(x[0, 0])
    batch = Batch(x, x.shape[1:], exact[-1:], exact[-1:], USUAL.rules("sum", "float32"))
    simulated = drift.drift(Summation, orders.FORWARD, batch)[0]
    assert simulated == pytest.approx(abs(x[0].cumsum() - exact).max(), rel=0.05)


def test_only_rows_in_doubt_are_simulated_and_only_until_an_order_explains_them(monkeypatch):
    seen, simulate = [], drift.drift

    def spy(make, order, batch):
        seen.append((order, len(batch.rows)))
        return simulate(make, order, batch)

    monkeypatch.setattr(drift, "drift", spy)
    x = np.full((5, 10**4), 0.1, np.float32)
    got = x.sum(1)
    assert_reduction(got, "sum", x, 1)
    assert not seen
    got[3] = x[3].cumsum()[-1]
    assert_reduction(got, "sum", x, 1)
    assert seen == [(orders.FORWARD, 1)]


def test_the_simulation_needs_less_memory_than_a_long_input():
    x = np.full(8 * 10**6, 0.1, np.float32)
    got = x.reshape(-1, 8).sum(0).sum()
    tracemalloc.start()
    assert_reduction(got, "sum", x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 2


@pytest.mark.parametrize("length", [10**5, 10**6])
def test_a_right_sum_of_normal_values_does_not_warn(length):
    for seed in range(5):
        x = normal(seed, length)
        assert_reduction(x.sum(), "sum", x)
        assert_reduction(x.cumsum()[-1], "sum", x)
        assert_reduction(x.mean(), "mean", x)


def test_a_decided_row_does_not_hide_the_others():
    x = normal(0, 3, 10**5)
    x[1] = 0
    with pytest.warns(UndecidedWarning, match="2 of 3 outputs"):
        assert_reduction(x.sum(1), "sum", x, 1, contract=ANY)


@pytest.mark.parametrize(
    ("op", "x", "settings", "remedies"),
    [
        ("sum", normal(0, 2, 10**5), {"order": "any"}, 2),
        ("sum", normal(0, 2, 10**4).astype(np.float16), {"accumulator": "native"}, 2),
        ("mean", normal(0, 9, 1000), {"accumulator": "bfloat16"}, 2),
        ("prod", 1 + normal(0, 2, 1000) / 100, {"accumulator": "bfloat16"}, 2),
        ("max", np.float32([[1, 2, np.nan]]), {"nan": "unspecified"}, 2),
        ("sum", np.int64([[2**63 - 1, 1]]), {"overflow": "unspecified"}, 1),
    ],
)
def test_following_the_advice_ends_the_warning(op, x, settings, remedies):
    got = oracle.reduce(op, x, 1)
    with pytest.warns(UndecidedWarning) as caught:
        assert_reduction(got, op, x, 1, contract=settings)
    assert caught[0].filename == __file__
    declared = re.findall(r'declare (\w+)="(\w+)"', str(caught[0].message))
    lengths = re.findall(r"the first ([\d,]+)", str(caught[0].message))
    assert len(declared + lengths) == remedies
    for key, value in declared:
        assert_reduction(got, op, x, 1, contract=settings | {key: value})
    for length in lengths:
        shorter = x[:, : int(length.replace(",", ""))]
        assert_reduction(oracle.reduce(op, shorter, 1), op, shorter, 1, contract=settings)


def test_no_wider_accumulator_is_advised_for_a_result_that_would_fail_in_it():
    x = normal(0, 10**4).astype(np.float16)
    with pytest.warns(UndecidedWarning) as caught:
        assert_reduction(x.cumsum()[-1], "sum", x, contract={"accumulator": "native"})
    assert "accumulator" not in str(caught[0].message)


@pytest.mark.parametrize("op", ["sum", "prod", "mean", "sum_of_squares"])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("length", [1, 2, 3, 16])
def test_the_short_cut_for_short_rows_accepts_only_what_the_proven_bound_does(op, dtype, length):
    x = np.exp2(normal(length, 500, length) / 4).astype(dtype) * np.sign(normal(0, 500, length))
    x = x.astype(dtype)
    rules, simulation = USUAL.rules(op, dtype), oracle.Op(op).simulation
    y = simulation.plain_loop(x.T.astype(rules.working.name)).astype(dtype)
    assert matches_plain_loop(simulation, x, y, rules)
    assert_reduction(y, op, x, 1, contract=ANY)
    y[-1] += 0.25
    with pytest.raises(AssertionError, match=r"at \[499\]"):
        assert_reduction(y, op, x, 1)


def test_a_plain_loop_that_underflows_is_still_undecided():
    x = np.float32([[1e-30, 1e-30, 1e30, 1e30]])
    with pytest.warns(UndecidedWarning):
        assert_reduction(np.float32([0]), "prod", x, 1)


def test_a_plain_loop_does_not_keep_a_promise_of_depth():
    x = np.float32([[1] + [2.0**-24] * 15])
    assert_reduction(np.float32([1]), "sum", x, 1)
    with pytest.raises(AssertionError):
        assert_reduction(np.float32([1]), "sum", x, 1, contract=Contract(depth=4))
