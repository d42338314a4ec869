"""The loop over an op's rows and results."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ..arrays.axes import AxisLike
from ..arrays.dtypes import Array, as_array, dtype_name, is_float
from ..errors import UsageError
from ..model.case import Case
from ..model.contract import Contract, with_keywords
from ..model.operation import Op, OpLike, every_op
from ..model.rows import Rows
from ..model.rules import Rules
from .folds import Between
from .rounding import settle

_DEFAULT = Contract()


def reduce(
    op: OpLike,
    x: ArrayLike,
    axis: AxisLike = None,
    keepdims: bool = False,
    *,
    dtype: DTypeLike | None = None,
    **arguments: Any,
) -> Array:
    """The true result of `op` on `x`, rounded once to `dtype` (by default NumPy's result type).

    Other keywords are the op's arguments, or the contract's `ties` and `nan`.
    """
    contract, arguments = with_keywords(_DEFAULT, Op(op), arguments)
    case = Case(op, x, axis, keepdims, **arguments)
    if dtype is not None:
        contract = contract.replace(result_dtype=dtype_name(dtype))
    return evaluate(case, contract.rules(case.op, case.x.dtype))


def gradient(
    op: OpLike,
    x: ArrayLike,
    upstream: ArrayLike,
    axis: AxisLike = None,
    keepdims: bool = False,
    **arguments: Any,
) -> Array:
    """The gradient of `sum(upstream * reduce(op, x))` with respect to `x`, rounded once.

    `upstream` has the shape of the op's result. Tied minima or maxima share it equally.
    """
    array = as_array(x)
    if not is_float(array.dtype):
        array = array.astype(np.float64)
    if "upstream" not in Op(op).options:
        having = (each for each in every_op() if "upstream" in each.options)
        raise UsageError(f"{Op(op)} has no gradient; these have: {', '.join(having)}")
    case = Case(op, array, axis, keepdims, upstream=as_array(upstream), **arguments)
    return evaluate(case, _DEFAULT.rules(case.op, array.dtype))


def evaluate(case: Case, rules: Rules) -> Array:
    op, rows = rules.operation(case), Rows.of(case)
    result, width = op.result(rules), op.form.width(case)
    values = []
    indices = _slices(case) if op.form.independent else [(...,)]  # or all of `x` is one row
    for i, index in enumerate(indices):
        row = rows.row(i)._replace(terms=case.x[index].ravel().tolist())
        results = cache(partial(op.exact, row, rules))
        for column in range(width):
            values.append(settle(partial(_bounds, results, column), result))
    return op.form.from_rows(np.array(values, result).reshape(len(rows.x), width), case)


def _bounds(results: Callable[[int], Callable[[int], Between]], column: int, bits: int) -> Between:
    return results(bits)(column)


def _slices(case: Case) -> Iterator[tuple[Any, ...]]:
    """For each row in turn, the index of its terms."""
    choices = [[slice(None)] if i in case.axes else range(n) for i, n in enumerate(case.x.shape)]
    return ((*index, ...) for index in product(*choices))
