"""The reference, against sources that owe it nothing."""

import importlib
import math
import sys
import tracemalloc
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst
from numpy import inf, nan
from numpy.exceptions import AxisError

import oracle
from oracle import Op, UsageError
from oracle.arrays.dtypes import FLOATS, FORMATS, INTEGERS, as_dtype
from oracle.reference import round_float


def assert_same(got, want, dtype=None):
    np.testing.assert_array_equal(got, np.asarray(want, dtype), strict=True)


def test_closed_forms():
    n = np.arange(1, 1001)
    assert oracle.reduce("sum", n) == 500_500
    assert oracle.reduce("sum_of_squares", n) == 1000 * 1001 * 2001 // 6
    assert oracle.reduce("mean", n) == 500.5
    assert oracle.reduce("prod", n[:170].astype(float)) == float(math.factorial(170))
    assert oracle.reduce("sum", 0.5 ** n[:53]) == 1 - 2.0**-53
    assert oracle.reduce("logsumexp", [0.0, 0.0]) == 0.6931471805599453
    assert oracle.reduce("logsumexp", [0.0, -40.0]) == 4.248354255291589e-18


floats = st.lists(st.floats(-1e150, 1e150), min_size=1, max_size=20)


@given(floats)
def test_sums_against_fsum_and_fractions(x):
    assert oracle.reduce("sum", x) == math.fsum(x)
    assert oracle.reduce("mean", x) == float(sum(map(Fraction, x)) / len(x))
    assert oracle.reduce("sum_of_squares", x) == float(sum(Fraction(each) ** 2 for each in x))


@given(st.lists(st.floats(-1e15, 1e15), max_size=20))
def test_products_against_fractions(x):
    assert oracle.reduce("prod", x) == float(math.prod(map(Fraction, x)))


@given(st.lists(st.floats(-900, 900), min_size=1, max_size=8))
def test_logsumexp_against_mpmath(x):
    with mpmath.workprec(1500):
        y = mpmath.log(mpmath.fsum(map(mpmath.exp, x)))
        want = int(mpmath.sign(y)) * int(y.man) * Fraction(2) ** int(y.exp)
    assert oracle.reduce("logsumexp", x) == float(want)


@given(st.data(), st.sampled_from(["bool", *INTEGERS]), st.booleans())
def test_integers_and_axes_against_numpy(data, dtype, keepdims):
    x = data.draw(npst.arrays(dtype, npst.array_shapes(min_dims=0, max_dims=4, max_side=3)))
    axis = data.draw(st.none() | npst.valid_tuple_axes(x.ndim))
    for name in ("sum", "prod", "min", "max", "all", "any"):
        want = getattr(np, name)(x, axis, keepdims=keepdims)
        assert_same(oracle.reduce(name, x, axis, keepdims), want)
    squares = np.square(x, dtype=np.sum(x).dtype)
    assert_same(oracle.reduce("sumsq", x, axis, keepdims), np.sum(squares, axis, keepdims=keepdims))


ONNX_MODULES = {
    "reducesum": "ADD",
    "reducesumsquare": "SQUARE_ADD",
    "reduce_log_sum_exp": "LOG_ADD",
    "reduceprod": "MUL",
    "reducemin": "MIN",
    "reducemax": "MAX",
    "reducemean": "MEAN",
}


