"""One case as an entry of the manifest and an input file, and back."""

import math
import re
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..arrays.axes import Axis, Shape, as_axis, listed_axes, normalize_axes, shape_without
from ..arrays.dtypes import Array, dtype_name, name_of, refuse_oversize
from ..arrays.layout import ALIGNMENT, MARGIN, Layout, reach, refill, strides_for
from ..errors import UsageError
from ..files import tensors
from ..model.case import Case
from ..model.operation import Op, poison
from ..model.rules import Rules

INPUTS, OUTPUTS = "inputs", "outputs"

_INSIDE = re.compile(r"\w[\w.-]*(/\w[\w.-]*)*")  # no root, drive or `..`, on any system


class Entry(NamedTuple):
    """The fields of a case in the manifest, which `docs/other-languages.md` defines."""

    op: Op
    dtype: str
    shape: Shape
    strides: Shape
    offset: int
    axes: Shape
    axis: Axis
    in_range: bool
    keepdims: bool
    output_shape: Shape
    output_dtype: str
    input: str
    output: str
    error: str
    crc32: int

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def strided(self) -> bool:
        return self.strides != strides_for(self.shape)

    def allowed_by(self, rules: Rules) -> bool:
        """`Terms.allows`, without reading the input."""
        return (
            rules.allows_axes(len(self.shape), self.axis, self.keepdims)
            and rules.allows_layout(Layout(self.strides if self.strided else None))
            and (self.in_range or rules.bad_axis == "raise")
        )


def _in_poison(case: Case, strides: Shape) -> tuple[Array, int]:
    """Memory that holds the case's input with poison all around, and where the input starts."""
    x = case.x
    before, after = reach(x.shape, strides)
    first = MARGIN + before
    first += (case.layout.offset - first) % (ALIGNMENT // x.itemsize)
    memory = np.full(first + after + MARGIN, poison(case.op, x.dtype))
    refill(_view(memory, x.shape, strides, first), x, case.layout)
    return memory, first


def _view(memory: Array, shape: Shape, strides: Shape, offset: int) -> Array:
    before, after = reach(shape, strides)
    if not before <= offset <= memory.size - after:
        raise ValueError("does not hold the shape and strides that the manifest gives")
    steps = [stride * memory.itemsize for stride in strides]
    return np.ndarray(shape, memory.dtype, memory, offset * memory.itemsize, steps)


def pack(case: Case, rules: Rules, number: int) -> tuple[Entry, bytes]:
    """The entry of a case, and the content of its input file."""
    x = case.x
    strides = case.layout.strides or strides_for(x.shape)
    memory, offset = _in_poison(case, strides) if rules.layouts == "any" else (x, 0)
    content = tensors.encode(memory)
    checksum = zlib.crc32(content)
    # With the case's digest in its name, an output left from another export answers nothing here.
    digest = zlib.crc32(repr((x.shape, strides, case.axis, case.keepdims)).encode(), checksum)
    name = f"{case.op.lower()}-{name_of(x.dtype)}-{number:04}-{digest:08x}"
    entry = Entry(
        op=case.op,
        dtype=name_of(x.dtype),
        shape=x.shape,
        strides=strides,
        offset=offset,
        axes=case.axes,
        axis=case.axis,
        in_range=case.in_range,
        keepdims=case.keepdims,
        output_shape=case.output_shape,
        output_dtype=name_of(rules.result),
        input=f"{INPUTS}/{name}.safetensors",
        output=f"{OUTPUTS}/{name}.safetensors",
        error=f"{OUTPUTS}/{name}.txt",
        crc32=checksum,
    )
    return entry, content


def unpack(entry: Entry, folder: Path) -> Case:
    """The case of an entry. Any flaw in its input raises a `UsageError` that names the file."""
    path = folder / entry.input
    try:
        content = path.read_bytes()
        if zlib.crc32(content) != entry.crc32:
            raise ValueError("has changed since it was exported")
        memory = tensors.decode(content)
        if name_of(memory.dtype) != entry.dtype:
            raise ValueError(f"holds {memory.dtype}, but the manifest says {entry.dtype}")
        x = _view(memory.ravel(), entry.shape, entry.strides, entry.offset)
    except OSError as error:
        raise UsageError(f"cannot read the input {path}: {error.strerror}") from None
    except (ValueError, OverflowError) as error:
        raise UsageError(f"the input {path} {error}") from None
    layout = Layout(
        entry.strides if entry.strided else None, entry.offset % (ALIGNMENT // x.itemsize)
    )
    return Case(entry.op, x, entry.axis, entry.keepdims, layout=layout, in_range=entry.in_range)


def field(record: Any, key: str, kind: Any) -> Any:
    value = record[key]
    if type(value) is not kind or (kind is list and any(type(n) is not int for n in value)):
        what = "a list of whole numbers" if kind is list else f"of type {kind.__name__}"
        raise TypeError(f"{key} must be {what}")
    return tuple(value) if kind is list else value


def _file(record: Any, key: str) -> str:
    name: str = field(record, key, str)
    if not _INSIDE.fullmatch(name):
        raise UsageError(f"the {key} file {name[:200]!r} is not a plain name inside the folder")
    return name


def parse(record: Any) -> Entry:
    """An entry from its JSON. Fields that a later release adds are ignored."""
    entry = Entry(
        op=Op(record["op"]),
        dtype=dtype_name(field(record, "dtype", str)),
        shape=field(record, "shape", list),
        strides=field(record, "strides", list),
        offset=field(record, "offset", int),
        axes=field(record, "axes", list),
        axis=as_axis(record["axis"]),
        in_range=field(record, "in_range", bool),
        keepdims=field(record, "keepdims", bool),
        output_shape=field(record, "output_shape", list),
        output_dtype=dtype_name(field(record, "output_dtype", str)),
        input=_file(record, "input"),
        output=_file(record, "output"),
        error=_file(record, "error"),
        crc32=field(record, "crc32", int),
    )
    shape = entry.shape
    if min(shape, default=0) < 0 or len(entry.strides) != len(shape):
        raise ValueError("shape must have no negative length, and a stride for each axis")
    refuse_oversize("a case", math.prod([max(n, 1) for n in shape]))
    axes = (normalize_axes if entry.in_range else listed_axes)(entry.axis, len(shape))
    if (entry.axes, entry.output_shape) != (axes, shape_without(shape, axes, entry.keepdims)):
        raise ValueError("axes and output_shape do not follow from shape, axis and keepdims")
    return entry
