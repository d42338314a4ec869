"""Numbers, arrays, layouts and commands as a person would say them."""

import shlex
import subprocess
import sys
from typing import Any

import numpy as np

from .dtypes import Array, bits_of, is_float
from .layout import Layout


def number(value: Any) -> str:
    """A scalar as text. A 16-bit float gets extra digits, so that 2000 is not 2e+03."""
    if isinstance(value, np.generic) and is_float(value.dtype) and value.itemsize == 2:
        return str(np.float32(value.item()))
    return str(value)


def commonest(x: Array) -> tuple[Any, Array]:
    """The most frequent value of a non-empty array, and the flat positions of all others."""
    bits = bits_of(x.ravel())
    values, counts = np.unique(bits, return_counts=True)
    fill = values[np.argmax(counts)]
    return fill.view(x.dtype), np.flatnonzero(bits != fill)


def repeated_row(x: Array) -> tuple[int, Array] | None:
    """For a matrix of equal rows or columns: the axis along which they repeat, and one of them."""
    for axis in (0, 1) if x.ndim == 2 else ():
        first = x.take([0], axis)
        if x.shape[axis] > 1 and (bits_of(x) == bits_of(first)).all():
            return axis, first.ravel()
    return None


def subscript(position: int, shape: tuple[int, ...]) -> str:
    return "[" + (", ".join(map(str, np.unravel_index(position, shape))) or "()") + "]"


def element(value: Any) -> str:
    negative_nan = is_float(value.dtype) and value != value and np.signbit(value)
    return "-nan" if negative_nan else number(value)


def nested(x: Any, spell: Any = element) -> str:
    if not x.ndim:
        return str(spell(x[()]))
    return "[" + ", ".join(nested(part, spell) for part in x) + "]"


def array(x: Array, name: str = "x") -> str:
    """Such as `float32[4096], all 1.0 except x[0] = nan`."""
    head = f"{x.dtype}[{', '.join(map(str, x.shape))}]"
    if not x.size:
        return head
    if x.size <= 8:
        return f"{head} = {nested(x)}"
    repeated = repeated_row(x)
    if repeated and len(commonest(repeated[1])[1]):
        axis, row = repeated
        return f"{head}, each {('row', 'column')[axis]} {array(row, ('row', 'column')[axis])}"
    starting = f"{head}, starting {', '.join(map(element, x.flat[:5]))}"
    if len(np.unique(bits_of(x.flat[:64]))) > 7:  # no need to sort a large array to see that
        return starting
    fill, others = commonest(x)
    if len(others) > 6:
        return starting
    listed = [f"{name}{subscript(i, x.shape)} = {element(x.flat[i])}" for i in others]
    return f"{head}, all {element(fill)}" + (f" except {', '.join(listed)}" if listed else "")


def layout(where: Layout) -> list[str]:
    """Whatever is not plain about a layout."""
    said = [] if where.strides is None else [f"strides {where.strides} in elements"]
    if where.offset:
        said.append(f"a start {where.offset} elements past a 64-byte boundary")
    if where.skew:
        said.append(f"an address {where.skew} past a multiple of the element's size")
    return said if where.writeable else [*said, "a read-only array"]


def command_line(*words: str) -> str:
    """A command, quoted for this system's shell."""
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)
