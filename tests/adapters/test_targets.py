"""Every form of target, and what counts as unsupported."""

import sys
import types
import warnings

import numpy as np
import pytest

import oracle
from oracle import Contract, Op, UsageError
from tests.support import only, python, write

QUICK = {"dtypes": "float32", "effort": "quick", "seed": 0}
FAULTY = """
    import numpy as np

    def amax(x, axis=None, keepdims=False):
        return np.max(x, axis=axis, keepdims=keepdims, initial=0)

    table = {"max": amax}
    kernel = amax

    class Backend:
        def reduce(self, case):
            if case.op != "MAX":
                raise NotImplementedError
            return amax(case.x, case.axis, case.keepdims)

    backend = Backend()
"""


@pytest.fixture(autouse=True)
def _forget_imports(monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))
    yield
    for name in [name for name in sys.modules if name.split(".")[0] in ("lib", "pkg")]:
        del sys.modules[name]


@pytest.mark.parametrize(
    "target",
    [
        "lib",
        "lib.py",
        "pkg.sub",
        "a folder/it's-odd.py",
        "lib:table",
        "lib:backend",
        "lib:Backend",
        "lib:amax",
        "lib.py:table",
        "x",
    ],
)
def test_a_named_target_has_a_reproducer_that_runs_on_its_own(target):
    for name in ("lib.py", "pkg/sub.py", "a folder/it's-odd.py", "x.py"):
        write(name, FAULTY)
    finding = only(oracle.check(target, **QUICK).findings)
    assert (finding.op, finding.dtype, finding.kind) == (Op.MAX, "float32", "value")
    assert python("-c", finding.reproducer).stderr.endswith("AssertionError: 0.0\n")
    assert ("oracle" in finding.reproducer) == ("ackend" in target)


def test_a_lone_function_needs_its_op_named():
    write("lib.py", FAULTY)
    with pytest.raises(UsageError, match="name exactly one op"):
        oracle.check("lib:kernel")
    assert oracle.check("lib:kernel", ops="max", **QUICK).findings


def test_a_module_may_define_an_adapter_and_a_contract():
    write(
        "lib.py",
        FAULTY + "    adapter = backend\n    contract = {'ops': ['max'], 'dtypes': ['uint8']}\n",
    )
    assert [r.check[:2] for r in oracle.check("lib", effort="quick").results] == [(Op.MAX, "uint8")]


@pytest.mark.parametrize("name", ["sum", "reduce_sum", "add", "reduce_add"])
def test_functions_are_found_by_their_usual_names(name):
    module = types.ModuleType("lib")
    setattr(module, name, lambda x, axis, keepdims: np.sum(x, axis, keepdims=keepdims))
    module.maximum = lambda a, b: np.maximum(a, b)  # elementwise, so no reduction
    report = oracle.check(module, **QUICK)
    assert report.ok
    assert [result.check.op for result in report.results] == [Op.ADD]


@pytest.mark.parametrize(
    "make",
    [
        lambda f: lambda x: f(x),
        lambda f: lambda x, axis: f(x, axis),
        lambda f: lambda x, axis, /: f(x, axis),
        lambda f: lambda x, *, keepdims: f(x, keepdims=keepdims),
        lambda f: lambda x, dim=None, keepdim=False: f(x, dim, keepdims=keepdim),
        lambda f: lambda x, **options: f(x, **options),
    ],
)
def test_a_function_is_called_as_its_signature_allows(make):
    def late_fault(x, *arguments, **options):
        return np.sum(x, *arguments, **options) + (x.size > 9000)

    assert oracle.check({"sum": make(np.sum)}, **QUICK).ok
    assert not oracle.check({"sum": make(late_fault)}, **QUICK).ok


class Foreign:
    def __init__(self, array):
        self.array = np.asarray(array)

    def __array__(self, dtype=None, copy=None):
        return self.array


@pytest.mark.parametrize("dtype", ["float32", "uint64"])
@pytest.mark.parametrize("wrap", [Foreign, lambda y: y.tolist() if y.size else y])
def test_lists_scalars_and_foreign_arrays_are_converted(wrap, dtype):
    target = {"sum": lambda x, **k: wrap(np.sum(x, **k))}
    assert oracle.check(target, dtypes=dtype, effort="quick").ok


