"""No false passes: what no order of evaluation gives is refused, and the counts are true."""

import math
import warnings
from fractions import Fraction

import numpy as np
import pytest
from numpy import inf, nan

import oracle
from oracle import Case, Contract, UndecidedWarning
from oracle.arrays.dtypes import FLOATS, FORMATS, as_dtype, bits_of
from oracle.judge import Kind, judge, judge_raise
from oracle.judge.failures import Raised

EXACT, BOUNDED, UNDECIDED = (1, 0, 0, None), (0, 1, 0, None), (0, 0, 1, None)
MAX32, MAX64 = FORMATS["float32"].largest, FORMATS["float64"].largest
NATIVE, FLUSH = {"accumulator": "native"}, {"subnormals": "flush"}


def verdict(got, op, x, dtype="float32", axis=None, **contract):
    case = Case(op, np.array(x, as_dtype(dtype)), axis)
    rules = Contract(**contract).rules(op, dtype)
    result = judge(case, got, rules)
    assert (judge(case, got, rules, confirm=False).failure is None) == (result.failure is None)
    return result


def accepts(*arguments, **options):
    return verdict(*arguments, **options).failure is None


def neighbours(y):
    bits = bits_of(np.atleast_1d(y))
    return [each.view(y.dtype).reshape(y.shape) for each in (bits - 1, bits + 1)]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("op", ["ADD", "SQUARE_ADD", "MUL"])
def test_one_ulp_off_on_an_exact_input_of_a_million_elements(op, dtype):
    rng = np.random.default_rng(0)
    whole = rng.choice([-1, 1], 10**6)
    whole[[0, 2**15, -1]] = 3, 5, -7
    y = {"ADD": whole.sum(), "SQUARE_ADD": (whole**2).sum(), "MUL": whole.prod()}[op]
    scale = 1 if op == "MUL" else 2.0**-4
    x = (whole * scale).astype(as_dtype(dtype))
    right = np.array(y * scale ** (1 + (op == "SQUARE_ADD"))).astype(x.dtype)
    case, rules = Case(op, x), Contract().rules(op, dtype)
    assert judge(case, right, rules) == EXACT
    below, above = neighbours(right)
    assert judge(case, below, rules, confirm=False).failure
    with pytest.raises(AssertionError, match="wrong value"):
        oracle.assert_reduction(above, op, x)


def published_bound(op, x, p):
    """`y` and `E` as the manual's table gives them, for terms that are all rough."""
    u, m = Fraction(1, 2**p), len(x)
    rules = [Fraction(each) for each in x]
    mass, squares, product = sum(map(abs, rules)), sum(t * t for t in rules), math.prod(rules)
    match op:
        case "ADD":
            return sum(rules), (m - 1) * u * mass
        case "SQUARE_ADD":
            return squares, m * u * squares
        case "MUL":
            return product, ((1 + u) ** (m - 1) - 1) * abs(product)
        case "MEAN":
            return sum(rules) / m, (m + 2) * u * mass / m
    y = Fraction(math.log(math.fsum(map(math.exp, x))))
    return y, (m + 1) * u * (y + 8)


@pytest.mark.parametrize(
    ("dtype", "accumulator", "p"),
    [("float16", "native", 11), ("float32", "default", 24), ("float64", "default", 53)],
)
@pytest.mark.parametrize("op", ["ADD", "SQUARE_ADD", "MUL", "MEAN", "LOG_ADD"])
def test_the_edge_of_each_bound_is_where_the_manual_says(op, dtype, accumulator, p):
    x = np.random.default_rng(1).uniform(0.7, 1.3, 60).astype(dtype)
    x[::3] *= -1
    y, error = published_bound(op, x.tolist(), p)
    for side in (-1, 1):
        ends = y + side * error, y + side * error * (1 + Fraction(1, 200))
        inside, outside = (np.array(float(end), dtype) for end in ends)
        assert verdict(inside, op, x, dtype, accumulator=accumulator) == BOUNDED
        beyond = max(neighbours(outside), key=lambda each: side * each)
        assert not accepts(beyond, op, x, dtype, accumulator=accumulator)


