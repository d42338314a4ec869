"""A graph as ONNX, and with its input as the case of a finding."""

from typing import Any, NamedTuple

import numpy as np
from onnx import ModelProto, helper, printer

from ..arrays import formatting
from ..arrays.dtypes import Array
from .graph import Graph, Step
from .ops import ALPHA, has_second_input

_ATTRIBUTES = {"Flatten": "axis", "Transpose": "perm"}
_INT64 = helper.np_dtype_to_tensor_dtype(np.dtype(np.int64))


class GraphCase(NamedTuple):
    """A graph and a value for its input `x`."""

    graph: Graph
    x: Array

    @property
    def model(self) -> Any:
        """A new ModelProto."""
        return build(self.graph)

    @property
    def text(self) -> str:
        """The graph as `onnx.parser.parse_model` reads it."""
        return str(printer.to_text(self.model))

    def __str__(self) -> str:
        return f"{formatting.array(self.x)}\n{self.text}"


def build(graph: Graph) -> Any:
    shapes = graph.shapes()
    element = helper.np_dtype_to_tensor_dtype(np.dtype(graph.dtype))
    names = ["x", *(f"{'y' if i in graph.outputs else 't'}{i}" for i in range(1, len(shapes)))]

    def described(i: int) -> Any:
        dims = [None if dim == "?" else dim for dim in shapes[i]]
        return helper.make_tensor_value_info(names[i], element, dims)

    model = ModelProto(opset_import=[helper.make_opsetid("", graph.opset)])
    model.ir_version = helper.find_min_ir_version_for(model.opset_import)
    proto = model.graph
    proto.name = "g"
    proto.input.append(described(0))
    proto.output.extend(map(described, graph.outputs))
    for i, step in enumerate(graph.steps, 1):
        inputs = [names[step.source]]
        attributes: dict[str, Any] = {
            "keepdims": step.keepdims,
            "noop_with_empty_axes": 1 if step.noop else None,
            "alpha": ALPHA if step.op == "LeakyRelu" else None,
        }
        if step.axes is not None and has_second_input(step.op, graph.opset):
            name = f"shape{i}" if step.op == "Reshape" else f"axes{i}"
            inputs.append(_add_axes(proto, step, name))
        elif step.axes is not None:
            value = step.axes[0] if step.op == "Flatten" else step.axes
            attributes[_ATTRIBUTES.get(step.op, "axes")] = value
        proto.node.append(helper.make_node(step.op, inputs, [names[i]], **attributes))
        if graph.annotated:
            proto.node[-1].name = f"node{i}"
            if i not in graph.outputs:
                proto.value_info.append(described(i))
    return model


def _add_axes(proto: Any, step: Step, name: str) -> str:
    """Add the step's axes to the graph, and return the name to read them by."""
    axes = step.axes or ()
    if step.held == "shared":  # one initializer for every step with these axes
        name = "_".join(["ints", *map(str, axes)]).replace("-", "m")
    tensor = helper.make_tensor(name, _INT64, [len(axes)], axes)
    if step.held == "constant":
        proto.node.append(helper.make_node("Constant", [], [name], value=tensor))
    elif step.held == "computed":  # so that a pass cannot look them up
        tensor.name = f"{name}_stored"
        proto.initializer.append(tensor)
        proto.node.append(helper.make_node("Identity", [tensor.name], [name]))
    elif tensor not in proto.initializer:
        proto.initializer.append(tensor)
    return name
