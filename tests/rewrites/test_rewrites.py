"""Graph rewrites: right passes raise no alarm, and broken ones are caught and shrunk."""

import json
import os
import sys
import warnings

import numpy as np
import pytest

import oracle
from tests.support import ROOT, cli, python

onnx = pytest.importorskip("onnx")

from onnx import TensorProto, helper  # noqa: E402
from onnx.shape_inference import InferenceError  # noqa: E402

from oracle.rewrites.bounds import bounds  # noqa: E402
from oracle.rewrites.evaluate import evaluator  # noqa: E402
from oracle.rewrites.inputs import inputs  # noqa: E402
from oracle.rewrites.model import GraphCase, build  # noqa: E402
from oracle.rewrites.search import DTYPES, graphs  # noqa: E402

EXAMPLES = "single_axis", "idempotent", "trivial_reduction"


def source_of(name):
    return (ROOT / "docs" / "examples" / f"pass_{name}.py").read_text()


def example(name, right="", wrong=""):
    """An example pass, with one piece of its text replaced."""
    text, namespace = source_of(name), {}
    assert right in text
    exec(text.replace(right, wrong), namespace)
    return namespace["rewrite"]


def check(fn, seed=0, **options):
    return oracle.check_rewrite(fn, seed=seed, **{"effort": "quick", **options})


def reproduce(finding, fn):
    with np.errstate(all="ignore"):
        exec(finding.reproducer, {"target": fn})


def each_node(change):
    """A pass that replaces each node by the list that `change` returns, if it returns one."""

    def rewrite(model):
        nodes = [new for node in model.graph.node for new in change(node, model) or [node]]
        del model.graph.node[:]
        model.graph.node.extend(nodes)
        return model

    return rewrite


def like(node, op=None, source=None, result=None):
    new = onnx.NodeProto()
    new.CopyFrom(node)
    new.op_type, new.name = op or node.op_type, ""
    new.input[0], new.output[0] = source or node.input[0], result or node.output[0]
    return new


def element_type(model):
    return model.graph.input[0].type.tensor_type.elem_type


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_examples_pass(name):
    reports = [check(example(name), effort="default")]
    reports += [check(example(name), seed) for seed in (1, 2)]
    for report in reports:
        assert report.ok, str(report)
        assert sum(result.changed for result in report.results) > 10


def test_the_loops_stay_within_the_bounds():
    """A value outside them would be excused as undecided, so look at the bounds themselves."""
    decided = total = 0
    with np.errstate(all="ignore"):
        for graph in (graph for dtype in DTYPES for graph in graphs(dtype, 3, "quick")):
            model = build(graph)
            onnx.checker.check_model(model, full_check=True)
            run = evaluator(model).run
            for x in inputs(graph):
                for got, b in zip(run(None, {"x": x}), bounds(graph, x), strict=True):
                    assert (got.shape, got.dtype) == (b.low.shape, b.low.dtype)
                    assert not b.outside(got).any(), GraphCase(graph, x)
                    decided, total = decided + sum(b.tally()[:2]), total + got.size
    assert decided > 0.85 * total


@each_node
def decomposed(node, model):
    """Right in real arithmetic, but rounded differently."""
    x, y, make = node.input[0] if node.input else "", node.output[0], helper.make_node
    a, b, c = (f"{y}_{letter}" for letter in "abc")
    match node.op_type:
        case "ReduceSumSquare":
            return [make("Mul", [x, x], [a]), *_summed(node, model, a, y)]
        case "ReduceL2":
            return [like(node, "ReduceSumSquare", x, a), make("Sqrt", [a], [y])]
        case "ReduceLogSumExp" if x == "x":
            return [make("Exp", [x], [a]), *_summed(node, model, a, b), make("Log", [b], [y])]
        case "ReduceMin" if element_type(model) != TensorProto.BOOL:
            return [make("Neg", [x], [a]), like(node, "ReduceMax", a, b), make("Neg", [b], [y])]
        case "ReduceMean":  # the sum times the reciprocal of the count
            return [
                make("Size", [x], [f"{a}_terms"]),
                *_summed(node, model, x, a),
                make("Size", [a], [f"{a}_outputs"]),
                make("Div", [f"{a}_terms", f"{a}_outputs"], [f"{a}_count"]),
                make("Cast", [f"{a}_count"], [b], to=element_type(model)),
                make("Reciprocal", [b], [c]),
                make("Mul", [a, c], [y]),
            ]
        case "Abs":
            return [make("Sign", [x], [a]), make("Mul", [a, x], [y])]


