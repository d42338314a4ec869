"""A kernel that takes only some lengths, outputs or values."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given

import oracle
from oracle import Contract, UsageError, strategies
from oracle.vectors import manifest
from tests.support import cli, only, write

SHAPES = {"lengths": range(8, 4097, 8), "axes": "last", "ranks": [2], "keepdims": False}
QUICK = {"dtypes": "float32", "effort": "quick"}


class Recording:
    def __init__(self, kernel, **limits):
        self.kernel, self.contract, self.calls = kernel, Contract(**limits), []

    def reduce(self, case):
        ends = (case.x.min(), case.x.max()) if case.x.size else (None, None)
        self.calls.append((case.outputs, case.length, *ends))
        return self.kernel(case)


def drops_its_tail(case):
    return case.x[:, : case.length // 1024 * 1024 or None].sum(-1)


def right(case):
    return getattr(np, case.op.names[0])(case.x, case.axis, keepdims=case.keepdims)


@pytest.mark.parametrize("seed", range(20))
def test_a_dropped_tail_is_found_and_minimised_with_no_illegal_call(seed):
    target = Recording(drops_its_tail, **SHAPES)
    finding = only(oracle.check(target, ops="sum", seed=seed, **QUICK).findings)
    assert finding.case.x.shape == (1, 1032)
    assert "(1024 and 2048 pass)" in finding.needs[0]
    assert all(length in SHAPES["lengths"] for _, length, _, _ in target.calls)


def test_the_ends_and_the_neighbours_of_each_block_are_tried():
    target = Recording(right, lengths=range(24, 5000, 24), outputs=range(3, 1001))
    assert oracle.check(target, ops="sum", **QUICK)
    outputs, lengths, _, _ = map(set, zip(*target.calls, strict=True))
    assert {24, 4992, 1008, 1032, 4080, 4104} <= lengths <= set(range(24, 5000, 24))
    assert {3, 1000, 255, 256, 257} <= outputs <= set(range(3, 1001))


def test_one_legal_length_gets_the_whole_effort():
    free, limited = Recording(right), Recording(right, lengths=2304)
    for target in free, limited:
        assert oracle.check(target, ops="max", dtypes="float32", seed=0)
    assert {length for _, length, _, _ in limited.calls} == {2304}
    assert len(limited.calls) > len(free.calls) / 2


@pytest.mark.parametrize("values", ["finite", (0, 1), (-1, 1), (100, 101), (0, np.inf)])
@pytest.mark.parametrize("op", ["sum", "max"])
def test_values_stay_within_their_limits_and_still_show_a_fault(op, values):
    def skips_one(case):
        rows = case.rows()
        return getattr(np, op)(np.delete(rows, 64, 1) if case.length > 64 else rows, 1).reshape(
            case.output_shape
        )

    target = Recording(skips_one, values=values, empty="unspecified", lengths=range(1, 10**6))
    assert oracle.check(target, ops=op, seed=1, **QUICK).findings[0].case.length == 65
    low, high = (-3.5e38, 3.5e38) if values == "finite" else values
    assert all(low <= float(a) <= float(b) <= high for n, _, a, b in target.calls if n)


@given(strategies.cases(contract=Contract(lengths=[6, 50], outputs=range(2, 9), values=(1, 5))))
def test_the_strategies_keep_to_the_limits(case):
    assert case.length in (6, 50) and 2 <= case.outputs <= 8
    assert ((case.x >= 1) & (case.x <= 5)).all()


def test_the_seeds_are_reshaped_and_not_dropped():
    seeds = oracle.seeds("max", "float32", contract=Contract(lengths=16))
    assert {case.length for case in seeds} == {16}
    assert any(np.isnan(case.x).any() for case in seeds)


@pytest.mark.parametrize(
    ("takes", "limit"),
    [
        (lambda n: n % 8 == 0 and 0 < n <= 4096, range(8, 4097, 8)),
        (lambda n: 0 < n <= 1000, range(1, 1001)),
        (lambda n: n in (16, 32, 64, 128), (16, 32, 64, 128)),
        (lambda n: n == 2304, (2304,)),
    ],
)
def test_a_kernel_that_raises_is_told_its_limit(takes, limit):
    def total(x):
        assert takes(x.shape[-1])
        return x.sum(-1)

    target, contract = {"sum": total}, {"axes": "last", "ranks": [2]}
    finding = oracle.check(target, contract=contract, seed=0, **QUICK).findings[0]
    assert (finding.setting.key, finding.setting.value) == ("lengths", limit)
    assert oracle.check(target, contract=contract | {"lengths": limit}, **QUICK)


def test_describe_finds_the_limit():
    def largest(x, axis=None, keepdims=False):
        y = np.max(x, axis, keepdims=keepdims)
        if x.size not in range(8 * y.size, 4097 * y.size, 8 * y.size or 1):
            raise ValueError("no such kernel")
        return y

    contract = oracle.describe({"max": largest}, dtypes="int32", seed=0).contract
    assert contract.rules("max", "int32").lengths == range(8, 4097, 8)


@pytest.mark.parametrize(
    "limits",
    [
        {"lengths": range(8, 8)},
        {"lengths": []},
        {"lengths": [0]},
        {"lengths": [-8]},
        {"lengths": "8:x"},
        {"lengths": [2**30]},
        {"outputs": [2], "axes": "all"},
        {"values": (2, 1)},
        {"values": "small"},
        {"values": (0.1, 0.9)},
    ],
)
def test_limits_that_allow_no_case_are_refused(limits):
    with pytest.raises(UsageError, match=r"lengths|outputs|values|no case"):
        oracle.check({"sum": np.sum}, dtypes="int8", contract=limits)


def test_limits_on_the_command_line_and_in_vectors():
    write(
        "k.py", "def sum(x):\n    assert x.shape[-1] % 8 == 0 < x.shape[-1]\n    return x.sum(-1)"
    )
    options = "--dtype", "int8", "--effort", "quick", "--contract", "axes=last"
    for text in ("lengths=8:4097:8", "lengths=2304", "lengths=8,64"):
        assert cli("check", "k.py", *options, "--contract", text).returncode == 0
    limits = "--contract", "lengths=8:65:8", "--contract", "values=-3,3"
    assert cli("export", "v", "--op", "sum", *options, *limits).returncode == 0
    contract = manifest.load(Path("v")).contract
    assert contract.rules("sum", "int8").lengths == range(8, 65, 8)
    assert contract.rules("sum", "int8").values == (-3, 3)


@pytest.mark.parametrize("limit", [{"lengths": 50_257}, {"outputs": 4096}])
@pytest.mark.slow
def test_a_large_legal_size_does_not_make_the_other_side_huge(limit):
    target = Recording(right, reproducible="batches", **limit)
    assert oracle.check(target, ops="max", seed=0, **QUICK)
    assert max(outputs * length for outputs, length, _, _ in target.calls) <= 2**23
