"""The built-in targets, and the faults that they must find in real libraries."""

import importlib
import json
import os
import re
import sys
import tomllib
import types

import numpy as np
import pytest

import oracle
from oracle import Case, Op
from oracle.adapters import BUILT_IN, resolve
from oracle.arrays.dtypes import as_dtype
from oracle.judge import judge
from oracle.model.contract import pairs
from oracle.search.sources import simplest
from tests.support import ROOT, cli, only, python, write

TARGETS = [*(name for name in BUILT_IN if name != "numpy"), "array_api_strict"]


def need(target):
    pytest.importorskip({"dask": "dask.array"}.get(target, target))
    if target == "onnxruntime":
        pytest.importorskip("onnx")


@pytest.mark.parametrize("name", TARGETS)
@pytest.mark.sampled(2)
def test_each_source_gives_what_reduce_gives_without_oracle(name):
    need(name)
    target = resolve(name)
    script, results = ["import sys", "sys.modules['oracle'] = None", "import numpy as np"], []
    dtypes = ["bool", "float32"] if name == "numbagg" else ["bool", "int32", "float32"]
    for op, dtype in pairs(target.contract, dtypes=dtypes, among=target.ops):
        if dtype == "bool" and op not in (Op.AND, Op.OR):
            continue
        x, rules = np.array([[3, 0, 2], [1, 4, 5]], dtype), target.contract.rules(op, dtype)
        cases = simplest(rules)[-1:]
        cases = [case.with_rows(np.resize(x, case.rows().shape)) for case in cases]
        if dtype == "float32":
            cases += [simplest(rules, [option])[-1] for option in rules.options]
            if hasattr(target.adapter, "gradient") and "upstream" in op.options and rules.rounds:
                cases.append(Case(op, x, 1, upstream=x + 1 if op.form.per_element else x[:, 0]))
        for case in cases:
            setup, call = target.source(case)
            arrays = {"x": case.x} | {name: value for name, _, value in case.operands()}
            made = [f"{k} = np.array({v.tolist()}, '{v.dtype}')" for k, v in arrays.items()]
            try:
                got = np.asarray(target.adapter.reduce(case))
            except NotImplementedError:
                assert op.form.per_element or "dtype" in case.arguments
                continue
            except ValueError:
                assert rules.operation(case).may_raise(case, rules)
                continue
            failure = judge(case, got, rules).failure
            assert not failure or failure.kind == "dtype", case  # onnx.reference has such a fault
            script += [*setup, "nan, inf = np.nan, np.inf", *made]
            script.append(f"print(repr(np.asarray({call})))")
            results.append(repr(got))
    write("script.py", "\n".join(script))
    ran = python("script.py")
    assert ran.stdout.splitlines() == "\n".join(results).splitlines(), ran.stderr


@pytest.mark.parametrize(
    ("name", "ops", "dtypes"),
    [
        ("torch", None, ["uint8"]),
        ("torch", ["sum_of_squares", "logsumexp", "prod", "min", "max", "mean"], ["bfloat16"]),
        ("torch", ["argmax", "cumsum", "cummin", "logcumsumexp", "segment_sum"], ["bfloat16"]),
        ("jax", ["cumsum", "segment_sum"], ["int8"]),
        ("onnxruntime", ["argmax", "cumsum"], ["int64", "float32"]),
        ("onnx.reference", ["argmin", "cumsum"], ["int32", "float16"]),
        ("dask", ["nansum", "cumsum", "count_nonzero"], ["float32"]),
        ("bottleneck", None, ["int32", "int64", "float16", "float32"]),
        ("numbagg", ["nanmean", "segment_sum"], ["int8", "float32"]),
        ("jax", ["logsumexp"], ["bfloat16"]),
        ("jax", ["sum_of_squares"], ["uint8", "bfloat16"]),
        ("jax", ["logsumexp"], ["float64"]),
        ("onnxruntime", ["sum", "max", "mean"], ["int32", "float16"]),
        ("onnx.reference", ["sum", "min", "mean", "any"], ["bool", "bfloat16"]),
        ("onnx.reference", ["prod"], ["float16", "bfloat16"]),
        ("dask", ["sum_of_squares"], ["int8", "float16"]),
        ("array_api_strict", None, ["uint8", "float32"]),
        ("torch", ["std", "softmax", "log_softmax", "rms_norm", "vecdot"], ["bfloat16"]),
        ("jax", ["nanstd", "layer_norm"], ["bfloat16"]),
        ("scipy", ["softmax", "log_softmax"], ["float32"]),
        ("onnxruntime", ["l2_norm", "softmax", "layer_norm"], ["float16"]),
        ("onnx.reference", ["l1_norm", "log_softmax", "rms_norm", "layer_norm"], ["bfloat16"]),
        ("numbagg", ["nanstd"], ["float32"]),
    ],
)
@pytest.mark.sampled(3)
def test_conventions_raise_no_alarm(name, ops, dtypes):
    need(name)
    report = oracle.check(name, ops=ops, dtypes=dtypes, seed=0, effort="quick")
    assert report.ok and not report.unsupported, report


