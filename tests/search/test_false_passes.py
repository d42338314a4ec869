"""A run passes only if all that was asked for was judged, and nothing that it saw was wrong."""

import json
import types
from pathlib import Path

import numpy as np
import pytest

import oracle
from oracle import Case, Contract, Known, UsageError
from tests.support import cli, only, python, write

QUICK = {"effort": "quick", "seed": 0}
FLOAT32 = {"dtypes": "float32", **QUICK}


def first_call(mishap):
    calls = []

    def total(x, **arguments):
        calls.append(x.dtype)
        return mishap() if len(calls) == 1 else np.sum(x, **arguments)

    return total


def raising(error):
    def function(x=None, **arguments):
        raise error.with_traceback(None)

    return function


@pytest.mark.parametrize(
    ("mishap", "kind"),
    [
        (lambda: np.float32(42), "value"),
        (raising(RuntimeError("not warmed up")), "raised"),
        (raising(NotImplementedError()), "raised"),
    ],
)
def test_the_very_first_call_is_judged(mishap, kind):
    assert only(oracle.check({"sum": first_call(mishap)}, **FLOAT32).findings).kind == kind


def test_a_call_that_probes_another_dtype_for_support_is_judged():
    wrong_at_first = first_call(lambda: np.float32(42))

    def total(x, **arguments):
        if x.dtype != np.float32:
            raise TypeError("float32 only")
        return wrong_at_first(x, **arguments)

    finding = only(oracle.check({"sum": total}, **QUICK).findings)
    assert (finding.dtype, finding.actual) == ("float32", 42)


def test_a_call_that_probes_a_chained_back_end_is_judged():
    wrong_at_first = first_call(lambda: np.full((1, 1), 42, np.float32))
    back_end = {"sum": lambda x, axis, keepdims: wrong_at_first(x, axis=axis, keepdims=keepdims)}
    with pytest.raises(AssertionError, match="gave 42"):
        oracle.chained(back_end).reduce(Case("sum", np.ones((2, 2), np.float32)))


def test_an_error_for_some_dtypes_is_a_finding_that_lists_the_others():
    def total(x, **arguments):
        return (np.sum if x.dtype.kind in "iu" else undefined)(x, **arguments)  # noqa: F821

    report = oracle.check({"sum": total}, dtypes=["int8", "float32"], **QUICK)
    option = only(report.findings).declare.partition("--contract ")[2]
    assert option == "ADD.dtypes=int8,int16,int32,int64,uint8,uint16,uint32,uint64"
    assert oracle.check({"sum": total}, contract=Contract().with_settings([option]), **QUICK)


@pytest.mark.parametrize(
    "error", [TypeError, ValueError, ImportError, RecursionError, AssertionError, MemoryError]
)
@pytest.mark.parametrize("ops", [None, "max"])
def test_an_op_that_always_raises_is_a_finding_beside_a_right_one(error, ops):
    report = oracle.check({"sum": np.sum, "max": raising(error())}, ops=ops, **FLOAT32)
    finding = only(report.findings)
    assert (finding.op, finding.kind) == ("MAX", "raised")
    assert finding.declare == "Contract(ops=['ADD']), or --contract ops=ADD"


@pytest.mark.parametrize("error", [ValueError, NotImplementedError, AssertionError])
def test_a_kernel_that_takes_only_some_lengths_is_not_unsupported(error):
    def largest(x, axis=None, keepdims=False):
        if not x.ndim or x.shape[-1] % 32:
            raise error("the length must be a multiple of 32")
        return np.min(x, axis, keepdims=keepdims)

    report = oracle.check({"sum": np.sum, "max": largest}, **FLOAT32)
    assert report["max", "float32"].status == "failed"


