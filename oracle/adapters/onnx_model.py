"""A case as an ONNX model of one node, and what the ONNX specification promises of it."""

from functools import cache
from typing import Literal, NamedTuple

import onnx.defs

from ..arrays.axes import Shape
from ..arrays.dtypes import FLOATS, DType
from ..model.case import Case
from ..model.contract import Contract
from ..model.operation import Op
from .spelling import for_numpy
from .versions import require

require("onnx")

OLD_OPSET = 13  # `axes` is an attribute, but for ReduceSum
NEW_OPSET = 20  # `axes` is an input, and ReduceMin and ReduceMax take bool


class Node(NamedTuple):
    """An op's operands follow `x` as inputs, and its params are attributes."""

    name: str
    axis: Literal["axes", "attribute", "input"] = "axes"  # several, or one in either place
    opsets: tuple[int, int] = (OLD_OPSET, NEW_OPSET)


_NODES = {
    "sum": Node("ReduceSum"),
    "sum_of_squares": Node("ReduceSumSquare"),
    "logsumexp": Node("ReduceLogSumExp"),
    "prod": Node("ReduceProd"),
    "min": Node("ReduceMin"),
    "max": Node("ReduceMax"),
    "all": Node("ReduceMin"),
    "any": Node("ReduceMax"),
    "mean": Node("ReduceMean"),
    "argmin": Node("ArgMin", "attribute"),
    "argmax": Node("ArgMax", "attribute"),
    "cumsum": Node("CumSum", "input"),
    "cumprod": Node("CumProd", "input", (26, 26)),
    "logcumsumexp": Node("LogCumSumExp", "attribute", (29, 29)),
    "l1_norm": Node("ReduceL1"),
    "l2_norm": Node("ReduceL2"),
    "softmax": Node("Softmax", "attribute"),
    "log_softmax": Node("LogSoftmax", "attribute"),
    "rms_norm": Node("RMSNormalization", "attribute", (23, 23)),
    "layer_norm": Node("LayerNormalization", "attribute", (17, NEW_OPSET)),
}
NODES = {Op(name): node for name, node in _NODES.items() if onnx.defs.has(node.name)}
"""Those that the installed onnx has."""

_NAMES = {"float32": "float", "float64": "double", "eps": "epsilon"}  # where they are not NumPy's

_NORMALIZATIONS = ("rms_norm", "layer_norm")

CONTRACT = Contract(
    # The mean of integers is an integer there, and the specification does not say how it rounds.
    dtypes={"all": ["bool"], "any": ["bool"], "mean": FLOATS},
    result_dtype="same",
    empty={"*": "identity", "mean": "unspecified"},
    # A normalization takes every axis from the given one on.
    axes={("argmin", "argmax"): "single", _NORMALIZATIONS: "last"},
    options={"rms_norm": ["eps", "weight"], "layer_norm": ["eps", "weight", "bias"]},
    accumulator={_NORMALIZATIONS: "float32"},  # the default `stash_type`, for float64 too
)


def _type(dtype: DType | str) -> str:
    return _NAMES.get(str(dtype), str(dtype))


@cache
def specified(op: Op, opset: int | None = None) -> tuple[str, ...]:
    """The dtypes that the op's node takes, by its schema in that opset or the newer of its two."""
    node = NODES[op]
    types = onnx.defs.get_schema(node.name, opset or node.opsets[1]).type_constraints[0]
    dtypes = CONTRACT.setting("dtypes", op) or op.dtypes
    return tuple(d for d in dtypes if f"tensor({_type(d)})" in types.allowed_type_strs)


def refuse_unspecified(case: Case) -> None:
    """The model of such a case would be invalid, so whatever a runtime does with it is no fault."""
    if case.x.dtype.name not in specified(case.op):
        raise NotImplementedError(f"ONNX has no {case.op} of {case.x.dtype.name}")


def _axes_are_an_input(op: Op, opset: int) -> bool:
    return op is Op.ADD or opset == NEW_OPSET


def opset_of(case: Case) -> int:
    """The rank and `keepdims` pick the opset, so it stays the same as lengths and values shrink.

    Each rank meets both opsets, and so does each value of `keepdims`.
    """
    old, new = NODES[case.op].opsets
    if case.x.dtype.name not in specified(case.op, old):
        return new
    if case.axis == () and not _axes_are_an_input(case.op, old):
        return new  # an attribute has no way to say "no axis"
    odd_rank = case.x.ndim % 2 == 1
    return old if odd_rank == case.keepdims else new


def _axis(case: Case, opset: int) -> tuple[str, str]:
    """The attribute that gives the axes, or else the constant named `axes` that does."""
    if NODES[case.op].axis == "attribute":
        return f"axis={case.axis}", ""
    if NODES[case.op].axis == "input":
        return "", f"<int64 axes = {{{case.axis}}}> "
    if case.axis is None:
        return "", ""
    if case.axis == ():
        return "noop_with_empty_axes=1", ""
    axes = case.axis if isinstance(case.axis, tuple) else (case.axis,)
    listed = ", ".join(map(str, axes))
    if _axes_are_an_input(case.op, opset):
        return "", f"<int64[{len(axes)}] axes = {{{listed}}}> "
    return f"axes=[{listed}]", ""


def _inputs(case: Case) -> dict[str, tuple[DType, Shape, str]]:
    """The type, shape and expression of each of the model's inputs, in the node's order."""
    inputs = {"x": (case.x.dtype, case.x.shape, "x")}
    if "weight" in case.op.options:  # the node cannot do without it
        inputs["weight"] = case.x.dtype, (case.length,), f"np.ones({case.length}, x.dtype)"
    for name, _, value in case.operands():
        inputs[name] = value.dtype, value.shape, for_numpy(case, name)
    return inputs


def feeds_source(case: Case) -> str:
    """An expression for the model's inputs by name."""
    feeds = ", ".join(f"{name!r}: {text}" for name, (_, _, text) in _inputs(case).items())
    return f"{{{feeds}}}"


def model_source(case: Case) -> str:
    """An expression for the model. It needs `import onnx.parser`."""
    op, opset = case.op, opset_of(case)
    axis, constant = _axis(case, opset)
    attributes = [f"keepdims={case.keepdims:d}" if op.form.passes_keepdims else "", axis]
    attributes += [f"{_NAMES.get(name, name)}={case.arguments[name]}" for name in op.params]
    listed = ", ".join(filter(None, attributes))
    node = f"{NODES[op].name}<{listed}>" if listed else NODES[op].name
    arrays = _inputs(case)
    declared = ", ".join(
        f"{_type(dtype)}{list(shape) or ''} {name}" for name, (dtype, shape, _) in arrays.items()
    )
    inputs = ", ".join([*arrays, "axes"] if constant else arrays)
    text = (
        f'<ir_version: 9, opset_import: ["": {opset}]> '
        f"g ({declared}) => ({_type(op.same_result(case.x.dtype))}[] y) "
        f"{constant}{{ y = {node}({inputs}) }}"
    )
    return f"onnx.parser.parse_model({text!r})"
