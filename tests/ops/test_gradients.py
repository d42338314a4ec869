"""The check of gradients, on right and broken backward passes written with NumPy."""

import numpy as np
import pytest

import oracle
from oracle import Op
from oracle.adapters.numpy import adapter as numpy_adapter
from tests.support import error_of


def others_product(rows):
    ones = np.ones((len(rows), 1), rows.dtype)
    before = np.cumprod(np.hstack([ones, rows]), 1)[:, :-1]
    after = np.cumprod(np.hstack([ones, rows[:, ::-1]]), 1)[:, :-1]
    return before * after[:, ::-1]


def softmax(rows):
    weights = np.exp(rows - rows.max(1, keepdims=True, initial=-np.inf))
    return weights / weights.sum(1, keepdims=True)


def ties(rows):
    return rows == rows.max(1, keepdims=True, initial=-np.inf)


RIGHT = {
    "sum": (Op.ADD, np.ones_like),
    "mean": (Op.MEAN, lambda rows: np.ones_like(rows) / rows.shape[1]),
    "squares": (Op.SQUARE_ADD, lambda rows: 2 * rows),
    "softmax": (Op.LOG_ADD, softmax),
    "two scans": (Op.MUL, others_product),
    "even split": (Op.MAX, lambda rows: ties(rows) / ties(rows).sum(1, keepdims=True)),
    "first takes all": (Op.MAX, lambda rows: ties(rows) & (ties(rows).cumsum(1) == 1)),
    "minimum": (Op.MIN, lambda rows: ties(-rows) / ties(-rows).sum(1, keepdims=True)),
}
BROKEN = {
    "mean forgets to divide": (Op.MEAN, np.ones_like),
    "squares lose the 2": (Op.SQUARE_ADD, lambda rows: rows),
    "unshifted softmax": (
        Op.LOG_ADD,
        lambda rows: np.exp(rows) / np.exp(rows).sum(1, keepdims=True),
    ),
    "product divides by zero": (Op.MUL, lambda rows: rows.prod(1, keepdims=True) / rows),
    "product gives zeros nothing": (Op.MUL, lambda rows: others_product(rows) * (rows != 0)),
    "each tie takes all": (Op.MAX, ties),
    "ties lose some": (Op.MAX, lambda rows: ties(rows) / ties(rows).sum(1, keepdims=True) ** 1.01),
    "long rows lose their end": (
        Op.ADD,
        lambda rows: np.ones_like(rows) * (np.arange(rows.shape[1]) < 5000),
    ),
}


class Backward:
    def __init__(self, op, slopes):
        self.contract, self.slopes = oracle.Contract(ops=[op]), slopes

    reduce = numpy_adapter.reduce

    def gradient(self, case, upstream):
        rows = self.slopes(case.rows()) * upstream.reshape(-1, 1)
        return (
            case.replace(layout=oracle.arrays.layout.PLAIN).with_rows(rows.astype(case.x.dtype)).x
        )


def check(adapter):
    return oracle.check(adapter, dtypes=["float32", "float64"], effort="quick", seed=0)


@pytest.mark.parametrize("name", RIGHT)
@pytest.mark.sampled(2)
def test_a_right_gradient_passes(name):
    report = check(Backward(*RIGHT[name]))
    assert [(r.check.gradient, r.status) for r in report.results[2:]] == [(True, "passed")] * 2, (
        report
    )


@pytest.mark.parametrize("name", BROKEN)
@pytest.mark.sampled(2)
def test_a_broken_gradient_is_caught_and_reproduced(name):
    adapter = Backward(*BROKEN[name])
    findings = check(adapter).findings
    assert {(each.gradient, each.dtype) for each in findings} == {
        (True, "float32"),
        (True, "float64"),
    }
    assert findings[0].case.x.size == 5001 if "long" in name else findings[0].case.x.size <= 3
    for finding in findings:
        assert isinstance(error_of(finding.reproducer, adapter), AssertionError)


def test_broadcasting_along_the_wrong_axis_is_caught():
    class Trailing(Backward):
        def gradient(self, case, upstream):
            if case.x.ndim == 2 and case.x.shape[0] == case.x.shape[1]:
                return np.broadcast_to(upstream, case.x.shape)
            return super().gradient(case, upstream)

    report = oracle.check(Trailing(*RIGHT["sum"]), dtypes="float32", fail_fast=True, seed=0)
    assert report.findings[0].case.axes == (1,)


def test_a_gradients_case_file_keeps_its_upstream():
    adapter = Backward(*BROKEN["each tie takes all"])
    path = oracle.check(adapter, dtypes="float32", effort="quick", store="saved").findings[0].path
    assert oracle.replay(adapter, path).findings[0].gradient
    assert oracle.replay(Backward(*RIGHT["even split"]), path).ok
