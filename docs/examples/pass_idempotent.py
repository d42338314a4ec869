"""Drop the second of two equal idempotent ops.

python -m oracle rewrite docs/examples/pass_idempotent.py:rewrite
"""

IDEMPOTENT = {"Relu", "Ceil", "Floor", "Round", "Sign", "Abs"}


def rewrite(model):
    graph = model.graph
    made_by = {}
    for node in list(graph.node):
        if node.op_type in IDEMPOTENT and made_by.get(node.input[0]) == node.op_type:
            drop(graph, node)
        else:
            made_by[node.output[0]] = node.op_type
    return model


def drop(graph, node):
    old, new = node.output[0], node.input[0]
    for reader in graph.node:
        if old in reader.input:
            reader.input[:] = [new if name == old else name for name in reader.input]
    if any(output.name == old for output in graph.output):
        node.op_type = "Identity"  # callers ask for it by this name
        del node.attribute[:]
    else:
        graph.node.remove(node)