@pytest.mark.parametrize(
    ("op", "x", "expected"),
    [
        ("ADD", [2**24 - 1, 1], EXACT),
        ("ADD", [2**24, 1], BOUNDED),
        ("ADD", [2**24 - 1, 1, -(2**24 - 1), -1], EXACT),
        ("ADD", [0, 0.1, 0], EXACT),
        ("ADD", [1e-45, 3e-45], EXACT),
        ("ADD", [inf, 0.1, 0.2], EXACT),
        ("ADD", [nan, MAX32, MAX32, -MAX32, -MAX32], EXACT),
        ("ADD", [0.1, -0.1] * 5000, UNDECIDED),
        ("SQUARE_ADD", [4095, 90], EXACT),
        ("SQUARE_ADD", [4095, 91], BOUNDED),
        ("SQUARE_ADD", [2.0**-75], BOUNDED),
        ("SQUARE_ADD", [-inf, 0.1], EXACT),
        ("MUL", [4095, 4097, 0.25], EXACT),
        ("MUL", [4097, 4097], BOUNDED),
        ("MUL", [0, 0.1, 0.3], EXACT),
        ("MUL", [nan, 1e30, 1e30, 1e-30, 1e-30], EXACT),
        ("MUL", [1e30, 1e30, 1e-30, 1e-30], UNDECIDED),
        ("MEAN", [0.1], EXACT),
        ("MEAN", [0, 0], EXACT),
        ("MEAN", [1, 2], BOUNDED),
        ("LOG_ADD", [1, 2], BOUNDED),
        ("LOG_ADD", [-inf, -inf], EXACT),
        ("MAX", [0.1, nan], EXACT),
    ],
)
def test_outputs_are_counted_for_what_they_are(op, x, expected):
    right = oracle.reduce(op, np.array(x, np.float32))
    assert verdict(right, op, x) == expected
    if expected == EXACT and np.isfinite(right):
        assert not any(accepts(each, op, x) for each in neighbours(right))


def test_each_output_is_counted_and_a_failure_names_its_place():
    x = np.tile(np.array([[1, 2, 3], [0.1, 0.2, 0.7]], np.float32), (20_000, 1))
    got = x.sum(1)
    assert verdict(got, "ADD", x, axis=1) == (20_000, 20_000, 0, None)
    got[39_998] = 7
    failure = verdict(got, "ADD", x, axis=1).failure
    assert (failure.index, failure.got, str(failure.want)) == (39_998, 7, "6.0")


