"""Reducers and scans of balls: each by its op's own rule, plus what its terms inherit."""

from functools import lru_cache, partial
from typing import Any

import numpy as np

from ...arrays.dtypes import Array
from ...judge.accepted import INFLATION, Accepted, union, within_depth
from ...judge.usual import UsualBound
from ...model.rows import Rows
from ...model.rules import Rules
from ..mean import MEAN
from ..reducer import Reducer
from .arithmetic import REDUCERS
from .ball import Ball, settled


@lru_cache(maxsize=256)
def _of_float64(rules: Rules, op: Reducer) -> Rules:
    """The terms are float64 here, and the accumulator stays what it is."""
    wide = np.dtype(np.float64)
    return rules.replace(
        op=op, dtype=wide, result_dtype="float64", accumulator=rules.working, nan="propagate"
    )


def fold(ufunc: np.ufunc, rows: Ball, scan: bool, rules: Rules, orders: str) -> Ball:
    op, terms = REDUCERS[ufunc], rows.middle
    along = partial(_along, scan)
    unsigned = rows.unsigned and ufunc is not np.logaddexp
    if not terms.size:
        return Ball(np.full(terms.shape if scan else len(terms), float(op.neutral)), None, unsigned)
    if op.selects:
        return _extremes(ufunc, rows, scan, rules)
    rules = _of_float64(rules, op)
    own = op.bound_prefixes(terms, rules) if scan else op.bound(terms, rules, Rows(terms, ()))
    inherited: Any = 0.0
    if rows.radius is not None:
        if ufunc is np.add:
            inherited = along(np.add, rows.radius).ravel()
            _as_inexact_sum(own, rows, inherited, scan, rules)
        elif ufunc is np.multiply:
            inherited = _of_inexact_product(rows, scan, rules).ravel()
        else:
            inherited = along(np.maximum, rows.radius).ravel()
    return _joined(op, own, inherited, rows, scan, rules, orders)._replace(unsigned=unsigned)


def mean(rows: Ball, counts: Array | None, rules: Rules, orders: str) -> Ball:
    terms, rules = rows.middle, _of_float64(rules, MEAN)
    n = terms.shape[1]
    if not terms.size:
        return Ball(np.full(len(terms), np.nan), np.full(len(terms), np.inf))
    own, inherited = MEAN.bound(terms, rules, Rows(terms, (n,))), 0.0
    if rows.radius is not None:
        inherited = rows.radius.sum(1) * ((1 + (n + 2) * rules.working.unit) / n)
    result = _joined(MEAN, own, inherited, rows, False, rules, orders)
    if counts is not None:
        gain = n / counts
        radius = np.where(counts > 0, result.spread * gain, np.inf)
        result = Ball(result.middle * gain, radius)
    return result._replace(unsigned=rows.unsigned)


def _along(scan: bool, ufunc: np.ufunc, values: Any) -> Array:
    return np.asarray(ufunc.accumulate(values, 1) if scan else ufunc.reduce(values, 1))


def _extremes(ufunc: np.ufunc, rows: Ball, scan: bool, rules: Rules) -> Ball:
    result = Ball(_along(scan, ufunc, rows.middle), None, rows.unsigned)
    if rows.radius is None:
        return result
    if scan:
        radius = _along(scan, np.maximum, rows.radius)
    else:  # a loser counts for as much of its radius as reaches past the winner
        past = rows.radius - abs(rows.middle - result.middle[:, None])
        radius = np.fmax.reduce(past, 1, initial=0)
    return _with_specials(result._replace(radius=radius), rows, scan, None, rules)


def _as_inexact_sum(own: Accepted, rows: Ball, inherited: Array, scan: bool, rules: Rules) -> None:
    """A kernel's terms are not the middles, so they may round even where those do not."""
    u, sizes = rules.working.unit * INFLATION, rows.reach()
    mass = _along(scan, np.add, sizes)
    # A term costs no more than its own size, so those that are far too small count as one.
    counted = sizes > (0 if scan else mass[:, None] * (u / sizes.shape[1]))
    m = np.cumsum(counted, 1) if scan else np.count_nonzero(counted, 1)
    negligible = 0 if scan else 2 * (np.count_nonzero(sizes, 1) > m)
    mass, m = mass.ravel(), m.ravel()
    radius = (within_depth(np.maximum(m - 1, 0), rules) + negligible) * u * mass
    if rules.flushes:
        radius += m * 2 * rules.floor
    own.radius = np.where(inherited > 0, radius, 0 if own.radius is None else own.radius)
    own.mass = own.size = mass


def _of_inexact_product(rows: Ball, scan: bool, rules: Rules) -> Array:
    """Each term's radius as a share of it, and a rounding for each term that has one."""
    shares = np.where(rows.spread > 0, rows.spread / abs(rows.middle), 0)
    count = _along(scan, np.add, (rows.reach() != 1) * rules.working.unit * INFLATION)
    growth = np.expm1(_along(scan, np.add, np.log1p(shares)) + count)
    size = abs(_along(scan, np.multiply, rows.middle))
    radius = np.where(
        np.isfinite(growth), size * growth, _along(scan, np.multiply, rows.reach()) * 2
    )
    return np.where(_along(scan, np.maximum, rows.spread) > 0, radius + rules.floor, 0)


def _joined(
    op: Reducer, own: Accepted, inherited: Any, rows: Ball, scan: bool, rules: Rules, orders: str
) -> Ball:
    if orders != "any" and not scan and op.simulation is not None:
        own.rows, usual = (
            rows.middle,
            UsualBound(op.simulation, Rows(rows.middle, rows.middle.shape[1:]), rules),
        )
        own = usual.narrow(own, own.value if orders == "balanced" else None)
    middle = own.value if own.residual is None else own.value + own.residual
    radius = inherited + (0.0 if own.radius is None else own.radius)
    if own.relative is not None:
        radius = radius + own.relative * abs(middle)
    shape = rows.middle.shape if scan else middle.shape
    overflows = union(own.plus_inf, own.minus_inf, own.nan, own.anything)
    result = Ball(middle.reshape(shape), np.broadcast_to(radius, middle.shape).reshape(shape))
    if own.mass is not None and not scan:
        result = result._replace(term_size=own.mass / rows.middle.shape[1])
    return _with_specials(result, rows, scan, overflows, rules)


def _with_specials(
    result: Ball, rows: Ball, scan: bool, overflows: Array | None, rules: Rules
) -> Ball:
    if overflows is None and result.within(rules.working.largest):
        return result
    in_any = partial(_along, scan, np.logical_or)
    unsure = in_any(np.broadcast_to(rows.spread == np.inf, rows.middle.shape))
    if overflows is not None:
        unsure |= overflows.reshape(unsure.shape)
    infinite = in_any(np.isinf(rows.middle)) & np.isinf(result.middle)
    return settled(result, in_any(rows.holds_nan()), unsure, infinite, rules.working.largest)
