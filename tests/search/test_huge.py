"""Indices and counts that wrap at 32 bits. The kernels read only the end of their input."""

import sys

import numpy as np
import pytest

import oracle
from oracle.generate.plan import _Sweep
from oracle.search import sources
from oracle.search.sources import pending
from tests.support import cli, error_of, only, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux's lazy zeros")


@pytest.fixture(autouse=True)
def _nothing_but_huge(monkeypatch):
    monkeypatch.setattr(sources, "pending", lambda *arguments, **keywords: iter(()))
    monkeypatch.setattr(sources, "drawn", lambda *arguments: iter(()))


def last_rows_summed(x, axis, wrap):
    """What a right or a wrapping kernel gives for zeros and one value, without reading them all."""
    if x.size < 2**20:
        return x.sum(axis)
    y = np.zeros(oracle.output_shape(x.shape, axis), np.int64)
    y.flat[-2 if x.ndim == 2 and axis == 0 else -1] = x.flat[(x.size - 2) % wrap]
    return y


def findings(op, kernel):
    return oracle.check({op: kernel}, dtypes="int8", effort="thorough").findings


@pytest.mark.parametrize(("power", "path"), [(31, (1, None)), (32, (2, 1)), (32, (2, 0))])
def test_an_offset_that_wraps(power, path):
    """https://github.com/cupy/cupy/issues/9187 and https://github.com/ml-explore/mlx/issues/3784"""

    def total(x, axis):
        return last_rows_summed(x, axis, 2**power if (x.ndim, axis) == path else 2**63)

    finding = only(findings("sum", total))
    assert finding.needs[0].startswith(f"more than 2**{power} elements")
    assert isinstance(error_of(finding.reproducer, {"sum": total}), AssertionError)


def test_a_count_that_wraps():
    """https://github.com/jax-ml/jax/pull/15123"""

    def mean(x, axis, count=np.int32):
        return last_rows_summed(x, axis, 2**63) / np.int64(np.size(x, axis)).astype(count)

    assert "2**31" in only(findings("mean", mean)).needs[0]
    assert not findings("mean", lambda x, axis: mean(x, axis, np.int64))


def test_numpys_argmax_and_one_of_32_bits():
    contract = {"ranks": [1]}
    options = {"dtypes": "int8", "effort": "thorough", "contract": contract}
    report = oracle.check({"argmax": lambda x, axis: x.argmax(axis)}, **options)
    assert report.ok and report.elements > 2**32
    narrow = {"argmax": lambda x, axis: np.int64(x.argmax(axis).astype(np.int32))}
    assert only(oracle.check(narrow, **options).findings).actual < 0


def test_a_target_that_copies_its_input_is_spared():
    sizes = []

    def total(x, axis):
        sizes.append(x.size)
        return x.copy().sum(axis)

    report = oracle.check({"sum": total}, dtypes="int8", effort="thorough", contract={"ranks": [1]})
    assert report.ok and max(sizes) < 2**28
    assert "no input past 2**31 elements" in str(report)


def test_a_crash_there_is_a_finding():
    write(
        "wraps.py",
        """
        import os
        from oracle.search import sources
        sources.pending = sources.drawn = lambda *arguments, **keywords: iter(())

        def max(x):
            return os.abort() if x.size > 2**31 else x.max()
        """,
    )
    done = cli("check", "wraps.py", "--dtype", "int8", "--effort", "thorough")
    assert done.returncode == 1 and "MAX int8: crashed" in done.stdout and "2**31" in done.stdout


def test_a_kernel_for_millions_of_outputs(monkeypatch):
    """https://github.com/chainer/chainer/issues/1494"""
    monkeypatch.setattr(sources, "pending", pending)
    monkeypatch.setattr(_Sweep, "round", lambda *arguments: iter(()))  # only the largest cases

    def total(x, axis, keepdims):
        y = np.array(x.sum(axis, keepdims=keepdims))
        if x.ndim > 2:
            y.flat[4_000_000:] = 0  # more blocks than one launch has
        return y

    options = {"effort": "thorough", "fail_fast": True, "minimize": False, "seed": 0}
    finding = only(oracle.check({"sum": total}, dtypes="float32", **options).findings)
    assert finding.case.outputs > 4_000_000