@pytest.mark.parametrize(
    ("op", "x", "options", "right", "wrong"),
    [
        ("ADD", [1, 2], {}, [3], [inf, -inf, nan, -3]),
        ("ADD", [inf, 1], {}, [inf], [-inf, nan, MAX32]),
        ("ADD", [inf, -inf], {}, [nan], [inf, -inf, 0]),
        ("ADD", [MAX32, -1], {}, [MAX32], [inf, nan]),
        ("ADD", [MAX32, -MAX32, -1], {}, [0, -1], [inf, nan]),
        ("ADD", [MAX32, MAX32, -MAX32], {}, [MAX32, inf], [-inf, nan]),
        ("ADD", [-inf, MAX32, MAX32], {}, [-inf, nan], [inf, 0]),
        ("ADD", [-inf, MAX32, -1], {}, [-inf], [nan]),
        ("ADD", [MAX64, -1], {"dtype": "float64"}, [MAX64], [inf, nan]),
        ("ADD", [MAX64, MAX64, -MAX64], {"dtype": "float64"}, [MAX64, inf], [-inf, nan, 1e308]),
        ("ADD", [6e4, 6e4, -6e4], {"dtype": "float16"}, [6e4], [inf]),
        ("ADD", [6e4, 6e4, -6e4], {"dtype": "float16", **NATIVE}, [6e4, inf], [nan]),
        ("ADD", [6e4, 6e4], {"dtype": "float16"}, [inf], [65504]),
        ("MEAN", [MAX32], {}, [MAX32], [inf]),
        ("MEAN", [MAX32, MAX32], {}, [MAX32, inf], [nan, -inf]),
        ("MEAN", [0, 0], {}, [0], [1e-45]),
        ("MEAN", [], {}, [nan], [0]),
        ("SQUARE_ADD", [1e-30], {}, [0], [-1e-45, 1e-30]),
        ("SQUARE_ADD", [-inf], {}, [inf], [-inf, nan]),
        ("SQUARE_ADD", [1e200], {"dtype": "float64"}, [inf], [MAX64, nan]),
        ("LOG_ADD", [MAX32], {}, [MAX32], [inf, nan]),
        ("LOG_ADD", [-MAX64, -MAX64], {"dtype": "float64"}, [-MAX64], [-inf, nan]),
        ("LOG_ADD", [100, 100], {}, [100.693146], [inf, 100]),
        ("LOG_ADD", [-inf, -inf], {}, [-inf], [nan, -MAX32]),
        ("LOG_ADD", [inf, inf], {}, [inf], [nan]),
        ("MUL", [0, inf], {}, [nan], [0, inf]),
        ("MUL", [MAX32, 0.99999994, 0.99999994], {}, [MAX32], [inf]),
        ("MUL", [-2, inf], {}, [-inf], [inf, nan]),
        ("MUL", [inf, 1e-40, 0.3], {}, [inf], [nan]),
        ("MUL", [inf, 1e-40, 1e-10], {}, [inf, nan], [0, -inf]),
        ("MUL", [0, 1e30, 1e30], {}, [0, nan], [inf]),
        ("MUL", [-1e30, 1e30, 1e-30], {}, [-1e30, -inf], [inf, nan, 0, 1e30]),
        ("MUL", [1e-30, 1e-30, -1e30], {}, [0, -1e-30], [1e-30, -inf, nan, -1]),
        ("MIN", [1, nan], {}, [nan], [1]),
        ("MAX", [-inf], {}, [-inf], [-MAX32]),
        ("AND", [nan, 1e-45], {}, [True], [False]),
        ("OR", [-0.0], {}, [False], [True]),
        # The accumulator
        ("ADD", [2048, 1, 1], {"dtype": "float16"}, [2050], [2048]),
        ("ADD", [2048, 1, 1], {"dtype": "float16", **NATIVE}, [2050, 2048], [2044]),
        ("ADD", [2048, 1, 1], {"dtype": "float16", "accumulator": "float32"}, [2050], [2048]),
        ("ADD", [2**24, 1, 1], {}, [2**24], [2**24 - 1]),
        ("ADD", [2**24, 1, 1], {"accumulator": "float64"}, [2**24 + 2], [2**24]),
        ("ADD", [257], {"accumulator": "bfloat16"}, [256, 257], [255]),
        ("ADD", [257], {"accumulator": "tf32"}, [257], [256]),
        ("ADD", [2049.75], {"accumulator": "tf32"}, [2048, 2050], [2047]),
        ("ADD", [2049.75], {"accumulator": "float16"}, [2050], [2048]),
        ("ADD", [1e5], {"accumulator": "float16"}, [1e5, inf], [nan]),
        # Subnormals
        ("ADD", [1e-40, 1e-40], {}, [2 * np.float32(1e-40).item()], [0]),
        ("ADD", [1e-40, 1e-40], FLUSH, [0, 2e-40], [1e-37]),
        ("ADD", [1, 2], FLUSH, [3], [3.0000002]),
        ("MUL", [1e-40, 1e30], {}, [], [0]),
        ("MUL", [1e-40, 1e30], FLUSH, [0, 1e-10], [-1e-10]),
        ("MAX", [1e-40, -1], {}, [1e-40], [0]),
        ("MAX", [1e-40, -1e-41], FLUSH, [1e-40, 0, -1e-41], [2e-40, 2e-38]),
        ("MAX", [0, -1], FLUSH, [0], [1e-45]),
        ("MIN", [1e-6, 1], {**FLUSH, "accumulator": "float16"}, [1e-6], [0]),
        ("OR", [1e-40], FLUSH, [True, False], []),
        ("OR", [1e-40, 1], FLUSH, [True], [False]),
        # NaN, and nothing at all, in MIN and MAX
        ("MAX", [1, nan, 2], {"nan": "ignore"}, [2], [nan, 1]),
        ("MAX", [nan, nan], {"nan": "ignore"}, [nan, -inf], [0, inf]),
        ("MAX", [1, nan, 2], {"nan": "unspecified"}, [nan, 1, 2], []),
        ("MAX", [1, 2], {"nan": "unspecified"}, [2], [nan, 1]),
        ("MAX", [], {}, [-inf], [0, -MAX32, nan]),
        ("MIN", [], {"dtype": "int8", "empty": "identity"}, [127], [0]),
        ("MAX", [], {"empty": "raise"}, [], [-inf]),
        ("MAX", [], {"empty": "unspecified"}, [0, nan], []),
        ("ADD", [], {"empty": "unspecified"}, [0], [1]),
        # Integers
        ("ADD", [127, 1], {"dtype": "int8"}, [128], [-128, 127]),
        ("ADD", [127, 1], {"dtype": "int8", "result_dtype": "same"}, [-128], [127]),
        ("ADD", [2**63 - 1, 1], {"dtype": "int64"}, [-(2**63)], [2**63 - 1]),
        ("ADD", [2**63 - 1, 1], {"dtype": "int64", "overflow": "unspecified"}, [2**63 - 1], []),
        ("ADD", [2**62, 1], {"dtype": "int64", "overflow": "unspecified"}, [2**62 + 1], [2**62]),
        ("SQUARE_ADD", [255], {"dtype": "uint8"}, [65025], [1]),
        ("MUL", [2**32, 2**32 + 1], {"dtype": "uint64"}, [2**32], [0]),
        ("MUL", [2**32, 2**32], {"dtype": "uint64", "overflow": "unspecified"}, [7], []),
        ("MAX", [2**63, 2**63 + 1], {"dtype": "uint64"}, [2**63 + 1], [2**63]),
        ("ADD", [True, True], {"dtype": "bool"}, [2], [1]),
    ],
)
def test_special_values_and_contract_choices(op, x, options, right, wrong):
    assert [each for each in right + wrong if accepts(each, op, x, **options)] == right


