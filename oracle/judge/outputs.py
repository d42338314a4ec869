"""Making an array of whatever an implementation returned."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from ..dtypes import DTYPES, Array, DType, as_dtype, is_float, limits
from ..errors import summary


class NotAnArrayError(Exception):
    """The message says what was returned instead."""


def as_output(returned: Any, expected: DType) -> Array:
    """An array with the dtype it came with. Python numbers have none, and get the expected one."""
    if type(returned) in (np.ndarray, expected.type) and returned.dtype == expected:
        return np.asarray(returned)
    if returned is None:
        raise NotAnArrayError("None")
    what = f"a {type(returned).__name__}"
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if hasattr(returned, "__array__") or hasattr(returned, "__array_interface__"):
                array = _from_foreign(np.asarray, returned)
            elif hasattr(returned, "__dlpack__"):
                array = _from_foreign(np.from_dlpack, returned)
            else:
                return _from_python(np.array(returned, dtype=object), expected)
    except Exception as error:
        raise NotAnArrayError(f"{what} that is no array of numbers ({summary(error)})") from None
    if isinstance(returned, np.ndarray) and np.any(getattr(returned, "mask", False)):
        raise NotAnArrayError("masked values")
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def _from_foreign(convert: Callable[[Any], Array], returned: Any) -> Array:
    try:
        return convert(returned)
    except Exception:
        # Tensors in bfloat16, on a device or with a gradient refuse NumPy, but still make lists.
        name = str(getattr(returned, "dtype", None)).rpartition(".")[2]
        if name not in DTYPES or not hasattr(returned, "tolist"):
            raise
        return np.array(returned.tolist(), as_dtype(name)).reshape(tuple(returned.shape))


def _from_python(items: Array, expected: DType) -> Array:
    numbers = [item.item() if hasattr(item, "item") else item for item in items.flat]
    for each in numbers:
        if not isinstance(each, int | float):
            raise TypeError(f"it holds a {type(each).__name__}")
    if is_float(expected):
        return items.astype(np.float64).astype(expected)
    least, greatest = limits(expected)
    fits = all(least <= each <= greatest and each == int(each) for each in numbers)
    return np.array(numbers, expected if fits else None).reshape(items.shape)
