"""Contracts, and the sweep's respect for them."""

from itertools import islice

import numpy as np
import pytest

import oracle
from oracle import Contract, Op, UsageError
from oracle.generate import plan
from oracle.model.contract import Setting
from oracle.model.scopes import Scope
from oracle.search.sources import drawn, planned


@pytest.mark.parametrize(
    ("name", "op"),
    [
        ("add", Op.ADD),
        ("Sum", Op.ADD),
        ("sum_of_squares", Op.SQUARE_ADD),
        ("LOGSUMEXP", Op.LOG_ADD),
        ("prod", Op.MUL),
        ("all", Op.AND),
        ("logical_and", Op.AND),
        ("any", Op.OR),
        ("amin", Op.MIN),
    ],
)
def test_op_names(name, op):
    assert Op(name) is op


def test_the_most_specific_key_wins():
    contract = Contract(
        accumulator={
            "*": "float64",
            "float16": "tf32",
            "sum": "native",
            ("sum", np.float32): "bfloat16",
        }
    )
    places = [("max", "float32"), ("max", "float16"), ("sum", "float16"), ("sum", "float32")]
    settings = [contract.rules(*place).accumulator for place in places]
    assert settings == ["float64", "tf32", "native", "bfloat16"]


def test_a_setting_holds_throughout_its_scope():
    contract = Contract(accumulator={"sum": "native", ("mean", "float16"): "tf32"})
    amended = contract.with_settings(
        ["float16.accumulator=float64", "ranks=2, 1", "keepdims=false"]
    )
    assert {amended.rules(op, "float16").accumulator for op in Op} == {"float64"}
    rules = amended.rules("sum", "float32")
    assert (rules.accumulator, rules.ranks, rules.keepdims) == ("native", (1, 2), False)


def test_advice_for_several_ops_is_right_when_a_name_is_part_of_the_word_contract():
    settings = [Setting("subnormals", "flush", Scope(op)) for op in ("act", Op.ADD)]
    assert Setting.jointly(settings) == (
        "Contract(subnormals={('act', 'ADD'): 'flush'}), or --contract act.ADD.subnormals=flush"
    )


def test_result_dtypes():
    def result(op, dtype, **fields):
        return Contract(**fields).rules(op, dtype).result

    assert [result("sum", d) for d in ("bool", "int8", "uint8", "float16")] == [
        "i8",
        "i8",
        "u8",
        "f2",
    ]
    assert [result(op, "int8") for op in ("max", "any")] == ["i1", "?"]
    assert result("sum", "int8", result_dtype="same") == "i1"
    assert result("sum", "float16", result_dtype=lambda op, dtype: "float32") == "f4"


@pytest.mark.parametrize(
    "fields",
    [
        {"nan": "skip"},
        {"ops": ["sun"]},
        {"dtypes": ["float33"]},
        {"ranks": [-1]},
        {"nan": {"sun": "ignore"}},
    ],
)
def test_a_bad_field_is_refused_where_it_is_written(fields):
    with pytest.raises(UsageError):
        Contract(**fields)


RESTRICTIONS = [
    ({"axes": "single"}, lambda c: isinstance(c.axis, int)),
    ({"axes": "single_or_all"}, lambda c: not isinstance(c.axis, tuple)),
    ({"axes": "last"}, lambda c: c.axes == (c.x.ndim - 1,) and isinstance(c.axis, int)),
    ({"axes": "nonempty"}, lambda c: c.axis != ()),
    ({"axes": "all", "ranks": [1]}, lambda c: c.axis is None and c.x.ndim == 1),
    ({"axes": "last", "ranks": [2]}, lambda c: c.x.ndim == 2 and c.axes == (1,)),
    ({"ranks": [4], "keepdims": False}, lambda c: c.x.ndim == 4 and not c.keepdims),
    ({"layouts": "contiguous"}, lambda c: c.x.flags.c_contiguous and c.x.flags.aligned),
    ({"layouts": "aligned"}, lambda c: c.x.flags.aligned),
]


@pytest.mark.parametrize(("fields", "allowed"), RESTRICTIONS)
def test_a_restricted_target_sees_only_what_it_allows_and_long_rows_too(fields, allowed):
    class Picky:
        contract = Contract(ops=["sum"], **fields)

        def reduce(self, case):
            assert allowed(case)
            wrong = case.length > 100_000 and case.length % 2
            return np.sum(case.x, case.axis, keepdims=case.keepdims) + wrong

    report = oracle.check(Picky(), dtypes="int32", seed=2)
    assert {finding.kind for finding in report.findings} == {"value"}
    assert report.findings[0].case.length > 100_000


def test_a_seed_pins_the_planned_cases():
    rules = Contract().rules("sum", "float32")

    def fingerprint(seed):
        cases = islice(planned(rules, seed, "default"), 600)
        return [(c.x.tobytes(), c.x.shape, c.axis, c.keepdims, c.layout) for c in cases]

    assert fingerprint(5) == fingerprint(5) != fingerprint(6)


def test_the_sweep_reaches_the_stated_sizes():
    rules = Contract().rules("sum", "float32")
    default, thorough = (list(plan(rules, 0, effort)) for effort in ("default", "thorough"))
    assert {len(recipe.shape) for recipe in default} == set(range(9))
    assert max(max(recipe.shape, default=0) for recipe in default) > 2**20
    assert max(max(recipe.shape, default=0) for recipe in thorough) > 2**24


def test_a_library_that_compiles_gets_few_shapes():
    recipes = list(plan(Contract().rules("max", "float32"), 0, "default", few_shapes=True))
    shapes = {(recipe.shape, recipe.axis, recipe.keepdims) for recipe in recipes}
    assert len(shapes) < 50
    assert len(recipes) > 5 * len(shapes)


def test_hypothesis_is_one_of_the_sources():
    assert (
        len(list(drawn(Contract().rules("sum", "bfloat16"), 0, "thorough", few_shapes=True))) >= 50
    )