@pytest.mark.parametrize(
    ("name", "ops", "dtype"),
    [
        ("torch", list(Op), "float32"),
        ("jax", ["prod"], "float64"),
        ("torch", ["softmax", "log_softmax", "layer_norm"], "float32"),
    ],
)
@pytest.mark.sampled(2)
def test_gradients_raise_no_alarm(name, ops, dtype):
    need(name)
    plain = {"options": []}  # gradients have none, and some of torch's have faults
    report = oracle.check(
        name, ops=ops, dtypes=dtype, contract=plain, seed=0, effort="quick", gradients=True
    )
    assert report.ok and not report.unsupported, report
    assert any(result.check.gradient and result.cases for result in report.results)


def through(module, call):
    return lambda case: call(importlib.import_module(module), case.x, case.axis)


def onnxruntime_node(node):
    def call(case):
        import onnxruntime
        from onnx import helper

        kind = helper.np_dtype_to_tensor_dtype(case.x.dtype)
        ends = ([helper.make_tensor_value_info(name, kind, None)] for name in "xy")
        graph = helper.make_graph([helper.make_node(node, ["x"], ["y"], keepdims=0)], "g", *ends)
        model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 20)])
        return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": case.x})[0]

    return "onnxruntime", call


_JAX_MIN = "jax", through("jax.numpy", lambda jnp, x, axis: jnp.min(x, axis))
_DASK_MAX = "dask", through("dask.array", lambda da, x, axis: da.max(da.asarray(x), axis).compute())
_DASK_MEAN = "dask", through("dask.array", lambda da, x, _: da.mean(da.asarray(x)).compute())
_SCIPY = "scipy", through("scipy.special", lambda special, x, axis: special.logsumexp(x, axis))
_TORCH_LOG = "torch", through("torch", lambda torch, x, _: torch.logsumexp(torch.from_numpy(x), 0))
_JAX_LOG = "jax", through("jax.nn", lambda nn, x, axis: nn.logsumexp(x, axis))
_MANY_ZEROS = Case("logsumexp", np.zeros(70_000, "float16"))

