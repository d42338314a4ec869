"""Arrays as the bytes of a safetensors file, and back."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from ..arrays.dtypes import DTYPES, Array, as_dtype

# By safetensors' own names, such as U8, I32, BF16 and BOOL.
_NAMES = {
    name.replace("uint", "u").replace("int", "i").replace("float", "f").upper(): name
    for name in DTYPES
}


def encode(arrays: Mapping[str, Array]) -> bytes:
    # The library ignores strides.
    return safetensors.numpy.save({name: np.asarray(x, order="C") for name, x in arrays.items()})


def decode(content: bytes) -> dict[str, Array]:
    """The tensors of a file, by name. A `ValueError` says what is wrong."""
    try:
        # `safetensors.numpy.load` lacks bfloat16.
        tensors = safetensors.deserialize(content)  # type: ignore[no-untyped-call]
    except safetensors.SafetensorError as error:
        raise ValueError(
            f"is truncated or is not a safetensors file ({len(content):,} bytes; {error})"
        ) from None
    return {name: _array(tensor) for name, tensor in tensors}


def _array(tensor: Mapping[str, Any]) -> Array:
    if tensor["dtype"] not in _NAMES:
        raise ValueError(f"holds the type {tensor['dtype']}, which no reduction has")
    dtype = as_dtype(_NAMES[tensor["dtype"]])
    bits = np.frombuffer(tensor["data"], f"<u{dtype.itemsize}")
    return bits.astype(f"=u{dtype.itemsize}", copy=False).view(dtype).reshape(tensor["shape"])
