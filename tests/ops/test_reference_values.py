"""What each op gives, on inputs small enough to check by eye, and what it refuses."""

from math import inf, log, nan

import numpy as np
import pytest

import oracle
from oracle import UsageError

IDS = {"segment_ids": [2, 0, 2, 2], "num_segments": 4}


@pytest.mark.parametrize(
    ("op", "x", "arguments", "want"),
    [
        ("argmax", [1, 7, 7], {}, 1),
        ("argmax", [1, 7, 7], {"ties": "last"}, 2),
        ("argmin", [1, nan, -inf, nan], {}, 1),
        ("argmin", [1, nan, -inf, nan], {"ties": "last"}, 1),
        ("argmin", [0.0, -0.0], {}, 0),
        ("argmax", np.asfortranarray([[3, 1], [4, 2]]), {}, 2),
        ("argmax", [[3, 5], [4, 2]], {"axis": 0, "keepdims": True}, [[1, 0]]),
        ("nanargmax", [nan, 1, 2], {}, 2),
        ("argmax", [nan, 1, 2], {"nan": "ignore"}, 2),
        ("cumsum", np.int8([127, 127]), {}, [127, 254]),
        ("cumsum", [[1.0, 2], [3, 4]], {"axis": 0}, [[1.0, 2], [4, 6]]),
        ("cumsum", [1e16, 1, 1], {}, [1e16, 1e16, 1e16 + 2]),
        ("cumprod", [2.0, 0, inf], {}, [2, 0, nan]),
        ("cummax", [1, 3, nan, 9], {}, [1, 3, nan, nan]),
        ("cummin", [3, 5, 1], {}, [3, 3, 1]),
        ("logcumsumexp", [-inf, 0, 0], {}, [-inf, 0, log(2)]),
        ("nancumsum", [nan, 1, nan, 2], {}, [0.0, 1, 1, 3]),
        ("count_nonzero", [0, -0.0, nan, 0.5], {}, 2),
        ("mean", np.int8([127, 126]), {}, 126.5),
        ("mean", np.uint64([2**64 - 1] * 2), {}, 2.0**64),
        ("nansum", [nan, nan], {}, 0.0),
        ("nanprod", [nan, 3], {}, 3.0),
        ("nanmean", [nan, 1, 2], {}, 1.5),
        ("nanmean", [nan], {}, nan),
        ("nanmax", [nan, -inf], {}, -inf),
        ("nanmin", [nan, nan], {}, nan),
        ("segment_sum", [1, 2, 3, 4], IDS, [2, 0, 8, 0]),
        ("segment_prod", [1, 2, 3, 4], IDS, [2, 1, 12, 1]),
        ("segment_max", [1.0, 2, 3, 4], IDS, [2, -inf, 4, -inf]),
        ("segment_min", np.int8([1, 2, 3, 4]), IDS, np.int8([2, 127, 1, 127])),
        ("segment_mean", [1, 2, 3, 5], IDS, [2.0, 0, 3, 0]),
        ("sum", [[1, 2], [3, nan]], {"where": [True, False]}, 4.0),
        ("mean", [1.0, 2, 9], {"where": [True, True, False]}, 1.5),
        ("sum", [[1, 2], [3, 4]], {"axis": 1, "initial": 10}, [13, 17]),
        ("max", np.zeros(0), {"initial": -3}, -3.0),
    ],
)
def test_the_true_result(op, x, arguments, want):
    got = oracle.reduce(op, x, **arguments)
    np.testing.assert_array_equal(got, np.asarray(want), strict=True)
    oracle.assert_reduction(got, op, x, **arguments)


def test_dtype_casts_the_terms_first():
    x = np.uint8([200, 72])
    oracle.assert_reduction(np.uint8(16), "sum", x, dtype="uint8")
    with pytest.raises(AssertionError, match="want   16"):
        oracle.assert_reduction(np.uint8(255), "sum", x, dtype="uint8")


def test_any_tied_index_passes_only_if_the_contract_says_so():
    x = [7, 1, 7, 7]
    oracle.assert_reduction(np.int64(2), "argmax", x, ties="any")
    for wrong, ties in ((1, "any"), (4, "any"), (-1, "any"), (2, "first"), (2, "last")):
        with pytest.raises(AssertionError):
            oracle.assert_reduction(np.int64(wrong), "argmax", x, ties=ties)


@pytest.mark.parametrize(
    ("op", "arguments", "said"),
    [
        ("segment_sum", {"segment_ids": [0, 3], "num_segments": 3}, "holds 3.*allows 0 to 2"),
        ("segment_sum", {"segment_ids": [0, -1], "num_segments": 3}, "holds -1"),
        ("segment_sum", {"segment_ids": [0], "num_segments": 3}, r"must have shape \(2,\)"),
        ("segment_sum", {"segment_ids": [0.0, 1], "num_segments": 3}, "must hold integers"),
        ("segment_sum", {"segment_ids": [0, 1]}, "needs the argument num_segments"),
        ("segment_sum", {"segment_ids": [0, 1], "num_segments": 2.5}, "whole number"),
        ("segment_sum", {"segment_ids": [0, 1], "num_segments": 10**12}, "the limit is"),
        ("sum", {"where": [True, False, True]}, r"must broadcast to shape \(2, 2\)"),
        ("sum", {"where": [1, 0, 1]}, "must hold bool"),
        ("sum", {"initial": "1"}, "must be a number"),
        ("sum", {"wher": True}, "no argument 'wher'; it takes initial, where"),
        ("argmax", {"axis": (0, 1)}, "one axis or None"),
        ("cumsum", {}, "takes one axis"),
        ("argmax", {"ties": "random"}, "choose from first, last, any"),
    ],
)
def test_a_bad_argument_is_named(op, arguments, said):
    with pytest.raises(UsageError, match=said):
        oracle.reduce(op, np.ones((2, 2)), **arguments)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("data", ["normal", "uniform", "constant", "periodic"])
def test_assert_reduction_is_sharp_on_a_running_sum(data):
    rng, n = np.random.default_rng(0), 100_000
    values = {"normal": rng.standard_normal(n), "uniform": rng.random(n), "constant": [0.1]}
    x = np.resize(np.float32(values.get(data, [0.1, 0.7, -0.3])), n)
    for block in (1, 2, 5, 32, 1000):
        within = np.cumsum(x.reshape(-1, block), 1)
        carries = np.append(np.float32(0), np.cumsum(within[:-1, -1]))
        got = (within + carries[:, None]).ravel()
        oracle.assert_reduction(got, "cumsum", x)
    got[-1000:] += 0.02 * abs(got).max()
    with pytest.raises(AssertionError):
        oracle.assert_reduction(got, "cumsum", x)
