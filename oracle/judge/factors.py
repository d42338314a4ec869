"""Measuring the rows of a product, beyond the range and the precision of float64."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from ..arrays.dtypes import Array, bits_of
from .grids import lowest_bits
from .tiles import Measures, count, fold, scan, total

_LEVELS = 5  # of the tree in one tile; its top is cheaper to do for all tiles at once
_SAFE_OCTAVES = 900  # within which no product underflows, and nor does its rounding error
_LEADING_BIT, _FRACTION_BITS = np.uint64(2**52), np.uint64(2**52 - 1)
_TOP_26_BITS = np.uint64(2**64 - 2**27)


class Factors(NamedTuple):
    """What is known of each row. All but `special` leave out zeros, infinities and NaN."""

    special: Array  # the product of their magnitudes: 1 if there are none
    odd: Array  # the product of the odd parts, or infinity if that is sure to be long
    active: Array  # how many terms are not 1 or -1
    rising: Array  # how many are further from zero
    rough: Array  # how many are no power of two
    up: Array  # log2 of the largest partial product
    down: Array  # log2 of the smallest
    exponent: Array  # the product is fraction * (1 + correction) * 2**exponent
    correction: Array
    fraction: Array


def factors(rows: Array, precision: int) -> Factors:
    """The correction is worked out only for a `precision` of 53, where float64 is not enough."""
    f = Factors(*scan(partial(_measure, precision), _without_ones(rows), merge=_merge))
    exponent, correction, fraction = f.exponent, f.correction, f.fraction
    while fraction.shape[1] > 1:
        shift, error, fraction = scan(
            lambda tile: _shrink(*_normalized(tile), precision == 53), fraction, merge=_join
        )
        exponent, correction = exponent + shift, correction + error
    return Factors(*f[:-3], exponent, correction, fraction[:, 0])


def prefix_factors(x: Array, precision: int) -> Factors:
    """The same of every prefix of float64 rows, as vectors."""
    logs = np.log2(abs(x))
    ordinary = np.isfinite(logs)
    special = np.ones(x.shape)
    if not ordinary.all():
        special = np.where(ordinary, 1, abs(x)).cumprod(1)
        x, logs = np.where(ordinary, x, np.copysign(1, x)), np.where(ordinary, logs, 0)
    up, down = np.maximum(logs, 0).cumsum(1), np.minimum(logs, 0).cumsum(1)
    odd_parts = abs(x) / lowest_bits(x)
    active, rising, rough = (
        np.cumsum(each, 1, np.float64) for each in (logs != 0, logs > 0, odd_parts > 1)
    )
    # Each term is scaled by a power of two that keeps the running product near 1.
    exponent = np.rint(up + down)
    scaled = np.ldexp(x, -np.diff(exponent, axis=1, prepend=0).astype(np.int32))
    fraction, correction = scaled.cumprod(1), np.zeros(x.shape)
    if precision == 53:
        errors = _relative_error(fraction[:, :-1], scaled[:, 1:], fraction[:, 1:])
        correction[:, 1:] = errors.cumsum(1)
    measures = special, odd_parts.cumprod(1), active, rising, rough, up, down
    return Factors(*(each.ravel() for each in (*measures, exponent, correction, fraction)))


def _without_ones(rows: Array) -> Array:
    """Shorter rows with the same products. Long ones that stay in range are mostly 1 and -1."""
    if rows.size < 2048 or rows.shape[1] < 8:
        return rows
    bits = bits_of(rows)
    active = bits << 1 != bits_of(np.ones(1, rows.dtype)) << 1
    if np.count_nonzero(active) > rows.size // 8:
        return rows
    row, column = np.divmod(np.flatnonzero(active), rows.shape[1])
    lengths = np.bincount(row, minlength=len(rows))
    short = np.ones((len(rows), max(lengths.max(), 1)), order="F")
    short[row, np.arange(len(row)) - (lengths.cumsum() - lengths)[row]] = abs(rows[row, column])
    negative = np.signbit(fold(np.bitwise_xor, bits, 0, bits.dtype).view(f"i{rows.itemsize}"))
    short[:, 0] *= 1 - 2.0 * negative
    return short


def _measure(precision: int, tile: Array) -> Factors:
    logs = np.log2(abs(tile))
    signed = total(logs)
    special = np.ones(len(tile))
    if not math.isfinite(np.add.reduce(signed)):
        # Logarithms of zero and infinity add up just as those values multiply.
        special = np.where(np.isfinite(signed), 1, np.exp2(signed))
        ordinary = np.isfinite(logs)
        tile = np.copysign(1, tile, out=tile.copy("K"), where=~ordinary)
        logs[~ordinary] = 0
        signed = total(logs)
    active, rising, size = count(logs != 0), count(logs > 0), total(abs(logs))
    if np.maximum.reduce(size) < _SAFE_OCTAVES:  # which saves taking each term apart
        fractions, exponent = tile, np.zeros(len(tile))
    else:
        fractions, exponent = _normalized(tile)
    rough = count(bits_of(fractions) << np.uint64(12) != 0)
    odd = _odd_part(fractions, rough, precision)
    up, down = 0.5 * (signed + size), 0.5 * (signed - size)
    product: Measures
    if precision < 53 and tile.shape[1] < _SAFE_OCTAVES:  # too few fractions to underflow
        product = exponent, np.zeros(len(tile)), np.multiply.reduce(fractions, 1, keepdims=True)
    else:
        compensate = precision == 53 and np.maximum.reduce(odd) >= 2.0**53
        product = _shrink(fractions, exponent, compensate)
    return Factors(special, odd, active, rising, rough, up, down, *product)


def _normalized(tile: Array) -> tuple[Array, Array]:
    """The terms scaled to between 1/2 and 1, and log2 of what that takes from each row."""
    fractions, exponents = np.frexp(tile)
    return fractions, np.add.reduce(exponents, 1, np.int32).astype(np.float64)


def _odd_part(fractions: Array, rough: Array, precision: int) -> Array:
    if not np.count_nonzero((rough > 0) & (rough <= precision)):  # each rough term adds a bit
        return np.where(rough > 0, np.inf, 1)
    whole = (bits_of(fractions) & _FRACTION_BITS | _LEADING_BIT).view(np.int64)
    odd: Array = np.multiply.reduce(whole / (whole & -whole), 1)
    return odd


def _shrink(fractions: Array, exponent: Array, compensate: bool) -> Measures:
    """Multiply along rows as the bottom of a tree: an exponent, a correction, fewer fractions."""
    correction = np.zeros(len(fractions))
    for _ in range(min(_LEVELS, (fractions.shape[1] - 1).bit_length())):
        half, spare = divmod(fractions.shape[1], 2)
        a, b = fractions[:, :half], fractions[:, half : 2 * half]
        product = a * b
        if compensate:
            correction += total(_relative_error(a, b, product))
        fractions = np.concatenate([product, fractions[:, -1:]], 1) if spare else product
    return exponent, correction, fractions


def _relative_error(a: Array, b: Array, product: Array) -> Array:
    """`a * b / product - 1`, to within 2**-75. The high halves multiply exactly (Dekker)."""
    a1, b1 = ((each.view(np.uint64) & _TOP_26_BITS).view(np.float64) for each in (a, b))
    error: Array = a1 * b1
    error -= product
    error += np.multiply(np.subtract(b, b1, out=b1), a1, out=b1)
    error += np.multiply(np.subtract(a, a1, out=a1), b, out=a1)
    error /= product
    return error


def _join(*parts: Measures) -> Measures:
    *sums, fractions = zip(*parts, strict=True)
    return *map(np.add.reduce, sums), np.concatenate(fractions, 1)


def _merge(*parts: Measures) -> Measures:
    special, odd = np.multiply.reduce([part[:2] for part in parts])
    return special, odd, *_join(*(part[2:] for part in parts))
