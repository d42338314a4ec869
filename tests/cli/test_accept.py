"""Accepting today's faults, so that only a new one fails a later run."""

import json
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import oracle
from tests.benchmarks.accepting import accept, fails
from tests.support import cli, only, python, write
from tests.zoo import FAULTY

FILE = Path("oracle-known.json")
OPTIONS = "--dtype", "float32", "--effort", "quick"

KERNELS = """
    import numpy as np

    def sum(x, axis=None, keepdims=False):
        if x.ndim == 1 and x.size > 100 and axis != ():
            x = x[: x.size // 16 * 16]
        y = np.sum(x, axis, keepdims=keepdims)
        return {sum}

    def max(x, axis=None, keepdims=False):
        y = np.fmax.reduce(x, axis, keepdims=keepdims)
        return {max}
"""


def kernels(sum="y", max="y"):
    write("kernels.py", KERNELS.format(sum=sum, max=max))


def check(*more):
    return cli("check", "kernels.py", *OPTIONS, *more)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("accept"))
        kernels()
        done = check("--accept", "--seed", "0")
        assert done.returncode == 0 and "recorded" in done.stdout, done
        return FILE.read_text()


@pytest.fixture(autouse=True)
def _accepted(recorded):
    kernels()
    FILE.write_text(recorded)


def test_the_file_has_the_narrowest_conditions():
    faults = {each["witness"]["op"]: each for each in json.loads(FILE.read_text())["faults"]}
    assert faults["ADD"]["when"] == {
        "min_length": 101,
        "length_not_multiple_of": 16,
        "paths": ["full"],
    }
    assert (faults["MAX"]["when"], faults["MAX"]["looks"]) == (
        {"nan": True},
        "as if NaN is ignored",
    )


def test_later_runs_are_green_in_every_interface():
    for seed in (1, 2, 3):
        assert oracle.check("kernels.py", dtypes="float32", known=[FILE], seed=seed)
    assert check().returncode == 0
    done = python(
        "-m", "pytest", "--oracle", "kernels.py", "-k", "float32", "--oracle-effort=quick"
    )
    assert done.returncode == 0 and "2 xfailed" in done.stdout


@pytest.mark.parametrize(
    "fault",
    [
        {"sum": "y * np.float32(1 + (x.ndim == 2 and axis == 0 and len(x) > 300))"},
        {"sum": "np.nan_to_num(y, nan=np.nan)"},
        {"max": "y * np.float32(1 + (x.size > 50 and np.isnan(x).any()))"},
    ],
)
def test_a_new_fault_in_the_same_op_and_dtype_fails(fault):
    kernels(**fault)
    report = oracle.check("kernels.py", dtypes="float32", known=[FILE], seed=1, effort="quick")
    assert {each.op for each in report.findings} == {oracle.Op(*fault)}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.sampled(2)
def test_a_reason_survives_an_editor_and_another_accept(encoding):
    content = json.loads(FILE.read_text())
    content["faults"][0]["reason"] = "größer als 100"
    FILE.write_text(json.dumps(content, indent=4, ensure_ascii=False), encoding, newline="\r\n")
    assert "größer als 100" in check().stdout
    assert (
        cli("check", "kernels.py", "--dtype", "int8", "--effort", "quick", "--accept").returncode
        == 0
    )
    faults = json.loads(FILE.read_bytes())["faults"]
    assert faults[:2] == content["faults"] and len(faults) == 3


def test_a_misspelt_condition_is_refused():
    FILE.write_text(FILE.read_text().replace("min_length", "min_lenght"))
    done = check()
    assert done.returncode == 2 and "min_lenght" in done.stderr and FILE.name in done.stderr


def test_another_target_is_not_excused():
    Path("kernels.py").rename("others.py")
    assert cli("check", "others.py", *OPTIONS).returncode == 1


@pytest.mark.parametrize("store", [None, ".oracle"])
def test_each_finding_prints_a_known_entry_to_paste(store):
    options = {"ops": "sum", "dtypes": "float32", "effort": "quick"}
    finding = only(oracle.check("kernels.py", store=store, seed=0, **options).findings)
    names = {"oracle": oracle, "np": np, "x": finding.case.x}
    assert oracle.check("kernels.py", known=[eval(finding.known, names)], seed=1, **options)


def test_a_fault_that_needs_nothing_does_not_excuse_every_other():
    source = "import numpy as np\ndef prod(x):\n    y = x.prod()\n    return {}"
    always = "y * np.float32(1 + 2e-4 * (abs(y) < 1e30))"
    write("drifts.py", source.format(always))
    assert cli("check", "drifts.py", *OPTIONS, "--accept", "--seed", "0").returncode == 0
    write("drifts.py", source.format(f"{always} * np.float32(1 + (x.size > 500))"))
    assert cli("check", "drifts.py", *OPTIONS, "--seed", "0").returncode == 1


