"""A few lines of Python that show a fault, with only NumPy and the user's library."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..adapters import Source
from ..arrays.dtypes import Array, DType, bits_of, is_float
from ..arrays.formatting import commonest, nested, repeated_row, subscript
from ..arrays.layout import ALIGNMENT, MARGIN, PLAIN, reach
from ..files.cases import Calls, pack
from ..judge import Failure, Kind, Shares, Want
from ..judge.failures import (
    BatchesDiffer,
    DidNotRaise,
    InputChanged,
    ResultChanged,
    RunsDiffer,
    TimedOut,
    WrongDType,
    WrongShape,
    WrongValue,
)
from ..model.case import Case
from ..model.operation import poison

_LISTED = 64  # values written out in full
_INLINE = 400  # characters of packed data


def reproducer(
    calls: Calls,
    failure: Failure,
    sources: Sequence[Source],
    *,
    exact_memory: bool = False,
    path: Path | None = None,
) -> str:
    """A script that ends in an error while the fault is there. `path` is the saved case file."""
    cases = calls.all
    exact_memory |= isinstance(failure, InputChanged) and failure.surroundings
    lines = ["import numpy as np"] + ["import ml_dtypes"] * (calls.case.x.dtype.name == "bfloat16")
    lines += dict.fromkeys(line for source in sources for line in source.setup)
    for i, case in enumerate(cases):
        record = "" if case is calls.case else f"['earlier'][{i}]"
        stored = f"json.load(open({str(path)!r}, 'rb')){record}['data']" if path else None
        before = cases[i - 1]
        reused = i > 0 and (before.x.shape, before.layout) == (case.x.shape, case.layout)
        if reused or exact_memory or case.layout != PLAIN:
            lines += [*_array("values", case.x, stored), *_placement(case, reused)]
        else:
            lines += _array("x", case.x, stored)
        if case.upstream is not None:
            lines += _array("upstream", case.upstream, None)
        if i < len(calls.earlier):
            lines += _earlier_call(sources[i].call, failure, i)
    check = list(
        _assertion(calls.case, sources[-1].call, failure, "memory" if exact_memory else "x")
    )
    if calls.repeats > 1:
        check = [f"for _ in range({calls.repeats}):", *(f"    {line}" for line in check)]
    return "\n".join(lines + check)


def _dtype(dtype: DType) -> str:
    return "ml_dtypes.bfloat16" if dtype.name == "bfloat16" else f"np.{dtype.name}"


def _literal(value: Any) -> str:
    exact = value.item() if isinstance(value, np.generic) else value
    if not math.isfinite(exact):
        return "np.nan" if exact != exact else "np.inf" if exact > 0 else "-np.inf"
    return repr(exact)


def _array(name: str, x: Array, stored: str | None) -> Iterator[str]:
    dtype = _dtype(x.dtype)
    if not x.size:
        yield f"{name} = np.zeros({x.shape}, {dtype})"
        return
    fill, others = commonest(x)
    if len(others) > 6 and (repeated := repeated_row(x)):
        axis, row = repeated
        yield from _array(name, row, None)
        yield f"{name} = np.stack([{name}] * {x.shape[axis]}, {axis})"
        return
    odd_nans = np.array([], int)
    if is_float(x.dtype):
        odd_nans = np.flatnonzero(np.isnan(x) & (bits_of(x) != bits_of(np.array(np.nan, x.dtype))))
    if len(odd_nans) > 4 or (x.size > _LISTED and len(others) > 6):
        data = repr(pack(x))
        yield "import base64, json, zlib"
        yield f"data = {stored if stored and len(data) > _INLINE else data}"
        yield f"bits = np.frombuffer(zlib.decompress(base64.b64decode(data)), '<u{x.itemsize}')"
        yield f"{name} = bits.astype('u{x.itemsize}').view({dtype}).reshape({x.shape})"
        return
    if x.size <= 8 or len(others) > 6:
        yield f"{name} = np.array({nested(x, _literal)}, {dtype})"
    else:
        yield f"{name} = np.full({x.shape}, {_literal(fill)}, {dtype})"
        yield from (f"{name}{subscript(i, x.shape)} = {_literal(x.flat[i])}" for i in others)
    for i in odd_nans:
        yield f"{name}.view('u{x.itemsize}'){subscript(i, x.shape)} = {bits_of(x).flat[i]:#x}"


def _placement(case: Case, reused: bool) -> Iterator[str]:
    """Lay `values` out as `x`, with the same strides, alignment and surroundings."""
    layout, x = case.layout, case.x
    if not reused:
        before, after = (0, x.size) if layout.strides is None else reach(x.shape, layout.strides)
        size, around = before + after + 2 * MARGIN + ALIGNMENT, _literal(poison(case.op, x.dtype))
        first, offset = (before + MARGIN) * x.itemsize, layout.offset * x.itemsize
        strides = layout.strides and tuple(stride * x.itemsize for stride in layout.strides)
        yield f"memory = np.full({size}, {around}, values.dtype)"
        if skew := layout.skew % x.itemsize:
            yield f"memory = np.roll(memory.view(np.uint8), {skew})"
        yield f"start = {first} + ({offset + skew - first} - memory.ctypes.data) % {ALIGNMENT}"
        yield f"x = np.ndarray({x.shape}, values.dtype, memory, start, {strides})"
    elif not layout.writeable:
        yield "x.flags.writeable = True"
    yield "x[...] = values"
    if not layout.writeable:
        yield "x.flags.writeable = False"


def _earlier_call(call: str, failure: Failure, position: int) -> list[str]:
    if failure.kind is Kind.RESULT_CHANGED and position == 0:
        return [f"first = np.asarray({call})", "kept = first.copy()"]
    if isinstance(failure, BatchesDiffer):
        return [f"first = np.array({call}).ravel()[{failure.twin}]"]
    return ["try:", f"    np.asarray({call})", "except Exception:", "    pass"]


def _assertion(case: Case, call: str, failure: Failure, watched: str) -> Iterator[str]:
    # Converting the result is part of the call, since that is when a lazy one is computed.
    converted = f"np.asarray({call})"
    match failure:
        case WrongValue(want=Want() as want):
            yield f"got = {converted}.ravel()[{failure.index}].item()"
            yield f"assert {_within(want)}, got"
        case WrongValue(want=Shares() as shares):
            yield f"got = np.asarray({call}, np.float64).sum({case.axes}).ravel()[{shares.output}]"
            yield f"assert abs(got - {shares.whole}) <= {shares.error}, got"
        case WrongShape():
            yield f"got = np.shape({call})"
            yield f"assert got == {failure.want}, got"
        case WrongDType():
            yield f"got = {converted}.dtype"
            yield f"assert got == {_dtype(failure.want)}, got"
        case DidNotRaise():
            yield from ("try:", f"    {converted}", "except Exception:", "    pass", "else:")
            yield "    raise AssertionError('the call did not raise')"
        case InputChanged():
            watched = watched if failure.operand == "x" else failure.operand
            state = f"({watched}.tobytes(), x.shape, x.strides)"
            yield from (f"before = {state}", converted, f"assert {state} == before, x")
        case ResultChanged():
            yield from (converted, "assert first.tobytes() == kept.tobytes(), (first, kept)")
        case RunsDiffer():
            yield f"first, got = np.array({call}), np.array({call})"
            yield "assert first.tobytes() == got.tobytes(), (first, got)"
        case BatchesDiffer():
            yield f"results = {converted}.ravel()"
            if failure.same_call:
                yield f"first = results[{failure.twin}]"
            yield f"got = results[{failure.index}]"
            yield "assert first.tobytes() == got.tobytes(), (first, got)"
        case TimedOut():
            yield "import faulthandler"
            yield f"faulthandler.dump_traceback_later({failure.seconds}, exit=True)"
            yield converted
        case _:
            yield converted


def _within(want: Want) -> str:
    low, high = _literal(want.low), _literal(want.high)
    tests = [f"got == {low}" if low == high else f"{low} <= got <= {high}"]
    tests += [f"got == {_literal(value)}" for value in want.also]
    return " or ".join(tests).replace("got == np.nan", "np.isnan(got)")
