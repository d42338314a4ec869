"""Float64 values that carry a radius: how far a kernel's own value for each may be."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, Literal, NamedTuple

import numpy as np

from ...arrays.dtypes import FLOAT32, FLOAT64, FLOATS, FORMATS, Array, Format, as_dtype, is_float
from ...judge.accepted import INFLATION, lost_below
from ...judge.tiles import as_float64
from ...model.rules import Rules
from . import folding
from .ball import Ball, settled

Orders = Literal["any", "balanced", "usual"]


class _Function(NamedTuple):
    """How a library's function may err, in roundings."""

    of_result: int
    of_argument: int = 0
    absolute: int = 0
    flushes: bool = False  # it may return 0 in place of a subnormal


_FUNCTIONS: dict[np.ufunc, _Function] = {
    np.sqrt: _Function(4),
    np.exp: _Function(8, of_argument=2, flushes=True),
    np.exp2: _Function(8, of_argument=2, flushes=True),
    np.expm1: _Function(8, of_argument=2),
    np.log: _Function(8, absolute=4),
    np.log2: _Function(8, absolute=6),
    np.log1p: _Function(8),
    np.tanh: _Function(8, absolute=4),  # it is often written with an exponential
}


def _nearest(values: Array, to: Format) -> Array:
    if to.name in FLOATS:
        return values.astype(as_dtype(to.name), copy=False)
    fractions, exponents = np.frexp(values)  # NumPy has no such type
    return np.asarray(np.ldexp(np.rint(fractions * 2.0**to.precision), exponents - to.precision))


