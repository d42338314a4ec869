"""onnx's reference evaluator, with the loop reference for its reductions."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from ..arrays.axes import Shape, normalize_axes, shape_without
from ..arrays.dtypes import Array, DType, is_float
from ..reference import reduce
from .graph import move
from .ops import REDUCTIONS, UNARY


def _listed(axes: Any) -> Shape | None:
    return None if axes is None else tuple(np.ravel(axes).tolist())


def _reduce(
    node: Any, x: Array, axes: Any = None, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Array:
    reduced = normalize_axes(_listed(axes) or (() if noop_with_empty_axes else None), x.ndim)
    values = _by_loops(node.op_type, x.tobytes(), x.dtype, x.shape, reduced)
    return values.reshape(shape_without(x.shape, reduced, bool(keepdims))).copy()


@lru_cache(1 << 14)
def _by_loops(name: str, content: bytes, dtype: DType, shape: Shape, axes: Shape) -> Array:
    """The loops are slow, and many graphs start alike on the same input."""
    op, before, after = REDUCTIONS[name]
    terms = UNARY[before].function(np.frombuffer(content, dtype).reshape(shape))
    # Wide before a root or a logarithm, lest float16 overflow, and for an integer's fraction.
    fits = after == "Identity" and dtype.name in op.assumed_dtypes()
    result = dtype if fits else np.dtype(np.float64)
    return np.asarray(UNARY[after].function(reduce(op, terms, axes, dtype=result))).astype(dtype)


def _move(node: Any, x: Array, axes: Any = None) -> Array:
    return move(node.op_type, x, _listed(axes))


def _operator(name: str, function: Callable[..., Array]) -> type:
    def run(self: Any, x: Array, *inputs: Any, **attributes: Any) -> tuple[Array]:
        # The node's own attributes only: the evaluator adds the newest opset's defaults.
        given = {each.name: attributes[each.name] for each in self.onnx_node.attribute}
        return (function(self.onnx_node, x, *inputs, **given),)

    return type(name, (OpRun,), {"op_domain": "", "_run": run})


# Before opset 13, onnx's Squeeze and Unsqueeze go wrong on unsorted or negative axes.
_OPERATORS = [_operator(name, _reduce) for name in REDUCTIONS]
_OPERATORS += [_operator(name, _move) for name in ("Squeeze", "Unsqueeze")]


def evaluator(model: Any, widen: DType | None = None) -> Any:
    """With `widen`, each node reads tensors of that float type as float64."""
    made = ReferenceEvaluator(model, new_ops=_OPERATORS)
    if widen is not None and is_float(widen):
        for node in made.rt_nodes_:
            node.run = partial(_run_wide, node.run, widen)
    return made


def _run_wide(run: Callable[..., Any], dtype: DType, *inputs: Any, **more: Any) -> Any:
    def widened(x: Any) -> Any:
        return x.astype(np.float64) if isinstance(x, np.ndarray) and x.dtype == dtype else x

    return run(*map(widened, inputs), **more)