def test_what_the_contract_leaves_open_is_undecided():
    assert verdict(5, "MAX", [1, nan], nan="unspecified") == UNDECIDED
    assert verdict(5, "MAX", [], empty="unspecified") == UNDECIDED
    assert verdict(5, "ADD", [2**63 - 1, 1], "int64", overflow="unspecified") == UNDECIDED


@pytest.mark.parametrize(
    ("op", "length", "empty", "may_raise"),
    [
        ("MAX", 0, "either", True),
        ("MAX", 0, "raise", True),
        ("MAX", 0, "identity", False),
        ("MAX", 1, "raise", False),
        ("MEAN", 0, "either", False),
        ("MEAN", 0, "unspecified", True),
        ("ADD", 0, "unspecified", False),
    ],
)
def test_when_raising_is_right(op, length, empty, may_raise):
    case, rules = Case(op, np.ones(length)), Contract(empty=empty).rules(op, "float64")
    assert (judge_raise(case, Raised("ValueError"), rules).failure is None) == may_raise


def test_an_axis_out_of_range_must_raise():
    case = Case("ADD", [1.0], 1, in_range=False)
    rules = Contract(bad_axis="raise").rules("ADD", "float64")
    assert judge_raise(case, Raised("AxisError"), rules) == (0, 0, 0, None)
    assert judge(case, 1.0, rules).failure.kind is Kind.DID_NOT_RAISE