class BallArithmetic:
    def __init__(self, rules: Rules, orders: Orders = "any") -> None:
        self.rules, self.orders = rules, orders
        self.dtype = rules.dtype if rules.floating else rules.result
        self.one_pass = rules.variance == "one-pass"
        stored = rules.intermediates == "element" and rules.working.holds(rules.element)
        self._format = rules.element if stored else rules.working  # of each step's result
        self._unit = self._format.unit * (2 if stored and rules.faithful else 1) * INFLATION
        self._floor = max(lost_below(rules), self._format.smallest)

    def number(self, values: Array) -> Ball:
        middle = as_float64(values) if values.ndim == 2 else values.astype(np.float64)
        constant = values.size == 1 or not is_float(values.dtype)
        a = Ball(middle, None, constant and not (middle < 0).any())
        if values.dtype.kind == "b":
            return a
        if not (is_float(values.dtype) and self._format.holds(FORMATS[values.dtype.name])):
            a = self._stored(a)
        if self.rules.flushes and (tiny := (abs(middle) < self.rules.floor) & (middle != 0)).any():
            a = a._replace(radius=np.maximum(a.spread, tiny * abs(middle)))
        return a

    def shape(self, a: Ball) -> tuple[int, ...]:
        return a.middle.shape

    def known(self, a: Ball) -> Array | None:
        return None if np.any(a.spread) else a.middle

    def rearranged(self, move: Callable[..., Array], *numbers: Ball) -> Ball:
        middle, radius = np.asarray(move(*(a.middle for a in numbers))), None
        if any(a.radius is not None for a in numbers):
            radius = np.asarray(move(*(np.broadcast_to(a.spread, a.middle.shape) for a in numbers)))
        term_size = None
        if all(a.term_size is not None for a in numbers):
            term_size = np.asarray(move(*(a.term_size for a in numbers)))
        return Ball(middle, radius, all(a.unsigned for a in numbers), term_size)

    def step(self, ufunc: np.ufunc, *numbers: Ball) -> Ball:
        a, b = numbers[0], numbers[-1]
        middle = np.asarray(ufunc(*(each.middle for each in numbers)), np.float64)
        match ufunc:
            case np.negative | np.absolute:
                return Ball(middle, a.radius, ufunc is np.absolute)
            case np.isnan:
                return _truth(middle, None if a.radius is None else a.radius == np.inf)
            case np.less | np.less_equal | np.equal:
                return _truth(middle, _too_close(a, b))
            case np.maximum | np.minimum:
                unsigned = (any if ufunc is np.maximum else all)((a.unsigned, b.unsigned))
                return self._settled(Ball(middle, _contest(middle, a, b), unsigned), numbers)
            case np.add | np.subtract:
                radius = self._of_sum(middle, a, b, ufunc is np.subtract)
                unsigned = ufunc is np.add and a.unsigned and b.unsigned
                return self._settled(Ball(middle, radius, unsigned), numbers)
            case np.multiply | np.divide:
                rule = self._of_product if ufunc is np.multiply else self._of_quotient
                unsigned = a is b or (a.unsigned and b.unsigned)
                result = Ball(middle, rule(middle, a, b), unsigned)
                return self._settled(result, numbers, signs_matter=True)
        unsigned = ufunc in (np.sqrt, np.exp, np.exp2)
        return self._settled(Ball(middle, self._of_function(ufunc, middle, a), unsigned), numbers)

    def _settled(self, result: Ball, inputs: Sequence[Ball], signs_matter: bool = False) -> Ball:
        if result.within(self._format.largest):
            return result

        def in_any(test: Callable[[Ball], Any]) -> Any:
            return reduce(np.logical_or, map(test, inputs))

        unsure = in_any(lambda a: a.spread == np.inf)
        infinite = in_any(lambda a: np.isinf(a.middle))
        if signs_matter or len(inputs) == 1:
            # An exact zero as a divisor, or under a logarithm, makes an infinity that is meant.
            infinite = infinite | (np.isinf(result.middle) & (inputs[-1].middle == 0))
            unsure = unsure | (np.isinf(result.middle) & in_any(Ball.may_change_sign))
        return settled(result, in_any(Ball.holds_nan), unsure, infinite, self._format.largest)

    def _fits(self, values: Array, to: Format | None = None) -> Array:
        fits: Array = _nearest(values, to or self._format) == values
        return (
            fits & ((abs(values) >= self.rules.floor) | (values == 0))
            if self.rules.flushes
            else fits
        )

    def _rounding(self, middle: Array, inherited: Any, roundings: int = 1) -> Any:
        return (abs(middle) + inherited) * (roundings * self._unit)

    def _stored(self, a: Ball) -> Ball:
        """A constant, or a reducer's result, as a step's operand."""
        exact = self._fits(a.middle) & (a.spread == 0)
        if exact.all():
            return a
        radius = np.where(exact, 0, a.spread + self._rounding(a.middle, a.spread) + self._floor)
        return self._settled(a._replace(radius=radius), [a, a])

    def _of_sum(self, middle: Array, a: Ball, b: Ball, subtracts: bool) -> Array:
        inherited = a.spread + b.spread
        if subtracts:  # kernels scale before they subtract
            own = self._rounding(middle, inherited) + (abs(a.middle) + abs(b.middle)) * (
                2 * self._unit
            )
        else:
            own = self._rounding(middle, inherited)
            if not np.all(inherited):
                exact = (middle - a.middle == b.middle) & (middle - b.middle == a.middle)
                own = np.where(exact & (inherited == 0) & self._fits(middle), 0, own)
        if self.rules.flushes:
            own = own + self._floor * (own > 0)
        return np.asarray(inherited + own)

    def _of_product(self, middle: Array, a: Ball, b: Ball) -> Array:
        reach = a.reach()
        inherited: Any = 0.0 if b.radius is None else reach * b.radius
        if a.radius is not None:
            inherited = inherited + abs(b.middle) * a.radius
        own = self._rounding(middle, inherited) + self._floor
        if not np.all(inherited):
            exact = self._fits(middle) & (middle != 0)
            if not FLOAT32.holds(self._format):  # or else float64 holds any product
                exact &= self._fits(a.middle, FLOAT32) & self._fits(b.middle, FLOAT32)
            exact = (exact & (a.spread + b.spread == 0)) | (reach == 0) | (b.reach() == 0)
            own = np.where(exact, 0, own)
        return np.asarray(inherited + own)

    def _of_quotient(self, middle: Array, a: Ball, b: Ball) -> Array:
        least = abs(b.middle) - b.spread
        least = np.where(least * self._format.largest > 4, least, 0)  # the reciprocal may overflow
        inherited = (a.spread + abs(middle) * b.spread) / least
        reach = a.reach()
        underflow: Any = self._floor * (reach > 0)
        if np.any(least * self._format.smallest_normal > 0.25):  # and it may underflow
            underflow = underflow * (1 + reach)
        return np.asarray(inherited + self._rounding(middle, inherited, 4) + underflow)

    def _of_function(self, ufunc: np.ufunc, middle: Array, a: Ball) -> Array:
        rule, inherited = _FUNCTIONS[ufunc], 0.0
        if a.radius is not None or rule.of_argument:
            shift = a.spread + abs(a.middle) * (rule.of_argument * self._unit)
            if self._format.precision == 53:  # or adding it might change nothing
                shift = shift + abs(a.middle) * (2 * FLOAT64.unit) * (shift > 0)
            # Exponentials change most towards the top, and the others towards the bottom.
            if rule.of_argument or ufunc is np.tanh:
                inherited = ufunc(a.middle + shift) - middle
            if not rule.of_argument:
                low = np.maximum(a.middle - shift, 0) if a.unsigned else a.middle - shift
                inherited = np.maximum(inherited, middle - ufunc(low))
                if ufunc is np.sqrt:
                    inherited = np.maximum(inherited, np.sqrt(a.middle + shift) - middle)
        own = self._rounding(middle, inherited, rule.of_result) + rule.absolute * self._unit
        if ufunc is not np.sqrt:
            lost = max(self._format.smallest_normal * rule.flushes, self._floor)
            own = own + lost
            if not np.all(a.spread) and not rule.absolute:
                own = np.where(a.reach() == 0, 0, own)
        return np.asarray(inherited + own)

    def where(self, condition: Ball, a: Ball, b: Ball) -> Ball:
        first = condition.middle != 0
        middle, unsigned = np.where(first, a.middle, b.middle), a.unsigned and b.unsigned
        if condition.radius is None and a.radius is None and b.radius is None:
            return Ball(middle, None, unsigned)
        radius = np.where(first, a.spread, b.spread)
        if condition.radius is not None:  # a comparison that may go either way keeps both branches
            gap = np.where(a.middle == b.middle, 0, abs(a.middle - b.middle))
            both = np.nan_to_num(gap + np.maximum(a.spread, b.spread), nan=np.inf, posinf=np.inf)
            radius = np.where(condition.radius > 0, both, radius)
        return Ball(middle, radius, unsigned)

    def cast(self, a: Ball, to: Format) -> Ball:
        if to.holds(self._format) and to.holds(self.rules.element):
            return a
        middle = _nearest(a.middle, to).astype(np.float64)
        step = 2 * to.unit * INFLATION * a.reach() + max(to.smallest, self._floor)
        # A kernel may also keep the bits that the cast drops.
        moved = abs(middle - a.middle) if not self.rules.faithful else step * (middle != a.middle)
        result = Ball(middle, np.where(a.spread > 0, a.spread + step, moved), a.unsigned)
        return settled(result, a.holds_nan(), a.spread == np.inf, np.isinf(a.middle), to.largest)

    def loosened(self, a: Ball, roundings: int) -> Ball:
        radius = a.spread + self._rounding(a.middle, a.spread, roundings)
        return self._settled(a._replace(radius=radius), [a, a])

    def fold(self, ufunc: np.ufunc, rows: Ball, scan: bool) -> Ball:
        return self._handed_on(folding.fold(ufunc, rows, scan, self.rules, self.orders))

    def mean(self, rows: Ball, counts: Array | None) -> Ball:
        return self._handed_on(folding.mean(rows, counts, self.rules, self.orders))

    def _handed_on(self, a: Ball) -> Ball:
        return a if self._format is self.rules.working else self._stored(a)


def _truth(middle: Array, unsure: Array | None) -> Ball:
    return Ball(
        middle,
        unsure * np.ones(middle.shape) if unsure is not None and unsure.any() else None,
        True,
    )


def _too_close(a: Ball, b: Ball) -> Array | None:
    if a.radius is None and b.radius is None:
        return None
    spread = a.spread + b.spread
    near = (abs(a.middle - b.middle) <= spread) & (spread > 0)
    return np.asarray((near | (spread == np.inf)) & ~(a.holds_nan() | b.holds_nan()))


def _contest(winner: Array, a: Ball, b: Ball) -> Array | None:
    """A loser counts for as much of its radius as reaches past the winner."""
    if a.radius is None and b.radius is None:
        return None
    past = (each.spread - abs(winner - each.middle) for each in (a, b))
    return np.asarray(reduce(np.fmax, past, np.zeros(winner.shape)))