@pytest.mark.parametrize(
    "junk", [None, "text", object(), [[1], [1, 2]], {"a": 1}, 1j, np.array(["a"])]
)
def test_anything_else_is_reported(junk):
    report = oracle.check({"sum": lambda x, **k: junk}, **QUICK)
    assert report.findings[0].kind in ("dtype", "shape")
    assert "FAIL" in str(report)


def test_warnings_are_no_faults_even_when_they_are_errors():
    with warnings.catch_warnings(), np.errstate(all="raise"):
        warnings.simplefilter("error")
        assert oracle.check({"mean": np.mean}, **QUICK).ok


def floats_only(x, **arguments):
    if x.dtype != np.float32:
        raise TypeError("float32 only")
    return np.sum(x, **arguments)


def absent(x, **arguments):
    raise NotImplementedError


def statuses(target, contract=None):
    report = oracle.check(target, dtypes=["int8", "float32"], contract=contract, effort="quick")
    return [result.status for result in report.results]


def test_an_outright_refusal_is_unsupported_unless_the_contract_promised():
    target = {"sum": floats_only, "max": absent}
    assert statuses(target) == ["unsupported", "passed", "unsupported", "unsupported"]
    assert statuses(target, Contract(dtypes=["int8", "float32"])) == [
        "failed",
        "passed",
        "unsupported",
        "unsupported",
    ]
    assert statuses(target, Contract(ops=["sum", "max"])) == [
        "unsupported",
        "passed",
        "failed",
        "failed",
    ]


def test_a_panic_is_a_finding():
    class PanicException(BaseException):
        pass

    def total(x, **arguments):
        if x.size > 9:
            raise PanicException("index out of bounds")
        return np.sum(x, **arguments)

    assert only(oracle.check({"sum": total}, **QUICK).findings).case.x.size == 10


def test_the_report_says_when_no_axis_was_tried():
    assert "only  ADD of float32: full" in str(
        oracle.check({"sum": lambda x, ax=None: x.sum(ax)}, **QUICK)
    )
    assert "only" not in str(oracle.check({"sum": np.sum}, **QUICK))


def test_a_masked_input_is_refused():
    with pytest.raises(UsageError, match="masked"):
        oracle.reduce("sum", np.ma.array([1, 2], mask=[0, 1]))


def test_a_slip_of_the_pen_is_no_refusal():
    assert statuses({"sum": lambda x, **k: np.summ(x)}) == ["failed", "failed"]


def test_a_run_that_judged_nothing_is_not_ok():
    report = oracle.check({"sum": absent}, **QUICK)
    assert not report.ok
    assert not report
    assert not report.findings
    assert report.unsupported


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ({}, {}, "empty"),
        ({"summ": np.sum}, {}, "unknown op 'summ'; choose from ADD"),
        ({"sum": 3}, {}, "not a function"),
        ({"sum": np.sum, "ADD": np.sum}, {}, "two entries"),
        (42, {}, "has no reductions"),
        ({"sum": np.sum}, {"ops": "max"}, "has no MAX; it has ADD"),
        ({"logsumexp": np.logaddexp.reduce}, {"dtypes": "int8"}, "nothing to check"),
        ("numpy", {"dtypes": "complex64"}, "unknown dtype 'complex64'; choose from bool"),
        ("numpy", {"effort": "hard"}, "choose from quick, default, thorough"),
        ("numpy", {"contract": {"nans": "ignore"}}, "unknown contract key 'nans'"),
        ("numpy", {"known": [7]}, "oracle.Known"),
        ("numpy", {"gradients": True}, "no method gradient"),
    ],
)
def test_bad_input_is_named(target, options, message):
    with pytest.raises(UsageError, match=message):
        oracle.check(target, **options)


@pytest.mark.parametrize(
    "dtypes", ["float32", pytest.param(None, marks=pytest.mark.slow)], ids=["one", "all"]
)
def test_numpy_passes_with_little_undecided(dtypes):
    report = oracle.check("numpy", dtypes=dtypes, effort="quick", seed=3)
    assert report.ok
    assert {result.status for result in report.results} == {"passed"}
    for result in report.results:
        if result.check.op.assumed:
            assert result.undecided_share < 0.05, result.check
        elif "float16" not in result.check.dtype:  # NumPy adds those in 16 bits
            assert result.undecided_share < 0.1, result.check
    assert report["sum", np.float32].exact > report["sum", np.float32].bounded > 0
