"""Inputs past 2**31 and 2**32 elements, where indices and counts of 32 bits wrap.

Zeros that are never written take no memory, so each input is zeros with one live value near its
end. The runner and the judge would copy it, so neither is used here.
"""

import math
import mmap
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..adapters import Source, Target
from ..adapters.spelling import literal, numpy_type
from ..arrays.axes import Shape
from ..arrays.dtypes import Array, is_float, limits
from ..arrays.layout import PLAIN
from ..arrays.sizes import nearest
from ..diagnose.finding import Finding
from ..generate import make_case
from ..judge import Failure, NotAnArray, Verdict, Want, expected_form
from ..judge.failures import Raised, WrongShape, WrongValue
from ..model.case import Case
from ..model.rows import Row
from ..model.rules import Rules
from ..reference import to_result
from .checks import Result
from .recorder import Observer

_REHEARSAL, _SIZES = 27, (31, 32)  # powers of two
_NORESERVE = 0x4000  # which the module `mmap` lacks before Python 3.13
_MOST_OUTPUTS = 1 << 22

Call = Callable[[Case, Rules], Array | NotAnArray]


class Sparse(NamedTuple):
    """Zeros, but for the last element but one."""

    dtype: np.dtype[Any]
    shape: Shape
    axis: int | None
    live: Any

    def case(self, rules: Rules) -> Case:
        size = math.prod(self.shape) * self.dtype.itemsize
        memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _NORESERVE)
        if Path("/sys/kernel/mm/transparent_hugepage").exists():
            memory.madvise(mmap.MADV_HUGEPAGE)  # or reading it takes millions of page faults
        x = np.frombuffer(memory, self.dtype).reshape(self.shape)
        x.flat[-2] = self.live
        return make_case(rules.replace(values="any"), x, self.axis, False, PLAIN)

    def __str__(self) -> str:
        shape = ", ".join(map(str, self.shape))
        return f"{self.dtype}[{shape}], all 0 except x.flat[-2] = {self.live}; axis={self.axis}"


def _among_zeros(rules: Rules, value: Any, position: int, length: int) -> Any:
    """The true result for a row of zeros and one value, if the op can tell without a loop."""
    op = rules.contracted
    if (result := op.among_zeros(value, position, length)) is not None:
        return result
    arguments = {name: param.default for name, param in op.params.items()}
    short, long = (
        op.exact(Row(terms, arguments, shape=(len(terms),)), rules, 128)(0).low
        for terms in ([0, value], [0, 0, 0, value, 0])
    )
    return short if short == long else None


