"""The seed corpus: fixed edge cases, and the shapes of publicly reported faults."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from ..arrays.axes import Axis, Shape
from ..arrays.dtypes import Array, limits
from ..arrays.layout import PLAIN, Layout
from ..model.case import Case
from ..model.contract import Contract, pairs
from ..model.operation import OpLike
from ..model.rules import Rules
from .arguments import make_case

Test = TypeVar("Test", bound=Callable[..., Any])

PAST_FLOAT16 = (70000,)
"""More terms than a float16 can count."""

_INF, _NAN = math.inf, math.nan

_FLOAT_ROWS: list[list[float]] = [
    [-1.0],
    [-_INF, -_INF],
    [_INF, _INF],
    [-_INF] * 5,
    [_INF, -_INF],
    [0, _INF],
    [0, -40],
    [1000, 1000],
    [-1000, -1000],
    [-0.0, 0.0],
    [0.5] * 4,
]
_NAN_ROWS: list[list[float]] = [
    [_NAN, 1],
    [2, _NAN],
    [-_INF, _NAN],
    [_NAN, _NAN, _NAN, 42],
    [2, 8, _NAN, 5, 6],
]

# Each filled with ones: the shape, the axis and the layout of a fault that was reported.
_REPORTED: list[tuple[Shape, Axis, Layout]] = [
    ((1,), (), PLAIN),
    ((0,), None, PLAIN),
    ((0, 3), (), PLAIN),
    ((2, 0, 3), 0, PLAIN),
    ((1, 3), 0, PLAIN),
    ((1, 1, 1, 1, 1), None, PLAIN),
    ((1, 2, 1, 1, 1), -3, PLAIN),
    ((16,), None, PLAIN),
    ((16, 1), 0, PLAIN),
    ((32,), None, PLAIN),
    ((1, 1, 16, 16), None, PLAIN),
    ((32, 64), None, PLAIN),
    ((2, 16385, 1), (1, 2), PLAIN),
    ((32769, 3), 1, PLAIN),
    ((65536,), None, PLAIN),
    (PAST_FLOAT16, None, PLAIN),
    ((2, 4, 128, 64), None, Layout((65536, 16384, 64, 1))),
    ((33, 256), None, Layout((1, 33))),
]


def _rows(rules: Rules) -> list[list[Any]]:
    least, greatest = limits(rules.dtype)
    if rules.floating:
        rows = _FLOAT_ROWS + ([] if rules.nan == "unspecified" else _NAN_ROWS)
        return [[1, 2, 3], *rows, [rules.element.smallest] * 4, [-0.0] * 8193]
    rows = [[1, 2, 3], [-1], [0, 1], [least], [greatest], [greatest] * 2, [least, greatest]]
    rows += [[-1] * 16, [256] * 4, [2**24 + 1], [2**53 + 1]]
    return [row for row in rows if least <= min(row) and max(row) <= greatest]


def seeds_for(rules: Rules) -> Iterator[Case]:
    """The seeds of one op and dtype that the contract allows, smallest first."""

    def case(x: Array, axis: Axis, layout: Layout = PLAIN) -> Case | None:
        """A vector gets whichever spelling of its one axis is allowed."""
        for each in (axis, -1, 0) if x.ndim == 1 and axis is None else (axis,):
            if rules.allows_axes(x.ndim, each, False):
                return make_case(rules, x.astype(rules.dtype), each, layout=layout)
        return None

    cases = [case(np.array(row, rules.dtype), None) for row in _rows(rules)]
    cases += [case(np.ones(shape, rules.dtype), axis, at) for shape, axis, at in _REPORTED]
    cases += [
        case(np.array([2, 3]), ()),
        case(np.ones((70000, 2), rules.dtype), 0),  # more ties than a float16 can count
        case(np.array([8, 10]), None, Layout((-1,))),
        case(np.arange(1, 131).reshape(2, 65) % 128, -1, Layout((-65, 1))),
    ]
    own = () if rules.gradient else rules.op.seeds(rules)
    allowed = [each for each in (*cases, *own) if each is not None and rules.allows(each)]
    return iter(sorted(allowed, key=lambda each: each.x.size or 5))


def seeds(
    ops: Iterable[OpLike] | OpLike | None = None,
    dtypes: Iterable[DTypeLike] | DTypeLike | None = None,
    *,
    contract: Contract | None = None,
) -> list[Case]:
    """The fixed cases with which every check starts."""
    contract = contract or Contract()
    chosen = pairs(contract, ops, dtypes)
    return [case.placed() for pair in chosen for case in seeds_for(contract.rules(*pair))]


def with_seeds(
    ops: Iterable[OpLike] | OpLike | None = None,
    dtypes: Iterable[DTypeLike] | DTypeLike | None = None,
    *,
    contract: Contract | None = None,
    argument: str = "case",
) -> Callable[[Test], Test]:
    """Add each seed to a `@given` test as an `@example`, passed as the named `argument`."""
    from hypothesis import example

    def decorate(test: Test) -> Test:
        for case in seeds(ops, dtypes, contract=contract):
            test = example(**{argument: case})(test)
        return test

    return decorate
