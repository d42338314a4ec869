"""The built-in target `bottleneck`."""

from typing import Any

from ..arrays.dtypes import DType
from ..model.case import Case
from ..model.contract import Contract
from ..model.operation import Op
from .protocol import Source
from .scripted import NUMPY_DTYPES, Scripted
from .spelling import written
from .versions import require

require("bottleneck")

# For each op, its call as `spelling.written` takes it.
_CALLS = {
    "sum_of_squares": "bn.ss({x}, axis={axis})",
    "nansum": "bn.nansum({x}, axis={axis})",
    "nanmean": "bn.nanmean({x}, axis={axis})",
    "nanmin": "bn.nanmin({x}, axis={axis})",
    "nanmax": "bn.nanmax({x}, axis={axis})",
    "nanargmin": "bn.nanargmin({x}, axis={axis})",
    "nanargmax": "bn.nanargmax({x}, axis={axis})",
    "nanvar": "bn.nanvar({x}, axis={axis}, ddof={ddof})",
    "nanstd": "bn.nanstd({x}, axis={axis}, ddof={ddof})",
}


def _result_dtype(op: Op, dtype: DType) -> Any:
    """It documents that it does not widen int32. Types that it has no loop for go to NumPy."""
    return op.same_result(dtype) if dtype.name == "int32" else op.default_result(dtype)


CONTRACT = Contract(
    dtypes=NUMPY_DTYPES,  # NumPy's NaN-skipping functions take bfloat16 for a type without NaN
    result_dtype=_result_dtype,
    accumulator="native",  # this differs only for float16, which goes to NumPy
    options=["ddof"],
    empty="raise",
    axes="single_or_all",
    keepdims=False,
    bad_axis="raise",
)


class Bottleneck(Scripted):
    imports, contract, ops = ("import bottleneck as bn",), CONTRACT, tuple(map(Op, _CALLS))

    def source(self, case: Case) -> Source:
        return Source(self.imports, written(_CALLS[case.op.names[0]], case))


adapter = Bottleneck()
