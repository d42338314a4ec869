"""Single-axis back ends."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import oracle
from oracle import Contract, Op, strategies
from oracle.adapters.numpy import adapter as numpy_adapter


class OneAxis:
    """NumPy, widened to float32 inside, and offended by anything but one axis."""

    def __init__(self, **fields):
        self.contract = Contract(**{"axes": "single", **fields})
        self.calls = []

    def reduce(self, case):
        assert self.contract.rules(case.op, case.x.dtype).allows(case)
        if self.contract.ops and case.op not in self.contract.ops:
            raise NotImplementedError
        self.calls.append((case.op, case.axis))
        if case.x.dtype.name not in ("float16", "bfloat16") or case.op in (Op.AND, Op.OR):
            return numpy_adapter.reduce(case)
        return numpy_adapter.reduce(case.replace(x=case.x.astype(np.float32))).astype(case.x.dtype)


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"axes": "last", "layouts": "contiguous", "keepdims": False},
        {"ops": ["sum_of_squares", "any", "mean"], "dtypes": ["float16", "int8"]},
        {"ranks": [3]},
    ],
)
@pytest.mark.sampled(4)
def test_a_single_axis_back_end_gets_the_full_check(fields):
    dtypes = ["bool", "int8", "float16", "float64"]
    report = oracle.check(oracle.chained(OneAxis(**fields)), dtypes=dtypes, effort="quick", seed=0)
    assert {result.status for result in report.results} == {"passed"}, report


def test_square_add_squares_once():
    backend = OneAxis()
    result = oracle.chained(backend).reduce(
        oracle.Case("sum_of_squares", np.full((2, 3, 4), 2.0), (0, 2))
    )
    assert result.tolist() == [32, 32, 32]
    assert backend.calls[-2:] == [(Op.SQUARE_ADD, 2), (Op.ADD, 0)]


def test_a_fault_in_the_back_end_shows_through():
    def total(x, axis, keepdims):
        return np.sum(x, axis, keepdims=keepdims) + (x.shape[axis] > 70)

    assert oracle.check(oracle.chained({"sum": total}), dtypes="int32", effort="quick").findings
    assert oracle.check(oracle.chained({"sum": lambda x, axis: None}), effort="quick").findings
    squeezing = {"sum": lambda x, axis, keepdims: np.sum(x, axis)}
    assert oracle.check(oracle.chained(squeezing), dtypes="int32", effort="quick").findings


def test_a_chain_that_repeats_square_add_is_caught():
    def repeated(x, axis=None, keepdims=False):
        y = x if oracle.normalize_axes(axis, x.ndim) else x * x
        for each in oracle.normalize_axes(axis, x.ndim):
            y = np.sum(y * y, each, keepdims=True)
        return y.reshape(oracle.output_shape(x.shape, axis, keepdims))

    report = oracle.check({"sum_of_squares": repeated}, dtypes="float32", fail_fast=True)
    assert len(report.findings[0].case.axes) == 2


@given(st.sampled_from([op for op in Op if op is not Op.LOG_ADD]), st.data())
def test_chain_and_fused_form_agree_exactly_in_any_order(op, data):
    # Powers of two, and sides that are too, keep even MEAN and MUL exact in float64.
    shape = data.draw(st.lists(st.sampled_from([1, 2, 4]), min_size=1, max_size=4))
    elements = st.sampled_from([0, 1, -1, 2, -0.5, np.inf, np.nan])
    x = data.draw(strategies.arrays("float64", tuple(shape), elements=elements))
    order = data.draw(st.lists(st.integers(0, x.ndim - 1), min_size=1, unique=True))
    y = oracle.reduce(op, x, order[0], keepdims=True)
    for axis in order[1:]:
        y = oracle.reduce(op.combiner or op, y, axis, keepdims=True)
    np.testing.assert_array_equal(y, oracle.reduce(op, x, order, keepdims=True), strict=True)


@given(strategies.arrays("float32", (3, 4), elements=st.integers(-20, 20)), st.permutations([0, 1]))
def test_a_chain_of_log_add_agrees_to_the_last_bit_of_its_input_type(x, order):
    y = x.astype(np.float64)
    for axis in order:
        y = oracle.reduce("logsumexp", y, axis, keepdims=True)
    assert y.astype(np.float32).item() == oracle.reduce("logsumexp", x)