@pytest.mark.filterwarnings("ignore:divide by zero")
@pytest.mark.parametrize(("name", "op"), ONNX_MODULES.items())
def test_onnx_node_cases(name, op, monkeypatch):
    onnx = pytest.importorskip("onnx")
    package, cases = importlib.import_module("onnx.backend.test.case.node"), []
    # Importing one op's module hands each of its cases to `expect`, and reseeds NumPy.
    monkeypatch.setattr(package, "expect", lambda *a, **k: cases.append((*a, k)))
    monkeypatch.setattr(np.random, "seed", lambda seed=None: None)
    monkeypatch.setattr(np.random, "uniform", np.random.default_rng(0).uniform)
    module = f"{package.__name__}.{name}"
    sys.modules.pop(module, None)
    importlib.import_module(module)
    del sys.modules[module]

    assert len(cases) >= 8
    for node, case in cases:
        attributes = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
        (x, *axes), (want,) = case["inputs"], case["outputs"]
        axis = tuple(axes[0] if axes else attributes.get("axes", ()))
        if not axis and not attributes.get("noop_with_empty_axes"):
            axis = None
        keepdims = attributes.get("keepdims", 1)
        got = oracle.reduce(op, x, axis, keepdims)
        assert (got.shape, got.dtype) == (want.shape, want.dtype), case["name"]
        # The tolerance is for ONNX's values, which NumPy rounded at each step.
        np.testing.assert_allclose(got * 1.0, want * 1.0, 1e-6, 1e-6, err_msg=case["name"])
        oracle.assert_reduction(want, op, x, axis, keepdims)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    ("op", "x", "want"),
    [
        *zip(Op, [[]] * 9, [0, 0, -inf, 1, inf, -inf, True, False, nan], strict=True),
        ("ADD", [inf, 1], inf),
        ("ADD", [inf, -inf], nan),
        ("SQUARE_ADD", [inf, -inf], inf),
        ("MEAN", [-inf, 1], -inf),
        ("LOG_ADD", [inf, inf], inf),
        ("LOG_ADD", [-inf, -inf], -inf),
        ("LOG_ADD", [-inf, 3], 3),
        ("MUL", [0, inf], nan),
        ("MUL", [-inf, -2, -inf], -inf),
        ("AND", [nan, -1], True),
        ("OR", [-0.0, 0], False),
    ],
)
def test_identities_and_special_values(op, x, want, dtype):
    got = oracle.reduce(op, np.array(x, as_dtype(dtype)))
    assert got.dtype.name == ("bool" if op in ("AND", "OR") else dtype)
    assert_same(got.astype(float), want, float)


@pytest.mark.parametrize("op", ["ADD", "SQUARE_ADD", "LOG_ADD", "MUL", "MIN", "MAX", "MEAN"])
def test_nan_spreads_from_any_position(op):
    x = np.where(np.eye(4), nan, [inf, 0, -inf, 1])
    assert np.isnan(oracle.reduce(op, x, 1)).all()


@pytest.mark.parametrize("dtype", ["bool", *INTEGERS])
def test_empty_integer_extremes_are_the_limits_of_the_type(dtype):
    least, greatest = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    assert_same(oracle.reduce("min", np.ones((2, 0), dtype), 1), [greatest] * 2, dtype)
    assert_same(oracle.reduce("max", np.ones((2, 0), dtype), 1), [least] * 2, dtype)


def test_reducing_nothing_still_squares_and_still_gives_bool():
    assert_same(oracle.reduce("sum_of_squares", -3.0), 9.0)
    assert_same(oracle.reduce("sum_of_squares", [-3.0, 2], ()), [9.0, 4])
    assert_same(oracle.reduce("any", [5e-324, 0], ()), [True, False])
    assert_same(oracle.reduce("max", np.ones((0, 3)), 1, True), np.ones((0, 1)))


def test_array_likes_byte_orders_and_strides():
    assert_same(oracle.reduce("sum", range(4)), 6)
    assert_same(oracle.reduce("sum", [(1, 2.5), (3, 4)], [0]), [4, 6.5])
    assert_same(oracle.reduce("sum", np.float32(2)), 2, "f4")
    assert_same(oracle.reduce("sum", np.array([1, 2], ">f4")), 3, "f4")
    assert_same(oracle.reduce("max", np.array([1, 256], ">i2")), 256, "i2")
    assert_same(oracle.reduce("sum", np.arange(6).reshape(2, 3).T[::-2], np.int8(-1)), [7, 3])


