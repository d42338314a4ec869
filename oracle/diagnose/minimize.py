"""Shrinking a failing case: plain arguments, few axes, short lengths, simple values."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from operator import methodcaller
from typing import Any, Generic, TypeVar

import numpy as np

from ..arrays.dtypes import Array, DType, bits_of, is_float, limits
from ..arrays.formatting import commonest
from ..arrays.layout import PLAIN
from ..model.arguments import Operand
from ..model.case import Case
from ..model.rules import Rules
from .edits import Cutter, filled, flattened, merged, respelled, without_axis

T = TypeVar("T")

BUDGET = 900
"""Calls for minimising one failure."""


class Shrinker(Generic[T]):
    """Holds the simplest thing known to fail. `fails` ends the search by saying no."""

    def __init__(self, start: T, fails: Callable[[T], bool]) -> None:
        self.best, self.fails = start, fails

    def take(self, candidates: Iterable[T]) -> bool:
        """Move to the first candidate that still fails."""
        for candidate in candidates:
            if self.fails(candidate):
                self.best = candidate
                return True
        return False

    def descend(self, simpler: Callable[[T], Iterable[T]]) -> T:
        while self.take(simpler(self.best)):
            pass
        return self.best


def minimize(
    case: Case,
    fails: Callable[[Case], bool],
    spent: Callable[[], bool],
    output: int = 0,
    rules: Rules | None = None,
) -> Case:
    """`output` is the one that was wrong, and `spent` says when the budget is used up."""
    s = Shrinker(case, fails)
    if not case.in_range:
        return case
    s.take(flattened(case, output))
    for _ in range(3):
        before = s.best
        s.descend(_plainer)
        for axis in _longest_first(s.best):
            s.descend(lambda best, axis=axis: _halves(best, axis))  # type: ignore[misc]
        s.descend(_fewer_axes)
        _clear(s, spent)
        _clear_operands(s)
        for axis in _longest_first(s.best):
            _shorten(s, axis, spent)
            if rules is not None:
                _to_legal_sizes(s, axis, rules)
        s.descend(_fewer_axes)
        _simplify_values(s)
        same = s.best.x.shape == before.x.shape and s.best.x.tobytes() == before.x.tobytes()
        if same or spent():
            break
    return s.descend(_plainer)


def _longest_first(case: Case) -> list[int]:
    return sorted(range(case.x.ndim), key=lambda axis: -case.x.shape[axis])


def _plainer(case: Case) -> Iterator[Case]:
    layout = case.layout
    options = PLAIN, *(layout._replace(**{key: value}) for key, value in PLAIN._asdict().items())
    for plainer in dict.fromkeys(options):
        if plainer != layout:
            yield case.replace(layout=plainer)
    if case.keepdims:
        yield case.replace(keepdims=False)
    yield from respelled(case)
    yield from _plainer_arguments(case)


def _plainer_arguments(case: Case) -> Iterator[Case]:
    for name in case.options:
        if name != "upstream":
            yield case.replace(**{name: None})
    for name, value in case.arguments.items():
        argument = case.op.argument(name)
        if not isinstance(argument, Operand):
            for simpler in filter(
                lambda each: each is not None, (argument.default, *argument.simpler)
            ):
                if simpler == value:
                    break
                yield case.replace(**{name: simpler})
        elif value is case.x:
            yield case.replace(**{name: value.copy()})
        else:
            if case.layouts[name] != PLAIN:
                yield case.replace(layouts={name: PLAIN})
            if (value != value.dtype.type(argument.plain)).any():
                yield case.replace(**{name: np.full(value.shape, argument.plain, value.dtype)})
    yield from case.op.simpler(case)


def _clear_operands(s: Shrinker[Case]) -> None:
    """Make all but a few elements of each operand its plainest value."""
    for name, operand, value in list(s.best.operands()):
        if value.size > 1:
            rebuild = partial(_with_operand, s.best, name)
            cleared, _ = _clear_to(value, value.dtype.type(operand.plain), rebuild, s.fails)
            s.take([cleared])


def _with_operand(case: Case, name: str, value: Array) -> Case:
    return case.replace(**{name: value})


def _fewer_axes(case: Case) -> Iterator[Case]:
    yield from flattened(case)
    for axis, length in enumerate(case.x.shape):
        if length == 1 and case.x.ndim > 1:  # a vector is plainer than a 0-d array
            yield without_axis(case, axis)
    if case.x.ndim > 2:
        yield from merged(case)


def _halves(case: Case, axis: int) -> Iterator[Case]:
    n = case.x.shape[axis]
    for length in sorted({1, n // 16, n // 2} - {0} if n > 1 else ()):
        for start in (0, n - length):
            yield case.edited(methodcaller("take", np.arange(start, start + length), axis))


def _shorten(s: Shrinker[Case], axis: int, spent: Callable[[], bool]) -> None:
    """A bisection by falling powers of two, which keeps the remainders that tails depend on."""
    cutter = Cutter(s.best, axis)

    def cut(length: int) -> bool:
        nonlocal cutter
        if not 0 < length < cutter.length or spent() or not s.take(cutter.to(length)):
            return False
        cutter = Cutter(s.best, axis)
        return True

    if not (cut(2) or cut(3)):
        while any(cut(cutter.length // part) for part in (2, 3, 5) if cutter.length % part == 0):
            pass
    for power in reversed(range(cutter.length.bit_length())):
        cut(cutter.length - (1 << power))


def _to_legal_sizes(s: Shrinker[Case], axis: int, rules: Rules) -> None:
    """The same bisection among the sizes that a contract lists, which few cuts would hit."""
    reduced = axis in s.best.axes
    sizes = rules.lengths if reduced else rules.outputs
    if sizes is None or not s.best.x.size:
        return
    others = (s.best.length if reduced else s.best.outputs) // s.best.x.shape[axis]
    place = bisect_left(sizes, s.best.x.shape[axis] * others)
    for step in (place, *(1 << power for power in reversed(range(place.bit_length())))):
        length, rest = divmod(sizes[place - step], others) if 0 < step <= place else (0, 0)
        if length and not rest and s.take(Cutter(s.best, axis).to(length)):
            place -= step


def _backgrounds(case: Case) -> list[Any]:
    dtype = case.x.dtype
    usual = [1, case.op.identity(dtype).item(), 0] + [-1] * (limits(dtype)[0] < 0)
    return [dtype.type(value) for value in dict.fromkeys(usual)]


def _clear(s: Shrinker[Case], spent: Callable[[], bool]) -> None:
    """Make all but a few elements one simple value."""
    start = s.best
    if start.x.size < 2:
        return
    fill, others = commonest(start.x)
    backgrounds = _backgrounds(start)
    if not len(others) and fill == backgrounds[0]:
        return
    if s.take(filled(start, value) for value in backgrounds) or not len(others):
        return
    if s.take([filled(start, fill)]):
        return
    fewest = len(others) + (fill not in backgrounds)
    for background in [*backgrounds, fill]:
        if spent() or (fewest <= 2 and commonest(s.best.x)[0] in backgrounds):
            break
        cleared, live = _clear_to(start.x, background, partial(_with_operand, start, "x"), s.fails)
        if live < fewest:
            s.best, fewest = cleared, live
    fill, others = commonest(s.best.x)
    if len(others) == 1 and others[0]:
        x = s.best.x.flatten()
        x[[0, others[0]]] = x[[others[0], 0]]
        s.take([s.best.replace(x=x.reshape(s.best.x.shape))])


def _clear_to(
    values: Array, background: Any, rebuild: Callable[[Array], Case], fails: Callable[[Case], bool]
) -> tuple[Case, int]:
    """Delta debugging over the positions that keep their values."""
    flat = values.ravel()

    def keeping(positions: Array) -> Case:
        x = np.full(flat.size, background, flat.dtype)
        x[positions] = flat[positions]
        return rebuild(x.reshape(values.shape))

    def fewer(positions: Array) -> Iterator[Array]:
        if is_float(flat.dtype) and 0 < (odd := ~np.isfinite(flat[positions])).sum() < len(
            positions
        ):
            yield positions[odd]
        for parts in (2, 4, 8):
            if len(positions) > parts // 2:
                for part in np.array_split(np.arange(len(positions)), min(parts, len(positions))):
                    yield np.delete(positions, part)

    calls = iter(range(50 + 3 * flat.size.bit_length()))
    live = np.flatnonzero(bits_of(flat) != bits_of(np.asarray(background)))
    search = Shrinker(live, lambda kept: next(calls, None) is not None and fails(keeping(kept)))
    return keeping(search.descend(fewer)), len(search.best)


def _simplify_values(s: Shrinker[Case]) -> None:
    distinct = np.unique(bits_of(s.best.x))
    for bits in distinct if len(distinct) <= 8 else ():
        case = s.best
        s.take(
            case.replace(x=np.where(bits_of(case.x) == bits, simple, case.x))
            for simple in _simpler_than(bits.view(case.x.dtype), case.x.dtype)
        )


def _simpler_than(value: Any, dtype: DType) -> Iterator[Any]:
    """Values to try in its place, simplest first."""
    number = value.item()
    options: list[Any] = [1, 0, -1, 2, -2, 3]
    if not is_float(dtype):
        edges = (
            2**bits + step for bits in (4, 7, 8, 15, 16, 24, 31, 32, 53, 63) for step in (0, 1)
        )
        options += [
            sign * e for e in edges if e < abs(number) for sign in (1, -1)[: 1 + (number < 0)]
        ]
        options = [each for each in options if limits(dtype)[0] <= each <= limits(dtype)[1]]
    elif not math.isfinite(number):
        options += [math.inf, -math.inf, math.nan][: 3 if number != number else 2]
    else:
        fraction, exponent = math.frexp(number)
        options += [0.5, *(1 + 2.0**-bits for bits in (8, 11, 24) if abs(fraction) != 0.5)]
        options += [float(f"{number:.0e}")]
        options += [math.ldexp(int(fraction * 2**bits), exponent - bits) for bits in (1, 2, 4, 12)]
    for option in dict.fromkeys(options):
        simple = dtype.type(option)
        if simple.tobytes() == value.tobytes():
            return
        yield simple