def test_a_sticky_device_error_is_a_finding_and_spoils_no_other_check():
    write(
        "device.py",
        """
        import numpy as np
        state = {"broken": False}

        def on_device(fn, limit):
            def call(x, axis=None, keepdims=False):
                state["broken"] |= x.size > limit
                if state["broken"]:
                    raise RuntimeError("CUDA error: an illegal memory access was encountered")
                return fn(x, axis=axis, keepdims=keepdims)
            return call

        sum, max = on_device(np.sum, 20), on_device(np.max, np.inf)
        """,
    )
    options = "--dtype", "int32", "--effort", "quick", "--jobs", 1, "--json", "out.json"
    assert cli("check", "device", *options).returncode == 1
    report = json.loads(Path("out.json").read_text())
    assert [result["status"] for result in report["results"]] == ["failed", "passed"]
    assert report["findings"][0]["case"] == "int32[21], all 1; axis=None"


def test_a_worker_that_gets_no_device_memory_is_a_finding():
    write(
        "device.py",
        """
        import os
        import numpy as np
        try:
            os.mkdir("device")
            has_memory = False  # in the first process
        except FileExistsError:
            has_memory = True

        def sum(x, axis=None, keepdims=False):
            if not has_memory:
                raise RuntimeError("out of memory")
            return np.sum(x, axis=axis, keepdims=keepdims)
        """,
    )
    options = "--dtype", "int8", "--dtype", "int32", "--effort", "quick", "--jobs", 1
    assert cli("check", "device", *options, "--json", "out.json").returncode == 1
    report = json.loads(Path("out.json").read_text())
    assert [result["status"] for result in report["results"]] == ["failed", "passed"]


@pytest.mark.parametrize(
    ("asked", "gap"),
    [
        ({"ops": ["sum", "max"], "dtypes": "float32"}, "for MAX: NotImplementedError"),
        ({"dtypes": ["float32", "int8"]}, "for int8: TypeError"),
        ({"ops": ["logsumexp", "min"], "dtypes": "int16"}, "for LOG_ADD: there is no such case"),
    ],
)
def test_what_was_asked_for_by_name_must_be_judged(asked, gap):
    def unless_int8(function):
        return lambda x, **k: (raising(TypeError()) if x.dtype == np.int8 else function)(x, **k)

    target = {name: unless_int8(getattr(np, name)) for name in ("sum", "min")}
    target["logsumexp"] = np.logaddexp.reduce
    report = oracle.check(target | {"max": raising(NotImplementedError())}, **asked, **QUICK)
    assert (report.ok, report.findings) == (False, [])
    assert f"nothing was judged {gap}" in str(report)


def test_gradients_that_were_asked_for_must_be_judged():
    class Forward:
        contract, ops = Contract(), ["sum"]

        def reduce(self, case):
            return np.sum(case.x, case.axis, keepdims=case.keepdims)

        def gradient(self, case, upstream):
            raise NotImplementedError

    assert oracle.check(Forward(), **FLOAT32).ok
    assert not oracle.check(Forward(), gradients=True, **FLOAT32).ok


def module_of(text):
    module = types.ModuleType("mine")
    exec(text, vars(module))
    return module


@pytest.mark.parametrize(
    ("beside", "name"),
    [("from numpy import amax", "max"), ("def amax(x, **k): return x.max(**k)", "reduce_max")],
)
def test_every_function_that_a_module_defines_is_checked_and_named(beside, name):
    module = module_of(f"{beside}\ndef {name}(x, **k): return x.max(initial=0, **k)")
    report = oracle.check(module, store="saved", **FLOAT32)
    finding = only(report.findings)
    assert finding.function == name and f"FAIL  MAX ({name}) float32" in str(report)
    assert report["max", "float32"].status == "failed"
    assert not oracle.replay(module, finding.path).ok


def test_a_borrowed_function_is_not_held_against_a_module_that_has_its_own():
    own = "def reduce_sum(x, **k): return x.sum(dtype='f4', **k).astype(x.dtype)"
    assert oracle.check(module_of(f"from numpy import *\n{own}"), ops="sum", dtypes="float16").ok


