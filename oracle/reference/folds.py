"""The true value of each reduction of a row's terms, before any rounding.

A fold takes terms in any number of pieces, so that a scan can ask for its value along the way.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import cache
from itertools import chain
from typing import Any, NamedTuple, Protocol, Self, TypeAlias

Exact: TypeAlias = Fraction | int | float


class Terms(Protocol):
    """A sized iterable of Python numbers."""

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Any]: ...


class Between(NamedTuple):
    """Bounds on a true value. They are equal, or they close in as `bits` grows."""

    low: Exact
    high: Exact


def exactly(value: Exact) -> Between:
    return Between(value, value)


class Fold(Protocol):
    def extend(self, terms: Terms) -> Self: ...

    def value(self) -> Between: ...


class Running:
    """`result = step(result, term)`, for a step that is exact."""

    def __init__(self, start: Any, step: Callable[[Any, Any], Any]) -> None:
        self.result, self._step = start, step

    def extend(self, terms: Terms) -> Self:
        for term in terms:
            self.result = self._step(self.result, term)
        return self

    def value(self) -> Between:
        return exactly(self.result)


def lesser(least: Any, term: Any) -> Any:
    return term if term < least or term != term else least


def greater(greatest: Any, term: Any) -> Any:
    return term if term > greatest or term != term else greatest


def maximum(terms: Terms) -> Any:
    return Running(-math.inf, greater).extend(terms).result


def winners(terms: Terms, pick: Callable[[Any, Any], Any]) -> list[int]:
    """The places of the least or greatest terms, or of the NaNs. A term of None is left out."""
    best, places = None, []
    for place, term in enumerate(terms):
        if term is None:
            continue
        if term == best or (term != term and best != best):
            places.append(place)
        elif best is None or pick(best, term) is term:
            best, places = term, [place]
    return places


class Sum:
    """The sum of the terms' first or second powers."""

    def __init__(self, power: int = 1) -> None:
        self._power, self._special = power, 0.0
        self._numerators: defaultdict[int, int] = defaultdict(int)  # by denominator, for speed

    def extend(self, terms: Terms) -> Self:
        power, numerators = self._power, self._numerators
        for term in terms:
            if math.isfinite(term):
                numerator, denominator = term.as_integer_ratio()
                numerators[denominator] += numerator if power == 1 else numerator**power
            else:
                self._special += term**power
        return self

    def value(self) -> Between:
        if self._special != 0:
            return exactly(self._special)
        common = max(self._numerators, default=1)
        total = 0
        for denominator, numerator in self._numerators.items():
            total += numerator * (common // denominator) ** self._power
        return exactly(Fraction(total, common**self._power))


class Mean:
    def __init__(self) -> None:
        self._sum, self._count = Sum(), 0

    def extend(self, terms: Terms) -> Self:
        self._sum.extend(terms)
        self._count += len(terms)
        return self

    def value(self) -> Between:
        return exactly(self._sum.value().low / self._count if self._count else math.nan)


class LogSum:
    """`peak + log1p(rest)`, where `rest` sums `exp(term - peak)` over all terms but one peak."""

    def __init__(self, bits: int) -> None:
        self._bits, self._mp = bits, context(bits)
        self._peak, self._rest, self._roundings = -math.inf, self._mp.zero, 8

    def _weight(self, term: float) -> Any:
        # No float can tell exp(-800) from anything smaller and still positive.
        return self._mp.exp(max(self._mp.fsub(term, self._peak, exact=True), -800))

    def extend(self, terms: Terms) -> Self:
        before, self._peak = self._peak, greater(self._peak, maximum(terms))
        if not math.isfinite(self._peak):
            return self
        others = Counter(terms)
        if self._peak != before:
            others[self._peak] -= 1
            if before != -math.inf:
                self._rest = (self._rest + 1) * self._weight(before)
        for term, count in others.items():
            if term != -math.inf:
                self._rest += count * self._weight(term)
        self._roundings += len(others) + 1
        return self

    def value(self) -> Between:
        if not math.isfinite(self._peak):
            return exactly(self._peak)
        low, high = around(self._mp.log1p(self._rest), self._roundings, self._bits)
        return Between(Fraction(self._peak) + low, Fraction(self._peak) + high)


class LogSumInFloats:
    """A hundred times as fast as `LogSum`, and good to a few roundings of a float."""

    def __init__(self) -> None:
        self._pieces: list[Terms] = []

    def extend(self, terms: Terms) -> Self:
        self._pieces.append(terms)
        return self

    def value(self) -> Between:
        peak = maximum([maximum(piece) for piece in self._pieces])
        if not math.isfinite(peak):
            return exactly(peak)
        logarithm = math.log(math.fsum(math.exp(term - peak) for term in chain(*self._pieces)))
        # Rounding a gap moves its weight by the gap's size, which is under log(n) on average.
        roundings = 4 + math.log(sum(map(len, self._pieces))) + 2 * logarithm
        value, error = Fraction(peak) + Fraction(logarithm), Fraction(roundings) / 2**53
        return Between(value - error, value + error)


class Product:
    """Its mantissa is cut to `bits`, which keeps the time linear."""

    def __init__(self, bits: int) -> None:
        self._bits = bits
        self._mantissa, self._exponent, self._cuts = 1, 0, 0
        self._sign, self._special = 1, 1.0

    def extend(self, terms: Terms) -> Self:
        for term in terms:
            if term < 0:
                self._sign = -self._sign
            if term == 0 or not math.isfinite(term):
                self._special *= abs(term)
                continue
            numerator, denominator = abs(term).as_integer_ratio()
            self._mantissa *= numerator
            self._exponent -= denominator.bit_length() - 1
            excess = self._mantissa.bit_length() - self._bits
            if excess > 0:
                if self._mantissa % (1 << excess):
                    self._cuts += 1
                self._mantissa >>= excess
                self._exponent += excess
        return self

    def value(self) -> Between:
        if self._special != 1:
            return exactly(self._sign * self._special)
        # Far outside every format, all magnitudes round alike.
        exponent = min(max(self._exponent, -self._bits - 5000), 5000)
        near = self._sign * self._mantissa * Fraction(2) ** exponent
        if not self._cuts:
            return exactly(near)
        return Between(*sorted((near, near * (1 + Fraction(4 * self._cuts, 2**self._bits)))))


@cache
def context(bits: int) -> Any:
    """An mpmath of our own, so that the global precision is left alone."""
    import mpmath

    mp = mpmath.MPContext()
    mp.prec = bits
    return mp


def around(value: Any, roundings: int, bits: int) -> tuple[Fraction, Fraction]:
    """Bounds on a non-negative mpmath number that was rounded so many times."""
    exact = int(value.man) * Fraction(2) ** int(value.exp)
    error = exact * Fraction(4 * roundings, 2**bits)
    return exact - error, exact + error
