"""Element types, and the floating-point formats that values are rounded to."""

import math
import sys
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ..errors import UsageError, unknown

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]

INTEGERS = tuple(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))
FLOATS = ("float16", "bfloat16", "float32", "float64")
DTYPES = ("bool", *INTEGERS, *FLOATS)

MAX_ELEMENTS = 2**28
"""The largest input, or result, that is accepted anywhere."""


@dataclass(frozen=True)
class Format:
    """A binary floating-point format with subnormals."""

    name: str
    precision: int
    max_exponent: int
    truncates: bool = False

    @cached_property
    def unit(self) -> float:
        """The largest relative error of one rounding."""
        return 2.0 ** (self.truncates - self.precision)

    @cached_property
    def largest(self) -> float:
        return math.ldexp(2 - 2.0 ** (1 - self.precision), self.max_exponent)

    @cached_property
    def smallest_normal(self) -> float:
        return 2.0 ** (1 - self.max_exponent)

    @cached_property
    def smallest(self) -> float:
        return math.ldexp(self.smallest_normal, 1 - self.precision)

    def holds(self, other: "Format") -> bool:
        return self.precision >= other.precision and self.max_exponent >= other.max_exponent


FORMATS = {
    each.name: each
    for each in (
        Format("float64", 53, 1023),
        Format("float32", 24, 127),
        Format("float16", 11, 15),
        Format("tf32", 11, 127, truncates=True),  # matrix units may just drop the low bits
        Format("bfloat16", 8, 127),
    )
}
FLOAT64, FLOAT32 = FORMATS["float64"], FORMATS["float32"]


def dtype_name(dtype: DTypeLike) -> str:
    """The name of a supported element type, in any spelling that states its size."""
    if isinstance(dtype, str) and dtype in DTYPES:
        return dtype
    if isinstance(dtype, str) and dtype.isalpha():  # "float" is 32 bits in C and 64 in NumPy
        raise unknown("dtype", dtype, DTYPES)
    try:
        name = name_of(np.dtype(dtype))
    except (TypeError, ValueError, SyntaxError):
        raise unknown("dtype", dtype, DTYPES) from None
    if name not in DTYPES:
        raise unknown("dtype", name, DTYPES)
    return name


def as_dtype(dtype: DTypeLike) -> DType:
    name = dtype_name(dtype)
    if name == "bfloat16":
        import ml_dtypes  # slow to import, so only on demand

        name = ml_dtypes.bfloat16
    return np.dtype(name)


@cache
def name_of(dtype: DType) -> str:
    """`dtype.name`, which NumPy works out anew each time."""
    return dtype.name


@cache
def is_float(dtype: DType) -> bool:
    return dtype.name in FLOATS


@cache
def format_of(dtype: DType) -> Format:
    return FORMATS[dtype.name]


@cache
def limits(dtype: DType) -> tuple[Any, Any]:
    """The least and the greatest value, infinities included."""
    if is_float(dtype):
        return -math.inf, math.inf
    if dtype.kind == "b":
        return False, True
    return int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)


def bits_of(x: Array) -> Array:
    """The same memory as unsigned integers, for comparing and storing NaNs exactly."""
    return x.view(f"u{x.itemsize}")


def refuse_oversize(what: str, elements: int, limit: int = MAX_ELEMENTS) -> None:
    if elements > limit:
        raise UsageError(f"{what} has {elements:,} elements; the limit is {limit:,}")


def is_masked(x: Any) -> bool:
    return isinstance(x, np.ndarray) and np.any(getattr(x, "mask", False)).item()


def native_order(x: Array) -> Array:
    return x if x.dtype.isnative else x.astype(x.dtype.newbyteorder("="))


def to_numpy(x: Any) -> Array:
    """Any library's array as NumPy's, from any device."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(x, torch.Tensor):
        if x.dtype == torch.bfloat16:  # which torch cannot hand to NumPy
            return to_numpy(x.detach().view(torch.int16)).view(as_dtype("bfloat16"))
        return np.asarray(x.numpy(force=True))
    if hasattr(x, "__dlpack__") and not hasattr(x, "__array__"):
        return np.from_dlpack(x)
    try:
        return np.asarray(x)
    except Exception:
        # Arrays in bfloat16 or on a device may refuse NumPy, but still make lists.
        name = str(getattr(x, "dtype", None)).rpartition(".")[2]
        if name not in DTYPES or not hasattr(x, "tolist"):
            raise
        return np.array(x.tolist(), as_dtype(name)).reshape(tuple(x.shape))


def as_array(x: ArrayLike) -> Array:
    """An array of a supported type in native byte order, with its strides kept."""
    if type(x) is not np.ndarray:
        if is_masked(x):
            raise UsageError("the input has masked values; fill them with the op's identity")
        x = to_numpy(x)
    dtype_name(x.dtype)
    refuse_oversize("the input", x.size)
    return native_order(x)