@pytest.mark.parametrize("lazily", [False, True])
def test_two_targets_each_get_their_own_helper(lazily):
    for folder, start in (("a", ""), ("b", ", initial=0")):
        write(f"{folder}/helper.py", f"def run(x, **k): return x.max(**k{start})")
        head = (
            "def max(x, **k):\n    import helper" if lazily else "import helper\ndef max(x, **k):"
        )
        body = "    return helper.run(x, **k)\ncontract = {'dtypes': ['int8']}"
        write(f"{folder}/k.py", f"{head}\n{body}")
    done = python("-m", "pytest", "--oracle=a/k.py", "--oracle=b/k.py", "--oracle-effort=quick")
    assert "1 failed, 1 passed" in done.stdout
    assert "FAILED oracle::b/k.py-MAX-int8" in done.stdout


def test_a_contract_that_allows_no_case_is_refused():
    with pytest.raises(UsageError, match="allows no case"):
        oracle.parametrize_with_checks({"sum": np.sum}, contract=Contract(ranks=[0], axes="last"))


@pytest.mark.parametrize(
    ("signature", "name"), [("x, ax=None", "ax"), ("x, axis, keepDims=False", "keepDims")]
)
def test_parameters_that_were_never_passed_are_named_in_every_interface(signature, name):
    call = "x.sum(axis)" if "axis" in signature else "x.sum(ax)"
    write("mine.py", f"def sum({signature}): return {call}\ncontract = {{'dtypes': ['int8']}}")
    for done in (
        cli("check", "mine", "--effort", "quick"),
        python("-m", "pytest", "--oracle=mine", "--oracle-effort=quick"),
    ):
        assert done.returncode == 0
        assert f"only  ADD of int8: never passed `{name}`" in done.stdout


ALL_EXCUSED = """
    import numpy as np
    import oracle

    def sum(x, axis=None, keepdims=False):
        if x.shape != (4099, 7):
            raise RuntimeError("unsupported length")
        return 42

    max = np.max
    witness = oracle.Case("sum", np.ones(3, "int8"))
    known = [oracle.Known("lengths", witness=witness, kind="raised", when=lambda case: True)]
    contract = oracle.Contract(dtypes=["int8"], bad_axis="raise")
"""


def test_a_check_whose_every_case_is_excused_is_no_pass():
    write("mine.py", ALL_EXCUSED)
    done = cli("check", "mine", "--effort", "quick")
    assert done.returncode == 2
    assert "nothing was judged for ADD of int8: `Known` entries excused" in done.stderr
    done = python("-m", "pytest", "--oracle=mine", "--oracle-effort=quick")
    assert "1 failed, 1 passed" in done.stdout


def test_excused_cases_are_counted():
    witness = Case("max", np.float32([1, np.nan]))
    known = Known("drops NaN", witness=witness, when=lambda case: np.isnan(case.x).any())
    report = oracle.check({"max": lambda x, **k: np.fmax.reduce(x, **k)}, known=known, **FLOAT32)
    count = report.results[0].excused["drops NaN"]
    assert report.ok and count > 5 and f"drops NaN (excused {count} cases)" in str(report)


@pytest.mark.parametrize("when", [lambda c: np.isnan(c.x).any, lambda c: c.x.size, lambda c: c.x])
def test_when_must_return_a_bool(when):
    with pytest.raises(UsageError, match="must return a bool"):
        Known("NaN", witness=Case("max", np.float32([np.nan])), when=when)


def test_a_witness_that_fails_in_another_way_is_a_finding():
    def largest(x, **arguments):
        if (x == 12345).any():
            raise RuntimeError
        return np.max(x, **arguments)

    known = Known("rare", witness=Case("max", np.float32([12345])), when=bool)
    assert only(oracle.check({"max": largest}, known=known, **FLOAT32).findings).kind == "raised"


def rare_fault(x, **arguments):
    return np.sum(x, **arguments) + (x == 12345).any()