@pytest.mark.parametrize(
    ("op", "x", "dtype", "want"),
    [
        ("sum", np.int8([127, 1]), "int8", -128),
        ("sum", np.float16([6e4, 6e4]), "float32", 12e4),
        ("sum", [2**53 + 1, -(2**53)], "float64", 1),
        ("prod", [2**40, 2**40], "float64", 2.0**80),
        ("prod", [2**40, 2**40], None, 0),
        ("any", [0.5], "uint8", 1),
        ("logsumexp", [7], None, 7.0),
    ],
)
def test_result_types(op, x, dtype, want):
    assert_same(oracle.reduce(op, x, dtype=dtype), want, dtype)


@pytest.mark.parametrize(
    ("arguments", "options", "error"),
    [
        (("sum", [1], 1), {}, AxisError),
        (("sum", [1], -2), {}, AxisError),
        (("sum", 1, 0), {}, AxisError),
        (("sum", [[1]], (0, -2)), {}, ValueError),
        (("sum", [1], 0.0), {}, TypeError),
        (("median", [1]), {}, UsageError),
        (("sum", [1j]), {}, UsageError),
        (("sum", [1.5]), {"dtype": "int32"}, UsageError),
        (("sum", np.broadcast_to(1, 2**28 + 1)), {}, UsageError),
    ],
)
def test_bad_arguments(arguments, options, error):
    with pytest.raises(error):
        oracle.reduce(*arguments, **options)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_rounding_around_the_midpoints_of_a_format(dtype):
    to = FORMATS[dtype]
    with np.errstate(invalid="ignore"):
        values = np.arange(2**15, dtype=np.uint16).view(as_dtype(dtype)).astype(float)
    values = values[np.isfinite(values)].tolist()
    for i in [*range(0, len(values), 37), len(values) - 1]:
        low, high = values[i], values[i + 1] if i + 1 < len(values) else inf
        middle = (Fraction(low) + Fraction(min(high, 2 ** (to.max_exponent + 1)))) / 2
        nudge = middle / 3**99
        assert round_float(middle - nudge, to) == low
        assert round_float(middle, to) == (high if i % 2 else low)
        assert round_float(-middle - nudge, to) == -high


@pytest.mark.parametrize("dtype", FLOATS)
def test_results_are_rounded_once(dtype):
    """Each is a hair above a tie, which rounding to float64 on the way would not see."""
    u = FORMATS[dtype].unit
    assert oracle.reduce("sum", [1, u, 2.0**-200], dtype=dtype).item() == 1 + 2 * u
    assert oracle.reduce("sum", [1, u], dtype=dtype).item() == 1
    assert oracle.reduce("mean", [3, 3 * u, 2.0**-200], dtype=dtype).item() == 1 + 2 * u
    if dtype != "float64":
        assert oracle.reduce("logsumexp", [1 + u, -1e300], dtype=dtype).item() == 1 + 2 * u


def test_a_product_too_near_a_tie_for_the_first_precision():
    # The factors of 2**156 - 1 are each short, and their product is a hair under a power of two.
    factors = [2**39 - 1, 2**39 + 1, 2**26 + 1, 2**52 - 2**26 + 1]
    x = [*factors, 2.0**-156, 1 + 3 * 2.0**-24]
    assert oracle.reduce("prod", x, dtype="float32") == 1 + 2.0**-23


def test_partial_results_have_no_range():
    assert oracle.reduce("sum", [1e308, 1e308, -1e308]) == 1e308
    assert oracle.reduce("mean", [1e308, 1e308]) == 1e308
    assert oracle.reduce("prod", [2.0**1000] * 50 + [3] + [2.0**-1000] * 50) == 3
    assert oracle.reduce("prod", [-1e300] * 51) == -inf
    assert oracle.reduce("prod", [1e-300] * 51) == 0
    assert oracle.reduce("logsumexp", [1e308, -1e308]) == 1e308
    assert oracle.reduce("logsumexp", [0, -745.0]) == 5e-324


