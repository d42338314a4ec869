"""A Known entry hides its own fault, and nothing else."""

import numpy as np
import pytest

import oracle
from oracle import Case, Known, UsageError
from tests.support import only

WITNESS = Case("max", np.array([1, np.nan], np.float32))
DROPS_NAN = Known("drops NaN", witness=WITNESS, when=lambda case: np.isnan(case.x).any())


def ignoring_nan(x, **arguments):
    return np.fmax.reduce(x, **arguments)


def check(fn, known=DROPS_NAN, dtypes="float32", seed=0):
    return oracle.check({"max": fn}, dtypes=dtypes, known=[known], seed=seed, effort="quick")


@pytest.mark.parametrize("seed", range(3))
def test_a_known_fault_is_no_finding(seed):
    report = check(ignoring_nan, seed=seed)
    assert report.ok
    assert (report.results[0].status, report.results[0].known) == ("known", ["drops NaN"])


def test_it_holds_even_where_the_search_would_not_meet_it():
    witness = Case("max", np.array([12345], np.float32))
    entry = Known("rare", witness=witness, when=lambda case: (case.x == 12345).any())
    report = check(lambda x, **k: np.max(np.where(x == 12345, np.float32(0), x), **k), entry)
    assert report.results[0].status == "known"


def test_it_hides_no_other_fault_dtype_or_kind():
    finding = only(check(lambda x, **k: ignoring_nan(x, initial=0, **k)).findings)
    assert "starts from" in finding.looks
    assert only(check(ignoring_nan, dtypes=["float32", "float64"]).findings).dtype == "float64"

    def raising(x, **arguments):
        if x.size > 50 and np.isnan(x).any():
            raise RuntimeError
        return ignoring_nan(x, **arguments)

    assert only(check(raising).findings).kind == "raised"


def test_minimising_does_not_slip_into_the_match():
    entry = Known("short rows", witness=WITNESS, when=lambda case: case.x.size < 100)
    assert only(check(ignoring_nan, entry).findings).case.x.size == 100


def test_an_entry_whose_witness_passes_is_stale_and_hides_nothing():
    report = check(np.max)
    assert (report.ok, report.stale, report.results[0].status) == (True, ["drops NaN"], "passed")
    assert "remove the entry" in str(report)
    assert check(lambda x, **k: (ignoring_nan if x.size > 2 else np.max)(x, **k)).findings


def test_a_witness_may_be_a_case_file():
    oracle.save_case(WITNESS, "witness.json")
    entry = Known("NaN", witness="witness.json", when=DROPS_NAN.when, dtype=["float32", "float16"])
    assert {r.status for r in check(ignoring_nan, entry, ["float32", "float16"]).results} == {
        "known"
    }


def test_a_bad_entry_is_refused():
    with pytest.raises(UsageError, match="outside the entry's own match"):
        Known("NaN", witness=WITNESS, when=lambda case: case.x.size > 5)
    with pytest.raises(UsageError, match="unknown kind"):
        Known("NaN", witness=WITNESS, when=bool, kind="wrong")
    with pytest.raises(UsageError, match="raised AttributeError"):
        Known("NaN", witness=WITNESS, when=lambda case: case.size)
