"""A case as an ONNX model of one node, and what the ONNX specification promises of it."""

from functools import cache

import onnx.defs

from ..arrays.dtypes import DTYPES
from ..model.case import Case
from ..model.contract import Contract
from ..model.operation import Op
from .versions import require

require("onnx")

OLD_OPSET = 13  # `axes` is an attribute, but for ReduceSum
NEW_OPSET = 20  # `axes` is an input, and ReduceMin and ReduceMax take bool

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


@cache
def specified(op: Op, opset: int = NEW_OPSET) -> tuple[str, ...]:
    """The dtypes that the op's node takes, by its schema."""
    (types,) = onnx.defs.get_schema(NODES[op], opset).type_constraints
    dtypes = ["bool"] if op in (Op.AND, Op.OR) else DTYPES
    return tuple(d for d in dtypes if f"tensor({TYPES.get(d, d)})" in types.allowed_type_strs)


def refuse_unspecified(case: Case) -> None:
    """The model of such a case would be invalid, so whatever a runtime does with it is no fault."""
    if case.x.dtype.name not in specified(case.op):
        raise NotImplementedError(f"ONNX has no {case.op} of {case.x.dtype.name}")


def _axes_are_an_input(op: Op, opset: int) -> bool:
    return op is Op.ADD or opset == NEW_OPSET


def opset_of(case: Case) -> int:
    """The rank and `keepdims` pick the opset, which so holds still while lengths and values shrink.

    Each rank meets both opsets, and so does each value of `keepdims`.
    """
    if case.x.dtype.name not in specified(case.op, OLD_OPSET):
        return NEW_OPSET
    if case.axis == () and not _axes_are_an_input(case.op, OLD_OPSET):
        return NEW_OPSET  # an attribute has no way to say "no axis"
    odd_rank = case.x.ndim % 2 == 1
    return OLD_OPSET if odd_rank == case.keepdims else NEW_OPSET


def model_source(case: Case) -> str:
    """An expression for the model. It needs `import onnx.parser`, and its input is named x."""
    kind, opset = TYPES.get(case.x.dtype.name, case.x.dtype.name), opset_of(case)
    attributes, inputs, constants = f"keepdims={case.keepdims:d}", "x", ""
    if case.axis == ():
        attributes += ", noop_with_empty_axes=1"
    elif case.axis is not None:
        axes = case.axis if isinstance(case.axis, tuple) else (case.axis,)
        listed = ", ".join(map(str, axes))
        if _axes_are_an_input(case.op, opset):
            inputs, constants = "x, axes", f"<int64[{len(axes)}] axes = {{{listed}}}> "
        else:
            attributes += f", axes=[{listed}]"
    shape = list(case.x.shape) if case.x.ndim else ""
    text = (
        f'<ir_version: 9, opset_import: ["": {opset}]> g ({kind}{shape} x) => ({kind}[] y) '
        f"{constants}{{ y = {NODES[case.op]}<{attributes}>({inputs}) }}"
    )
    return f"onnx.parser.parse_model({text!r})"
