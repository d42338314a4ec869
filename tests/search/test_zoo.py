"""The zoo on one seed. `python -m tests.benchmarks zoo --seeds N` runs more."""

from functools import partial
from operator import attrgetter

import numpy as np
import pytest

import oracle
from oracle import Case, Op
from oracle.reference.loops import evaluate
from tests.support import error_of
from tests.zoo import CORRECT, FAULTY, kit

SEED, NAME = 7, attrgetter("name")
_FIRST = {op: op.assumed_dtypes() for op in Op}

# Nothing within a process empties these caches, so only the command line, which can start
# another process, finds the call that filled them. test_workers.py runs their reproducers.
CACHED_FOR_GOOD = [
    "mean_caches_count_by_size_bucket",
    "min_caches_plan_without_axis",
    "dynamic_shape_kernel_keeps_traced_count",
    "compiled_plan_keeps_its_divisibility_guess",
]

# What no check can catch, and why. They count as misses in every score.
BEYOND_REACH = {
    "rms_norm_weights_last_axis_when_it_fits": "a weight is passed only with the last axis",
    "log_softmax_adds_maximum_back": "its error is within the rule for a subtraction",
    "vecdot_takes_equal_pointers_for_one_array": "an operand is never another view of x",
}


def marked(specimen):
    reason = BEYOND_REACH.get(specimen.name)
    marks = [pytest.mark.xfail(reason=reason, strict=True)] if reason else []
    return pytest.param(specimen, id=specimen.name, marks=marks)


def check(specimen, **options):
    target = {specimen.op: specimen.build(SEED)}
    return oracle.check(
        target, dtypes=specimen.dtypes, contract=specimen.contract, seed=SEED, **options
    )


def right(op, x, *operands, **keywords):
    """What the specimen would be without its fault."""
    if (
        not operands
        and set(keywords) <= {"axis", "keepdims"}
        and x.dtype.name in _FIRST.get(Op(op), ())
    ):
        return kit.right(op, x, **keywords)  # which is faster than the loops
    keywords |= dict(zip([*Op(op).operands, *Op(op).params], operands, strict=False))
    case = Case(op, x, **keywords)
    y = evaluate(case, oracle.Contract().rules(op, x.dtype))
    if case.destination is None:
        return y
    keywords["out"][...] = y
    return keywords["out"]


def test_the_zoo_is_large():
    assert len(FAULTY) >= 100
    assert len(CORRECT) >= 30


@pytest.mark.parametrize("specimen", list(map(marked, FAULTY)))
def test_a_fault_is_caught(specimen):
    assert check(specimen, fail_fast=True, minimize=False).findings


WITHIN_REACH = [specimen for specimen in FAULTY if specimen.name not in BEYOND_REACH]


@pytest.mark.parametrize("specimen", WITHIN_REACH, ids=NAME)
@pytest.mark.sampled(10)
def test_a_reproducer_fails_as_its_finding_says(specimen):
    (finding,) = check(specimen, fail_fast=True).findings
    if specimen.name in CACHED_FOR_GOOD:
        return
    error = error_of(finding.reproducer, {specimen.op: specimen.build(SEED)})
    if finding.kind == "raised":
        assert finding.actual.startswith(type(error).__name__)
    else:
        assert isinstance(error, AssertionError), finding.reproducer
    if finding.kind in ("shape", "dtype"):
        assert error.args[0] == finding.actual
    if finding.kind == "value" and not any("luck" in n or "earlier" in n for n in finding.needs):
        assert error.args[0] == pytest.approx(finding.actual.item(), rel=0, abs=0, nan_ok=True)
    if not specimen.contract:
        with np.errstate(all="ignore"):  # and it passes once the fault is mended
            exec(finding.reproducer, {"target": {specimen.op: partial(right, specimen.op)}})


@pytest.mark.parametrize("specimen", CORRECT, ids=NAME)
@pytest.mark.sampled(8)
def test_a_correct_implementation_passes(specimen):
    report = check(specimen, effort="quick")
    assert [result.status for result in report.results] == ["passed"] * len(specimen.dtypes), report
