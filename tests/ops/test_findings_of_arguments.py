"""A fault in an op with arguments is minimised and explained like any other."""

import numpy as np
import pytest

import oracle
from tests.support import error_of


def finding_of(op, function, dtype="float32", **options):
    target = {op: function}
    report = oracle.check(target, dtypes=dtype, seed=1, fail_fast=True, **options)
    (finding,) = report.findings
    assert isinstance(error_of(finding.reproducer, target), AssertionError)
    return finding


def last_argmax(x, axis=None, keepdims=False):
    flipped = np.flip(x, axis)
    return np.size(x, axis) - 1 - np.argmax(flipped, axis, keepdims=keepdims)


def test_the_last_of_ties():
    finding = finding_of("argmax", last_argmax)
    assert finding.case.x.shape == (2,)
    assert finding.looks == "as if the last of equal terms wins"
    assert "ties" in finding.declare
    for ties in ("last", "any"):
        assert oracle.check({"argmax": last_argmax}, contract={"ties": ties}, effort="quick")


def test_a_carry_that_is_lost_at_the_third_level():
    def cumsum(x, axis):
        pieces = np.split(x, range(32**3, x.shape[axis], 32**3), axis)
        return np.concatenate([np.cumsum(each, axis) for each in pieces], axis)

    finding = finding_of("cumsum", cumsum, "int32")
    assert finding.case.x.shape == (32**3 + 1,)
    assert "32769 or more elements (32768 pass)" in finding.needs


def test_an_exclusive_scan():
    finding = finding_of("cumsum", lambda x, axis: np.cumsum(x, axis) - x, "int32")
    assert finding.case.x.size == 1


def test_segments_that_must_be_sorted():
    def segment_sum(x, ids, count):
        y = np.zeros((count, *x.shape[1:]), x.dtype)
        np.add.at(y, np.maximum.accumulate(ids), x)
        return y

    finding = finding_of("segment_sum", segment_sum)
    assert finding.case.arguments["segment_ids"].tolist() == [1, 0]
    assert "segment_ids" in finding.diagnosis


def test_nan_that_is_counted():
    def nanmean(x, axis=None, keepdims=False):
        return np.mean(np.where(np.isnan(x), 0, x), axis, keepdims=keepdims)

    finding = finding_of("nanmean", nanmean)
    assert finding.case.x.size <= 2
    assert (finding.looks, finding.needs[0]) == ("as if NaN counts as 0", "a NaN")


def sum_ignoring_where(x, axis=None, keepdims=False, where=True, initial=0):
    return np.sum(x, axis, keepdims=keepdims, initial=initial)


def test_an_option_that_is_ignored():
    finding = finding_of("sum", sum_ignoring_where)
    assert finding.case.options == ("where",)
    assert finding.looks == "as if where is ignored"
    assert "options={'ADD': ['initial']}" in finding.declare


def test_a_write_past_the_end_of_out():
    def total(x, axis=None, keepdims=False, out=None):
        y = np.sum(x, axis, out=out, keepdims=keepdims)
        if out is not None and out.ndim == 1 and out.size % 4 == 1:
            np.lib.stride_tricks.as_strided(out, (out.size + 1,))[-1] = 0
        return y

    finding = finding_of("sum", total)
    assert finding.kind == "input changed"
    assert "the memory around out" in finding.actual


def test_stale_contents_of_out():
    def total(x, axis=None, keepdims=False, out=None):
        y = np.sum(x, axis, keepdims=keepdims)
        return y if out is None else np.add(out, y, out=out)

    assert "the option out" in finding_of("sum", total).needs


def test_kwargs_alone_are_no_offer():
    def total(x, **keywords):
        return sum_ignoring_where(x, **keywords)

    assert oracle.check({"sum": total}, dtypes="float32", effort="quick")
    assert finding_of("sum", total, contract={"options": ["where"]}).case.options == ("where",)


def test_an_option_that_the_function_lacks_cannot_be_promised():
    with pytest.raises(oracle.UsageError, match="option out"):
        oracle.check({"sum": sum_ignoring_where}, contract={"options": ["out"]})


def test_an_adapter_that_lists_no_ops_gets_the_first_nine():
    class Adapter:
        contract = oracle.Contract()

        def reduce(self, case):
            assert not case.arguments
            raise NotImplementedError

    checks = oracle.check(Adapter(), effort="quick").unsupported
    assert {check.op for check in checks} == set(oracle.Op)
    assert len(checks) == 99
