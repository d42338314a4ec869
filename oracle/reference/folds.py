"""The true value of each op over one output's terms, before any rounding."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple, Protocol, TypeAlias

from ..arrays.dtypes import DType, is_float
from ..model.operation import Op, identity

Exact: TypeAlias = Fraction | int | float


class Terms(Protocol):
    """The Python numbers that one output reduces."""

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Any]: ...


class Between(NamedTuple):
    """Bounds on a true value. They are equal, or they close in as `bits` grows."""

    low: Exact
    high: Exact


def add(terms: Terms, power: int = 1) -> Exact:
    numerators: defaultdict[int, int] = defaultdict(int)  # by denominator, to keep them short
    special = 0.0
    for term in terms:
        if math.isfinite(term):
            numerator, denominator = term.as_integer_ratio()
            numerators[denominator] += numerator if power == 1 else numerator**power
        else:
            special += term**power
    if special != 0:
        return special
    common = max(numerators, default=1)
    total = 0
    for denominator, numerator in numerators.items():
        total += numerator * (common // denominator) ** power
    return Fraction(total, common**power)


def log_add(terms: Terms, bits: int) -> Between:
    peak = maximum(terms, -math.inf)
    if not math.isfinite(peak):
        return Between(peak, peak)
    if bits <= 53:
        return _log_add_in_floats(terms, peak)
    mp = context(bits)
    others = Counter(terms)
    others[peak] -= 1
    rest = mp.zero
    for term, count in others.items():
        if term != -math.inf:
            # No float can tell exp(-800) from anything smaller and still positive.
            rest += count * mp.exp(max(mp.fsub(term, peak, exact=True), -800))
    low, high = around(mp.log1p(rest), len(others) + 8, bits)
    return Between(Fraction(peak) + low, Fraction(peak) + high)


def _log_add_in_floats(terms: Terms, peak: Exact) -> Between:
    """A hundred times as fast as mpmath, and good to a few roundings of a float."""
    logarithm = math.log(math.fsum(math.exp(term - peak) for term in terms))
    # Rounding a gap moves its weight by the gap's size, which is under log(n) on average.
    doubt = Fraction(2**-53) * Fraction(4 + math.log(len(terms)) + 2 * logarithm)
    value = Fraction(peak) + Fraction(logarithm)
    return Between(value - doubt, value + doubt)


def multiply(terms: Terms, bits: int) -> Between:
    mantissa, exponent, cuts = 1, 0, 0
    sign, special = 1, 1.0
    for term in terms:
        if term < 0:
            sign = -sign
        if term == 0 or not math.isfinite(term):
            special *= abs(term)
            continue
        numerator, denominator = abs(term).as_integer_ratio()
        mantissa *= numerator
        exponent -= denominator.bit_length() - 1
        excess = mantissa.bit_length() - bits
        if excess > 0:  # a bounded mantissa keeps the time linear
            cuts += mantissa % (1 << excess) != 0
            mantissa >>= excess
            exponent += excess
    if special != 1:
        return Between(sign * special, sign * special)
    # Far outside every format, all magnitudes round alike.
    exponent = min(max(exponent, -bits - 5000), 5000)
    near = sign * mantissa * Fraction(2) ** exponent
    if not cuts:
        return Between(near, near)
    return Between(*sorted((near, near * (1 + Fraction(4 * cuts, 2**bits)))))


def multiply_wrapping(terms: Terms) -> Exact:
    product = 1
    for term in terms:
        product = product * term % 2**64
    return product


def minimum(terms: Terms, least: Exact) -> Exact:
    for term in terms:
        if term < least or term != term:
            least = term
    return least


def maximum(terms: Terms, greatest: Exact) -> Exact:
    for term in terms:
        if term > greatest or term != term:
            greatest = term
    return greatest


def enclose(op: Op, terms: Terms, dtype: DType, result: DType, bits: int = 128) -> Between:
    """The true value of `op` over terms of `dtype`, good to about `bits` bits at the least."""
    value: Exact
    match op:
        case Op.ADD:
            value = add(terms)
        case Op.SQUARE_ADD:
            value = add(terms, power=2)
        case Op.LOG_ADD:
            return log_add(terms, bits)
        case Op.MUL if is_float(result):
            return multiply(terms, max(bits, 128))  # each term costs a cut
        case Op.MUL:
            value = multiply_wrapping(terms)
        case Op.MIN:
            value = minimum(terms, identity(op, dtype).item())
        case Op.MAX:
            value = maximum(terms, identity(op, dtype).item())
        case Op.AND:
            value = all(term != 0 for term in terms)
        case Op.OR:
            value = any(term != 0 for term in terms)
        case Op.MEAN:
            value = add(terms) / len(terms) if terms else math.nan
    return Between(value, value)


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
    doubt = exact * Fraction(4 * roundings, 2**bits)
    return exact - doubt, exact + doubt
