"""LOG_ADD."""

import numpy as np

from ..dtypes import FLOAT64, Array
from ..terms import Terms
from .accepted import INFLATION, Accepted
from .selections import extreme
from .tiles import Measures, count, scan, total


def _weights(tile: Array, peak: Array) -> Measures:
    gaps = tile - peak[:, None]
    gaps[gaps < -700] = -700  # as good as nothing, and exp is slow where it underflows
    return count(tile != -np.inf), total(np.exp(gaps, out=gaps))


def log_add(rows: Array, terms: Terms, depth: int) -> Accepted:
    working = terms.working
    peak = extreme(np.maximum, rows, -np.inf).astype(np.float64)
    finite = np.isfinite(peak)
    m, weight = scan(_weights, rows, peak)
    value = np.where(finite, peak + np.log(weight), peak)
    size = np.where(finite, np.maximum(abs(value), abs(peak)), 0)
    m *= finite
    u = working.unit * INFLATION
    a = Accepted(value, doubt=FLOAT64.unit * (5 * m + size))
    a.radius = (m + (1 + terms.narrowing) * finite) * u * (size + 8)
    if terms.flushes:
        a.radius += 2 * terms.floor * finite
    a.undecided = a.radius > 0.5 * np.maximum(size, 1)
    if terms.narrowing or 2 * rows.shape[1] > working.largest:
        # The sum of the weights can overflow, and so can a term on its way in.
        a.plus_inf = finite & ((2 * m > working.largest) | (peak > working.largest))
        a.minus_inf = finite & (peak < -working.largest)
    return a
