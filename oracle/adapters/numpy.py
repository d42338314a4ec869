"""The built-in target `numpy`."""

from typing import Any

import numpy as np

from ..case import Case
from ..contract import Contract
from ..ops import TRAITS, Op, default_result
from .protocol import Source

CONTRACT = Contract(
    # Only `mean` widens, and only float16.
    accumulator={"*": "native", ("mean", "float16"): "default"},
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
            return np.sum(np.square(x, dtype=default_result(case.op, x.dtype)), **arguments)
        return getattr(np, TRAITS[case.op].usual)(x, **arguments)

    def source(self, case: Case) -> Source:
        start = {
            Op.LOG_ADD: "np.logaddexp.reduce(x, initial=-np.inf",
            Op.SQUARE_ADD: f"np.sum(np.square(x, dtype='{default_result(case.op, case.x.dtype)}')",
        }.get(case.op, f"np.{TRAITS[case.op].usual}(x")
        return Source((), f"{start}, axis={case.axis}, keepdims={case.keepdims})")


adapter = NumpyAdapter()
