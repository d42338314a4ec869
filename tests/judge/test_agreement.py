"""The vectorised path says what the loops say."""

import math
import pickle
from fractions import Fraction

import numpy as np
import pytest

import oracle
from oracle import Case, Contract, Op
from oracle.arrays.dtypes import DTYPES, FLOATS, as_dtype, bits_of, limits
from oracle.judge import accepted_for, judge
from oracle.judge.accepted import first_misfit, want_of
from oracle.judge.tiles import TILE
from oracle.model.rows import Row
from oracle.ops import Reducer
from oracle.reference import exactly

from .test_sound import awkward, every_setting, rules_for

ROUNDING = ["ADD", "MEAN", "SQUARE_ADD", "MUL", "LOG_ADD"]


def around(want, dtype):
    """The ends of an interval, their neighbours, and the values that need a licence."""
    ends = np.array([want.low, want.high], dtype)
    bits = bits_of(ends)
    near = np.concatenate([bits - 2, bits - 1, bits + 1, bits + 2]).view(dtype)
    return np.concatenate([ends, near, -ends, np.array([0, np.inf, -np.inf, np.nan], dtype)])


def assert_estimate_holds(a, i, truth):
    value = float(a.value[i])
    if isinstance(truth.low, float) and not math.isfinite(truth.low):
        assert repr(value) == repr(truth.low)
    elif abs(value) < np.finfo(float).max and abs(truth.low) < 2**1023:
        residual, doubt = (Fraction(0 if e is None else e[i]) for e in (a.residual, a.doubt))
        estimate = Fraction(value) + residual
        assert truth.low - doubt <= estimate <= truth.high + doubt


@np.errstate(all="ignore")
def assert_agreement(rows, rules, picks):
    """On the picked rows, whatever the loops accept or refuse, so does the estimate."""
    a = accepted_for(rows, rules, 1)
    for i in picks:
        truth = rules.op.exact(Row(rows[i].tolist()), rules, 128)(0)
        if a.anchored is not None and a.anchored[i]:
            truth = exactly(a.value[i].item())
        assert_estimate_holds(a, i, truth)
        want = want_of(truth, a, i, rules.result)
        fields = ((name, getattr(a, name)) for name in a.__slots__)
        one = type(a)(**{k: v[i : i + 1] if isinstance(v, np.ndarray) else v for k, v in fields})
        for got in around(want, rules.result):
            for confirm in (True, False):
                misfit = first_misfit(np.array([got]), one, lambda _, y=truth: y, confirm)
                assert (misfit is None) == (got in want), (rows[i, :9].tolist(), got, str(want))


@every_setting
@pytest.mark.parametrize("op", [*ROUNDING, "MAX"])
def test_short_awkward_rows(op, setting, seed=0, count=3):
    rng, rules = np.random.default_rng(seed), rules_for(op, setting)
    for n in (1, 2, 3, 6):
        rows = np.array([awkward(rng, rules, n) for _ in range(count)])
        assert_agreement(rows, rules, range(1, count))
        assert_agreement(rows[:1], rules, [0])  # alone, an ordinary row takes the short cuts


def laid_out(rng, rows):
    """The same matrix in row order, in column order, or stepped and reversed."""
    match rng.integers(3):
        case 0:
            return rows
        case 1:
            return np.asfortranarray(rows)
    return np.repeat(rows[::-1], 2, 1)[::-1, ::2]


def large(rng, rules, shape):
    """Values that are dense, whole or sparse, and sometimes a few awkward ones among them."""
    neutral = rules.op.neutral
    x = rng.normal(size=shape)
    match rng.integers(4):
        case 0:
            x = np.rint(x * 3)
        case 1:
            x = np.where(rng.random(shape) < 6 / (shape[1] + 50), np.rint(x * 8) / 4, neutral)
        case 2:
            x = x * np.exp2(rng.integers(-8, 4, shape)) if rules.op is not Op.MUL else 1 + x / 1024
    if rules.op is Op.MUL:
        x = np.where(x == 0, 1, x) * rng.choice([1, -1], shape)
    x = x.astype(rules.dtype)
    if rng.random() < 0.4:
        x[-1, rng.integers(shape[1], size=3)] = awkward(rng, rules, 3)
    return laid_out(rng, x)


