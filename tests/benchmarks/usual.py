"""The baseline: the test that people write today."""

import ml_dtypes
import numpy as np
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import oracle
from oracle.adapters.numpy import adapter

TOLERANCES = {"float16": 1e-2, "bfloat16": 5e-2, "float32": 1e-4, "float64": 1e-7}


def with_numpy(op):
    def reduce(x, axis, keepdims=False):
        operands = dict.fromkeys(oracle.Op(op).operands, x)
        return adapter.reduce(oracle.Case(op, x, axis, keepdims, **operands))

    return reduce


def axes_for(op, ndim):
    if oracle.Op(op).form.takes(ndim, (0,), False):
        return hnp.valid_tuple_axes(ndim)
    return st.integers(-ndim, ndim - 1)


def usual_test(fn, op, dtype, run_seed=0):
    """Whether `fn` matches NumPy on 100 small arrays, and how many cases and elements that took."""
    tolerance = TOLERANCES.get(dtype, 0)
    drawn = "float32" if dtype == "bfloat16" else dtype  # which Hypothesis refuses
    elements = st.floats(-100, 100, width=np.dtype(drawn).itemsize * 8) if tolerance else None
    arrays = hnp.arrays(drawn, hnp.array_shapes(max_dims=4, max_side=8), elements=elements)
    expected, sizes = with_numpy(op), []

    @seed(run_seed)
    @settings(max_examples=100, deadline=None, suppress_health_check=list(HealthCheck))
    @given(st.data())
    def test(data):
        x = data.draw(arrays).astype(ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype)
        axis = data.draw(axes_for(op, x.ndim))
        sizes.append(x.size)
        want, got = np.asarray(expected(x, axis)), np.asarray(fn(x, axis=axis, keepdims=False))
        if tolerance:
            want, got = want.astype(np.float64), got.astype(np.float64)
        np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance)

    try:
        test()
    except Exception:
        return False, len(sizes), sum(sizes)
    return True, len(sizes), sum(sizes)
