"""Promises of accuracy and reproducibility: kept ones pass, and broken ones are explained."""

import random
from functools import partial

import numpy as np
import pytest

import oracle
from oracle import Contract, UsageError
from oracle.vectors import export, verify
from tests.diagnose.test_findings import by_rows
from tests.support import error_of, only
from tests.vectors.test_vectors import reader

QUICK = {"effort": "quick", "seed": 0}


def check(op, kernel, dtype="float32", **fields):
    return oracle.check({op: by_rows(kernel)}, dtypes=dtype, contract=fields, **QUICK)


def explained(op, kernel, dtype="float32", **fields):
    """The one finding, whose saved case and reproducer fail too."""
    target = {op: by_rows(kernel)}
    report = oracle.check(target, dtypes=dtype, contract=fields, store="saved", **QUICK)
    finding = only(report.findings)
    assert isinstance(error_of(finding.reproducer, target), AssertionError)
    assert oracle.replay(target, finding.path, contract=fields).findings
    return finding


def pairwise(rows, add=np.add):
    while rows.shape[1] > 1:
        half = rows.shape[1] // 2
        rows = np.hstack([add(rows[:, :half], rows[:, half : 2 * half]), rows[:, 2 * half :]])
    return rows.sum(1)


def sequential(rows):
    return np.cumsum(rows, 1)[:, -1] if rows.shape[1] else rows.sum(1)


def in_lanes(rows):
    padded = (
        np.pad(rows, ((0, 0), (0, -rows.shape[1] % 8))).reshape(len(rows), -1, 8)
        if rows.size
        else None
    )
    return rows.sum(1) if padded is None else pairwise(np.cumsum(padded, 1)[:, -1])


def logsumexp(rows, total=pairwise):
    peak = rows.max(1, initial=-np.inf)
    peak = np.where(np.isfinite(peak), peak, 0)
    return np.log(total(np.exp(rows - peak[:, None]))) + peak


ON_A_SUM = {
    "sum": lambda total, rows: total(rows),
    "mean": lambda total, rows: total(rows) / rows.shape[1],
    "sum_of_squares": lambda total, rows: total(rows * rows),
    "logsumexp": lambda total, rows: logsumexp(rows, total),
}


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("op", ON_A_SUM)
@pytest.mark.sampled(2)
def test_depth_tells_a_tree_from_a_loop(op, dtype):
    def kernel(total, rows):
        wide = np.promote_types(rows.dtype, np.float32)
        return ON_A_SUM[op](total, rows.astype(wide)).astype(dtype)

    assert check(op, partial(kernel, pairwise), dtype, depth=32).ok
    assert check(op, partial(kernel, sequential), dtype).ok
    finding = explained(op, partial(kernel, sequential), dtype, depth=32)
    assert "roundings, not at most 32" in finding.looks
    assert finding.declare.endswith(".depth=none")


@pytest.mark.parametrize(("kernel", "longest"), [(sequential, 200), (in_lanes, 1600)])
def test_a_broken_depth_is_minimised(kernel, longest):
    assert 64 < explained("sum", kernel, depth=64).case.x.size < longest


@pytest.mark.parametrize(("path", "kept"), [("full", True), ("last", True), ("other", False)])
def test_depth_is_scoped_to_a_path(path, kept):
    contract = Contract(layouts="contiguous").with_settings([f"sum.{path}.depth=64"])
    assert oracle.check({"sum": np.sum}, dtypes="float32", contract=contract, **QUICK).ok == kept


def test_depth_tightens_assert_reduction_and_exported_vectors():
    x = np.full(10**5, 0.1, np.float32)
    oracle.assert_reduction(x.sum(), "sum", x, contract={"depth": 64})
    with pytest.raises(AssertionError):
        oracle.assert_reduction(x.cumsum()[-1], "sum", x, contract={"depth": 64})

    def looping(case, x):
        return by_rows(sequential)(x, tuple(case["axes"]), case["keepdims"])

    contract = Contract(layouts="contiguous", depth={"last": 64})
    reader.answer(
        export("v", ops="sum", dtypes="float32", contract=contract, **QUICK).folder, looping
    )
    assert verify("v").findings[0].declare == "--contract ADD.depth=none"


def toward_zero(wide, dtype):
    nearest = wide.astype(dtype)
    beyond = (abs(nearest) > abs(wide)) & np.isfinite(nearest)
    return np.where(beyond, np.nextafter(nearest, dtype.type(0)), nearest)


def truncating_tree(rows):
    return pairwise(rows, lambda a, b: toward_zero(a.astype(np.float64) + b, rows.dtype))


def truncating_result(rows):
    return toward_zero(rows.sum(1, np.float32), rows.dtype)


