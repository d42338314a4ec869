"""One case as an entry of the manifest and an input file, and back."""

import math
import re
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct

from ..arrays.axes import Shape, listed_axes, matrix_shape, normalize_axes
from ..arrays.dtypes import Array, dtype_name, name_of, refuse_oversize
from ..arrays.layout import ALIGNMENT, MARGIN, PLAIN, Layout, reach, refill, strides_for
from ..errors import UsageError
from ..files import documents, tensors
from ..files.cases import Length
from ..judge import expected_form
from ..model.arguments import Holds
from ..model.case import Case
from ..model.operation import Op
from ..model.rules import Rules

INPUTS, OUTPUTS = "inputs", "outputs"

_INSIDE = re.compile(r"\w[\w.-]*(/\w[\w.-]*)*")  # no root, drive or `..`, on any system


class View(Struct):
    """Where an array lies in one tensor of the input file."""

    dtype: str
    shape: tuple[Length, ...]
    strides: tuple[int, ...]
    offset: int

    @property
    def strided(self) -> bool:
        return self.strides != strides_for(self.shape)

    def of(self, memory: Array) -> Array:
        if name_of(memory.dtype) != self.dtype:
            raise ValueError(f"holds {memory.dtype}, but the manifest says {self.dtype}")
        before, after = reach(self.shape, self.strides)
        if not before <= self.offset <= memory.size - after:
            raise ValueError("does not hold the shape and strides that the manifest gives")
        size = memory.itemsize
        steps = [stride * size for stride in self.strides]
        return np.ndarray(self.shape, memory.dtype, memory.ravel(), self.offset * size, steps)

    def layout(self, itemsize: int) -> Layout:
        return Layout(self.strides if self.strided else None, self.offset % (ALIGNMENT // itemsize))


class Entry(View, kw_only=True, omit_defaults=True):
    """The fields of a case in the manifest, which `docs/other-languages.md` defines."""

    op: str
    axes: Shape
    axis: int | Shape | None
    in_range: bool
    keepdims: bool
    operands: dict[str, View] = {}
    params: dict[str, Any] = {}
    output_shape: Shape
    output_dtype: str
    input: str
    output: str
    error: str
    crc32: int

    @property
    def pair(self) -> tuple[Op, str]:
        return Op(self.op), self.dtype

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def options(self) -> list[str]:
        return [name for name in (*self.operands, *self.params) if name in Op(self.op).options]

    def allowed_by(self, rules: Rules) -> bool:
        """`Rules.allows`, without reading the input."""
        views = self, *self.operands.values()
        return (
            rules.allows_axes(len(self.shape), self.axis, self.keepdims)
            and all(rules.allows_layout(view.layout(1)) for view in views)
            and (not self.in_range or rules.allows_sizes(*matrix_shape(self.shape, self.axes)))
            and (self.in_range or rules.bad_axis == "raise")
            and set(self.options) <= set(rules.options)
        )

    def validate(self) -> None:
        for name in (self.input, self.output, self.error):
            if not _INSIDE.fullmatch(name):
                raise UsageError(f"the file {name[:200]!r} is not a plain name inside the folder")
        for view in (self, *self.operands.values()):
            dtype_name(view.dtype)
            if len(view.strides) != len(view.shape):
                raise ValueError("there must be a stride for each axis")
            refuse_oversize("a case", math.prod([max(n, 1) for n in view.shape]))
        for name in (*self.operands, *self.params):
            Op(self.op).argument(name)
        axes_of = normalize_axes if self.in_range else listed_axes
        if self.axes != axes_of(self.axis, len(self.shape)):
            raise ValueError("axes do not follow from shape and axis")


def _stored(x: Array, layout: Layout, poison: Any, in_poison: bool) -> tuple[View, Array]:
    """The tensor to save for an array: itself, or the memory around it too."""
    strides = layout.strides or strides_for(x.shape)
    view = View(name_of(x.dtype), x.shape, strides, 0)
    if not in_poison:
        return view, x
    before, after = reach(x.shape, strides)
    view.offset = MARGIN + before
    view.offset += (layout.offset - view.offset) % (ALIGNMENT // x.itemsize)
    memory = np.full(view.offset + after + MARGIN, poison)
    refill(view.of(memory), x, layout)
    return view, memory


def pack(case: Case, rules: Rules, number: int) -> tuple[Entry, bytes]:
    """The entry of a case, and the content of its input file."""
    x, strided = case.x, rules.layouts == "any"
    stored = {"x": _stored(x, case.layout, case.op.poison(x.dtype), strided)}
    stored |= dict.fromkeys(case.layouts, stored["x"])  # for an operand that is `x` itself
    for name, operand, value in case.operands():
        in_poison = strided or operand.holds is Holds.RESULTS
        layout = case.layouts[name] if in_poison else PLAIN
        stored[name] = _stored(value, layout, operand.poison(case.op, value.dtype), in_poison)
    content = tensors.encode({name: memory for name, (_, memory) in stored.items()})
    view, checksum = stored.pop("x")[0], zlib.crc32(content)
    params = {k: documents.param_to_json(v) for k, v in case.arguments.items() if k not in stored}
    # With the case's digest in its name, an output left from another export answers nothing here.
    call = x.shape, view.strides, case.axis, case.keepdims, *params.items()
    digest = zlib.crc32(repr(call).encode(), checksum)
    name = f"{documents.file_name(case.op)}-{view.dtype}-{number:04}-{digest:08x}"
    dtype, shape = expected_form(case, rules)
    entry = Entry(
        view.dtype,
        view.shape,
        view.strides,
        view.offset,
        op=str(case.op),
        axes=case.axes,
        axis=case.axis,
        in_range=case.in_range,
        keepdims=case.keepdims,
        operands={name: view for name, (view, _) in stored.items()},
        params=params,
        output_shape=shape,
        output_dtype=name_of(dtype),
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
        stored, views = tensors.decode(content), {"x": entry, **entry.operands}
        if stored.keys() != views.keys():
            raise ValueError(f"holds {sorted(stored)}, but the manifest says {sorted(views)}")
        arrays = {name: view.of(stored[name]) for name, view in views.items()}
    except OSError as error:
        raise UsageError(f"cannot read the input {path}: {error.strerror}") from None
    except (ValueError, OverflowError) as error:
        raise UsageError(f"the input {path} {error}") from None
    layouts = {name: view.layout(arrays[name].itemsize) for name, view in views.items()}
    arguments = arrays | {name: documents.param_from_json(v) for name, v in entry.params.items()}
    with documents.loading(path):
        return Case(
            entry.op,
            arguments.pop("x"),
            entry.axis,
            entry.keepdims,
            layout=layouts.pop("x"),
            layouts=layouts,
            in_range=entry.in_range,
            **arguments,
        )
