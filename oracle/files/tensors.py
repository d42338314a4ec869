"""One array as the bytes of a safetensors file, and back."""

import numpy as np
import safetensors
import safetensors.numpy

from ..arrays.dtypes import DTYPES, Array, as_dtype

_NAMES = {
    name.replace("uint", "u").replace("int", "i").replace("float", "f").upper(): name
    for name in DTYPES
}


def encode(x: Array) -> bytes:
    return safetensors.numpy.save({"x": np.asarray(x, order="C")})  # the library ignores strides


def decode(content: bytes) -> Array:
    """The only tensor of a file, whatever its name. A `ValueError` says what is wrong."""
    try:
        # `safetensors.numpy.load` lacks bfloat16.
        tensors = safetensors.deserialize(content)  # type: ignore[no-untyped-call]
    except safetensors.SafetensorError as error:
        raise ValueError(
            f"is truncated or is not a safetensors file ({len(content):,} bytes; {error})"
        ) from None
    if len(tensors) != 1:
        raise ValueError(f"holds {len(tensors)} tensors, not one")
    tensor = tensors[0][1]
    if tensor["dtype"] not in _NAMES:
        raise ValueError(f"holds the type {tensor['dtype']}, which no reduction has")
    dtype = as_dtype(_NAMES[tensor["dtype"]])
    bits = np.frombuffer(tensor["data"], f"<u{dtype.itemsize}")
    return bits.astype(f"=u{dtype.itemsize}", copy=False).view(dtype).reshape(tensor["shape"])
