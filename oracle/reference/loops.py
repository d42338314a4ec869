"""The loop over a reduction's outputs."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ..arrays.axes import AxisLike
from ..arrays.dtypes import Array, as_dtype
from ..model.case import Case
from ..model.operation import OpLike, default_result, refuse_result
from .folds import enclose
from .rounding import settle


def reduce(
    op: OpLike,
    x: ArrayLike,
    axis: AxisLike = None,
    keepdims: bool = False,
    *,
    dtype: DTypeLike | None = None,
) -> Array:
    """The true reduction of `x`, rounded once to `dtype` (by default NumPy's result type)."""
    case = Case(op, x, axis, keepdims)
    result = default_result(case.op, case.x.dtype) if dtype is None else as_dtype(dtype)
    refuse_result(case.op, case.x.dtype, result)
    values = []
    for index in slices(case):
        terms = case.x[index].ravel().tolist()
        values.append(settle(partial(enclose, case.op, terms, case.x.dtype, result), result))
    return np.array(values, result).reshape(case.output_shape)


def slices(case: Case) -> Iterator[tuple[Any, ...]]:
    """For each output in turn, the index of its terms."""
    choices = [[slice(None)] if i in case.axes else range(n) for i, n in enumerate(case.x.shape)]
    return ((*index, ...) for index in product(*choices))