# The target and a direct call of its library, a case that shows the fault, and the kind of finding.
FAULTS = [
    (*_JAX_MIN, Case("min", np.float32([np.nan] + [1] * 4095)), "value"),
    (*onnxruntime_node("ReduceSum"), Case("sum", np.int64([2**53 + 1])), "value"),
    (*onnxruntime_node("ReduceProd"), Case("prod", np.int64([2**53 + 1])), "value"),
    (*onnxruntime_node("ReduceSumSquare"), Case("sumsq", np.int64([2**27 + 1])), "value"),
    (*onnxruntime_node("ReduceMax"), Case("max", np.zeros(0, bool)), "raised"),
    (*onnxruntime_node("ReduceLogSumExp"), Case("log_add", np.float32([-np.inf, np.nan])), "value"),
    (*_DASK_MAX, Case("max", np.ones((2, 0, 3), "int8"), 0), "shape"),
    (*_DASK_MEAN, Case("mean", np.ones(70_000, "float16")), "value"),
    (*_SCIPY, Case("logsumexp", np.ones((0, 3), "float32"), ()), "shape"),
    (*_SCIPY, _MANY_ZEROS, "value"),
    (*_TORCH_LOG, _MANY_ZEROS, "value"),
    (*_JAX_LOG, _MANY_ZEROS, "value"),
]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("name", "call", "case", "kind"), FAULTS, ids=[f"{f[0]}-{f[2].op}" for f in FAULTS]
)
@pytest.mark.sampled(3)
def test_a_real_fault_is_found_while_it_is_there(name, call, case, kind):
    need(name)
    try:
        fixed = np.array_equal(call(case), oracle.reduce(case.op, case.x, case.axis), True)
    except Exception:
        assert kind == "raised"
        fixed = False
    if fixed:  # the op may have other faults, so only this case has to pass
        target = resolve(name)
        got = target.adapter.reduce(case)
        oracle.assert_reduction(got, case.op, case.x, case.axis, contract=target.contract)
    else:
        report = oracle.check(name, ops=case.op, dtypes=case.x.dtype, seed=0, minimize=False)
        assert kind in [finding.kind for finding in report.findings], report


# The target, a case that shows the fault, and a direct call.
WRONG_VALUES = [
    ("bottleneck", Case("sumsq", np.int8([16])), "bottleneck.ss(x)"),
    (
        "torch",
        Case("any", np.float32([0.5, 0]), out=np.zeros((), np.uint8)),
        "torch.any(torch.from_numpy(x), dim=None, out=torch.zeros((), dtype=torch.uint8))",
    ),
    ("torch", Case("nanmean", np.float16([32768, 32768])), "torch.from_numpy(x).nanmean()"),
]


@pytest.mark.parametrize(("name", "case", "call"), WRONG_VALUES, ids=lambda v: getattr(v, "op", ""))
def test_a_real_fault_in_a_value_is_found_while_it_is_there(name, case, call):
    got = np.asarray(eval(call, {name: pytest.importorskip(name), "x": case.x}))
    if got == oracle.reduce(case.op, case.x):
        pytest.skip("it is fixed")
    report = oracle.check(
        name, ops=case.op, dtypes=case.x.dtype, seed=0, effort="quick", fail_fast=True
    )
    assert only(report.findings).kind == "value"
    assert "AssertionError" in python("-c", report.findings[0].reproducer).stderr


def test_the_underflow_in_torchs_gradient_of_rms_norm_is_found_while_it_is_there():
    torch = pytest.importorskip("torch")
    x = torch.tensor([1e16, 1e16], requires_grad=True)
    torch.rms_norm(x, [2], eps=1e-6)[0].backward()
    if x.grad[1] < 0:
        pytest.skip("it is fixed")
    report = oracle.check(
        "torch", ops="rms_norm", dtypes="float32", seed=0, effort="quick", gradients=True
    )
    assert only(report.findings).gradient
    assert "AssertionError" in python("-c", report.findings[0].reproducer).stderr


def test_torchs_rounding_between_threads_is_found_while_it_is_there():
    torch = pytest.importorskip("torch")
    x = np.zeros(32_769, "float16")
    x[:2], x[-2:] = 60_000, -60_000
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        fixed = torch.from_numpy(x).sum() == 0
        report = oracle.check("torch", ops="sum", dtypes="float16", seed=0, minimize=False)
    finally:
        torch.set_num_threads(threads)
    assert fixed or [finding.kind for finding in report.findings] == ["value"], report