def test_a_function_chooses_the_result_type():
    wide = {"result_dtype": lambda op, dtype: "float32"}
    assert verdict(np.float32(2049), "ADD", [2048, 1], "float16", **wide) == EXACT
    assert verdict(np.float16(2048), "ADD", [2048, 1], "float16", **wide).failure.kind is Kind.DTYPE


def test_assert_reduction_warns_when_any_output_is_undecided():
    x = np.array([[0.1, -0.1] * 5000, [1, 2] * 5000], np.float32)
    proven = Contract(order="any")
    with pytest.warns(UndecidedWarning):
        oracle.assert_reduction([0.0], "sum", x[:1], 1, contract=proven)
    with pytest.warns(UndecidedWarning, match="1 of 2 outputs"):
        oracle.assert_reduction([0.0, 15000.0], "sum", x, 1, contract=proven)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        oracle.assert_reduction([0.0, 15000.0], "sum", x, 1)
        oracle.assert_reduction([], "sum", x[:0], 1)
        oracle.assert_reduction(nan, "sum", [inf, -inf])
    with pytest.raises(AssertionError):  # an undecided output can still be wrong
        oracle.assert_reduction([50.0], "sum", x[:1], 1, contract=proven)


class Foreign:
    def __init__(self, values, dtype):
        self.values = np.array(values, dtype)

    def __array__(self, dtype=None, copy=None):
        return self.values


class Exported:
    def __init__(self, values):
        self._array = np.array(values, np.float32)

    def __dlpack__(self, **options):
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self._array.__dlpack_device__()


class Stubborn:
    """Like a tensor that is on a device, or needs a gradient."""

    shape = (2,)

    def __init__(self, values, dtype):
        self.tolist, self.dtype = lambda: values, dtype

    def __array__(self, dtype=None, copy=None):
        raise TypeError("copy it to the host first")


@pytest.mark.parametrize(
    ("returned", "kind"),
    [
        ([3.0, 7.0], None),
        ((3, np.float32(7)), None),
        ([3.0, 8.0], Kind.VALUE),
        (np.array([3, 7], ">f4"), None),
        (np.array([7, 0, 3], "f4")[::-2], None),
        (np.array([3, 7], "f8"), Kind.DTYPE),
        (np.array([3, 7], object), Kind.DTYPE),
        (np.array([[3, 7]], "f4"), Kind.SHAPE),
        (np.ma.array([3, 7], dtype="f4"), None),
        (np.ma.array([3, 7], dtype="f4", mask=[0, 1]), Kind.DTYPE),
        (Foreign([3, 7], "f4"), None),
        (Foreign([3, 8], "f4"), Kind.VALUE),
        (Foreign([3, 7], "f8"), Kind.DTYPE),
        (Exported([3, 7]), None),
        (Stubborn([3.0, 7.0], "torch.float32"), None),
        (Stubborn([3.0, 7.0], "torch.bfloat16"), Kind.DTYPE),
        (Stubborn([3.0, 7.0], "torch.qint8"), Kind.DTYPE),
        (3.0, Kind.SHAPE),
        (None, Kind.DTYPE),
        ([3.0, None], Kind.DTYPE),
        ([3.0, [7.0]], Kind.DTYPE),
        ([3j, 7], Kind.DTYPE),
        (["3", "7"], Kind.DTYPE),
        ({"sum": [3, 7]}, Kind.DTYPE),
        ([10**400, 7], Kind.DTYPE),
    ],
)
def test_whatever_is_returned_is_converted_or_reported(returned, kind):
    failure = verdict(returned, "ADD", [[1, 2], [3, 4]], axis=1).failure
    assert (failure and failure.kind) is kind


def test_python_numbers_take_the_expected_type_only_if_they_fit_it():
    assert [
        each for each in (3, 3.0, 3.5, 3 + 2**64, nan) if accepts(each, "ADD", [1, 2], "int8")
    ] == [3, 3]
    assert [each for each in (True, 2, 0.5) if accepts(each, "OR", [1])] == [True]
    assert not accepts(np.ma.masked, "ADD", [0], "float64")
    assert accepts(np.array(2, np.uint8).view(bool), "OR", [1])
