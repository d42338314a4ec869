"""Lower each multi-axis reduction to a chain of single-axis ones.

python -m oracle rewrite docs/examples/pass_single_axis.py:rewrite
"""

import itertools

import onnx
from onnx import helper, numpy_helper

# The first, middle and last links of a chain. Every other reduction can simply be repeated.
LINKS = {
    "ReduceSumSquare": ("ReduceSumSquare", "ReduceSum", "ReduceSum"),  # square once
    "ReduceLogSum": ("ReduceSum", "ReduceSum", "ReduceLogSum"),  # take the logarithm once
}


def rewrite(model):
    graph = model.graph
    opset = next(each.version for each in model.opset_import if not each.domain)
    inferred = onnx.shape_inference.infer_shapes(model).graph
    ranks = {
        each.name: len(each.type.tensor_type.shape.dim)
        for each in (*inferred.input, *inferred.value_info, *inferred.output)
        if each.type.tensor_type.HasField("shape")
    }
    taken = {name for node in graph.node for name in (*node.input, *node.output)}
    fresh = (name for i in itertools.count() if (name := f"link{i}") not in taken)
    nodes = []

    def emit(op, source, axes, **attributes):
        inputs = [source]
        if len(onnx.defs.get_schema(op, opset).inputs) > 1:  # in older opsets, an attribute
            inputs.append(next(fresh))
            tensor = helper.make_tensor(inputs[1], onnx.TensorProto.INT64, [len(axes)], axes)
            graph.initializer.append(tensor)
        else:
            attributes["axes"] = axes
        nodes.append(helper.make_node(op, inputs, [next(fresh)], **attributes))
        return nodes[-1].output[0]

    for node in graph.node:
        axes = reduced_axes(graph, node, ranks) if node.op_type.startswith("Reduce") else []
        if len(axes) < 2:
            nodes.append(node)
            continue
        first, middle, last = LINKS.get(node.op_type, [node.op_type] * 3)
        value = node.input[0]
        for op, axis in zip([first, *[middle] * (len(axes) - 2), last], axes, strict=True):
            value = emit(op, value, [axis], keepdims=1)  # kept, so later axes keep their numbers
        if not attribute(node, "keepdims", 1):
            emit("Squeeze", value, axes)
        nodes[-1].output[0] = node.output[0]
    del graph.node[:]
    graph.node.extend(nodes)
    return model


def attribute(node, name, default):
    return next((helper.get_attribute_value(a) for a in node.attribute if a.name == name), default)


def reduced_axes(graph, node, ranks):
    """Empty where they are not known."""
    axes = attribute(node, "axes", [])
    if any(node.input[1:]):
        stored = [each for each in graph.initializer if each.name == node.input[1]]
        if not stored:
            return []
        axes = numpy_helper.to_array(stored[0]).tolist()
    if not axes and not attribute(node, "noop_with_empty_axes", 0):
        return list(range(ranks.get(node.input[0], 0)))
    return axes
