"""Case files: small, versioned, bit-exact JSON. They are data, and nothing in them is run."""

import base64
import hashlib
import json
import math
import os
import uuid
import zlib
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..arrays.axes import Shape
from ..arrays.dtypes import Array, DType, as_dtype, bits_of, refuse_oversize
from ..arrays.layout import Layout, reach
from ..errors import UsageError, summary
from ..model.case import Case
from ..model.operation import Op

FORMAT = "reduction-oracle case"
VERSION = 1

MAX_ELEMENTS = 2**26
"""In all the calls of one file, the gaps between strided elements included."""
MAX_BYTES = 2**28
MAX_REPEATS = 1000
MAX_EARLIER = 64


class NotACaseFileError(UsageError):
    """The file is sound JSON, but of some other kind."""


class Calls(NamedTuple):
    """A case, the calls that must come before it, and how often to try it."""

    case: Case
    earlier: tuple[Case, ...] = ()
    repeats: int = 1

    @property
    def all(self) -> tuple[Case, ...]:
        return (*self.earlier, self.case)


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


def _encode(case: Case) -> dict[str, Any]:
    return {
        "op": case.op,
        "dtype": case.x.dtype.name,
        "shape": case.x.shape,
        "axis": case.axis,
        "keepdims": case.keepdims,
        "in_range": case.in_range,
        **case.layout._asdict(),
        "data": pack(case.x),
        "upstream": None if case.upstream is None else pack(case.upstream.astype(case.x.dtype)),
    }


def _typed(record: Any, key: str, kind: type) -> Any:
    if type(record[key]) is not kind:
        raise TypeError(f"{key} must be of type {kind.__name__}")
    return record[key]


def _geometry(record: Any) -> tuple[Shape, Layout]:
    shape = tuple(_typed(record, "shape", list))
    strides = None if record["strides"] is None else tuple(_typed(record, "strides", list))
    if any(type(n) is not int for n in shape + (strides or ())) or min(shape, default=0) < 0:
        raise ValueError("shape and strides must be whole numbers")
    offset, skew = _typed(record, "offset", int), _typed(record, "skew", int)
    return shape, Layout(strides, offset, _typed(record, "writeable", bool), skew)


def _footprint(shape: Shape, layout: Layout) -> int:
    span = 0 if layout.strides is None else sum(reach(shape, layout.strides))
    return max(math.prod(max(n, 1) for n in shape), span)


def _decode(record: Any) -> Case:
    shape, layout = _geometry(record)
    dtype = as_dtype(_typed(record, "dtype", str))
    case = Case(
        record["op"],
        _unpack(record["data"], dtype, shape),
        record["axis"],
        _typed(record, "keepdims", bool),
        layout=layout,
        in_range=_typed(record, "in_range", bool),
    )
    if record["upstream"] is not None:
        case.upstream = _unpack(record["upstream"], dtype, case.output_shape)
    return case.placed()


def dumps(calls: Calls) -> str:
    fields = {
        "format": FORMAT,
        "version": VERSION,
        "summary": str(calls.case),
        **_encode(calls.case),
        "earlier": [_encode(case) for case in calls.earlier],
        "repeats": calls.repeats,
    }
    lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in fields.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def load_calls(path: str | os.PathLike[str]) -> Calls:
    """Everything in a case file. Any flaw raises a `UsageError` that names the file."""
    try:
        if os.path.getsize(path) > MAX_BYTES:
            raise UsageError(f"it is larger than the limit of {MAX_BYTES:,} bytes")
        record = json.loads(Path(path).read_bytes())
        if not isinstance(record, dict) or record.get("format") != FORMAT:
            raise NotACaseFileError("it is not a case file")
        if _typed(record, "version", int) > VERSION:
            raise UsageError(
                f"it has format version {record['version']}, and this release reads up to "
                f"{VERSION}; upgrade reduction-oracle"
            )
        records, repeats = (
            [*_typed(record, "earlier", list), record],
            _typed(record, "repeats", int),
        )
        if not 1 <= repeats <= MAX_REPEATS or len(records) > MAX_EARLIER + 1:
            raise UsageError(
                f"the limits are {MAX_REPEATS} repeats and {MAX_EARLIER} earlier calls"
            )
        refuse_oversize("it", sum(_footprint(*_geometry(each)) for each in records), MAX_ELEMENTS)
        *earlier, case = map(_decode, records)
    except UsageError as error:
        raise type(error)(f"cannot load {path}: {error}") from None
    except OSError as error:
        raise UsageError(f"cannot load {path}: {error.strerror}") from None
    except KeyError as error:
        raise UsageError(f"cannot load {path}: it is damaged (no field {error})") from None
    except (ValueError, TypeError, OverflowError, RecursionError, zlib.error) as error:
        raise UsageError(f"cannot load {path}: it is damaged ({summary(error)})") from None
    return Calls(case, tuple(earlier), repeats)


def load_case(path: str | os.PathLike[str]) -> Case:
    """The case in a case file, with its bits, strides and alignment."""
    return load_calls(path).case


def save_case(case: Case, path: str | os.PathLike[str]) -> None:
    """Write a case file, for `load_case`, `replay` or a `Known` entry's witness."""
    refuse_oversize("the case", _footprint(case.x.shape, case.layout), MAX_ELEMENTS)
    write_atomically(Path(path), dumps(Calls(case)).encode())


def write_atomically(path: Path, content: bytes) -> None:
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def store_calls(calls: Calls, folder: Path) -> Path:
    """Save under a name made from the content, so that one failure is one file."""
    content = dumps(calls).encode()
    digest = hashlib.sha256(content).hexdigest()[:8]
    path = folder / f"{calls.case.op.lower()}-{calls.case.x.dtype}-{digest}.json"
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(path, content)
    return path


def stored_calls(folder: Path, op: Op, dtype: DType) -> list[Calls]:
    """The store's cases of one op and dtype, whatever their files are called."""
    files = sorted(path for path in folder.glob("*.[jJ][sS][oO][nN]") if path.is_file())
    return [
        load_calls(path)
        for path in files
        if _op_and_dtype(path, path.stat().st_mtime_ns) == (op, dtype)
    ]


@lru_cache(maxsize=4096)
def _op_and_dtype(path: Path, modified: int) -> tuple[Op, DType] | None:
    """Every check asks about every file, so the answers are kept until the file changes."""
    try:
        case = load_calls(path).case
    except NotACaseFileError:  # such as a report that is kept in the same folder
        return None
    return case.op, case.x.dtype
