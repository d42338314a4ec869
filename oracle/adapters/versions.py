"""The oldest version of each library that its adapter works with."""

import re
from importlib import import_module

from ..errors import UsageError

# The extras in pyproject.toml repeat these, and a test compares the two. The package's metadata is
# no substitute: a checkout has none, and that of an editable install goes stale.
OLDEST = {
    "torch": "2.3",  # NumPy 2, and the unsigned types beyond uint8
    "jax": "0.8.1",  # `jax.enable_x64`, and `jax.jit` as a decorator with arguments
    "onnx": "1.15",  # opset 20
    "onnxruntime": "1.19",  # NumPy 2
    "dask": "2024.1",  # the oldest that was tried with NumPy 2
    "scipy": "1.13",  # NumPy 2
    "bottleneck": "1.4",  # NumPy 2
    "numbagg": "0.10",  # a loop for each dtype, with NumPy's result types
}


def _release(version: str) -> tuple[int, ...] | None:
    """The leading numbers, so that a nightly or local build counts as its release."""
    numbers = re.match(r"\d+(\.\d+)+", version)
    return tuple(map(int, numbers[0].split("."))) if numbers else None


def require(library: str) -> None:
    """Import a library, and refuse one that is too old. A build with no version number passes."""
    # Ask the module, since its distribution may have another name, such as onnxruntime-gpu.
    version = str(getattr(import_module(library), "__version__", ""))
    installed, oldest = _release(version), _release(OLDEST[library])
    if installed and oldest and installed < oldest:
        raise UsageError(
            f"{library} {version} is too old: reduction-oracle needs {OLDEST[library]} or newer"
        )
