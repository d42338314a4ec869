"""A few lines of Python that show a fault, with only NumPy and the user's library."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..adapters import Source
from ..adapters.spelling import literal, numpy_type, variable
from ..arrays.dtypes import Array, bits_of, is_float
from ..arrays.formatting import commonest, nested, repeated_row, subscript
from ..arrays.layout import ALIGNMENT, MARGIN, PLAIN, Layout, reach
from ..files.cases import Calls, pack
from ..judge import Failure, Kind, Shares, Want
from ..judge.failures import (
    BatchesDiffer,
    DidNotRaise,
    InputChanged,
    ResultChanged,
    ReturnedOther,
    RunsDiffer,
    TimedOut,
    WrongDType,
    WrongShape,
    WrongValue,
)
from ..model.case import Case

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
    lines = ["import numpy as np"]
    if calls.case.x.dtype.name == "bfloat16":
        lines.append("import ml_dtypes")
    lines += dict.fromkeys(line for source in sources for line in source.setup)
    for i, case in enumerate(cases):
        record = "" if case is calls.case else f"['earlier'][{i}]"
        stored = f"json.load(open({str(path)!r}, 'rb')){record}" if path else None
        before = cases[i - 1]
        reused = i > 0 and (before.x.shape, before.layout) == (case.x.shape, case.layout)
        arrays = [("x", case.x, case.layout, case.op.poison(case.x.dtype), stored)]
        for name, operand, value in case.operands():
            around = operand.poison(case.op, value.dtype)
            within = stored and f"{stored}['operands'][{name!r}]"
            arrays.append((variable(name), value, case.layouts[name], around, within))
        for name, value, layout, around, record_of in arrays:
            data, again = record_of and f"{record_of}['data']", reused and name == "x"
            if again or exact_memory or layout != PLAIN:
                lines += _array("values", value, data)
                lines += _placement(name, value, layout, around, again)
            else:
                lines += _array(name, value, data)
        if i < len(calls.earlier):
            lines += _earlier_call(sources[i].call, failure, i)
    check = list(_assertion(calls.case, sources[-1].call, failure, exact_memory))
    if calls.repeats > 1:
        check = [f"for _ in range({calls.repeats}):", *(f"    {line}" for line in check)]
    return "\n".join(lines + check)


def _array(name: str, x: Array, stored: str | None) -> Iterator[str]:
    dtype = numpy_type(x.dtype.name)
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
        yield f"{name} = np.array({nested(x, literal)}, {dtype})"
    else:
        yield f"{name} = np.full({x.shape}, {literal(fill)}, {dtype})"
        yield from (f"{name}{subscript(i, x.shape)} = {literal(x.flat[i])}" for i in others)
    for i in odd_nans:
        yield f"{name}.view('u{x.itemsize}'){subscript(i, x.shape)} = {bits_of(x).flat[i]:#x}"


def _placement(name: str, x: Array, layout: Layout, around: Any, reused: bool) -> Iterator[str]:
    """Lay `values` out under `name`, with the same strides, alignment and surroundings."""
    if not reused:
        before, after = (0, x.size) if layout.strides is None else reach(x.shape, layout.strides)
        size, memory = before + after + 2 * MARGIN + ALIGNMENT, _memory_of(name)
        first, offset = (before + MARGIN) * x.itemsize, layout.offset * x.itemsize
        strides = layout.strides and tuple(stride * x.itemsize for stride in layout.strides)
        yield f"{memory} = np.full({size}, {literal(around)}, values.dtype)"
        if skew := layout.skew % x.itemsize:
            yield f"{memory} = np.roll({memory}.view(np.uint8), {skew})"
        yield f"start = {first} + ({offset + skew - first} - {memory}.ctypes.data) % {ALIGNMENT}"
        yield f"{name} = np.ndarray({x.shape}, values.dtype, {memory}, start, {strides})"
    elif not layout.writeable:
        yield f"{name}.flags.writeable = True"
    yield f"{name}[...] = values"
    if not layout.writeable:
        yield f"{name}.flags.writeable = False"


def _memory_of(name: str) -> str:
    return "memory" if name == "x" else f"{name}_memory"


def _earlier_call(call: str, failure: Failure, position: int) -> list[str]:
    if failure.kind is Kind.RESULT_CHANGED and position == 0:
        return [f"first = np.asarray({call})", "kept = first.copy()"]
    if isinstance(failure, BatchesDiffer):
        return [f"first = np.array({call}).ravel()[{failure.twin}]"]
    return ["try:", f"    np.asarray({call})", "except Exception:", "    pass"]


def _assertion(case: Case, call: str, failure: Failure, exact_memory: bool) -> Iterator[str]:
    # Converting the result is part of the call, since that is when a lazy one is computed.
    converted = f"np.asarray({call})"
    written = case.destination is not None
    match failure:
        case WrongValue(want=Want() as want):
            if written:
                yield converted
            yield f"got = {'out' if written else converted}.ravel()[{failure.index}].item()"
            yield f"assert {_within(want)}, got"
        case WrongValue(want=Shares() as shares):
            yield f"got = np.asarray({call}, np.float64).sum({case.axes}).ravel()[{shares.output}]"
            yield f"assert abs(got - {shares.whole}) <= {shares.error}, got"
        case ReturnedOther():
            yield f"got = {call}"
            yield "assert got is None or np.array_equal(got, out, equal_nan=True), got"
        case WrongShape():
            yield f"got = np.shape({call})"
            yield f"assert got == {failure.want}, got"
        case WrongDType():
            yield f"got = {converted}.dtype"
            yield f"assert got == {numpy_type(failure.want.name)}, got"
        case DidNotRaise():
            yield from ("try:", f"    {converted}", "except Exception:", "    pass", "else:")
            yield "    raise AssertionError('the call did not raise')"
        case InputChanged():
            name = failure.operand if failure.operand == "x" else variable(failure.operand)
            watched = _memory_of(name) if exact_memory else name
            state = f"({watched}.tobytes(), {name}.shape, {name}.strides)"
            if written and name == "out":  # only what lies around it has to stay
                yield from (f"before, kept = {state}, out.copy()", converted, "out[...] = kept")
            else:
                yield from (f"before = {state}", converted)
            yield f"assert {state} == before, {name}"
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
    low, high = literal(want.low), literal(want.high)
    tests = [f"got == {low}" if low == high else f"{low} <= got <= {high}"]
    tests += [f"got == {literal(value)}" for value in want.also]
    if len(tests) > 8:  # any of many tied indices
        return f"got in {[want.low, *want.also]}"
    return " or ".join(tests).replace("got == np.nan", "np.isnan(got)")
