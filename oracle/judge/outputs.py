"""Making an array of whatever an implementation returned."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from ..arrays.axes import Shape
from ..arrays.dtypes import Array, DType, is_float, is_masked, limits, native_order, to_numpy

_ARRAY_PROTOCOLS = ("__array__", "__array_interface__", "__dlpack__")


class NotAnArray(NamedTuple):
    """Stands for a result that is no array of numbers."""

    description: str


def as_output(returned: Any, dtype: DType, shape: Shape) -> Array | NotAnArray:
    """An array with the dtype it came with. Python numbers have none, and get the expected one.

    A lazy result is computed here, so any error that this raises is the implementation's.
    """
    if type(returned) in (np.ndarray, dtype.type) and returned.dtype == dtype:
        return np.asarray(returned)
    if isinstance(returned, NotAnArray):
        return returned
    if returned is None:
        return NotAnArray("None")
    if is_masked(returned):
        return NotAnArray("masked values")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if any(hasattr(returned, name) for name in _ARRAY_PROTOCOLS):
            array = to_numpy(returned)
            return native_order(array) if array.shape == shape else array
        return _from_python(returned, dtype, shape)


def _from_python(returned: Any, dtype: DType, shape: Shape) -> Array | NotAnArray:
    items = np.array(returned, dtype=object)
    # A list cannot show the lengths of the axes after an empty one.
    if not items.size and items.shape == shape[: items.ndim]:
        return np.empty(shape, dtype)
    numbers = [item.item() if getattr(item, "shape", None) == () else item for item in items.flat]
    for each in numbers:
        if not isinstance(each, int | float):
            held = type(each).__name__
            return NotAnArray(
                f"a {type(returned).__name__} that is no array of numbers (it holds a {held})"
            )
    if is_float(dtype):
        return items.astype(np.float64).astype(dtype)
    least, greatest = limits(dtype)
    if all(least <= each <= greatest and each == int(each) for each in numbers):
        return np.array(numbers, dtype).reshape(items.shape)
    # Beside a larger integer, NumPy would turn the others into floats.
    whole = all(isinstance(each, int) for each in numbers)
    return np.array(numbers, object if whole else None).reshape(items.shape)
