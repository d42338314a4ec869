"""Case files: small, versioned, bit-exact JSON."""

import base64
import math
import os
import zlib
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from msgspec import Meta, Struct, structs

from ..arrays.axes import Shape
from ..arrays.dtypes import Array, DType, as_dtype, bits_of, refuse_oversize
from ..arrays.layout import Layout, reach
from ..errors import UsageError
from ..model.case import Case
from ..model.operation import Op
from . import documents

VERSION = 2

MAX_ELEMENTS = 2**26
"""In all the calls of one file, the gaps between strided elements included."""
MAX_BYTES = 2**28
MAX_REPEATS = 1000
MAX_EARLIER = 64

Length = Annotated[int, Meta(ge=0)]


class Calls(NamedTuple):
    """A case, the calls that must come before it, and how often to try it."""

    case: Case
    earlier: tuple[Case, ...] = ()
    repeats: int = 1

    @property
    def all(self) -> tuple[Case, ...]:
        return (*self.earlier, self.case)


class _Array(Struct):
    dtype: str
    shape: tuple[Length, ...]
    strides: tuple[int, ...] | None
    offset: int
    writeable: bool
    skew: int
    data: str

    @property
    def layout(self) -> Layout:
        return Layout(self.strides, self.offset, self.writeable, self.skew)

    @property
    def footprint(self) -> int:
        span = 0 if self.strides is None else sum(reach(self.shape, self.strides))
        return max(math.prod(max(n, 1) for n in self.shape), span)


class _Call(_Array, kw_only=True, omit_defaults=True):
    op: str
    axis: int | tuple[int, ...] | None
    keepdims: bool
    in_range: bool
    operands: dict[str, _Array | Literal["x"]] = {}
    params: dict[str, Any] = {}
    upstream: str | None = None  # version 1 had this one operand, with its data alone


class File(_Call, kw_only=True):
    earlier: list[_Call]
    repeats: int
    summary: str = ""  # for people


def pack(x: Array) -> str:
    """The elements' bits in C order, little-endian, deflated, in base64."""
    return base64.b64encode(zlib.compress(bits_of(x).astype(f"<u{x.itemsize}").tobytes())).decode()


def _unpack(text: str, dtype: DType, shape: Shape) -> Array:
    size = math.prod(shape) * dtype.itemsize
    stream = zlib.decompressobj()
    raw = stream.decompress(base64.b64decode(text, validate=True), size + 1)
    if len(raw) != size or not stream.eof:
        raise ValueError(f"the data does not fit shape {shape} of {dtype}")
    unsigned = f"u{dtype.itemsize}"
    return np.frombuffer(raw, f"<{unsigned}").astype(unsigned).view(dtype).reshape(shape)


def _encode_array(x: Array, layout: Layout) -> _Array:
    return _Array(x.dtype.name, x.shape, *layout, pack(x))


def _encode(case: Case) -> _Call:
    operands: dict[str, _Array | Literal["x"]] = dict.fromkeys(case.layouts, "x")
    for name, _, value in case.operands():
        operands[name] = _encode_array(value, case.layouts[name])
    params = {
        name: documents.param_to_json(value)
        for name, value in case.arguments.items()
        if name not in operands
    }
    return _Call(
        *structs.astuple(_encode_array(case.x, case.layout)),
        op=str(case.op),
        axis=case.axis,
        keepdims=case.keepdims,
        in_range=case.in_range,
        operands=operands,
        params=params,
    )


def _decode(call: _Call) -> Case:
    x = _unpack(call.data, as_dtype(call.dtype), call.shape)
    arguments = {name: documents.param_from_json(value) for name, value in call.params.items()}
    layouts = {}
    for name, each in call.operands.items():
        if isinstance(each, str):
            arguments[name] = x
        else:
            arguments[name] = _unpack(each.data, as_dtype(each.dtype), each.shape)
            layouts[name] = each.layout
    if call.upstream is not None:
        shape = Case(call.op, x, call.axis, call.keepdims).output_shape
        arguments["upstream"] = _unpack(call.upstream, x.dtype, shape)
        layouts["upstream"] = Layout()
    how = call.axis, call.keepdims
    case = Case(
        call.op, x, *how, layout=call.layout, layouts=layouts, in_range=call.in_range, **arguments
    )
    return case.placed()


def _footprint(call: _Call) -> int:
    arrays = [call, *(each for each in call.operands.values() if isinstance(each, _Array))]
    return sum(each.footprint for each in arrays)


def encoded(calls: Calls) -> File:
    call = _encode(calls.case)
    refuse_oversize("the case", _footprint(call), MAX_ELEMENTS)
    earlier = [_encode(case) for case in calls.earlier]
    return File(
        **structs.asdict(call), earlier=earlier, repeats=calls.repeats, summary=str(calls.case)
    )


def decoded(file: File) -> Calls:
    if not 1 <= file.repeats <= MAX_REPEATS or len(file.earlier) > MAX_EARLIER:
        raise UsageError(f"the limits are {MAX_REPEATS} repeats and {MAX_EARLIER} earlier calls")
    refuse_oversize("it", sum(map(_footprint, [*file.earlier, file])), MAX_ELEMENTS)
    return Calls(_decode(file), tuple(map(_decode, file.earlier)), file.repeats)


def dumps(calls: Calls) -> bytes:
    file = encoded(calls)
    # The empty fields are filled in below. They are here so that they come first in the file.
    head = {"format": "reduction-oracle case", "version": VERSION, "summary": "", "op": ""}
    fields = head | structs.asdict(file)
    del fields["upstream"]
    lines = (f'  "{key}": {documents.as_json(value)}' for key, value in fields.items())
    return ("{\n" + ",\n".join(lines) + "\n}\n").encode()


def load_calls(path: str | os.PathLike[str]) -> Calls:
    """Everything in a case file. Any flaw raises a `UsageError` that names the file."""
    with documents.loading(path):
        return decoded(documents.read(Path(path), File, "case", VERSION, MAX_BYTES))


def load_case(path: str | os.PathLike[str]) -> Case:
    """The case in a case file, with its bits, strides and alignment."""
    return load_calls(path).case


def save_case(case: Case, path: str | os.PathLike[str]) -> None:
    """Write a case file, for `load_case`, `replay` or a `Known` entry's witness."""
    documents.write_atomically(Path(path), dumps(Calls(case)))


def store_calls(calls: Calls, folder: Path) -> Path:
    prefix = f"{documents.file_name(calls.case.op)}-{calls.case.x.dtype}"
    return documents.store(folder, prefix, dumps(calls))


def stored_calls(folder: Path, op: Op, dtype: DType) -> list[Calls]:
    """The store's cases of one op and dtype, whatever their files are called."""
    files = sorted(path for path in folder.glob("*.[jJ][sS][oO][nN]") if path.is_file())
    wanted = {(name.lower(), dtype.name) for name in (op, *op.names)}
    chosen = (path for path in files if _op_and_dtype(path, path.stat().st_mtime_ns) in wanted)
    return [load_calls(path) for path in chosen]


@lru_cache(maxsize=4096)
def _op_and_dtype(path: Path, modified: int) -> tuple[str, str] | None:
    """A file's op and dtype. Every check asks, so it is cached until `modified` changes."""
    try:
        with documents.loading(path):
            file = documents.read(path, File, "case", VERSION, MAX_BYTES)
    except documents.OtherDocumentError:  # such as a report that is kept in the same folder
        return None
    return file.op.lower(), file.dtype
