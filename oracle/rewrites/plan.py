"""The graphs that every run tries, whatever its seed."""

from collections.abc import Iterator
from functools import cache
from itertools import cycle, product

from ..arrays.axes import Shape
from .graph import Dims, Graph, Step, chain
from .ops import REDUCTIONS, UNARY

_Site = tuple[Dims, Shape | None]

_BOX: Dims = (2, 3, 4)
_SPELLINGS: list[Shape | None] = [None, (), (1,), (-1,), (0, 1), (2, 0), (-1, 1), (0, 1, 2)]
_SITES: list[_Site] = [
    *product([(2, 1, 3, 1)], [(1,), (-1, 1), (0, 1), (1, 2)]),
    *product([("N", 1, 3)], [(0,), (1,), (0, 1), (0, 2)]),
    (("N", 2, "M", 3), (1, 3)),
    ((2, 3, "N"), (-3, -2)),
    (("?", 1), None),
    ((1, 1), None),
    ((), None),
]
_EMPTY_SITES: list[_Site] = [*product([(0, 3), (2, 0, 1)], [None, (0,), (1,), (0, 1), (-1, 1)])]

# ReduceSum, Squeeze and Unsqueeze take axes as an input from 13, the other reductions from 18.
_OPSETS = 11, 13, 18
_MOVES = [
    Step("Reshape", (-1,)),
    Step("Reshape", (0, -1)),
    Step("Reshape", (3, 1, -1)),
    Step("Flatten", (1,)),
    Step("Squeeze", (1,)),
    Step("Squeeze"),
    Step("Unsqueeze", (0,)),
    Step("Unsqueeze", (-1, 1)),
    Step("Transpose"),
    Step("Transpose", (1, 2, 0)),
]


@cache
def planned() -> list[Graph]:
    """Some are invalid, in one dtype or in all."""
    parts = _unary_ops(), _sites(_SITES), _spellings(), _contexts(), _pairs(), _moves()
    return [graph for part in parts for graph in part]


def empty() -> Iterator[Graph]:
    return _sites(_EMPTY_SITES)


def _spellings() -> Iterator[Graph]:
    for op in REDUCTIONS:
        for axes, keepdims, noop, opset in product(_SPELLINGS, (0, 1), (False, True), _OPSETS):
            yield chain(_BOX, [Step(op, axes, keepdims, noop)], opset)
        for opset in (11, 21):
            yield chain(_BOX, [Step(op, (0, 2))], opset)
        for held, axes, noop in product(("constant", "computed"), ((), (0, 2)), (False, True)):
            yield chain(_BOX, [Step(op, axes, 1, noop, held)])


def _sites(sites: list[_Site]) -> Iterator[Graph]:
    opsets = cycle(_OPSETS)
    for (dims, axes), op, keepdims in product(sites, REDUCTIONS, (1, 0)):
        yield chain(dims, [Step(op, axes, keepdims)], next(opsets))


def _unary_ops() -> Iterator[Graph]:
    for op in UNARY:
        yield chain(_BOX, [Step(op)])
        yield chain(("N", 3), [Step(op)] * 2, 11)
        yield chain(_BOX, [Step(op)] * 3, 13)
        yield chain(_BOX, [Step(op), Step("Neg"), Step(op)])
        yield from _wirings(_BOX, Step(op), Step(op))
    for first, second in product(UNARY, UNARY):
        yield chain(_BOX, [Step(first), Step(second)])


def _wirings(dims: Dims, first: Step, second: Step) -> Iterator[Graph]:
    """Two steps in a row, with each way in which others can depend on them."""
    pair = chain(dims, [first, second])

    def with_readers(outputs: Shape, *sources: int) -> Graph:
        readers = (Step("Identity" if i else "Neg", source=s) for i, s in enumerate(sources))
        return pair._replace(steps=(*pair.steps, *readers), outputs=outputs)

    yield with_readers((1, 2))
    yield with_readers((3,), 2)
    yield with_readers((2, 3), 1)
    yield with_readers((2, 3), 2)
    yield with_readers((3, 4), 2, 2)._replace(annotated=True)
    yield pair._replace(steps=(*pair.steps, pair.steps[1]), outputs=(2, 3))


def _contexts() -> Iterator[Graph]:
    dims = 2, 1, 3
    for op in REDUCTIONS:
        for step in Step(op, (1,), 1), Step(op, (0, 2), 0), Step(op, noop=True):
            yield from _wirings(dims, Step("Neg"), step)
        # Siblings that differ in one thing only, or share their axes.
        one = Step(op, (0, 2), 1, held="shared")
        for opset, other in product(
            (11, 18), (one._replace(axes=(0,)), one._replace(keepdims=0), one)
        ):
            yield Graph(dims, (one, other), (1, 2), opset)
        yield Graph(dims, (Step(op), Step(op, noop=True)), (1, 2))


def _pairs() -> Iterator[Graph]:
    opsets = cycle(_OPSETS)
    for first, second in product(REDUCTIONS, REDUCTIONS):
        yield chain(_BOX, [Step(first, (2,), 1), Step(second, (0,), 1)], next(opsets))
    for op in REDUCTIONS:
        for kept, axes, keepdims in product((0, 1), ((0,), (-1,), None), (0, 1)):
            yield chain(_BOX, [Step(op, (0,), kept), Step(op, axes, keepdims)], next(opsets))
        yield from _wirings(_BOX, Step(op, (2,), 0), Step(op, (0,), 0))
        for unary in "Relu", "Abs", "Neg", "Floor", "Sign":
            yield chain(_BOX, [Step(unary), Step(op, (1,), 0)], next(opsets))
            yield chain(_BOX, [Step(op, (1,), 0), Step(unary)], next(opsets))


def _moves() -> Iterator[Graph]:
    opsets, ops = cycle(_OPSETS), cycle(REDUCTIONS)
    shapes: Iterator[Dims] = cycle([(2, 1, 3), (3, 1, 3), ("N", 1, 3), (2, 1, 3)])
    for first, second in product(_MOVES, _MOVES):
        yield chain(next(shapes), [first, second], next(opsets))
    for step, keepdims, axes in product(_MOVES, (0, 1), ((0,), (1,), (0, -1))):
        reduction = Step(next(ops), axes, keepdims)
        yield chain(next(shapes), [step, reduction], next(opsets))
        yield chain(next(shapes), [reduction, step], next(opsets))
    for step in _MOVES[0], _MOVES[6], _MOVES[8]:
        yield from _wirings(_BOX, step, step)
