"""Export, a reader that imports nothing from `oracle`, and verify."""

import json
import runpy
import shutil
from pathlib import Path
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest
import safetensors.numpy

from oracle import Contract, UsageError
from oracle.arrays.dtypes import DTYPES
from oracle.search import sources
from oracle.vectors import budget, entry, export, exporting, manifest, verify
from tests.support import ROOT, cli, python

READER = ROOT / "docs" / "examples" / "vectors_reader.py"
VERSION_1 = ROOT / "tests" / "data" / "vectors-v1"  # never regenerate it

reader = SimpleNamespace(**runpy.run_path(str(READER)))


def exported(ops="sum", dtypes="float32", folder="v", seed=0, **options):
    return export(folder, ops=ops, dtypes=dtypes, seed=seed, effort="quick", **options).folder


def answered(kernel=reader.reduce, *arguments, **options):
    folder = exported(*arguments, **options)
    reader.answer(folder, kernel)
    return folder


def cases_of(folder):
    return json.loads((folder / "manifest.json").read_bytes())["cases"]


def files_of(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def refusing(when, error=NotImplementedError):
    def kernel(case, x):
        if when(case):
            raise error("not\n  here")
        return reader.reduce(case, x)

    return kernel


@pytest.fixture
def old():
    return Path(shutil.copytree(VERSION_1, "old"))


def test_round_trip_on_the_command_line():
    run = cli("export", "v", "--op", "max", "--dtype", "bfloat16", "--effort", "quick")
    assert f"wrote {len(cases_of(Path('v')))} cases to v" in run.stdout, run.stderr

    run = cli("verify", "v")
    assert (run.returncode, run.stderr.count("\n")) == (2, 1)
    assert "none of the" in run.stderr

    alone = f"import runpy, sys; sys.modules['oracle'] = None; runpy.run_path({str(READER)!r}, "
    assert python("-c", alone + "run_name='__main__')", "v").stderr == ""
    assert cli("verify", "v").returncode == 0

    lost = Path("v", cases_of(Path("v"))[0]["output"])
    lost.unlink()
    run = cli("verify", "v", "--json", "report.json")
    assert run.returncode == 1 and str(lost) in run.stdout
    (finding,) = json.loads(Path("report.json").read_text())["findings"]
    assert (finding["op"], finding["kind"]) == ("MAX", "missing output")


@pytest.mark.parametrize(
    ("ops", "dtypes", "layouts"),
    [("min", None, "contiguous"), (None, "float16", "contiguous"), ("sum", DTYPES[::4], "any")],
)
@pytest.mark.sampled(3)
def test_a_right_reader_passes(ops, dtypes, layouts):
    contract = Contract(layouts=layouts, bad_axis="raise")
    folder = answered(reader.reduce, ops, dtypes, contract=contract)
    report = verify(folder)
    assert report.ok, str(report)
    assert [check.op for check in report.unsupported] == ["LOG_ADD"] * (ops is None)
    assert report.cases == sum(case["op"] != "LOG_ADD" for case in cases_of(folder))


@pytest.mark.parametrize("layouts", ["contiguous", "any"])
def test_the_files_hold_the_checks_cases_bit_for_bit(layouts):
    contract = Contract(layouts=layouts)
    folder, rules = exported(contract=contract), contract.rules("sum", "float32")
    cases = [*sources.simplest(rules), *sources.planned(rules, 0, "quick")]
    for case, record in zip(cases, cases_of(folder), strict=True):
        again = entry.unpack(msgspec.convert(record, entry.Entry), folder)
        assert (again.axis, again.keepdims) == (case.axis, case.keepdims)
        for x in again.x, reader.array_in(reader.read_tensors(folder, record)["x"], record):
            assert (x.shape, x.tobytes()) == (case.x.shape, case.x.tobytes())
        stored = safetensors.numpy.load_file(folder / record["input"])["x"]
        if layouts == "contiguous":
            assert (stored.shape, stored.tobytes()) == (case.x.shape, case.x.tobytes())
        else:
            assert np.isnan(stored[[0, -1]]).all()
            assert record["offset"] % 16 == case.layout.offset % 16
            assert not case.layout.strides or tuple(record["strides"]) == case.layout.strides


def test_a_seed_pins_every_byte():
    assert files_of(exported(folder="a")) == files_of(exported(folder="b"))


def test_each_cause_is_one_finding_with_its_smallest_case():
    def kernel(case, x):
        if x.ndim == 1 and x.size > 5000 and case["axes"]:
            x = np.zeros_like(x)
        return reader.reduce(case, np.where(np.isnan(x), -np.inf, x))

    folder = answered(kernel, "max")
    nan, long = verify(folder).findings
    assert nan.case.x.size == 2 and np.isnan(nan.case.x).any()
    vectors = [case for case in cases_of(folder) if len(case["shape"]) == 1 and case["axes"]]
    failing = {case["shape"][0] for case in vectors if case["shape"][0] > 5000}
    assert long.case.x.size in failing and long.case.x.size < max(failing)
    assert (folder / "outputs" / long.path.name).samefile(long.frames)


def test_a_choice_is_suggested_and_can_be_declared_without_exporting_again():
    def kernel(case, x):
        return np.asarray(np.fmax.reduce(x, tuple(case["axes"]), keepdims=case["keepdims"]))

    folder = answered(kernel, "max")
    (finding,) = verify(folder).findings
    assert finding.declare == "--contract MAX.nan=ignore"
    assert verify(folder, settings=["MAX.nan=ignore"]).ok


def test_ignored_strides_are_found():
    def kernel(case, x):
        memory = np.resize(x.base[case["offset"] :], x.shape)
        return reader.reduce(case, memory)

    findings = verify(answered(kernel, contract=Contract())).findings
    assert findings and all(finding.case.layout.strides for finding in findings)


def test_refusing_some_cases_is_a_finding_until_the_contract_leaves_them_out():
    folder = answered(refusing(lambda case: case["keepdims"]))
    (finding,) = verify(folder).findings
    assert (finding.kind, finding.actual) == ("raised", "not here")
    assert finding.declare == "--contract ADD.keepdims=false"
    assert verify(folder, settings=["keepdims=false"]).ok


def test_a_refused_dtype_is_unsupported_unless_promised():
    folder = answered(refusing(lambda case: case["dtype"] == "int8"), "sum", ["int8", "uint8"])
    report = verify(folder)
    assert report.ok and report["sum", "int8"].unsupported == "not here"
    assert not verify(folder, dtypes="int8").ok
    (finding,) = verify(folder, settings=["dtypes=int8,uint8"]).findings
    assert (finding.dtype, finding.kind) == ("int8", "raised")


@pytest.mark.parametrize(
    ("when", "setting"),
    [
        (lambda case: case["op"] == "MAX", "ops=ADD"),
        (lambda case: (case["op"], case["dtype"]) == ("MAX", "int8"), "MAX.dtypes=uint8"),
    ],
)
def test_an_error_on_every_case_is_no_refusal(when, setting):
    folder = answered(refusing(when, ValueError), ["sum", "max"], ["int8", "uint8"])
    findings = verify(folder).findings
    assert {(each.op, each.kind, each.declare) for each in findings} == {
        ("MAX", "raised", f"--contract {setting}")
    }
    assert verify(folder, settings=[setting]).ok


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_refusal_written_on_windows(encoding):
    folder = answered(refusing(lambda case: case["op"] == "MAX"), ["sum", "max"])
    for path in folder.glob("outputs/*.txt"):
        path.write_text("Unsupported: not here\r\n", encoding)
    assert verify(folder)["max", "float32"].unsupported == "not here"


def test_an_op_that_was_never_exported_is_not_verified():
    done = cli("verify", answered(), "--op", "sum", "--op", "prod")
    assert done.returncode == 2 and "nothing was judged for MUL" in done.stderr
    with pytest.raises(UsageError, match="nothing to export for LOG_ADD"):
        exported(["sum", "logsumexp"], "int8", "other")


def test_verify_gives_the_hints_that_check_gives():
    def saturating(case, x):
        exact = np.sum(x.astype(object), tuple(case["axes"]), keepdims=case["keepdims"])
        return np.asarray(np.clip(np.asarray(exact, object), -(2**63), 2**63 - 1), np.int64)

    (finding,) = verify(answered(saturating, "sum", "int64")).findings
    assert finding.declare == "--contract ADD.overflow=unspecified"


def test_the_manifest_keeps_the_contract():
    contract = Contract(
        ops=["sum", "max"],
        dtypes={"sum": ["int8"], "max": ["int8", "float16"]},
        result_dtype={"sum": lambda op, dtype: "int16"},
        nan={("max", "float16"): "ignore"},
        ranks=[1, 2],
    )
    loaded = manifest.load(exported(None, None, contract=contract)).contract
    assert loaded.ops == contract.ops
    for pair in ("sum", "int8"), ("max", "int8"), ("max", "float16"):
        assert loaded.rules(*pair) == contract.rules(*pair)


def _saving(**tensors):
    return lambda path: safetensors.numpy.save_file(tensors, path)


@pytest.mark.parametrize(
    ("spoil", "kind", "said"),
    [
        (Path.unlink, "missing output", "no file"),
        (lambda path: path.write_bytes(path.read_bytes()[:-1]), "unreadable output", "truncated"),
        (lambda path: path.write_bytes(b""), "unreadable output", "0 bytes"),
        (lambda path: (path.unlink(), path.mkdir()), "unreadable output", "directory"),
        (lambda path: path.with_suffix(".txt").touch(), "unreadable output", "both"),
        (_saving(a=np.ones(1), b=np.ones(1)), "unreadable output", "2 tensors"),
        (_saving(y=np.ones(2, np.int64)), "shape", "(2,)"),
        (_saving(y=np.ones((2, 1), np.int32)), "dtype", "int32"),
        (_saving(y=np.array([[6], [-128]])), "value", "-128"),
    ],
)
def test_a_bad_output_is_a_finding_that_names_the_file(old, spoil, kind, said):
    path = old / cases_of(old)[0]["output"]
    spoil(path)
    report = verify(old)
    (finding,) = report.findings
    assert finding.kind == kind and said in str(finding.actual)
    assert str(path) in str(report)


def test_a_program_that_stopped_is_one_finding_that_says_where():
    folder = answered()
    lost = cases_of(folder)[100:]
    for case in lost:
        (folder / case["output"]).unlink()
    (finding,) = verify(folder).findings
    assert lost[0]["output"] in finding.actual and f"first of {len(lost)} " in finding.looks


def test_version_1_still_verifies():
    report = verify(VERSION_1)
    assert report.ok and report.cases == 6
    assert not verify(VERSION_1, settings=["nan=propagate"]).ok


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_manifest_saved_on_windows_loads(old, encoding):
    path = old / "manifest.json"
    path.write_text(path.read_text(), encoding, newline="\r\n")
    assert verify(old).ok


@pytest.mark.parametrize(
    ("was", "now", "said"),
    [
        ('"version": 1', '"version": 3', "upgrade"),
        ("oracle vectors", "other", "not a vectors file"),
        ("\n  ]\n}", "", "damaged"),
        ('"cases": [', '"cases": [], "others": [', "no case"),
        ('"cases": [', '"cases": [7,', r"damaged.*cases\[0\]"),
        ('"seed": 0,', "", "missing required field `seed`"),
        ('"overflow": "wrap"', '"overflow": "trap"', "unknown overflow"),
        ('"ops": null', '"ops": ["MIN"]', "does not cover"),
        ('"op": "ADD"', '"op": "XOR"', "unknown op"),
        ('"shape": [2, 3]', '"shape": [2, 3000000000000]', "limit"),
        ('"shape": [2, 3]', '"shape": [2, -3]', ">= 0.*shape"),
        ('"shape": [2, 3]', '"shape": [2, 3.0]', "Expected `int`.*shape"),
        ('"axes": [1]', '"axes": [0]', "do not follow"),
        ('"axis": -1', '"axis": 5', "out of bounds"),
        ('"strides": [-7, 2]', '"strides": [-7000, 2]', "does not hold"),
        ('"dtype": "bfloat16"', '"dtype": "float16"', "holds bfloat16"),
        ('"crc32": ', '"crc32": 1', "has changed"),
        ('"input": "inputs/', '"input": "inputs/x', "cannot read the input"),
        ('"input": "', '"input": "../old/', "inside the folder"),
        ('"output": "', '"output": "/', "inside the folder"),
        ('"error": "', '"error": "C:', "inside the folder"),
    ],
)
def test_a_flawed_manifest_gets_one_clear_line(old, was, now, said):
    path = old / "manifest.json"
    path.write_text(path.read_text().replace(was, now, 1))
    with pytest.raises(UsageError, match=said) as caught:
        verify(old)
    assert "old/" in str(caught.value) and "\n" not in str(caught.value)


@pytest.mark.parametrize("name", ["manifest.json", "inputs/mine", "outputs/mine"])
def test_export_overwrites_nothing(name):
    Path("v", name).parent.mkdir(parents=True)
    Path("v", name).write_text("mine")
    with pytest.raises(UsageError, match="overwrites nothing"):
        exported()
    assert files_of(Path("v")) == {Path(name): b"mine"}


def test_an_interrupted_export_takes_back_only_its_own_files(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    Path("driver.rs").touch()
    monkeypatch.setattr(exporting, "write_atomically", interrupt)
    with pytest.raises(KeyboardInterrupt):
        exported(folder=".")
    assert list(Path().iterdir()) == [Path("driver.rs")]


def test_outputs_of_another_export_answer_nothing():
    folder = exported(folder="new", seed=1)
    shutil.copytree(answered() / "outputs", folder / "outputs", dirs_exist_ok=True)
    assert [finding.kind for finding in verify(folder).findings] == ["missing output"]


def test_the_effort_is_the_highest_that_fits_the_limit():
    roomy = export("a", ops="all", dtypes="bool", seed=0)
    tight = export("b", ops="all", dtypes="bool", seed=0, limit=roomy.size * 0.9e-9)
    assert (roomy.effort, tight.effort) == ("default", "quick")


def test_too_much_is_refused_before_anything_is_written(monkeypatch):
    with pytest.raises(UsageError, match=r"GB, over the limit of 2\.0 GB"):
        export("v", effort="thorough")
    monkeypatch.setattr(budget.shutil, "disk_usage", lambda _: SimpleNamespace(free=10**6))
    with pytest.raises(UsageError, match=r"has 1\.0 MB free"):
        exported()
    assert not Path("v").exists()