def _summed(node, model, source, result):
    total = like(node, "ReduceSum", source, result)
    axes = [each for each in total.attribute if each.name == "axes"]
    if axes and model.opset_import[0].version >= 13:
        values = axes[0].ints
        total.input.append(f"{result}_axes")
        tensor = helper.make_tensor(total.input[1], TensorProto.INT64, [len(values)], values)
        model.graph.initializer.append(tensor)
        total.attribute.remove(axes[0])
    return [total]


def _producer(node, model):
    return next((each for each in model.graph.node if each.output[0] in node.input[:1]), None)


@each_node
def fused(node, model):
    """A reduction of everything needs no reduction of the same kind before it."""
    first = _producer(node, model)
    same = first and first.op_type == node.op_type
    attributes = {each.name: each.i for each in node.attribute}
    if same and node.op_type in ("ReduceSum", "ReduceMean", "ReduceLogSumExp", "ReduceProd"):
        whole = len(node.input) == 1 and attributes == {"keepdims": 0}
        return whole and [like(node, source=first.input[0])]
    if same and node.op_type in ("Reciprocal", "Neg"):
        return [like(node, "Identity", first.input[0])]
    if first and (first.op_type, node.op_type) in (("Exp", "Log"), ("Log", "Exp")):
        return [like(node, "Identity", first.input[0])]


def newer_opset(model):
    return onnx.version_converter.convert_version(model, 21)


@pytest.mark.parametrize(
    ("fn", "effort"),
    [(decomposed, "quick"), (fused, "default"), (newer_opset, "quick")],
    ids=["decomposed", "fused", "newer opset"],
)
def test_legal_rewrites_raise_no_alarm(fn, effort):
    report = check(fn, effort=effort)
    assert report.ok, str(report)
    assert sum(result.bounded for result in report.results) > 100


def test_a_graph_that_only_rounds_more_is_undecided():
    @each_node
    def there_and_back(node, model):
        if node.op_type == "Relu" and element_type(model) == TensorProto.FLOAT:
            y, make = node.output[0], helper.make_node
            a, b = f"{y}_a", f"{y}_b"
            return [like(node, result=a), make("Sqrt", [a], [b]), make("Mul", [b, b], [y])]

    report = check(there_and_back)
    assert report.ok, str(report)
    assert report.results[0].undecided > 100


SQUARE_ONCE = '("ReduceSumSquare", "ReduceSum", "ReduceSum")'
KEEP_OUTPUT = "any(output.name == old for output in graph.output)"
EVERY_READER = "else name for name in reader.input]\n"
NOOP = 'and not attribute(node, "noop_with_empty_axes", 0)'

