"""Random graphs."""

from random import Random

from ..arrays.axes import Shape
from .graph import Dims, Graph, Step
from .ops import MOVES, REDUCTIONS, UNARY, has_second_input

_LENGTHS = 1, 1, 2, 2, 3, 4, "N", "M"
_HELD = "initializer", "initializer", "shared", "constant", "computed"


def draw(rng: Random, dtype: str) -> Graph:
    dims = tuple(rng.choices(_LENGTHS, k=rng.choice((0, 1, 2, 2, 3, 3, 3, 4))))
    opset = 21 if dtype == "bool" else rng.choice((11, 12, 13, 17, 18, 18, 21))
    graph = Graph(dims, (), (), opset, dtype, annotated=rng.random() < 0.3)
    size = rng.randint(2, 6)
    while (last := len(graph.steps)) < size:
        source = last if rng.random() < 0.7 else rng.randint(0, last)
        if last and rng.random() < 0.25:  # passes look for repeats
            step = graph.steps[source - 1]
        else:
            step = _step(rng, graph.shapes()[source], opset)
        steps = *graph.steps, step._replace(source=source)
        if (longer := graph._replace(steps=steps, outputs=(last + 1,))).valid:
            graph = longer
    read = {step.source for step in graph.steps}
    # A few results are left unused.
    outputs = [i for i in range(1, size) if rng.random() < (0.2 if i in read else 0.9)]
    return graph._replace(outputs=tuple(rng.sample([*outputs, size], len(outputs) + 1)))


def _step(rng: Random, dims: Dims, opset: int) -> Step:
    (family,) = rng.choices([list(REDUCTIONS), list(UNARY), list(MOVES)], weights=(4, 4, 2))
    op = rng.choice(family)
    rank, held = len(dims), rng.choice(_HELD)

    def some(axes: list[int], rank: int) -> Shape:
        chosen = rng.sample(axes, rng.randint(min(len(axes), 1), len(axes)))
        return tuple(axis - rank if rng.random() < 0.3 else axis for axis in chosen)

    every, ones = list(range(rank)), [i for i, dim in enumerate(dims) if dim == 1]
    if op in REDUCTIONS:
        axes = rng.choice([None, (), some(ones, rank), *(some(every, rank) for _ in range(4))])
        noop = has_second_input(op, opset) and rng.random() < 0.3
        return Step(op, axes, rng.choice((0, 0, 1, 1, None)), noop, held)
    if op == "Squeeze":
        return Step(op, some(ones, rank) or None, held=held)
    if op == "Unsqueeze":
        return Step(op, some(list(range(rank + 1)), rank + 1)[:1], held=held)
    if op == "Transpose":
        return Step(op, tuple(rng.sample(every, rank)) or None)
    if op == "Flatten":
        return Step(op, (rng.randint(-rank, rank),))
    if op == "Reshape":
        return Step(op, tuple(rng.choices((-1, -1, 0, 1, 2, 3, 4), k=rng.randint(1, 3))), held=held)
    return Step(op)
