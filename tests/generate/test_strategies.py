"""The public strategies and seeds, as a user's own tests use them."""

import numpy as np
import pytest
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st

import oracle
from oracle import Contract, strategies
from oracle.adapters.numpy import adapter

PATIENT = settings(max_examples=2000)


def fails(fn):
    def predicate(case):
        try:
            oracle.assert_reduction(fn(case), case.op, case.x, case.axis, case.keepdims)
        except AssertionError:
            return True
        return False

    return predicate


@pytest.mark.filterwarnings("ignore")
@oracle.with_seeds(["sum", "logsumexp"], ["int8", "bfloat16"])
@given(
    case=strategies.cases(["sum", "prod", "logsumexp", "mean", "any"])
    | strategies.large_cases("sum", max_size=5000)
)
def test_numpy_passes_a_users_property_test(case):
    oracle.assert_reduction(
        adapter.reduce(case), case.op, case.x, case.axis, case.keepdims, contract=adapter.contract
    )


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int16"])
def test_a_failure_shrinks_to_the_simplest_case(dtype):
    from_zero = fails(lambda c: np.max(c.x, c.axis, keepdims=c.keepdims, initial=0))
    case = find(
        strategies.cases("max", dtype, shape=strategies.shapes(min_side=1)),
        from_zero,
        settings=PATIENT,
    )
    assert (case.x.tolist(), case.axis, case.keepdims) == (-1, None, False)


@pytest.mark.parametrize(
    "wanted",
    [
        lambda c: 0 in c.x.shape,
        lambda c: c.x.ndim == 0,
        lambda c: c.axis == () and c.x.ndim > 0,
        lambda c: isinstance(c.axis, tuple) and list(c.axis) != sorted(c.axis),
        lambda c: c.x.size > 1 and min(c.x.strides) < 0,
        lambda c: c.x.size > 1 and 0 in c.x.strides,
        lambda c: c.x.flags.f_contiguous and not c.x.flags.c_contiguous,
        lambda c: np.isnan(c.x).any(),
    ],
)
def test_cases_reach_the_corners(wanted):
    unshrunk = settings(PATIENT, phases=[Phase.generate])
    assert wanted(find(strategies.cases("sum", "bfloat16"), wanted, settings=unshrunk))


def test_large_cases_shrink_too():
    case = find(
        strategies.large_cases("sum", "float32"), lambda c: c.length > 1000, settings=PATIENT
    )
    assert 1000 < case.x.size <= 1100


@given(st.data())
def test_the_parts_compose(data):
    op = data.draw(strategies.ops())
    x = data.draw(
        strategies.arrays(strategies.dtypes(op), strategies.shapes(min_dims=1, max_size=12))
    )
    axis = data.draw(strategies.axes(x.ndim))
    assert x.size <= 12
    assert oracle.reduce(op, x, axis).shape == oracle.output_shape(x.shape, axis)


@given(
    strategies.arrays(
        "float16", (2, 3), elements=strategies.elements("float16", finite=True), contiguous=True
    )
)
def test_arrays_take_a_shape_and_elements(x):
    assert (x.shape, x.dtype, x.flags.c_contiguous) == ((2, 3), np.float16, True)
    assert np.isfinite(x).all()


STRICT = Contract(axes="last", ranks=[2], layouts="contiguous", keepdims=False, dtypes=["int8"])


@given(strategies.cases(contract=STRICT) | strategies.large_cases(contract=STRICT, max_size=999))
def test_cases_keep_to_a_contract(case):
    assert (case.x.ndim, case.axes, case.keepdims, case.x.dtype) == (2, (1,), False, np.int8)
    assert case.x.flags.c_contiguous


def test_seeds_run_as_examples():
    seen = []

    @oracle.with_seeds("max", "float32")
    @settings(max_examples=1)
    @given(case=strategies.cases("max", "float32"))
    def test(case):
        seen.append(str(case))

    test()
    assert {str(case) for case in oracle.seeds("max", "float32")} <= set(seen)
    assert "float32[8193], all -0.0; axis=None" in seen