def test_the_partial_sum_that_torchs_nansum_skips_is_found_while_it_is_there():
    torch = pytest.importorskip("torch")
    x = torch.ones(32_768)
    x[0], x[1] = np.inf, -np.inf
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        fixed = x.nansum().isnan()
        report = oracle.check("torch", ops="nansum", dtypes="float32", seed=0, minimize=False)
    finally:
        torch.set_num_threads(threads)
    assert fixed or [finding.kind for finding in report.findings] == ["value"], report


@pytest.mark.parametrize(
    ("name", "op", "x", "wrong"),
    [
        ("torch", "sum", [1] * 4096, 2048),
        ("torch", "logsumexp", [0] * 70_000, np.inf),
        ("jax", "logsumexp", [0] * 70_000, np.inf),
        ("scipy", "logsumexp", [0] * 70_000, np.inf),
        ("jax", "std", [-300, 300], np.inf),
        ("jax", "l2_norm", [1000], np.inf),
        ("jax", "layer_norm", [-300, 300], [0, 0]),
        ("jax", "softmax", [0] * 70_000, [0] * 70_000),
        ("scipy", "softmax", [0] * 70_000, [0] * 70_000),
        ("torch", "log_softmax", [0] * 70_000, [-np.inf] * 70_000),
        ("onnx.reference", "prod", [300, 300, 2**-8], np.inf),
        ("numpy", "sum_of_squares", [1] * 4096, 2048),
        ("array_api_strict", "sum_of_squares", [1] * 4096, 2048),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_contract_refuses_a_float16_accumulator_that_the_library_does_not_mean(
    name, op, x, wrong
):
    need(name)
    with pytest.raises(AssertionError):
        contract = resolve(name).contract
        oracle.assert_reduction(np.float16(wrong), op, np.float16(x), contract=contract)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_numpy_squares_16_bit_floats_in_float32(dtype):
    target = resolve("numpy")
    case = Case("sum_of_squares", np.ones((4096, 2), as_dtype(dtype)), 0)
    written = eval(target.source(case).call, {"np": np, "x": case.x})
    for got in (target.adapter.reduce(case), written):
        assert got.dtype == case.x.dtype and got.tolist() == [4096, 4096]
    assert oracle.check("numpy", ops=case.op, dtypes=dtype, seed=0, effort="quick")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", ["numpy", *sorted(set(TARGETS) - {"jax", "numbagg"})])
def test_a_built_in_target_refuses_only_with_not_implemented_error(name):
    need(name)  # those two would compile for each op and dtype
    target = resolve(name)
    for op, dtype in pairs(target.contract, among=target.ops):
        refused, cases = [], simplest(target.contract.rules(op, dtype))  # both of ONNX's opsets
        for case in cases:
            try:
                target.adapter.reduce(case)
            except NotImplementedError:
                refused.append(case)
        assert len(refused) in (0, len(cases)), (op, dtype)
        assert not (refused and dtype == "float32" and op.assumed), op


@pytest.mark.parametrize("kind", ["Fail", "InvalidGraph", "RuntimeException"])
def test_other_errors_of_onnxruntime_are_no_refusals(kind, monkeypatch):
    need("onnxruntime")
    error = getattr(importlib.import_module("onnxruntime.capi.onnxruntime_pybind11_state"), kind)

    def failing(*arguments):
        raise error("Failed to allocate memory")

    monkeypatch.setattr("onnxruntime.InferenceSession", failing)
    with pytest.raises(error):
        resolve("onnxruntime").adapter.reduce(Case("sum", np.float32([1])))


def onnx_model_of(case):
    import onnx.parser

    from oracle.adapters.onnx_model import model_source

    return eval(model_source(case), {"onnx": onnx})


@pytest.mark.parametrize("op", list(Op))
def test_onnx_models_are_valid_and_use_both_opsets(op):
    onnx = pytest.importorskip("onnx")
    contract = resolve("onnx.reference").contract
    for _, dtype in pairs(contract, op, ["bool", "int8", "float32"]):
        for axis in (None, (), 0, -1, (1, -2)):
            opsets = set()
            for keepdims in (False, True):
                model = onnx_model_of(Case(op, np.ones((2, 3), dtype), axis, keepdims))
                model = onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
                onnx.checker.check_model(model)
                opsets.add(model.opset_import[0].version)
            needs_20 = dtype == "bool" or (axis == () and op is not Op.ADD)
            assert opsets == ({20} if needs_20 else {13, 20})


def test_onnx_models_with_one_axis_are_valid():
    onnx = pytest.importorskip("onnx")
    target = resolve("onnx.reference")
    for op, dtype in pairs(target.contract, among=target.ops):
        for shape in [] if op.assumed else [(3,), (2, 3)]:
            model = onnx_model_of(Case(op, np.ones(shape, as_dtype(dtype)), -1))
            model = onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
            onnx.checker.check_model(model)


@pytest.mark.parametrize("names", [[], ["weight"], ["bias"], ["bias", "weight"]])
def test_an_onnx_normalization_gets_a_scale_and_then_its_bias(names):
    onnx = pytest.importorskip("onnx")
    case = Case("layer_norm", np.ones((2, 3), "float32"), 1, **dict.fromkeys(names, np.ones(3)))
    model = onnx.shape_inference.infer_shapes(onnx_model_of(case), strict_mode=True)
    onnx.checker.check_model(model)
    assert model.graph.node[0].input == ["x", "weight", *["bias"] * ("bias" in names)]


@pytest.mark.parametrize("version", [1, 18])
def test_a_fault_in_the_axes_of_one_opset_is_found_and_minimised(version, monkeypatch):
    need("onnx.reference")
    module = importlib.import_module("onnx.reference.ops.op_reduce_prod")
    node = getattr(module, f"ReduceProd_{version}")  # version 1 serves opset 13
    right = node._run

    def counts_from_the_wrong_end(self, data, axes=None, **options):
        if axes is not None:
            axes = np.where(np.array(axes) == -1, 0, axes)
        return right(self, data, axes, **options)

    monkeypatch.setattr(node, "_run", counts_from_the_wrong_end)
    report = oracle.check(
        "onnx.reference", ops="prod", dtypes="int32", seed=0, effort="quick", fail_fast=True
    )
    finding = only(report.findings)
    assert finding.case.x.size <= 4
    assert ("axes=[" in finding.reproducer) == (version == 1)


@pytest.mark.parametrize("flags", ["", "--xla_cpu_experimental_ynn_fusion_type="])
@pytest.mark.sampled(2)
def test_the_nan_that_jax_drops_is_found_with_its_threshold(flags, tmp_path):
    need("jax")
    env = {**os.environ, "XLA_FLAGS": flags, "JAX_PLATFORMS": "cpu"}
    probe = "for n in 4095, 4096: print(jnp.max(np.float32([np.nan] + [1] * (n - 1))))"
    direct = python("-c", f"import jax.numpy as jnp, numpy as np\n{probe}", env=env)
    if flags and direct.returncode:
        pytest.skip("this jax does not have the flag")
    choice = "--op", "max", "--dtype", "float32", "--seed", 0, "-x"
    ran = cli("check", "jax", *choice, "--json", "report.json", env=env)
    below, at = (word != "nan" for word in direct.stdout.split())
    assert ran.returncode == (below or at), ran.stdout + ran.stderr
    if at and not below:
        (finding,) = json.loads((tmp_path / "report.json").read_text())["findings"]
        assert "4096 or more elements (4095 pass)" in finding["needs"]
        assert "AssertionError" in python("-c", finding["reproducer"], env=env).stderr


@pytest.mark.parametrize("name", TARGETS[:-1])
def test_a_missing_library_names_its_extra(name):
    library = name.partition(".")[0]
    script = f"import sys, oracle; sys.modules[{library!r}] = None; oracle.check({name!r})"
    assert f"with its extra [{library}]" in python("-c", script).stderr


@pytest.mark.parametrize(
    ("name", "library"),
    [(name, name.partition(".")[0]) for name in TARGETS[:-1]] + [("onnxruntime", "onnx")],
)
def test_a_library_that_is_too_old_is_a_usage_error(name, library, monkeypatch):
    need(name)
    monkeypatch.setattr(f"{library}.__version__", "0.7.2")
    for module in (name.replace(".", "_"), "onnx_model"):
        monkeypatch.delitem(sys.modules, f"oracle.adapters.{module}", raising=False)
    monkeypatch.delattr("oracle.adapters.onnx_model", raising=False)
    with pytest.raises(oracle.UsageError, match=rf"^{library} 0.7.2 is too old: .* or newer$"):
        resolve(name)


@pytest.mark.parametrize("version", ["0.8.1", "0.10.0", "0.8.1.dev20251101+abc", "1.0", "unknown"])
def test_a_library_that_is_new_enough_passes(version, monkeypatch):
    from oracle.adapters.versions import require

    monkeypatch.setitem(sys.modules, "jax", types.SimpleNamespace(__version__=version))
    require("jax")


def test_the_extras_ask_for_the_versions_that_the_adapters_need():
    from oracle.adapters.versions import OLDEST

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for extra in OLDEST:
        for requirement in project["optional-dependencies"][extra]:
            library, bound = re.fullmatch(r"(\w+)(?:\[\w+\])?>=(.*)", requirement).groups()
            assert bound == OLDEST[library]
    assert set(OLDEST) == {extra for _, extra in BUILT_IN.values() if extra}


def test_dask_gets_several_chunkings():
    need("dask")
    from oracle.adapters.dask import chunks

    shapes = np.array([(n, 30) for n in range(100, 105)])
    pieces = -(-shapes // [chunks(tuple(shape)) for shape in shapes])
    assert sorted(pieces.tolist()) == [[1, 1], [1, 3], [2, 2], [3, 1], [5, 1]]


def test_a_librarys_own_module_of_reductions_gets_its_contract():
    special = pytest.importorskip("scipy.special")
    assert resolve(special).adapter is resolve("scipy.special").adapter is resolve("scipy").adapter


def module_of(text):
    module = types.ModuleType("mine")
    exec(text, vars(module))
    return module


def test_an_array_api_namespace_gets_its_own_arrays_by_name_or_as_a_module():
    xp = pytest.importorskip("array_api_strict")
    for target in map(resolve, (xp, "array_api_strict")):
        result = target.adapter.reduce(Case("sum_of_squares", np.int8([100, 100])))
        assert result.__array_namespace__() is xp and int(result) == 20_000
        assert target.contract.bad_axis == "raise"


@pytest.mark.parametrize("mark", ["", "__array_api_version__ = '2024.12'"])
def test_a_module_that_builds_on_numpy_has_its_own_functions_checked(mark):
    text = "from numpy import *\ndef sum_of_squares(x, axis=None): return sum(x, axis)\n"
    report = oracle.check(
        module_of(text + mark), ops="sum_of_squares", dtypes="float32", seed=0, fail_fast=True
    )
    assert [finding.kind for finding in report.findings] == ["value"]
    assert (resolve(module_of(text + mark)).contract.bad_axis == "raise") == bool(mark)


def test_a_namespace_may_declare_its_own_contract():
    text = "from numpy import *\n__array_api_version__ = '2024.12'\ncontract = {'nan': 'ignore'}"
    assert resolve(module_of(text)).contract.nan == "ignore"


# As jax is without x64, or a library for a small GPU.
NARROW_NAMESPACE = """
import types
import numpy as np
from numpy import astype, float32, int32, square, uint32

__array_api_version__ = "2024.12"
NAMES = "bool", "int8", "int32", "uint8", "uint32", "float32"

def __array_namespace_info__():
    return types.SimpleNamespace(
        default_dtypes=lambda: {"integral": int32}, dtypes=lambda: dict.fromkeys(NAMES)
    )

def asarray(x):
    x = np.asarray(x)
    if x.dtype.kind == "f":
        return np.where(abs(x) < np.finfo(float32).smallest_normal, 0, x).astype(float32)
    return x.astype(int32) if x.dtype == np.int64 else x

def sum(x, axis=None, keepdims=False):
    wide = {"f": float32, "u": uint32}.get(x.dtype.kind, int32)
    return np.sum(x, axis, wide, keepdims=keepdims)
"""


@pytest.mark.parametrize("says", [True, False])
def test_a_namespace_may_flush_subnormals_and_sum_in_32_bits(says):
    xp = module_of(NARROW_NAMESPACE)
    if not says:
        del xp.__array_namespace_info__
    report = oracle.check(xp, dtypes=["int8", "uint32", "float32"], seed=0, effort="quick")
    assert report.ok and not report.unsupported, report


def test_a_namespace_may_have_indices_of_32_bits():
    text = "def argmax(x, axis=None): return np.argmax(x, axis).astype(int32)"
    xp = module_of(NARROW_NAMESPACE + text)
    assert oracle.check(xp, ops="argmax", dtypes="int8", seed=0, effort="quick")


def test_a_namespace_is_asked_for_what_the_standard_has():
    need("array_api_strict")
    target = resolve("array_api_strict")
    assert {"ARGMAX", "COUNT_NONZERO", "CUMSUM", "CUMPROD"} <= set(target.ops)
    assert target.contract.rules("cumsum", "int8").options == ("dtype",)
    assert not pairs(target.contract, "mean", "int32", target.ops)


def test_a_namespace_gets_correction_and_a_negative_axis_for_vecdot():
    need("array_api_strict")
    target, x = resolve("array_api_strict"), np.float32([[1, 3]])
    assert target.contract.rules("var", "float32").options == ("ddof",)
    assert float(target.adapter.reduce(Case("var", x, ddof=1))) == 2
    assert np.asarray(target.adapter.reduce(Case("vecdot", x, 0, y=x))).tolist() == [1, 9]


def test_a_namespace_that_names_int64_must_sum_in_it():
    xp = module_of(NARROW_NAMESPACE.replace('"integral": int32', '"integral": np.int64'))
    report = oracle.check(xp, ops="sum", dtypes="int8", seed=0, effort="quick", fail_fast=True)
    assert only(report.findings).kind == "dtype"


def test_a_namespace_is_not_given_a_dtype_that_it_does_not_list():
    with pytest.raises(NotImplementedError, match="has no float64"):
        resolve(module_of(NARROW_NAMESPACE)).adapter.reduce(Case("sum", np.ones(2)))


def test_a_namespace_may_saturate_its_integers():
    contract = resolve(module_of(NARROW_NAMESPACE)).contract
    x = np.int32([[2**31 - 1, 1], [1, 1]])
    with pytest.warns(oracle.UndecidedWarning):
        oracle.assert_reduction(np.int32([2**31 - 1, 2]), "sum", x, 1, contract=contract)


def test_a_type_error_for_a_dtype_of_the_standard_is_no_refusal():
    xp = module_of(NARROW_NAMESPACE + "def max(x, axis=None): return x.max(axs=axis)")
    with pytest.raises(TypeError):
        resolve(xp).adapter.reduce(Case("max", np.float32([1])))


@pytest.mark.parametrize("dtype", ["uint32", "uint64"])
def test_jax_gets_an_initial_value_that_no_signed_integer_holds(dtype):
    need("jax")
    case = Case("min", np.array([7, 5], dtype), initial=int(np.iinfo(dtype).max))
    assert resolve("jax").adapter.reduce(case) == 5


@pytest.mark.parametrize("name", ["onnxruntime", "array_api_strict"])
def test_a_built_in_contract_promises_no_mean_that_the_library_lacks(name):
    need(name)
    report = oracle.check(name, ops="mean", seed=0, effort="quick")
    assert report.ok and report["mean", "float32"].status == "passed", report