def test_a_fault_that_the_total_size_sets_off_is_accepted_in_any_proportion():
    source = """
        import numpy as np

        def min(x, axis):
            y = np.min(x, axis)
            return np.where(np.isnan(y), np.float32("inf"), y) if x.size >= 4096 else y

        contract = {"ranks": [2], "axes": "single"}
    """
    write("kernels.py", source)
    FILE.unlink()
    assert check("--accept", "--seed", "0").returncode == 0
    for shape, axis in product([(2, 2048), (3, 1366), (64, 64), (2048, 2)], (0, 1)):
        x = np.ones(shape, np.float32)
        x[0, 0] = np.nan
        oracle.save_case(oracle.Case("min", x, axis), "case.json")
        assert oracle.replay("kernels.py", "case.json", known=[FILE]).results[0].excused


def test_a_cause_that_was_first_seen_to_overflow_explains_its_small_errors_too():
    source = """
        import numpy as np

        def logsumexp(x):
            if not np.isfinite(peak := x.max(initial=-np.inf)):
                return peak
            return np.log(np.exp(x - peak).sum(dtype=np.float32).astype(x.dtype)) + peak

        contract = {"accumulator": "float32"}
    """
    write("kernels.py", source)
    FILE.unlink()
    Path(".oracle").mkdir()
    oracle.save_case(oracle.Case("logsumexp", np.ones(70_000, np.float16)), ".oracle/first.json")
    done = cli("check", "kernels.py", "--dtype", "float16", "--effort", "quick", "--accept")
    [fault] = json.loads(FILE.read_text())["faults"]
    assert done.returncode == 0 and "is float16" in fault["looks"] and fault["when"] == {}


VAR = """
    import numpy as np

    def var(x, axis=None, ddof=0):
        y = np.var(x, axis, ddof=ddof)
        return y * np.float32(2) if {old} or {new} else y
"""
VECDOT = """
    import numpy as np

    def vecdot(x, y):
        dot = np.vecdot(x, y)
        return dot * np.float32(2) if {old} or {new} else dot
"""


@pytest.mark.parametrize(
    ("source", "old", "condition"),
    [
        (VAR, "ddof", "not_default"),
        (VECDOT, "np.shares_memory(x, y)", "same_as_x"),
        (VECDOT, "not y.flags.c_contiguous", "unusual_layout_of"),
    ],
    ids=["param", "alias", "layout"],
)
@pytest.mark.sampled(3)
def test_a_fault_of_an_argument_that_every_call_has_does_not_excuse_every_other(
    source, old, condition
):
    write("kernels.py", source.format(old=old, new=False))
    FILE.unlink()
    assert check("--accept", "--seed", "0").returncode == 0
    assert condition in json.loads(FILE.read_text())["faults"][0]["when"]
    assert check("--seed", "9").returncode == 0
    write("kernels.py", source.format(old=old, new="x.size > 500"))
    assert check("--seed", "9").returncode == 1


@pytest.mark.parametrize("new", ["x.ndim > 2", "not x.flags.c_contiguous", "keepdims"])
@pytest.mark.sampled(3)
def test_a_fault_of_the_values_alone_does_not_excuse_one_of_shape_or_layout(new):
    source = """
        import numpy as np

        def sum(x, axis=None, keepdims=False):
            y = np.sum(np.where(x == -1, 0, x), axis, np.int64, keepdims=keepdims)
            return y + 1 if {} else y
    """
    options = "check", "kernels.py", "--dtype", "int8", "--effort", "quick"
    write("kernels.py", source.format(False))
    assert cli(*options, "--accept", "--seed", "0").returncode == 0
    assert cli(*options, "--seed", "9").returncode == 0
    write("kernels.py", source.format(new))
    assert cli(*options, "--seed", "9").returncode == 1


def test_a_fault_that_shows_by_luck_is_accepted_too():
    source = """
        import random

        import numpy as np

        luck = random.Random(0)

        def sum(x, axis=None):
            return np.sum(x, axis) + np.int64((x.size > 500 and luck.random() < 0.3) or {})
    """
    options = "check", "kernels.py", "--dtype", "int8", "--effort", "quick"
    write("kernels.py", source.format(False))
    assert cli(*options, "--accept", "--seed", "0").returncode == 0
    assert [cli(*options, "--seed", seed).returncode for seed in (8, 9)] == [0, 0]
    write("kernels.py", source.format("x.size == 3"))
    assert cli(*options, "--seed", "9").returncode == 1


def test_a_fault_that_takes_another_form_with_more_axes_is_accepted_in_both():
    name = "square_input_matches_the_wrong_axis_by_extent"
    [specimen] = [each for each in FAULTY if each.name == name]
    function = specimen.build(0)
    assert not fails(specimen, function, accept(specimen, function), seed=11)