# The example, its right text, the wrong text; then the kind, ops and input size of the finding.
BROKEN = {
    "SumSquare chained": (
        ("single_axis", SQUARE_ONCE, '["ReduceSumSquare"] * 3'),
        ("value", ["ReduceSumSquare"], 1),
    ),
    "LogSum chained": (
        ("single_axis", '"ReduceLogSum": (', '"": ('),
        ("value", ["ReduceLogSum"], 1),
    ),
    "noop ignored": (("single_axis", NOOP, ""), ("invalid graph", ["ReduceSum"], 1)),
    "no squeeze": (
        ("single_axis", 'emit("Squeeze", value, axes)', "pass"),
        ("invalid graph", ["ReduceSum"], 1),
    ),
    "axes as an input in an old opset": (
        ("single_axis", "get_schema(op, opset)", "get_schema(op)"),
        ("invalid graph", ["ReduceSum"], 1),
    ),
    "SumSquare as an identity": (
        ("trivial_reduction", "PLAIN = {", 'PLAIN = {"ReduceSumSquare", '),
        ("value", ["ReduceSumSquare"], 1),
    ),
    "L1 as an identity": (
        ("trivial_reduction", "PLAIN = {", 'PLAIN = {"ReduceL1", '),
        ("value", ["ReduceL1"], 1),
    ),
    "a dynamic dim taken for 1": (
        ("trivial_reduction", "shape[axis] == 1", "shape[axis] <= 1"),
        ("shape", ["ReduceSum"], 2),
    ),
    "keepdims ignored": (
        ("trivial_reduction", ' or not attributes.get("keepdims", 1)', ""),
        ("invalid graph", ["ReduceSum"], 1),
    ),
    "an output left dangling": (
        ("idempotent", KEEP_OUTPUT, "False"),
        ("invalid graph", ["Relu", "Relu"], 1),
    ),
    "a second consumer left dangling": (
        ("idempotent", EVERY_READER, f"{EVERY_READER}            break\n"),
        ("invalid graph", ["Relu"] * 2, 1),
    ),
    **{
        f"{op} dropped": (
            ("idempotent", "IDEMPOTENT = {", f'IDEMPOTENT = {{"{op}", '),
            ("value", [op, op], 1),
        )
        for op in ("Neg", "Sqrt", "Exp", "Log", "Sigmoid", "Tanh", "Reciprocal", "LeakyRelu")
    },
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_pass_is_caught_and_shrunk(name, monkeypatch):
    monkeypatch.setattr("oracle.rewrites.search.draw", None)  # the plan alone, so on any seed
    edit, (kind, ops, size) = BROKEN[name]
    (finding,) = check(example(*edit), effort="default", fail_fast=True).findings
    found = [step.op for step in finding.case.graph.steps]
    if "consumer" in name:
        assert len(found) == 4
        del found[2:]
    assert (finding.kind, found, finding.case.x.size) == (kind, ops, size)
    assert "oracle" not in finding.reproducer
    with pytest.raises((AssertionError, onnx.checker.ValidationError, InferenceError)):
        reproduce(finding, example(*edit))
    reproduce(finding, example(edit[0]))


@each_node
def through_float32(node, model):
    if node.op_type == "ReduceMax" and element_type(model) == TensorProto.INT64:
        a, b = (f"{node.output[0]}_{letter}" for letter in "ab")
        return [
            helper.make_node("Cast", node.input[:1], [a], to=TensorProto.FLOAT),
            like(node, source=a, result=b),
            helper.make_node("Cast", [b], node.output, to=TensorProto.INT64),
        ]


def renames_output(model):
    old = model.graph.output[0].name
    model.graph.node.append(helper.make_node("Identity", [old], ["other"]))
    model.graph.output[0].name = "other"
    return model


def casts_output(model):
    output, last = model.graph.output[0], model.graph.node[-1]
    if list(last.output) == [output.name]:
        last.output[0] = "before_cast"
        cast = helper.make_node("Cast", last.output, [output.name], to=TensorProto.DOUBLE)
        model.graph.node.append(cast)
        output.type.tensor_type.elem_type = TensorProto.DOUBLE
    return model


def freezes_dims(model):
    for dim in model.graph.input[0].type.tensor_type.shape.dim:
        dim.dim_value = dim.dim_value or 1
    return model


def returns_nothing(model):
    del model.graph.node[:]


def exits(model):
    sys.exit("no")


@pytest.mark.parametrize(
    ("fn", "kind", "said"),
    [
        (through_float32, "value", "want   144115188075855873"),
        (renames_output, "invalid graph", "outputs ['other']"),
        (casts_output, "dtype", "got    float64"),
        (freezes_dims, "invalid graph", "x declared as"),
        (returns_nothing, "invalid graph", "got    None"),
        (lambda model: model.graph, "invalid graph", "a GraphProto"),
        (exits, "raised", 'sys.exit("no")'),
    ],
)
def test_other_faults(fn, kind, said):
    report = check(fn, effort="default", fail_fast=True)
    (finding,) = report.findings
    assert (finding.kind, len(finding.case.graph.steps), report.ok) == (kind, 1, False)
    assert said in str(report)
    with pytest.raises((AssertionError, SystemExit)):
        reproduce(finding, fn)


def test_graphs_that_cannot_be_evaluated_are_no_pass():
    @each_node
    def custom(node, model):
        if node.op_type == "Relu":
            model.opset_import.append(helper.make_opsetid("vendor", 1))
            return [helper.make_node("Fast", node.input, node.output, domain="vendor")]

    report = check(custom)
    assert (report.ok, report.findings) == (False, [])
    assert "cannot evaluate" in str(report)


@pytest.mark.parametrize("vendor_op", [None, "Relu"])
@pytest.mark.parametrize("renamed", ["producer_name", "node"])
def test_a_new_name_is_no_evidence_for_a_pass(vendor_op, renamed):
    def rewrite(model):
        model.producer_name = "optimizer"
        for node in model.graph.node:
            if renamed == "node" and vendor_op:
                node.name = f"new_{node.output[0]}"
            if node.op_type == vendor_op:
                model.opset_import.append(helper.make_opsetid("vendor", 1))
                node.op_type, node.domain = "Fast", "vendor"
        return model

    report = check(rewrite)
    assert (report.ok, report.findings) == (False, [])
    assert ("cannot evaluate" if vendor_op else "the pass changed no graph") in str(report)


def test_a_seed_pins_the_graphs():
    first, again, other = (list(graphs("int32", seed, "quick")) for seed in (1, 1, 2))
    assert first == again != other


def test_noise_is_kept_out(capfd):
    def noisy(model):
        print("python")
        os.write(1, b"native")
        os.write(2, b"native")
        warnings.warn("careful", stacklevel=1)
        return onnx.shape_inference.infer_shapes(model)

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert check(noisy).ok
    print("after")
    assert capfd.readouterr() == ("after\n", "")


def test_saved_graphs_are_tried_first(tmp_path):
    broken = example(*BROKEN["SumSquare chained"][0])
    first, second = (check(broken, fail_fast=True, store=tmp_path) for _ in range(2))
    assert first.cases > second.cases == 1
    assert str(first.findings[0].case) == str(second.findings[0].case)
    first.findings[0].path.with_suffix(".json").write_text("{}")
    with pytest.raises(oracle.UsageError, match="cannot read"):
        check(broken, store=tmp_path)


@pytest.mark.parametrize("target", ["json", "json:nothing", "no_such_module:fn", 3])
def test_what_is_no_pass_is_refused(target):
    with pytest.raises(oracle.UsageError):
        check(target)


def test_without_onnx(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(oracle.UsageError, match=r"\[onnx\]"):
        check(newer_opset)


def test_the_command_line(tmp_path):
    (_, right, wrong), _ = BROKEN["SumSquare chained"]
    path = tmp_path / "lowering.py"
    path.write_text(source_of("single_axis").replace(right, wrong))
    run = cli("rewrite", "lowering:rewrite", "--effort", "quick", "-x", "--json", "out.json")
    assert (run.returncode, run.stderr) == (1, "")
    assert "y1 = ReduceSumSquare (x)" in run.stdout
    (finding,) = json.loads((tmp_path / "out.json").read_text())["findings"]
    assert (finding["op"], finding["dtype"], finding["kind"]) == ("SQUARE_ADD", "float32", "value")
    assert "AssertionError" in python(finding["case_file"]).stderr

    path.write_text(source_of("single_axis"))
    run = cli("rewrite", "lowering.py:rewrite", "--effort", "quick")
    assert run.returncode == 0
    assert "nothing wrong" in run.stdout


def test_ctrl_c_while_shrinking_shows_the_finding(tmp_path):
    text = "errors = [KeyboardInterrupt, KeyError]\ndef rewrite(model): raise errors.pop()"
    (tmp_path / "slow.py").write_text(text)
    run = cli("rewrite", "slow:rewrite")
    assert run.returncode == 130
    assert "KeyError" in run.stdout
    assert "interrupted, 1 finding so far" in run.stdout