def test_a_long_product_keeps_its_numbers_short():
    """Linear time rests on this. The exact product would take 130 kB."""
    terms = [1 + 2.0**-52] * 20_000
    tracemalloc.start()
    oracle.reference.folds.Product(128).extend(terms).value()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000
    assert oracle.reduce("prod", terms) == 1 + 20_000 * 2.0**-52


def test_the_global_precision_of_mpmath_is_neither_read_nor_changed():
    with mpmath.workprec(7):
        assert oracle.reduce("logsumexp", [0.0, 0.0]) == 0.6931471805599453
        assert oracle.gradient("logsumexp", [0.0, -40.0], 1.0)[1] == 4.248354255291589e-18
        assert mpmath.mp.prec == 7


@pytest.mark.parametrize(
    ("op", "x", "want"),
    [
        ("sum", [5, nan], [6, 6]),
        ("mean", [5, 7, 9], [2, 2, 2]),
        ("sum_of_squares", [5, -0.5, inf], [60, -6, inf]),
        ("prod", [2, 3, -5], [-90, -60, 36]),
        ("prod", [2, 0, -5], [0, -60, 0]),
        ("prod", [0, 3, -0.0], [0, 0, 0]),
        ("prod", [0, inf, 2], [inf, 0, nan]),
        ("prod", [nan, 2], [12, nan]),
        ("prod", [2.0**600, 2.0**600, 2.0**-700], [6 * 2.0**-100, 6 * 2.0**-100, inf]),
        ("max", [1, 4, 4, 4], [0, 2, 2, 2]),
        ("min", [1, 4, 4], [6, 0, 0]),
        ("min", [0, -0.0], [3, 3]),
        ("logsumexp", [1e300, 1e300, -inf], [3, 3, 0]),
        ("logsumexp", [0, -1e300], [6, 0]),
        ("mean", [], []),
    ],
)
def test_gradients_against_closed_forms(op, x, want):
    assert_same(oracle.gradient(op, x, 6.0), want, float)


@given(st.lists(st.floats(-30, 30), min_size=1, max_size=5))
def test_the_gradient_of_logsumexp_is_softmax(x):
    with mpmath.workprec(300):
        shares = [mpmath.exp(each) / mpmath.fsum(map(mpmath.exp, x)) for each in x]
    assert oracle.gradient("logsumexp", x, 1.0).tolist() == [float(each) for each in shares]


@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize("axis", [None, (), 1, (-1, 0)])
def test_the_upstream_is_broadcast_back_over_the_reduced_axes(axis, keepdims):
    x = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    upstream = x.sum(axis, keepdims=keepdims)
    want = 2 * x * x.sum(axis, keepdims=True)
    assert_same(oracle.gradient("sum_of_squares", x, upstream, axis, keepdims), want)


def test_gradients_that_cannot_be():
    with pytest.raises(UsageError, match="no gradient"):
        oracle.gradient("any", [1.0], 1.0)
    with pytest.raises(UsageError, match="upstream has shape"):
        oracle.gradient("sum", [1.0, 2.0], [1.0, 1.0])


@given(st.data(), npst.array_shapes(min_dims=0, max_dims=5, min_side=0, max_side=3), st.booleans())
def test_shapes_against_numpy(data, shape, keepdims):
    axis = data.draw(st.none() | npst.valid_tuple_axes(len(shape)))
    x = np.zeros(shape)
    assert oracle.output_shape(shape, axis, keepdims) == x.sum(axis, keepdims=keepdims).shape
    assert oracle.backward_shape(shape, axis) == x.sum(axis, keepdims=True).shape


def test_normalize_axes():
    assert oracle.normalize_axes((-1, 0), 3) == (0, 2)
    assert oracle.normalize_axes(-3, 3) == (0,)
    assert oracle.normalize_axes(None, 2) == (0, 1)
    assert oracle.normalize_axes((), 2) == oracle.normalize_axes(None, 0) == ()
