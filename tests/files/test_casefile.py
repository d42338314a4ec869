"""Case files are bit-exact, and a bad one is refused by name."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings

import oracle
from oracle import Case, UsageError
from oracle.files.cases import load_calls
from tests.support import ROOT, only

QUICK = {"dtypes": "float32", "effort": "quick", "seed": 0}


def essence(case):
    x = case.x
    return (case.op, case.axis, case.keepdims, case.layout, x.dtype, x.shape, x.tobytes())


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(oracle.strategies.cases())
def test_a_case_survives_a_file_and_a_pickle(case):
    oracle.save_case(case, "case.json")
    loaded = oracle.load_case("case.json")
    assert essence(loaded) == essence(case) == essence(pickle.loads(pickle.dumps(case)))
    assert (loaded.x.strides, loaded.x.ctypes.data % 64) == (
        case.x.strides,
        case.x.ctypes.data % 64,
    )


def test_a_users_view_keeps_its_strides_and_nan_bits():
    base = np.arange(24, dtype=np.uint32) + 0xFFC00001
    view = base.view(np.float32).reshape(4, 6)[::-2, 1::2].T
    oracle.save_case(Case("max", view, -1), "case.json")
    loaded = oracle.load_case("case.json").x
    assert (loaded.strides, loaded.tobytes()) == (view.strides, view.tobytes())


def test_a_version_1_file_opens():
    calls = load_calls(ROOT / "tests/data/case-v1.json")
    case = calls.case
    assert (case.op, case.axis, case.keepdims, case.x.strides) == ("MAX", (-1,), True, (-4, 8))
    assert case.x.view(np.uint32).tolist() == [[0x3F800000, 0xFFC00001], [0x80000000, 1]]
    assert (calls.earlier[0].x.tolist(), calls.repeats) == ([5.0], 3)


@pytest.fixture
def saved():
    oracle.save_case(Case("sum", np.arange(6, dtype=np.float32).reshape(2, 3), 1), "case.json")
    return Path("case.json")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_loads(saved, encoding):
    clean = essence(oracle.load_case(saved))
    saved.write_text(saved.read_text(), encoding, newline="\r\n")
    assert essence(oracle.load_case(saved)) == clean


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "version 3.*upgrade"),
        ({"format": "other"}, "not a case file"),
        ({"shape": [2, 4]}, "does not fit"),
        ({"shape": [10**6, 10**6]}, "limit"),
        ({"shape": [0, 10**12]}, "limit"),
        ({"strides": [10**12, 1]}, "limit"),
        ({"strides": [1]}, "damaged"),
        ({"shape": [-2, -3]}, "damaged"),
        ({"shape": "23"}, "damaged"),
        ({"data": "@@"}, "damaged"),
        ({"data": "AAAA"}, "damaged"),
        ({"data": 7}, "damaged"),
        ({"axis": 5}, "out of bounds"),
        ({"keepdims": "false"}, "Expected `bool`.*keepdims"),
        ({"op": "__import__('os')"}, "unknown op"),
        ({"dtype": "object"}, "unknown dtype"),
        ({"repeats": 10**9}, "limits"),
        ({"earlier": [3]}, "damaged"),
    ],
)
def test_a_bad_file_is_refused_by_name(saved, change, message):
    saved.write_text(json.dumps(json.loads(saved.read_text()) | change))
    with pytest.raises(UsageError, match=f"case.json: .*{message}"):
        oracle.load_case(saved)


@pytest.mark.parametrize("content", [b"", b"{", b"[]", b"\xff\x00\x01", b"[" * 10**5])
def test_a_file_that_is_no_case_is_refused(content):
    Path("case.json").write_bytes(content)
    with pytest.raises(UsageError, match=r"cannot load case\.json"):
        oracle.load_case("case.json")


def test_a_huge_file_is_refused_unread():
    with open("case.json", "wb") as sparse:
        sparse.truncate(2**33)
    with pytest.raises(UsageError, match="larger than the limit"):
        oracle.load_case("case.json")


def test_a_failed_write_leaves_the_old_file(saved, monkeypatch):
    before = saved.read_bytes()

    def half_written(path, content):
        path.open("wb").close()
        raise OSError("disk full")

    monkeypatch.setattr(Path, "write_bytes", half_written)
    with pytest.raises(OSError, match="disk full"):
        oracle.save_case(Case("sum", [1]), saved)
    assert (saved.read_bytes(), list(Path().iterdir())) == (before, [saved])


def test_a_finding_is_saved_and_replayed_first():
    faulty = {"sum": lambda x, **k: np.sum(x, **k) + (x.size > 9000)}
    first = oracle.check(faulty, store="saved", fail_fast=True, **QUICK)
    again = oracle.check(faulty, store="saved", fail_fast=True, **QUICK)
    path = only(first.findings).path
    assert (again.cases, only(again.findings).path, list(Path("saved").iterdir())) == (
        2,  # the first call shows that the op is there
        path,
        [path],
    )
    assert only(oracle.replay(faulty, path).findings).actual == first.findings[0].actual
    assert oracle.replay({"sum": np.sum}, path).ok
    assert not oracle.replay({"max": np.max}, path).judged


def test_a_store_that_cannot_be_written_loses_no_finding():
    Path("saved").write_text("a file")
    finding = only(
        oracle.check(
            {"max": lambda x, **k: np.max(x, initial=0, **k)}, store="saved", **QUICK
        ).findings
    )
    assert "could not be saved" in finding.rerun
