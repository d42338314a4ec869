"""The torch and jax adapters, around a user's own functions."""

import numpy as np
import pytest

import oracle
from oracle import Case, Contract
from oracle.dtypes import as_dtype
from oracle.layout import Layout

from .support import python

ROWS = Contract(axes="last", keepdims=False, ranks=[2])


def check(adapter, dtype="float32", **options):
    return oracle.check(adapter, dtypes=dtype, seed=0, effort="quick", fail_fast=True, **options)


def statuses(report):
    return [result.status for result in report.results]


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def jax():
    return pytest.importorskip("jax")


def on_torch(function, op="sum", **options):
    from oracle.adapters.torch import TorchAdapter

    return TorchAdapter({op: function}, **{"contract": ROWS, **options})


def on_jax(function, op="sum", **options):
    from oracle.adapters.jax import JaxAdapter

    return JaxAdapter({op: function}, **{"contract": ROWS.replace(subnormals="flush"), **options})


# "cpu:0" takes the same path as a GPU.
@pytest.mark.parametrize(("device", "dtype"), [("cpu", "float32"), ("cpu:0", "bfloat16")])
def test_a_right_torch_function_passes_with_its_gradient(torch, device, dtype):
    adapter = on_torch(lambda t, dim: t.double().sum(dim).to(t.dtype), device=device)
    assert statuses(check(adapter, dtype)) == ["passed", "passed"]


def test_a_torch_function_that_drops_a_tail_is_caught(torch):
    report = check(on_torch(lambda t, dim: t[:, :64].sum(dim)))
    assert report.findings[0].case.x.shape == (1, 65)


def test_a_torch_function_with_a_wrong_gradient_is_caught(torch):
    adapter = on_torch(lambda t, dim: (t * t.detach()).sum(dim), "sum_of_squares")
    assert statuses(check(adapter)) == ["passed", "failed"]


def test_a_torch_function_with_no_backward_pass_has_no_gradient_to_check(torch):
    assert statuses(check(on_torch(lambda t, dim: t.detach().sum(dim)))) == [
        "passed",
        "unsupported",
    ]


def test_a_users_function_does_not_get_the_librarys_contract(torch):
    (finding,) = check(on_torch(torch.sum, contract=None)).findings
    assert finding.case.axis == ()
    assert "oracle" not in finding.reproducer
    assert "AssertionError" in python("-c", finding.reproducer).stderr


@pytest.mark.parametrize("device", ["cpu", "cpu:0"])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("strides", [(1, 2), (8, 2), (0, 1)])
def test_a_tensor_has_the_strides_of_its_case(torch, device, dtype, strides):
    seen = []
    adapter = on_torch(lambda t, dim: seen.append(t) or t.sum(dim), device=device)
    case = Case("sum", np.array([[1, 2, 3]] * 2, as_dtype(dtype)), 1, layout=Layout(strides))
    adapter.reduce(case)
    assert (seen[0].stride(), seen[0].tolist()) == (strides, case.x.tolist())


def test_the_poison_around_an_input_goes_to_the_device_with_it(torch):
    def one_too_many(t, dim):
        return t.as_strided((len(t), t.shape[1] + 1), t.stride()).sum(dim)

    (finding,) = check(on_torch(one_too_many, device="cpu:0")).findings
    assert "outside the array" in finding.looks


def test_a_right_jax_function_passes_with_its_gradient(jax):
    adapter = on_jax(jax.jit(lambda t, axis: t.sum(-1)), device="cpu")
    assert statuses(check(adapter, "float64")) == ["passed", "passed"]
    assert not jax.config.jax_enable_x64


def test_a_jax_function_with_a_wrong_value_or_gradient_is_caught(jax):
    narrow = on_jax(lambda t, axis: t.astype("float16").sum(axis).astype(t.dtype))
    assert statuses(check(narrow, minimize=False)) == ["failed"]
    halved = jax.jit(lambda t, axis: (t * jax.lax.stop_gradient(t)).sum(-1))
    assert statuses(check(on_jax(halved, "sum_of_squares"), minimize=False)) == ["passed", "failed"]


def test_a_jax_functions_own_constants_stay_32_bit_unless_the_case_needs_64(jax):
    adapter = on_jax(lambda t, axis: jax.numpy.zeros(1) + t.sum(axis))
    for dtype in ("float32", "float64"):
        assert adapter.reduce(Case("sum", np.ones((1, 2), dtype), 1)).dtype == dtype


def test_jax_keeps_few_compiled_programs(jax):
    adapter, client = on_jax(lambda t, axis: t.sum(axis)), jax.devices()[0].client
    jax.clear_caches()
    before = len(client.live_executables())
    for n in range(2, 62):
        adapter.reduce(Case("sum", np.ones((1, n), "float32"), 1))
    assert len(client.live_executables()) - before < 50
