"""From two batches in which a row's bits differ to that one row, and what they depend on."""

from bisect import bisect_left
from collections.abc import Callable
from functools import partial

import numpy as np

from ..arrays.axes import from_rows, kept_axes
from ..arrays.dtypes import Array
from ..arrays.layout import PLAIN
from ..files.cases import Calls
from ..judge.failures import BatchesDiffer
from ..model.case import Case
from ..model.operation import Op
from .experiment import Experiment
from .minimize import minimize


def minimize_batches(
    calls: Calls, failure: BatchesDiffer, experiment: Experiment
) -> tuple[Calls, str]:
    """The simplest calls that still differ, and in words what differs between them."""
    case = calls.case
    row = case.rows()[case.op.form.place(case, failure.index)[0]]

    def batch(rows: Array) -> Case:
        """Rows of any number and length, on the same path as the case's."""
        shape = [n if axis in case.axes else 1 for axis, n in enumerate(case.x.shape)]
        shape[kept_axes(case.x.ndim, case.axes)[-1]] = len(rows)
        if len(case.axes) == 1:
            shape[case.axes[0]] = rows.shape[1]
        return case.replace(x=from_rows(rows, tuple(shape), case.axes), layout=PLAIN)

    def copies(terms: Array, *counts: int) -> Calls:
        *earlier, last = (batch(np.tile(terms, (count, 1))) for count in counts)
        return Calls(last, tuple(earlier))

    def differ(each: Calls) -> bool:
        experiment.earlier = each.earlier
        return experiment.fails(each.case)

    def shortest(build: Callable[[Array], Calls]) -> Calls:
        if len(case.axes) != 1:
            return build(row)
        vector = Case(Op.ADD, row)  # which is only shrunk, and never run
        return build(
            minimize(vector, lambda c: differ(build(c.x)), lambda: experiment.budget <= 0).x
        )

    before = calls.earlier[-1] if calls.earlier else case
    few, many = sorted((before.outputs, case.outputs))
    count = next((n for n in (few, many) if n > 1 and differ(copies(row, n))), None)
    if count is not None:
        least = bisect_left(range(count), True, 2, key=lambda n: differ(copies(row, n)))
        return shortest(lambda terms: copies(terms, least)), f"its place among {least} rows"
    if few < many and differ(copies(row, few, many)):
        size = bisect_left(range(many), True, few + 1, key=lambda n: differ(copies(row, few, n)))
        what = (
            f"the number of rows: its bits change between a batch of {size - 1} and one of {size}"
        )
        return shortest(lambda terms: copies(terms, size - 1, size)), what

    def beside(other: Array, terms: Array) -> Calls:
        return Calls(batch(np.stack([terms, other[: len(terms)]])), (copies(terms, 2).case,))

    for other in (*case.rows()[:8], *before.rows()[:8]):
        if differ(beside(other, row)):
            return shortest(partial(beside, other)), "the other row"
    return calls, "the other rows, their number or its place among them"