@pytest.mark.parametrize(
    ("kernel", "dtype"), [(truncating_tree, "float32"), (truncating_result, "float16")]
)
def test_faithful_rounding_allows_truncation(kernel, dtype):
    assert check("sum", kernel, dtype, rounding="faithful").ok
    findings = check("sum", kernel, dtype).findings
    assert any("either neighbour" in finding.looks for finding in findings)
    assert all(finding.declare.endswith("ADD.rounding=faithful") for finding in findings)


def test_faithful_rounding_allows_no_more_than_a_neighbour():
    x, faithful = np.float16([2048, 1]), {"rounding": "faithful"}
    for neighbour in (2048, 2050):
        oracle.assert_reduction(np.float16(neighbour), "sum", x, contract=faithful)
    for wrong in (2047, 2052):
        with pytest.raises(AssertionError):
            oracle.assert_reduction(np.float16(wrong), "sum", x, contract=faithful)
    assert check("sum", lambda rows: truncating_tree(rows[:, :100]), **faithful).findings


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_relative_logs(dtype):
    def widened(kernel):
        return lambda rows: kernel(rows.astype(np.promote_types(dtype, np.float32))).astype(dtype)

    chain = widened(lambda rows: np.logaddexp.reduce(rows, 1, initial=-np.inf))
    assert check("logsumexp", chain, dtype, logs="relative").ok
    assert check("logsumexp", widened(logsumexp), dtype).ok
    if dtype != "float16":  # whose own rounding covers what float32 loses
        finding = explained("logsumexp", widened(logsumexp), dtype, logs="relative")
        assert finding.case.x.size == 2 and "log1p" in finding.looks


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32"])
@pytest.mark.parametrize("op", ["sum", "max", "prod"])
def test_a_fixed_tree_is_batch_invariant(op, dtype):
    def kernel(rows):
        if op == "max":
            return rows.max(1)
        wide = rows.astype(np.int64 if dtype == "int8" else np.float32)
        result = pairwise(wide) if op == "sum" else np.multiply.reduce(wide.T.copy(), 0)
        return result if dtype == "int8" else result.astype(dtype)

    assert check(op, kernel, dtype, reproducible="batches").ok


def test_an_order_that_changes_from_run_to_run():
    def atomic_adds(rows):
        order = random.sample(range(rows.shape[1]), min(rows.shape[1], 64))
        return sequential(np.hstack([rows[:, order], np.delete(rows, order, 1)]))

    assert check("sum", atomic_adds).ok
    finding = explained("sum", atomic_adds, reproducible="runs")
    assert finding.kind == "runs differ" and finding.case.x.size <= 4


def blocked(rows, block):
    starts = range(0, max(rows.shape[1], 1), block)
    return sequential(np.stack([pairwise(rows[:, i : i + block]) for i in starts], 1))


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_a_block_size_that_depends_on_the_number_of_rows(dtype):
    def kernel(rows):
        return blocked(rows.astype(np.float32), 1024 if len(rows) < 256 else 256).astype(dtype)

    assert check("sum", kernel, dtype, reproducible="runs").ok
    finding = explained("sum", kernel, dtype, reproducible="batches")
    assert "between a batch of 255 and one of 256" in finding.looks
    rows = finding.case.rows()
    assert (finding.earlier[0].outputs, len(rows)) == (255, 256) and (rows == rows[0]).all()
    assert "each row" in str(finding.case) and finding.declare.endswith("reproducible=runs")


def test_a_result_that_depends_on_the_rows_place():
    def kernel(rows):  # the rows left over from groups of four take another route
        whole = len(rows) // 4 * 4 or len(rows)
        return np.concatenate([pairwise(rows[:whole]), sequential(rows[whole:])])

    assert "its place among 5 rows" in explained("sum", kernel, reproducible="batches").looks


def test_a_result_that_depends_on_the_other_rows():
    def kernel(rows):
        return (sequential if np.isnan(rows).any() else pairwise)(rows)

    assert "the other row" in explained("sum", kernel, reproducible="batches").looks


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"depth": 0}, "None or a whole number from 1"),
        ({"depth": True}, "None or a whole number from 1"),
        ({"depth": {"outer": 8}}, "also full, last, other"),
        ({"depth": {"prod": 8}}, "no effect on MUL"),
        ({"rounding": "up"}, "choose from nearest, faithful"),
        ({"rounding": {"last": "faithful"}}, "only depth"),
        ({"logs": "log1p"}, "choose from absolute, relative"),
        ({"reproducible": True}, "choose from False, runs, batches"),
    ],
)
def test_a_bad_value_gets_one_line_with_the_valid_ones(fields, message):
    with pytest.raises(UsageError, match=message) as caught:
        Contract(**fields)
    assert "\n" not in str(caught.value)


def test_a_promise_that_nothing_would_test_is_refused():
    with pytest.raises(UsageError, match="no effect"):
        oracle.check({"max": np.max}, contract=Contract(depth=8))
    with pytest.raises(UsageError, match="cannot test `reproducible`"):
        export("v", contract=Contract(reproducible="runs"))
