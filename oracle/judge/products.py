"""MUL on floats."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from ..contract import Terms
from ..dtypes import FLOAT64, Array
from .accepted import INFLATION, Accepted
from .tiles import Measures, count, scan, total

_SLACK = 1e-9  # in a sum of logarithms


class Factors(NamedTuple):
    """What is known of each row. All but `special` leave out zeros, infinities and NaN."""

    special: Array  # the product of those: 1 if there are none
    active: Array  # how many terms are not 1 or -1
    rough: Array  # how many are no power of two
    up: Array  # log2 of the largest partial product
    down: Array  # log2 of the smallest
    odd: Array  # the product of the odd parts
    fraction: Array  # the product is fraction * (1 + correction) * 2**exponent
    exponent: Array
    correction: Array


def _high_half(x: Array) -> Array:
    spread = x * (2.0**27 + 1)
    high: Array = spread - (spread - x)
    return high


def _product(fractions: Array, compensate: bool) -> tuple[Array, Array, Array]:
    """Multiply along rows as a tree. Dekker's product gives each step's rounding error."""
    exponent, correction = np.zeros(len(fractions)), np.zeros(len(fractions))
    level = 0
    while (width := fractions.shape[1]) > 1:
        half = width // 2
        a, b = fractions[:, :half], fractions[:, half : 2 * half]
        product = a * b
        if compensate:
            a1, b1 = _high_half(a), _high_half(b)
            a2, b2 = a - a1, b - b1
            correction += total((a1 * b1 - product + a1 * b2 + a2 * b1 + a2 * b2) / product)
        fractions = np.concatenate([product, fractions[:, -1:]], 1) if width % 2 else product
        level += 1
        if level % 8 == 0 or fractions.shape[1] == 1:  # before 256 halves can underflow
            fractions, shifts = np.frexp(fractions)
            exponent += np.add.reduce(shifts, 1)
    return fractions[:, 0], exponent, correction


def _factors(precision: int, tile: Array) -> Factors:
    logs = np.log2(abs(tile))
    signed = total(logs)
    special = np.ones(len(tile))
    if not math.isfinite(np.add.reduce(signed)):
        # Logarithms of zero and infinity add up just as those values multiply.
        special = np.where(np.isfinite(signed), 1, np.exp2(signed))
        ordinary = np.isfinite(logs)
        tile, logs = np.where(ordinary, tile, np.copysign(1, tile)), np.where(ordinary, logs, 0)
        signed = total(logs)
    size = total(abs(logs))
    fractions, exponents = np.frexp(tile)
    rough = count(abs(fractions) != 0.5)
    odd = np.full(len(tile), np.inf)
    if np.minimum.reduce(rough) <= precision:
        whole = (fractions * 2.0**53).astype(np.int64)
        odd = abs(np.multiply.reduce(whole / (whole & -whole), 1))
    compensate = precision == 53 and np.maximum.reduce(odd) >= 2.0**53
    fraction, exponent, correction = _product(fractions, compensate)
    exponent += np.add.reduce(exponents, 1, np.int32)
    up, down = 0.5 * (signed + size), 0.5 * (signed - size)
    return Factors(special, count(logs != 0), rough, up, down, odd, fraction, exponent, correction)


def _merge(parts: Measures) -> Factors:
    each = Factors(*parts)
    sums = Factors(*(total(part) for part in parts))
    fraction, exponent, correction = _product(each.fraction, True)
    return sums._replace(
        special=np.multiply.reduce(each.special, 1),
        odd=np.multiply.reduce(each.odd, 1),
        fraction=fraction,
        exponent=sums.exponent + exponent,
        correction=sums.correction + correction,
    )


def factors(rows: Array, precision: int) -> Factors:
    return Factors(*scan(partial(_factors, precision), rows, merge=_merge))


def multiply(rows: Array, terms: Terms, depth: int) -> Accepted:
    working = terms.working
    f = factors(rows, working.precision)
    exponent = np.minimum(np.maximum(f.exponent, -4000), 4000).astype(np.int32)
    value = np.ldexp(f.fraction, exponent)
    ordinary = f.special == 1
    exact = f.odd < 2.0**working.precision
    top, bottom = math.log2(working.largest), math.log2(working.smallest_normal)
    if terms.flushes:
        bottom = math.log2(terms.floor)
    if (exact & ordinary & (f.up < top - 1) & (f.down > bottom + 1)).all():
        return Accepted(value)

    roundings = (np.maximum(f.rough - 1, 0) + terms.narrowing * f.rough) * ~exact
    drift = np.minimum(roundings * math.log1p(working.unit * INFLATION), 700)
    relative, drift = np.expm1(drift), drift / math.log(2) + _SLACK * (1 + f.up - f.down)
    steps = f.active > (0 if terms.narrowing or terms.flushes else 1)
    over = steps & (f.up + drift > top)
    lowest_bit = np.where(exact & (not terms.flushes), f.down - np.log2(f.odd), -np.inf)
    under = steps & (f.down - 2 * drift < bottom) & (lowest_bit < math.log2(terms.floor) - 0.5)
    # What underflow loses at a step is then multiplied by the terms still to come.
    loss = np.exp2(
        np.log2(f.active * (1 + terms.narrowing)) + math.log2(terms.floor) + f.up + drift
    )

    sign = np.sign(f.fraction)
    a = Accepted(np.where(ordinary, value, sign * f.special), sign=sign)
    a.relative = np.where(ordinary, relative, 0)
    a.radius = np.where(ordinary & under, loss, 0)
    known = np.where(ordinary & np.isfinite(value), value, 0)
    a.doubt = abs(known) * roundings * FLOAT64.unit * INFLATION
    if working is FLOAT64:
        a.residual = known * f.correction
        a.doubt = a.doubt * 2.0**-20
    overflows = over & ordinary
    a.plus_inf, a.minus_inf = overflows & (sign > 0), overflows & (sign < 0)
    a.nan = (over | (f.special == np.inf)) & (under | (f.special == 0))
    vague = a.radius > np.maximum(0.5 * abs(value), 16 * f.active * terms.floor)
    a.undecided = vague | (a.relative > 0.5) | (a.nan & ordinary)
    return a
