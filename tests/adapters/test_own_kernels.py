"""The torch and jax adapters, around a user's own functions."""

import types

import numpy as np
import pytest

import oracle
from oracle import Case, Contract
from oracle.adapters import resolve
from oracle.arrays.dtypes import as_dtype
from oracle.arrays.layout import Layout
from tests.support import python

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


@pytest.mark.parametrize("device", ["cpu", "cpu:0"])
@pytest.mark.parametrize("dtype", ["int32", "bfloat16"])
def test_a_torch_function_gets_its_options_as_torch_has_them(torch, device, dtype):
    def total(t, dim, where=None, dtype=None, out=None):
        t = t if where is None else t.masked_fill(~where, 0)
        t = t if dtype is None else t.to(dtype)
        wide = t.double().sum(dim).to(t.dtype) if t.is_floating_point() else t.sum(dim, dtype=dtype)
        return wide if out is None else out.copy_(wide)

    assert statuses(check(on_torch(total, device=device), dtype))[0] == "passed"


@pytest.mark.parametrize("device", ["cpu", "cpu:0"])
@pytest.mark.parametrize("strides", [(1,), (3,), (-2,)])
def test_what_a_torch_function_writes_lands_in_out(torch, device, strides):
    def returns_nothing(t, dim, out):
        out.copy_(t.sum(dim))

    x, out = np.float32([[1, 2], [3, 4]]), np.float32([7, 7])
    case = Case("sum", x, 1, out=out, layouts={"out": Layout(strides)})
    assert on_torch(returns_nothing, device=device).reduce(case) is None
    assert case.destination.tolist() == [3, 7]


def test_a_write_before_out_comes_back_from_the_device(torch):
    def one_too_early(t, dim, out=None):
        if out is None:
            return t.sum(dim)
        if out.storage_offset():
            out.as_strided([1], [1], out.storage_offset() - 1).zero_()
        return out.copy_(t.sum(dim))

    (finding,) = check(on_torch(one_too_early, device="cpu:0")).findings
    assert "memory around out" in finding.actual


@pytest.mark.parametrize("device", ["cpu", "cpu:0"])
def test_an_operand_has_its_own_type_and_strides_as_a_tensor(torch, device):
    seen = []
    adapter = on_torch(lambda t, ids, n: seen.append((ids, n)) or t, "segment_sum", device=device)
    x, layouts = np.ones(2, as_dtype("bfloat16")), {"segment_ids": Layout((3,))}
    adapter.reduce(Case("segment_sum", x, segment_ids=[1, 0], num_segments=2, layouts=layouts))
    ((ids, n),) = seen
    assert (ids.dtype, ids.stride(), ids.tolist(), n) == (torch.int64, (3,), [1, 0], 2)


@pytest.mark.parametrize(("library", "on"), [("torch", on_torch), ("jax", on_jax)])
def test_an_operand_that_is_x_stays_the_same_object(library, on):
    pytest.importorskip(library)
    seen = []
    case = Case("any", np.ones((2, 3), bool), 1)
    case.set("where", case.x)
    on(lambda t, axis, where: seen.append(where is t) or t, "any").reduce(case)
    assert seen == [True]


@oracle.formula(scale="column", share="row", keep="mask", label="label")
def masked_margin(x, scale, share, keep, label):
    scaled = x * scale
    chosen = np.take_along_axis(scaled, label[..., None], -1)[..., 0]
    return share * (np.sum(np.where(keep, scaled, 0), axis=-1) - chosen)


def torch_margin(t, scale, share, keep, label):
    scaled = t * scale
    return share * (scaled.where(keep, 0).sum(-1) - scaled.gather(-1, label[..., None])[..., 0])


def jax_margin(t, scale, share, keep, label):
    xp, scaled = t.__array_namespace__(), t * scale
    chosen = xp.take_along_axis(scaled, label[..., None], -1)[..., 0]
    return share * (xp.where(keep, scaled, 0).sum(-1) - chosen)


@pytest.mark.parametrize("device", ["cpu", "cpu:0"])
def test_a_torch_function_gets_each_kind_of_a_formulas_operands(torch, device):
    def unmasked(t, scale, share, keep, label):
        return torch_margin(t, scale, share, torch.ones_like(keep), label)

    assert statuses(check(on_torch(torch_margin, masked_margin, device=device))) == ["passed"]
    report = check(on_torch(unmasked, masked_margin, device=device), minimize=False)
    assert [finding.kind for finding in report.findings] == ["value"]


def test_a_jax_function_gets_each_kind_of_a_formulas_operands(jax):
    def first_label(t, scale, share, keep, label):
        assert all(isinstance(each, jax.Array) for each in (scale, share, keep, label))
        return jax.jit(jax_margin)(t, scale, share, keep, label * 0)

    assert statuses(check(on_jax(jax.jit(jax_margin), masked_margin))) == ["passed"]
    report = check(on_jax(first_label, masked_margin), minimize=False)
    assert [finding.kind for finding in report.findings] == ["value"]


@pytest.mark.parametrize(("library", "on"), [("torch", on_torch), ("jax", on_jax)])
def test_a_gradient_does_not_flow_through_an_operand_that_is_x(library, on):
    pytest.importorskip(library)
    case = Case("rms_norm", np.float32([2, 3]), 0)
    case.set("weight", case.x)
    adapter = on(lambda t, weight: t * weight, "rms_norm")
    assert adapter.gradient(case, np.float32([1, 1])).tolist() == [2, 3]


