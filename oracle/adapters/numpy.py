"""The built-in target `numpy`."""

from typing import Any

import numpy as np

from ..model.case import Case
from ..model.contract import Contract
from ..model.operation import TRAITS, Op
from .protocol import Source
from .scripted import keywords, square_type

CONTRACT = Contract(
    # NumPy documents that it works in the input's type, but for the mean of float16.
    accumulator={"*": "native", "sum_of_squares": "default", ("mean", "float16"): "default"},
    # `np.sum` documents pairwise summation where no axis is given. Blocks of 128 and halving
    # up to 2**28 terms take under 64 roundings.
    depth={("sum", "float32", "float64", "full"): 64},
    empty="raise",
    bad_axis="raise",
)


class NumpyAdapter:
    contract = CONTRACT

    def reduce(self, case: Case) -> Any:
        x, arguments = case.x, dict[str, Any](axis=case.axis, keepdims=case.keepdims)
        if case.op is Op.LOG_ADD:
            return np.logaddexp.reduce(x, initial=-np.inf, **arguments)
        if case.op is Op.SQUARE_ADD:
            wide = square_type(case)
            total = np.sum(np.square(x, dtype=wide), **arguments)
            return total.astype(x.dtype) if wide == "float32" else total
        return getattr(np, TRAITS[case.op].usual)(x, **arguments)

    def source(self, case: Case) -> Source:
        if case.op is Op.LOG_ADD:
            return Source((), f"np.logaddexp.reduce(x, initial=-np.inf, {keywords(case)})")
        if case.op is Op.SQUARE_ADD:
            wide = square_type(case)
            total = f"np.sum(np.square(x, dtype={wide!r}), {keywords(case)})"
            return Source((), f"{total}.astype(x.dtype)" if wide == "float32" else total)
        return Source((), f"np.{TRAITS[case.op].usual}(x, {keywords(case)})")


adapter = NumpyAdapter()