SHAPES = [(1, TILE + 1), (3, 257), (2, TILE // 2 + 1), (513, 65), (130, 300), (TILE // 3 + 1, 3)]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("op", ROUNDING)
def test_rows_that_span_tiles_and_tiles_that_span_rows(op, dtype, seed=0, shapes=SHAPES):
    rng = np.random.default_rng([seed, FLOATS.index(dtype), ROUNDING.index(op)])
    for shape in shapes:
        rules = rules_for(op, (dtype, rng.choice(["default", "native", "float64"]), "keep"))
        rows = large(rng, rules, shape)
        if op == "LOG_ADD" and shape[1] > 300:
            rows = np.rint(rows)  # the loops take one exponential for each distinct term
        assert_agreement(rows, rules, {0, shape[0] // 2, shape[0] - 1})


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("op", ["ADD", "SQUARE_ADD", "MUL", "MIN", "MAX", "AND", "OR"])
def test_exact_results_in_any_shape_and_memory_order(op, dtype, seed=0, shapes=SHAPES[:4]):
    rng, rules = np.random.default_rng(seed), Contract().rules(op, dtype)
    for shape in shapes:
        x = np.full(shape, rules.identity)
        ends = (-9, 9) if dtype in FLOATS else tuple(map(int, limits(rules.dtype)))
        live = rng.integers(*ends, 3, np.int8 if dtype in FLOATS else dtype, endpoint=True)
        x[-1, [0, rng.integers(shape[1]), -1]] = live
        x = laid_out(rng, x)
        right = np.full(len(x), oracle.reduce(op, x[0, :1]))
        right[-1] = oracle.reduce(op, x[-1])
        assert judge(Case(op, x, 1), right, rules, confirm=False) == (len(x), 0, 0, None)
        bits_of(right)[-1] ^= 1
        for confirm in (True, False):
            assert judge(Case(op, x, 1), right, rules, confirm).failure.index == len(x) - 1


def test_a_tie_of_the_result_type_that_float64_cannot_tell_from_the_interval():
    rules = rules_for("ADD", ("float32", "float64", "keep"))
    rows = np.array([[1, 2.0**-24, k * 2.0**-56] for k in range(-40, 40)], np.float32)
    assert_agreement(rows, rules, range(len(rows)))


def test_a_mean_that_is_all_residual():
    rules = rules_for("MEAN", ("float16", "float64", "flush"))
    assert_agreement(np.array([[2.0**-23, 0, 0]], np.float16), rules, [0])


def test_an_end_that_is_subnormal_on_its_way_through_float32():
    rules = rules_for("MEAN", ("bfloat16", "float64", "keep"))
    assert_agreement(np.array([[-213 * 2.0**-133, 2.0**-126]], rules.dtype), rules, [0])


@pytest.fixture
def asked(monkeypatch):
    """Each question put to the loops."""
    questions, exact = [], Reducer.exact
    monkeypatch.setattr(Reducer, "exact", lambda *a: questions.append(a) or exact(*a))
    return questions


@pytest.mark.parametrize("shape", [(4000, 2), (1000, 8), (2, 40_000)])
@pytest.mark.parametrize("op", ROUNDING)
def test_right_float64_results_do_not_wait_for_the_loops(op, shape, asked):
    x = np.random.default_rng(0).normal(1, 0.01, shape)
    rules = pickle.loads(pickle.dumps(rules_for(op, ("float64", "native", "keep"))))
    ufunc = {"MUL": np.multiply, "LOG_ADD": np.logaddexp}.get(op, np.add)
    got = ufunc.accumulate(x * x if op == "SQUARE_ADD" else x, 1)[:, -1]
    assert judge(Case(op, x, 1), got / shape[1] ** (op == "MEAN"), rules).failure is None
    assert not asked


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("got", [0, np.inf, np.nan])
def test_products_beyond_float64_do_not_wait_for_the_loops(dtype, got, asked):
    x = np.array([0.3] * 2000 + [3.3] * 6000).astype(as_dtype(dtype))
    assert judge(Case("MUL", x), got, Contract().rules("MUL", dtype)) == (0, 0, 1, None)
    assert not asked


def test_float64_squares_that_underflow_do_not_wait_for_the_loops(asked):
    case = Case("SQUARE_ADD", np.full((100, 3), 1e-200), 1)
    assert judge(case, np.zeros(100), Contract().rules(case.op, "float64")) == (0, 100, 0, None)
    assert not asked


def test_only_a_confirmed_failure_asks_the_loops(asked):
    case, rules = Case("ADD", [0.1, 0.2]), Contract().rules("ADD", "float64")
    assert judge(case, 0.4, rules, confirm=False).failure
    assert not asked
    assert judge(case, 0.4, rules).failure
    assert len(asked) == 1
