"""The smallest graph that a pass still gets wrong, and its simplest input."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain

import numpy as np

from ..arrays.dtypes import Array
from ..diagnose.minimize import BUDGET, Shrinker
from .graph import Graph, Step
from .inputs import inputs
from .ops import MOVES, REDUCTIONS, UNARY
from .trial import Outcome, Pass, Trial


def shrink(fn: Pass, found: Outcome) -> Outcome:
    assert found.verdict.failure is not None
    kind = found.verdict.failure.kind

    def still_fails(trial: Trial, xs: Iterable[Array]) -> bool:
        nonlocal found
        for outcome in trial.outcomes(xs):
            if outcome.verdict.failure and outcome.verdict.failure.kind is kind:
                found = outcome
                return True
        return False

    @cache
    def fails(graph: Graph) -> bool:
        if not graph.valid or fails.cache_info().currsize > BUDGET:
            return False
        trial = Trial(fn, graph)
        same = [found.case.x] if graph.dims == found.case.graph.dims else []
        # A small graph's input holds few values, so it gets more inputs.
        return trial.changed and still_fails(trial, chain(same, inputs(graph, rounds=3)))

    Shrinker(found.case.graph, fails).descend(_simpler_graphs)
    trial = found.trial
    search = Shrinker(found.case.x, lambda x: still_fails(trial, [x]))
    search.descend(lambda x: _simpler_inputs(x, trial.graph))
    return found


def _simpler_graphs(graph: Graph) -> Iterator[Graph]:
    tensors = range(1, len(graph.steps) + 1)
    smaller = chain(
        (_pruned(graph._replace(outputs=(i,))) for i in graph.outputs),
        (_pruned(graph._replace(outputs=_without(graph.outputs, i))) for i in graph.outputs),
        (_bypassed(graph, i) for i in reversed(tensors)),
        (_starting_at(graph, i) for i in tensors),
        (_without_axis(graph, axis) for axis in range(len(graph.dims))),
        _shorter(graph),
        [graph._replace(annotated=False), graph._replace(outputs=tuple(sorted(graph.outputs)))],
        [graph._replace(opset=18)],
        _plainer_ops(graph),
        (
            graph._replace(steps=(*graph.steps[:i], plainer, *graph.steps[i + 1 :]))
            for i, step in enumerate(graph.steps)
            for plainer in _plainer(step, len(graph.shapes()[step.source]))
        ),
    )
    return (each for each in smaller if each != graph)


def _without(items: tuple[int, ...], item: int) -> tuple[int, ...]:
    return tuple(each for each in items if each != item)


def _bypassed(graph: Graph, tensor: int) -> Graph:
    """Without the step that makes `tensor`. Its readers read its input."""
    source = graph.steps[tensor - 1].source

    def renumbered(i: int) -> int:
        return source if i == tensor else i - (i > tensor)

    kept = graph.steps[: tensor - 1] + graph.steps[tensor:]
    return graph._replace(
        steps=tuple(step._replace(source=renumbered(step.source)) for step in kept),
        outputs=_without(tuple(dict.fromkeys(map(renumbered, graph.outputs))), 0),
    )


def _pruned(graph: Graph) -> Graph:
    for i in range(len(graph.steps), 0, -1):
        if i not in graph.outputs and all(step.source != i for step in graph.steps):
            graph = _bypassed(graph, i)
    return graph


def _starting_at(graph: Graph, tensor: int) -> Graph:
    """Without a step that reads the input, whose result's shape the input takes."""
    if graph.steps[tensor - 1].source:
        return graph
    return _bypassed(graph, tensor)._replace(dims=graph.shapes()[tensor])


def _without_axis(graph: Graph, axis: int) -> Graph:
    """Follows an axis of the input through the steps, as far as they keep it."""
    shapes, steps = graph.shapes(), []
    places: list[int | None] = [axis]
    for step in graph.steps:
        place, rank = places[step.source], len(shapes[step.source])
        if place is not None and step.op in (*REDUCTIONS, "Squeeze", "Transpose"):
            named = [each % rank for each in step.axes or ()]
            gone = step.reduced(rank)
            if step.axes:
                step = step._replace(axes=tuple(a - (a > place) for a in named if a != place))
            if step.op == "Transpose":
                place = named.index(place) if named else rank - 1 - place
            elif step.keepdims == 0 or step.op == "Squeeze":
                place = None if place in gone else place - sum(each < place for each in gone)
        elif step.op in MOVES:
            place = None
        steps.append(step)
        places.append(place)
    return graph._replace(dims=graph.dims[:axis] + graph.dims[axis + 1 :], steps=tuple(steps))


def _shorter(graph: Graph) -> Iterator[Graph]:
    for axis, dim in enumerate(graph.dims):
        for length in range(1, dim if isinstance(dim, int) else 4):
            yield graph._replace(dims=(*graph.dims[:axis], length, *graph.dims[axis + 1 :]))


def _plainer_ops(graph: Graph) -> Iterator[Graph]:
    """An op replaced throughout by an earlier one of its table, so that like faults look alike."""
    for op in dict.fromkeys(step.op for step in graph.steps):
        for table in list(UNARY), list(REDUCTIONS):
            earlier = table[: table.index(op)] if op in table else []
            for plainer in earlier:
                steps = (s._replace(op=plainer) if s.op == op else s for s in graph.steps)
                yield graph._replace(steps=tuple(steps))


def _plainer(step: Step, rank: int) -> Iterator[Step]:
    yield step._replace(held="initializer")
    yield step._replace(noop=False)
    yield step._replace(keepdims=None)
    if step.op in MOVES:
        yield Step("Relu", source=step.source)
    if step.op == "Reshape":
        yield step._replace(axes=(-1,))
    if step.op in REDUCTIONS:
        yield step._replace(axes=None)
    if step.op in (*REDUCTIONS, "Squeeze") and step.axes:
        yield step._replace(axes=step.reduced(rank))
        if len(step.axes) > 1:
            for axis in step.axes:
                yield step._replace(axes=_without(step.axes, axis))


def _simpler_inputs(x: Array, graph: Graph) -> Iterator[Array]:
    """Shorter dynamic dims, then simpler values: in every element at once, and in each alone."""
    for name in dict.fromkeys(dim for dim in graph.dims if isinstance(dim, str)):
        for length in range(1, x.shape[graph.dims.index(name)]):
            for part in slice(length), slice(-length, None):
                yield x[tuple(part if dim == name else slice(None) for dim in graph.dims)]
    simple = list(dict.fromkeys(np.array([1, 0, -1, 2, -2, 0.5, -0.5]).astype(x.dtype).tolist()))
    costs = np.array([simple.index(v) if v in simple else len(simple) for v in x.ravel().tolist()])
    for i in slice(None), *range(x.size):
        for value in simple[: min(np.ravel(costs[i]), default=0)]:
            plainer = x.copy()
            plainer.flat[i] = value
            yield plainer
