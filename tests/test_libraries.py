"""The built-in targets, and the faults that they must find in real libraries."""

import importlib
import json
import os
import types

import numpy as np
import pytest

import oracle
from oracle import Case, Op
from oracle.adapters import resolve
from oracle.contract import pairs

from .support import cli, python

TARGETS = ["torch", "jax", "onnxruntime", "onnx.reference", "dask", "scipy", "array_api_strict"]


def need(target):
    pytest.importorskip({"dask": "dask.array"}.get(target, target))
    if target == "onnxruntime":
        pytest.importorskip("onnx")


@pytest.mark.parametrize("name", TARGETS)
def test_each_source_gives_what_reduce_gives_without_oracle(name):
    need(name)
    target = resolve(name)
    script, results = ["import sys", "sys.modules['oracle'] = None", "import numpy as np"], []
    for op, dtype in pairs(target.contract, dtypes=["bool", "int32", "float32"], among=target.ops):
        if dtype == "bool" and op not in (Op.AND, Op.OR):
            continue
        x = np.array([[3, 0, 2], [1, 4, 5]], dtype)
        cases = [Case(op, x, -1, keepdims=True)]
        if hasattr(target.adapter, "gradient") and dtype == "float32" and op not in (Op.AND, Op.OR):
            cases.append(Case(op, x, 1, upstream=np.float32([2, 3])))
        for case in cases:
            setup, call = target.source(case)
            script += [*setup, f"x = np.array({x.tolist()}, {dtype!r})"]
            script += ["upstream = np.float32([2, 3])", f"print(repr(np.asarray({call})))"]
            if case.upstream is None:
                got = np.asarray(target.adapter.reduce(case))
                assert np.allclose(got, oracle.reduce(op, x, -1, True))
            else:
                got = target.adapter.gradient(case, case.upstream)
                assert np.allclose(got, oracle.gradient(op, x, case.upstream, 1))
            results.append(repr(got))
    ran = python("-c", "\n".join(script))
    assert ran.stdout.splitlines() == "\n".join(results).splitlines(), ran.stderr


@pytest.mark.parametrize(
    ("name", "ops", "dtypes"),
    [
        ("torch", None, ["uint8", "bfloat16"]),
        ("jax", ["sum_of_squares"], ["uint8", "bfloat16"]),
        ("jax", ["logsumexp"], ["float64"]),
        ("onnxruntime", ["sum", "max", "mean"], ["int32", "float16"]),
        ("onnx.reference", ["sum", "min", "mean", "any"], ["bool", "bfloat16"]),
        ("dask", ["sum_of_squares"], ["int8", "float16"]),
        ("array_api_strict", None, ["uint8", "float32"]),
    ],
)
def test_conventions_raise_no_alarm(name, ops, dtypes):
    need(name)
    report = oracle.check(name, ops=ops, dtypes=dtypes, seed=0, effort="quick")
    assert report.ok and not report.unsupported, report


@pytest.mark.parametrize(
    ("name", "ops", "dtype"), [("torch", None, "float32"), ("jax", ["prod"], "float64")]
)
def test_gradients_raise_no_alarm(name, ops, dtype):
    need(name)
    report = oracle.check(name, ops=ops, dtypes=dtype, seed=0, effort="quick", gradients=True)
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
]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("name", "call", "case", "kind"), FAULTS, ids=[f"{f[0]}-{f[2].op}" for f in FAULTS]
)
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


@pytest.mark.parametrize("flags", ["", "--xla_cpu_experimental_ynn_fusion_type="])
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
