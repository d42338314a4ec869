"""Which rule judges which op."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..arrays.dtypes import Array, format_of, is_float
from ..model.operation import TRAITS, Op, identity
from ..model.rules import Rules
from . import integers, logs, products, selections, squares, sums
from .accepted import Accepted

Rule = Callable[[Array, Rules, int], Accepted]
"""From one row of terms for each output, and the number of reduced axes, to the accepted sets."""

_EXACT: dict[Op, Rule] = {
    Op.ADD: integers.add,
    Op.SQUARE_ADD: integers.square_add,
    Op.MUL: integers.multiply,
    Op.MIN: partial(selections.select, np.minimum),
    Op.MAX: partial(selections.select, np.maximum),
    Op.AND: partial(selections.truth, np.logical_and),
    Op.OR: partial(selections.truth, np.logical_or),
}
_ROUNDING: dict[Op, Rule] = {
    Op.ADD: sums.add,
    Op.SQUARE_ADD: squares.square_add,
    Op.LOG_ADD: logs.log_add,
    Op.MUL: products.multiply,
    Op.MEAN: sums.mean,
}


def accepted_for(rows: Array, rules: Rules, depth: int) -> Accepted:
    op = rules.op
    if not rows.shape[1]:
        start = np.nan if op is Op.MEAN else identity(op, rules.dtype)
        a = Accepted(np.full(len(rows), start))
        if rules.empty == "unspecified" and not TRAITS[op].defined_when_empty:
            a.anything = np.ones(len(rows), bool)
        return a
    if op not in _ROUNDING or not is_float(rules.result):
        return _EXACT[op](rows, rules, depth)
    if not rules.floating:
        rows = rows.astype(np.float64)  # as NumPy reads integers whose result is a float
    a = _ROUNDING[op](rows, rules, depth)
    a.rows = rows
    # If the result type has the accumulator's range, only an overflow there gives an infinity.
    a.capped = format_of(rules.result).largest >= rules.working.largest
    if rules.faithful:
        a.faithful = True
        # A truncated overflow stops at the largest number, and what follows may be anything.
        overflows = [mask for mask in (a.plus_inf, a.minus_inf, a.nan) if mask is not None]
        a.anything = np.logical_or.reduce(overflows) if overflows else None
    return a
