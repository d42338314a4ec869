"""Holding a target to its promise of the same bits, on a repeated call and in another batch."""

from typing import Any

import numpy as np

from ..arrays.dtypes import Array, bits_of, is_float
from ..arrays.formatting import number
from ..arrays.layout import PLAIN
from ..judge.failures import BatchesDiffer, RunsDiffer
from ..model.case import Case

_MOST_ROWS = 8192  # in a batch whose rows are compared


def _bits(output: Array) -> Array:
    """As everywhere, the sign of a zero and the payload of a NaN do not count."""
    flat = output.ravel()
    if is_float(flat.dtype):
        flat = np.where(np.isnan(flat), flat.dtype.type(np.nan), flat + flat.dtype.type(0))
    return bits_of(flat)


def between_runs(first: Array, second: Array) -> RunsDiffer | None:
    for index in map(int, np.flatnonzero(_bits(first) != _bits(second))[:1]):
        want = f"{number(first.flat[index])}, as the same call had just given"
        return RunsDiffer(second.flat[index], want, index)
    return None


class BatchWatcher:
    """Compares each row's result with that of an equal row, in the same call or the one before."""

    def __init__(self) -> None:
        self._form: tuple[Any, ...] = ()
        self._rows: dict[bytes, int] = {}
        self._output: Array = np.empty(0)

    def difference(self, case: Case, output: Array) -> BatchesDiffer | None:
        form_before, rows_before, output_before = self._form, self._rows, self._output
        self._form, self._rows, self._output = (), {}, output.ravel().copy()
        batched = len(case.axes) < case.x.ndim and case.outputs <= _MOST_ROWS
        if not batched or case.layout != PLAIN or case.layouts or output.size != case.outputs:
            return None
        reduced = tuple(case.x.shape[axis] for axis in case.axes)
        self._form = (
            case.op,
            case.x.dtype,
            case.x.ndim,
            case.axes,
            case.keepdims,
            reduced,
            case.arguments,
        )
        if self._form != form_before:
            rows_before = {}
        bits, bits_before = _bits(output).tolist(), _bits(output_before).tolist()
        for index, row in enumerate(map(np.ndarray.tobytes, case.rows())):
            twin = self._rows.setdefault(row, index)
            if bits[twin] != bits[index]:
                want = f"{number(output.flat[twin])}, as for the equal row {twin}"
                return BatchesDiffer(output.flat[index], want, index, twin, same_call=True)
            earlier = rows_before.get(row)
            if earlier is not None and bits_before[earlier] != bits[index]:
                want = f"{number(output_before[earlier])}, as for that row in the call before"
                return BatchesDiffer(output.flat[index], want, index, earlier, same_call=False)
        return None
