"""Holding a target to its promise of the same bits, on a repeated call and in another batch."""

from typing import Any

import numpy as np

from ..arrays.dtypes import Array, bits_of, is_float
from ..arrays.formatting import number
from ..judge.failures import BatchesDiffer, RunsDiffer
from ..model.case import Case
from ..model.rows import Rows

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
        self._results: Array = np.empty(0)
        self._case: Case | None = None

    def difference(self, case: Case, output: Array) -> BatchesDiffer | None:
        form_before, rows_before, results_before = self._form, self._rows, self._results
        self._form, self._rows, form = (), {}, case.op.form
        batched = len(case.axes) < case.x.ndim and case.outputs <= _MOST_ROWS and form.independent
        plain = case.is_plainly_laid_out
        if not (batched and plain and output.size) or case.upstream is not None:
            return None
        rows, results = Rows.of(case), form.to_rows(output, case).copy()
        arrays = [rows.x, *(v for v in rows.arguments.values() if isinstance(v, np.ndarray))]
        params = [item for item in case.arguments.items() if item[0] not in case.layouts]
        call = case.op, case.x.dtype, case.x.ndim, case.axes, case.keepdims, rows.shape
        before = self._case or case
        self._form, self._results, self._case = (*call, params, case.options), results, case
        if self._form != form_before:
            rows_before = {}
        bits = _bits(results).reshape(results.shape)
        bits_before = _bits(results_before).reshape(results_before.shape)
        for i in range(len(results)):
            row = b"".join([array[i].tobytes() for array in arrays])
            twin = self._rows.setdefault(row, i)
            if twin != i and (column := _first_unlike(bits[i], bits[twin])) is not None:
                want = f"{number(results[twin, column])}, as for the equal row {twin}"
                places = form.position(case, i, column), form.position(case, twin, column)
                return BatchesDiffer(results[i, column], want, *places, same_call=True)
            earlier = rows_before.get(row)
            if (
                earlier is not None
                and (column := _first_unlike(bits[i], bits_before[earlier])) is not None
            ):
                want = (
                    f"{number(results_before[earlier, column])}, as for that row in the call before"
                )
                places = form.position(case, i, column), form.position(before, earlier, column)
                return BatchesDiffer(results[i, column], want, *places, same_call=False)
        return None


def _first_unlike(a: Array, b: Array) -> int | None:
    return None if a.tobytes() == b.tobytes() else int(np.argmax(a != b))