def test_a_renamed_case_file_is_replayed_and_other_json_is_left_alone():
    write("saved/report.json", '{"ok": true}')
    oracle.save_case(Case("sum", np.float32([12345])), "saved/from the bug tracker.json")
    assert oracle.check({"sum": rare_fault}, store="saved", **FLOAT32).findings


def test_each_file_of_a_replay_must_be_judged():
    oracle.save_case(Case("sum", np.float32([1])), "sum.json")
    oracle.save_case(Case("max", np.float32([1])), "max.json")
    assert oracle.replay({"sum": np.sum}, "sum.json").ok
    assert not oracle.replay({"sum": np.sum}, "sum.json", "max.json").ok


def test_the_earlier_calls_of_a_case_file_are_judged():
    calls = oracle.files.cases.Calls(
        Case("sum", np.float32([1])), (Case("sum", np.float32([12345])),)
    )
    path = oracle.files.cases.store_calls(calls, Path("saved"))
    assert oracle.replay({"sum": rare_fault}, path).findings


def test_a_pytest_target_with_nothing_judged_fails_beside_a_right_one():
    write("right.py", "from numpy import sum\ncontract = {'dtypes': ['int8']}")
    write("refusing.py", "def mean(x): raise NotImplementedError")
    done = python("-m", "pytest", "--oracle=right", "--oracle=refusing", "--oracle-effort=quick")
    assert done.returncode == 1
    assert "nothing was judged: NotImplementedError (refusing)" in done.stdout


@pytest.mark.parametrize("options", [[], ["-n", "2"]])
def test_an_op_that_a_decorator_names_must_be_judged(options):
    pytest.importorskip("xdist")
    write(
        "test_mine.py",
        """
        import numpy as np, oracle
        def absent(x): raise NotImplementedError
        table = {"sum": np.sum, "max": absent}
        @oracle.parametrize_with_checks(table, ops=["sum", "max"], dtypes="int8", effort="quick")
        def test(check): check()
        """,
    )
    done = python("-m", "pytest", *options)
    assert done.returncode == 1 and "nothing was judged for MAX" in done.stdout
    assert python("-m", "pytest", "-k", "ADD").returncode == 0


@pytest.mark.parametrize(
    "fields",
    [
        {"nan": {"all": "ignore"}},
        {"nan": {("max", "int8"): "ignore"}},
        {"accumulator": {"max": "float64"}},
        {"overflow": {"float32": "unspecified"}},
        {"empty": {"sum": "raise"}},
        {"subnormals": {"int8": "flush"}},
        {"axes": {("mean", "complex64"): "last"}},
        {"nan": {"max": "ignore", "amax": "unspecified"}},
    ],
)
def test_a_setting_that_cannot_take_effect_is_refused(fields):
    with pytest.raises(UsageError):
        Contract(**fields)


@pytest.mark.parametrize("contract", [{"nan": "ignore"}, {"nan": {"sum": "ignore"}}])
def test_numpys_sum_does_not_pass_for_one_that_skips_nan(contract):
    assert oracle.check({"sum": np.sum}, contract=contract, **FLOAT32).findings
    assert oracle.check({"sum": np.nansum}, contract=contract, **FLOAT32)
    with pytest.raises(UsageError, match="can have no effect"):
        oracle.check({"any": np.any}, contract={"nan": "ignore"}, **FLOAT32)


def test_an_amendment_for_an_op_that_the_target_lacks_is_refused():
    with pytest.raises(UsageError, match="is for MUL, which functions does not have"):
        oracle.check({"sum": np.sum}, contract={"accumulator": {"prod": "float64"}})


def test_a_modules_contract_holds_for_an_adapter_that_was_given_none():
    pytest.importorskip("torch")
    text = "import torch; from oracle.adapters.torch import TorchAdapter\n"
    text += "adapter = TorchAdapter({'sum': torch.sum}); contract = {'accumulator': 'float64'}"
    assert oracle.adapters.resolve(module_of(text)).contract.accumulator == "float64"
