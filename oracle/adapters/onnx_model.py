"""A case as an ONNX model of one node, and what the ONNX specification promises of it."""

from ..case import Case
from ..contract import Contract
from ..ops import Op

OPSET = 20  # the first with bool in ReduceMin and ReduceMax

NODES = {
    Op.ADD: "ReduceSum",
    Op.SQUARE_ADD: "ReduceSumSquare",
    Op.LOG_ADD: "ReduceLogSumExp",
    Op.MUL: "ReduceProd",
    Op.MIN: "ReduceMin",
    Op.MAX: "ReduceMax",
    Op.AND: "ReduceMin",
    Op.OR: "ReduceMax",
    Op.MEAN: "ReduceMean",
}
TYPES = {"float32": "float", "float64": "double"}
"""ONNX's names, where they are not NumPy's."""

CONTRACT = Contract(
    dtypes={"all": ["bool"], "any": ["bool"]},
    result_dtype="same",
    empty={"*": "identity", "mean": "unspecified"},
)


def model_source(case: Case) -> str:
    """An expression for the model. It needs `import onnx.parser`, and its input is named x."""
    kind = TYPES.get(case.x.dtype.name, case.x.dtype.name)
    attributes, inputs, constants = f"keepdims={case.keepdims:d}", "x", ""
    if case.axis == ():
        attributes += ", noop_with_empty_axes=1"
    elif case.axis is not None:
        axes = case.axis if isinstance(case.axis, tuple) else (case.axis,)
        inputs, constants = "x, axes", f"<int64[{len(axes)}] axes = {{{str(list(axes))[1:-1]}}}> "
    shape = list(case.x.shape) if case.x.ndim else ""
    text = (
        f'<ir_version: 9, opset_import: ["": {OPSET}]> g ({kind}{shape} x) => ({kind}[] y) '
        f"{constants}{{ y = {NODES[case.op]}<{attributes}>({inputs}) }}"
    )
    return f"onnx.parser.parse_model({text!r})"
