"""The true derivative of each reduction with respect to each of its terms."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from typing import Any

from .folds import Between, Exact, Product, around, context, exactly, maximum

Terms = list[Any]
Slope = Callable[[int], Between]
"""Bounds on the derivative of one output with respect to the term at a position."""


def times(a: Exact, b: Exact) -> Exact:
    """An exact product, in which infinities and NaN behave as they do in floats."""
    if all(not isinstance(each, float) or math.isfinite(each) for each in (a, b)):
        return Fraction(a) * Fraction(b)
    # Only the sign of a finite factor matters, and a fraction may be too large for a float.
    return math.prod(e if isinstance(e, float) else (e > 0) - (e < 0) for e in (a, b))


def of_sum(terms: Terms, bits: int) -> Slope:
    return lambda i: exactly(1)


def of_squares(terms: Terms, bits: int) -> Slope:
    return lambda i: exactly(times(2, terms[i]))


def of_mean(terms: Terms, bits: int) -> Slope:
    return lambda i: exactly(Fraction(1, len(terms)))


def of_log_sum(terms: Terms, bits: int) -> Slope:
    peak = maximum(terms)
    if not math.isfinite(peak):
        return lambda i: exactly(math.nan)
    live = [term for term in terms if term != -math.inf]
    if set(live) == {peak}:  # the one case with rational slopes
        return lambda i: exactly(Fraction(terms[i] == peak, len(live)))
    mp = context(bits)
    # Not even the largest upstream lifts exp(-1600) into the range of a float.
    weights = {term: mp.exp(max(mp.fsub(term, peak, exact=True), -1600)) for term in set(live)}
    total = mp.fsum(weights[term] for term in live)
    return lambda i: Between(*around(weights.get(terms[i], mp.zero) / total, len(live) + 8, bits))


def of_product(terms: Terms, bits: int) -> Slope:
    # Dividing a term out of the product is exact for fractions; only specials cannot be undone.
    ordinary = [term for term in terms if term != 0 and math.isfinite(term)]
    specials = [i for i, term in enumerate(terms) if term == 0 or not math.isfinite(term)]
    whole = Product(bits).extend(ordinary).value()

    @cache
    def without(special: str | None) -> float:
        """The product of the other specials. They go by `repr`, as NaN != NaN and 0.0 == -0.0."""
        rest = [repr(terms[i]) for i in specials]
        if special is not None:
            rest.remove(special)
        return math.prod(map(float, rest))

    def slope(i: int) -> Between:
        if terms[i] == 0 or not math.isfinite(terms[i]):
            factor: Exact = without(repr(terms[i]))
        else:
            factor = times(without(None), 1 / Fraction(terms[i]))
        return Between(times(whole.low, factor), times(whole.high, factor))

    return slope


def shared_by(terms: Terms, winner: Exact) -> Slope:
    """The slope of a minimum or maximum, which the terms that tie for it share equally."""
    if winner != winner:
        return lambda i: exactly(math.nan)
    ties = terms.count(winner)
    return lambda i: exactly(Fraction(terms[i] == winner, ties))