def test_a_jax_function_gets_its_options_as_jax_has_them(jax):
    seen = {}
    adapter = on_jax(lambda t, axis, where, dtype: seen.update(locals()) or t.astype(dtype))
    case = Case("sum", np.ones((1, 2), "float32"), 1, where=[True, False], dtype="float64")
    assert adapter.reduce(case).dtype == "float64"
    assert isinstance(seen["where"], jax.Array) and seen["dtype"] is jax.numpy.float64


def test_a_jax_function_is_not_given_out(jax):
    adapter = on_jax(jax.numpy.sum)
    assert resolve(adapter).contract.rules("sum", "int8").options == ("initial", "where", "dtype")
    with pytest.raises(oracle.UsageError, match="immutable"):
        resolve(adapter, {"options": ["out"]})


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


def gradient_of(adapter):
    return adapter.gradient(Case("sum", np.ones((2, 3), "float32"), 1), np.float32([1, 2]))


def raising(error):
    def function(t, axis):
        raise error

    return function


def test_torchs_refusals_of_a_dtype_mean_unsupported(torch):
    as_older_versions_do = raising(RuntimeError("\"sum_cpu\" not implemented for 'UInt16'"))
    for function, dtype in [
        (as_older_versions_do, "uint16"),
        (lambda t, dim: (t + torch.ones(3, dtype=torch.int8)).sum(dim), "uint16"),
        (lambda t, dim: (t - t).sum(dim), "bool"),
        (lambda t, dim: (-t).sum(dim), "bool"),
    ]:
        with pytest.raises(NotImplementedError):
            on_torch(function).reduce(Case("sum", np.ones((2, 3), dtype), 1))


def test_torchs_refusals_of_a_backward_pass_mean_unsupported(torch):
    weight = torch.ones(1, requires_grad=True)
    for function in [
        lambda t, dim: t.detach().sum(dim),
        lambda t, dim: t.detach().sum(dim) * weight,
        lambda t, dim: torch.from_numpy(t.numpy().sum(dim)),
        lambda t, dim: torch.sum(t, dim, out=torch.empty(2)),
        lambda t, dim: torch.special.zeta(t + 1, 1).sum(dim),
    ]:
        with pytest.raises(NotImplementedError):
            gradient_of(on_torch(function))


def test_a_torch_custom_op_with_no_backward_pass_is_unsupported(torch):
    if not hasattr(torch.library, "custom_op"):
        pytest.skip("this torch has no custom_op")

    @torch.library.custom_op("oracle_tests::row_sum", mutates_args=())
    def row_sum(t: torch.Tensor) -> torch.Tensor:
        return t.sum(-1)

    with pytest.raises(NotImplementedError):
        gradient_of(on_torch(lambda t, dim: row_sum(t)))


def test_other_errors_of_torch_are_no_refusals(torch):
    for error in [
        torch.cuda.OutOfMemoryError("CUDA out of memory"),
        RuntimeError("DefaultCPUAllocator: can't allocate memory"),
        RuntimeError("CUDA error: operation not supported"),
        RuntimeError("CUDA error: an illegal memory access was encountered"),
    ]:
        with pytest.raises(RuntimeError) as caught:
            gradient_of(on_torch(raising(error)))
        assert caught.value is error


def test_jaxs_refusals_of_a_dtype_or_a_backward_pass_mean_unsupported(jax):
    with pytest.raises(NotImplementedError):
        adapter = on_jax(lambda t, axis: jax.lax.add(t, t).sum(axis))
        adapter.reduce(Case("sum", np.ones((2, 3), bool), 1))

    def looping(t, axis):
        return jax.lax.while_loop(lambda s: s[0] < 1, lambda s: s + t.sum(axis), t[:, 0] * 0)

    def calling_back(t, axis):
        return jax.pure_callback(lambda a: a.sum(axis), jax.ShapeDtypeStruct((2,), t.dtype), t)

    for function in (looping, calling_back, lambda t, axis: np.asarray(t).sum(axis)):
        with pytest.raises(NotImplementedError):
            gradient_of(on_jax(function))


def test_other_errors_of_jax_are_no_refusals(jax):
    for error in [
        jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory"),
        TypeError("add got incompatible shapes for broadcasting"),
        ValueError("axis 2 is out of bounds"),
    ]:
        with pytest.raises(type(error)):
            gradient_of(on_jax(raising(error)))


def test_torch_adapters_say_whether_they_run_on_an_accelerator(torch):
    from oracle.adapters.torch import Torch

    for device, expected in [
        ("cpu", False),
        ("cpu:0", False),
        (torch.device("cpu"), False),
        ("cuda", True),
        ("mps", True),
        (torch.device("cuda", 1), True),
    ]:
        assert Torch(device).on_accelerator is expected
        assert on_torch(torch.sum, device=device).on_accelerator is expected


@pytest.mark.parametrize("default", ["cpu", "gpu"])
def test_jax_adapters_say_whether_they_run_on_an_accelerator(jax, default, monkeypatch):
    from oracle.adapters.jax import Jax

    cpu, tpu = jax.devices("cpu")[0], types.SimpleNamespace(platform="tpu")
    monkeypatch.setattr(jax, "default_backend", lambda: default)
    monkeypatch.setattr(jax, "devices", {"cpu": [cpu], "tpu": [tpu]}.get)
    for device, expected in [
        (None, default != "cpu"),
        ("cpu:0", False),
        (cpu, False),
        ("cuda:1", True),
        (tpu, True),
    ]:
        assert Jax(device).on_accelerator is expected
        assert on_jax(jax.numpy.sum, device=device).on_accelerator is expected
