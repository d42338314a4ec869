"""The ONNX operators that generated graphs are made of."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from onnx import defs

from ..arrays.dtypes import Array
from ..model.operation import Op

ALPHA = 0.5  # of LeakyRelu: a power of two keeps it exact


class Unary(NamedTuple):
    """An elementwise function that is monotonic on each side of zero."""

    function: Callable[[Array], Array]
    exact: bool = True
    floor: float = 0  # results smaller than this err as much as this does


UNARY = {
    "Relu": Unary(lambda x: np.maximum(x, 0)),
    "Abs": Unary(np.abs),
    "Sign": Unary(np.sign),
    "Ceil": Unary(np.ceil),
    "Floor": Unary(np.floor),
    "Round": Unary(np.rint),
    "Identity": Unary(np.asarray),
    # The rest are not idempotent.
    "Neg": Unary(np.negative),
    "Not": Unary(np.logical_not),
    "LeakyRelu": Unary(lambda x: np.maximum(x, ALPHA * x)),
    "Reciprocal": Unary(np.reciprocal, exact=False),
    "Sqrt": Unary(np.sqrt, exact=False),
    "Exp": Unary(np.exp, exact=False),
    "Log": Unary(np.log, exact=False, floor=1),
    "Tanh": Unary(np.tanh, exact=False, floor=1),
    "Sigmoid": Unary(lambda x: 1 / (1 + np.exp(-x)), exact=False, floor=1),
}


class Reduction(NamedTuple):
    """One of our ops between two unary ones, which apply even when nothing is reduced."""

    op: Op
    before: str = "Identity"
    after: str = "Identity"


REDUCTIONS = {
    "ReduceSum": Reduction(Op.ADD),
    "ReduceSumSquare": Reduction(Op.SQUARE_ADD),
    "ReduceMax": Reduction(Op.MAX),
    "ReduceMin": Reduction(Op.MIN),
    "ReduceProd": Reduction(Op.MUL),
    "ReduceMean": Reduction(Op.MEAN),
    "ReduceLogSumExp": Reduction(Op.LOG_ADD),
    "ReduceL1": Reduction(Op.ADD, before="Abs"),
    "ReduceL2": Reduction(Op.SQUARE_ADD, after="Sqrt"),
    "ReduceLogSum": Reduction(Op.ADD, after="Log"),
}

MOVES = ("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose")

# ONNX takes integers for these, but does not say how their results round.
_FRACTIONAL = ("ReduceMean", "ReduceLogSumExp", "ReduceL2", "ReduceLogSum")


@cache
def takes_dtype(op: str, opset: int, dtype: str) -> bool:
    name = {"float32": "float", "float64": "double"}.get(dtype, dtype)
    listed = defs.get_schema(op, opset).type_constraints[0].allowed_type_strs
    return f"tensor({name})" in listed and (dtype.startswith("float") or op not in _FRACTIONAL)


@cache
def has_second_input(op: str, opset: int) -> bool:
    """Whether the axes or the shape are an input. Older opsets have an attribute instead."""
    return len(defs.get_schema(op, opset).inputs) > 1
