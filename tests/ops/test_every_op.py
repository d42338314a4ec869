"""What holds for every op and option: the loops and the judge agree, and a case can be saved."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import oracle
from oracle import Contract, strategies, vectors
from oracle.arrays.dtypes import is_float
from oracle.files import tensors
from oracle.judge import judge
from oracle.model.operation import every_op, is_built_in
from oracle.reference.loops import evaluate
from oracle.vectors import entry, manifest

OPS = list(filter(is_built_in, every_op()))
EVERY_OPTION = Contract(
    options=sorted({n for op in OPS for n in (*op.options, *op.params)} - {"upstream"})
)


def cases(op):
    dtypes = [
        each for each in ("int8", "uint64", "bfloat16", "float32", "float64") if each in op.dtypes
    ]
    return strategies.cases(op, dtypes, contract=EVERY_OPTION)


def truth(case, rules):
    """None where an error is a right answer."""
    with np.errstate(all="ignore"):
        if rules.operation(case).may_raise(case, rules):
            return None
        right = evaluate(case, rules)
        return right if case.destination is None else right.astype(case.destination.dtype)


@pytest.mark.parametrize("op", OPS)
@settings(max_examples=40)
@given(data=st.data())
def test_the_true_result_passes_and_a_far_one_does_not(op, data):
    case = data.draw(cases(op))
    rules = EVERY_OPTION.rules(op, case.x.dtype)
    if (right := truth(case, rules)) is None:
        return
    verdict = judge(case, right, rules)
    assert verdict.failure is None, case
    if right.size and verdict.exact == right.size:
        with np.errstate(all="ignore"):
            wrong = np.where(right == 1, 0, 1).astype(right.dtype)
        assert judge(case, wrong, rules).failure, case
    elif right.size and not verdict.undecided and is_float(right.dtype):
        tame = (abs(case.x.astype(float)) < 100).all() and np.isfinite(right).all()
        assert not tame or judge(case, np.full_like(right, -np.inf), rules).failure, case


@pytest.mark.parametrize("op", OPS)
@settings(max_examples=6)
@given(data=st.data())
def test_a_case_survives_a_file_and_a_pipe(op, data):
    case = data.draw(cases(op))
    oracle.save_case(case, "case.json")
    for again in oracle.load_case("case.json"), pickle.loads(pickle.dumps(case)):
        assert (str(again), again.layouts) == (str(case), case.layouts)
        for name, _, value in case.operands():
            assert again.arguments[name].tobytes() == value.tobytes()


def answer(folder, function):
    """As a program in another language would, but with our own reader."""
    loaded = manifest.load(folder)
    for each in loaded.entries:
        memory = {
            k: v.copy() for k, v in tensors.decode((folder / each.input).read_bytes()).items()
        }
        arguments = entry.unpack(each, folder).arguments
        arguments |= {name: view.of(memory[name]) for name, view in each.operands.items()}
        try:
            with np.errstate(all="ignore"):
                y = function(each.of(memory["x"]), each, **arguments)
        except ValueError as error:
            (folder / each.error).write_text(str(error))
        else:
            (folder / each.output).write_bytes(tensors.encode({"y": memory.get("out", y)}))


def segment_sum(x, case, segment_ids, num_segments):
    y = np.zeros((num_segments, *x.shape[1:]), np.int64)
    np.add.at(y, segment_ids, x)
    return y


def sum_past_out(x, case, out=None):
    y = np.sum(x, case.axis, out=out, keepdims=case.keepdims)
    if out is not None and out.ndim == 1 and out.size:
        np.lib.stride_tricks.as_strided(out, (out.size + 1,))[-1] = 0
    return y


@pytest.mark.parametrize(
    ("op", "options", "function", "kinds"),
    [
        ("argmax", [], lambda x, c: np.argmax(x, c.axis, keepdims=c.keepdims), []),
        ("argmax", [], lambda x, c: np.argmax(x // 2, c.axis, keepdims=c.keepdims), ["value"]),
        ("cumsum", ["out"], lambda x, c, **k: np.cumsum(x, c.axis, **k), []),
        ("segment_sum", [], segment_sum, []),
        (
            "segment_sum",
            [],
            lambda x, c, segment_ids, num_segments: segment_sum(
                x, c, np.sort(segment_ids), num_segments
            ),
            ["value"],
        ),
        (
            "sum",
            ["where", "initial", "dtype"],
            lambda x, c, **k: np.sum(x, c.axis, keepdims=c.keepdims, **k),
            [],
        ),
        ("sum", ["out"], sum_past_out, ["input changed"]),
    ],
)
def test_vectors_carry_the_arguments(op, options, function, kinds, tmp_path):
    contract = Contract(options=options)
    vectors.export(tmp_path, ops=op, dtypes="int8", contract=contract, seed=0, effort="quick")
    answer(tmp_path, function)
    report = vectors.verify(tmp_path)
    assert sorted({each.kind for each in report.findings}) == kinds, report
    assert report.ok == (not kinds)
    assert '"version": 2' in (tmp_path / "manifest.json").read_text()
