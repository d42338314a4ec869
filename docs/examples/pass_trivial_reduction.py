"""Replace a reduction that reduces nothing by an identity, where that is valid.

python -m oracle rewrite docs/examples/pass_trivial_reduction.py:rewrite
"""

import onnx
from onnx import helper, numpy_helper

# These leave a single term as it is. The others square it, or take its magnitude or logarithm.
PLAIN = {"ReduceSum", "ReduceProd", "ReduceMin", "ReduceMax", "ReduceMean", "ReduceLogSumExp"}


def rewrite(model):
    inferred = onnx.shape_inference.infer_shapes(model).graph
    shapes = {
        each.name: [dim.dim_value for dim in each.type.tensor_type.shape.dim]  # 0 if dynamic
        for each in (*inferred.input, *inferred.value_info, *inferred.output)
        if each.type.tensor_type.HasField("shape")
    }
    stored = {each.name: each for each in model.graph.initializer}
    for node in model.graph.node:
        if node.op_type in PLAIN and reduces_nothing(node, shapes, stored):
            node.op_type = "Identity"
            del node.input[1:], node.attribute[:]
    return model


def reduces_nothing(node, shapes, stored):
    attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    axes = attributes.get("axes", [])
    if any(node.input[1:]):
        if node.input[1] not in stored:
            return False
        axes = numpy_helper.to_array(stored[node.input[1]]).tolist()
    if not axes and attributes.get("noop_with_empty_axes", 0):
        return True
    shape = shapes.get(node.input[0])
    if shape is None or not attributes.get("keepdims", 1):
        return False
    return all(shape[axis] == 1 for axis in axes or range(len(shape)))