def _inputs(rules: Rules) -> Iterator[list[Sparse]]:
    """For each path, the sizes to try in turn, after one that shows whether it is safe to."""
    op, (least, greatest) = rules.op, limits(rules.dtype)
    plain = not (op.operands or rules.required or rules.gradient or op.form.per_element)
    if sys.platform != "linux" or not plain or not op.form.takes(2, -1, False) or op.ranks:
        return
    top = 60_000 if is_float(rules.dtype) else min(greatest, 100)
    lives = [rules.dtype.type(each).item() for each in (top, -top) if each >= least]
    telling = (
        v for v in lives if _among_zeros(rules, v, 2, 4) not in (None, _among_zeros(rules, 0, 0, 4))
    )
    live = next((v for v in telling if rules.in_extent(np.array([0, v]))), None)
    whole = None if rules.allows_axes(1, None, False) else 0
    for rank, axis in ((1, whole), (2, 1), (2, 0)) if live and op.form.independent else ():
        series = []
        for power in (_REHEARSAL, *_SIZES):
            size = (1 << power) + (1 << 17)
            length = nearest(rules.lengths, size if rank == 1 else 1 << 16)
            outputs = 1 if rank == 1 else nearest(rules.outputs, -(-size // length))
            shape: Shape = (length, outputs) if axis == 0 else (outputs, length)
            shape = (length,) if rank == 1 else shape
            legal = rules.allows_sizes(outputs, length) and rules.allows_axes(rank, axis, False)
            if legal and size <= outputs * length < 2 * size and outputs <= _MOST_OUTPUTS:
                series.append(Sparse(rules.dtype, shape, axis, live))
        if len(series) > 1 and math.prod(series[0].shape) < 1 << _SIZES[0]:
            yield series


def _kilobytes(field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def _streams(rehearsal: Sparse, call: Call, rules: Rules) -> bool:
    """Whether the target gets through without a copy of its input, which could end the machine."""
    try:
        Path("/proc/self/clear_refs").write_text("5")  # which resets the peak
        before = _kilobytes("VmRSS")
        right = _failure_of(rehearsal, call, rules) is None
        return right and _kilobytes("VmHWM") - before < 24 * 1024
    except OSError:
        return False


def _failure_of(sparse: Sparse, call: Call, rules: Rules) -> Failure | None:
    case = sparse.case(rules)
    try:
        got = call(case, rules)
    except Exception as error:
        raised = Raised.of(error)
        return None if raised.may_be_meant or isinstance(error, MemoryError) else raised
    dtype, shape = expected_form(case, rules)
    if isinstance(got, NotAnArray) or got.shape != shape:
        return WrongShape(getattr(got, "shape", got), shape)
    along_rows = case.axes == (len(sparse.shape) - 1,)
    row, position = (
        (case.outputs - 1, case.length - 2) if along_rows else (case.outputs - 2, case.length - 1)
    )
    want = np.full(case.outputs, to_result(_among_zeros(rules, 0, 0, case.length), dtype), dtype)
    want[row] = to_result(_among_zeros(rules, sparse.live, position, case.length), dtype)
    # A wrapped index or count is far off, and rounding is not what is tested here.
    wide, values = want.astype(np.float64), got.ravel().astype(np.float64)
    slack = abs(wide) / 4 + rules.floor if is_float(dtype) else np.zeros(len(want))
    if "ties" in rules.op.fields and rules.ties != "first":  # any zero may win
        slack = np.where(np.arange(len(want)) == row, 0, np.inf)
    for i in map(int, np.flatnonzero(~(abs(values - wide) <= slack))[:1]):
        ends = (
            (want[i], want[i]) if not is_float(dtype) else (wide[i] - slack[i], wide[i] + slack[i])
        )
        return WrongValue(got.flat[i], Want(*ends), i)
    return None


def _finding(
    sparse: Sparse, passed: Sparse, failure: Failure, source: Source, rules: Rules
) -> Finding:
    lines = [
        "import numpy as np",
        *["import ml_dtypes"] * (sparse.dtype.name == "bfloat16"),
        *source.setup,
    ]
    lines += [f"x = np.zeros({sparse.shape}, {numpy_type(sparse.dtype.name)})"]
    lines += [f"x.flat[-2] = {literal(sparse.live)}", f"got = np.asarray({source.call})"]
    if isinstance(failure, WrongValue):
        low, high = literal(failure.want.low), literal(failure.want.high)
        lines.append(
            f"assert {low} <= got.flat[{failure.index}] <= {high}, got.flat[{failure.index}]"
        )
    elif isinstance(failure, WrongShape):
        lines.append(f"assert got.shape == {failure.want}, got.shape")
    size, fewer = math.prod(sparse.shape), math.prod(passed.shape)
    return Finding(
        op=rules.op,
        dtype=sparse.dtype.name,
        kind=failure.kind,
        case=sparse,
        actual=failure.got,
        accepted=failure.want,
        needs=(f"more than 2**{size.bit_length() - 1} elements ({fewer:,} pass)",),
        looks="as if an index or a count has 32 bits",
        cause=(failure.kind, "32 bits"),
        frames=getattr(failure, "frames", ""),
        reproducer="\n".join(lines),
    )


def search(target: Target, rules: Rules, call: Call, observer: Observer, result: Result) -> None:
    """Add to the result of a check that has found nothing so far."""
    positions = count(-1, -1)  # outside the plan
    for series in () if result.findings else _inputs(rules):
        for passed, sparse, position in zip([None, *series], series, positions, strict=False):
            failure = observer.reached(position)
            if passed is None:
                if failure or not _streams(sparse, call, rules):
                    result.too_large = True
                    break
            elif failure := failure or _failure_of(sparse, call, rules):
                found = _finding(sparse, passed, failure, target.source(sparse.case(rules)), rules)
                result.findings.append(replace(found, function=result.check.function))
                return
            result.count(math.prod(sparse.shape), Verdict())
