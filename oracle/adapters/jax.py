"""The built-in target `jax`, and an adapter for your own functions of jax arrays."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import jax

from ..model.case import Case
from ..model.contract import Contract
from ..model.operation import Op
from .protocol import Source
from .scripted import (
    Call,
    Differentiable,
    Scripted,
    ScriptedFunctions,
    refusals,
    square_type,
)
from .spelling import keywords
from .versions import require

require("jax")

_IMPORTS = ("import jax", "import jax.numpy as jnp")

# jax raises these as a plain TypeError or ValueError, so only the text tells them from others.
_NO_DTYPE = re.compile(r"does not accept dtype")
_NO_BACKWARD = re.compile(
    r"Reverse-mode differentiation does not work for"
    r"|does not support reverse-mode autodiff"
    r"|callbacks do not support JVP"
    r"|The FFI call to \S+ cannot be differentiated"
)


class _Programs:
    """jax keeps megabytes for each program that it has compiled, without limit."""

    MOST = 40

    def __init__(self) -> None:
        self._last: tuple[Any, ...] = ()
        self._held = 0  # by the user, so that clearing does not free them

    def make_room(self, case: Case) -> None:
        last, self._last = self._last, (case.op, case.x.dtype, case.x.shape, case.axis)
        if last != self._last and self._count() > self._held + self.MOST:
            jax.clear_caches()
            self._held = self._count()

    def _count(self) -> int:
        return len(jax.devices()[0].client.live_executables())


_programs = _Programs()


def _arrays(device: str | None) -> tuple[str, str]:
    platform, _, index = (device or "").partition(":")
    where = f", jax.devices({platform!r})[{index or 0}]" if device else ""
    return f"jax.device_put(x{where})", f"jax.device_put(upstream{where})"


def _finished(result: str, case: Case, contract: Contract) -> str:
    # Only where it is needed: x64 also changes the types of a function's own constants.
    if 8 in (case.x.itemsize, contract.rules(case.op, case.x.dtype).result.itemsize):
        result = f"jax.enable_x64(True)(lambda: {result})()"
    return f"np.asarray({result})"


def _is_refusal(case: Case, error: Exception) -> bool:
    if isinstance(error, TypeError) and _NO_DTYPE.search(str(error)):
        return True
    if case.upstream is None:
        return False
    if isinstance(error, jax.errors.TracerArrayConversionError):  # the function goes through NumPy
        return True
    return isinstance(error, ValueError) and bool(_NO_BACKWARD.search(str(error)))


def _device_name(device: Any) -> str | None:
    if device is None or isinstance(device, str):
        return device
    # A device's own text, such as TFRT_CPU_0, need not name its platform.
    return f"{device.platform}:{jax.devices(device.platform).index(device)}"


class _OnDevice:
    device: str | None

    @property
    def on_accelerator(self) -> bool:
        """Whether calls run on a device that is not the CPU."""
        platform = self.device.partition(":")[0] if self.device else jax.default_backend()
        return bool(platform != "cpu")


class JaxAdapter(ScriptedFunctions, Differentiable, _OnDevice):
    """Functions of jax arrays on `device`, by op name. `CONTRACT` holds jax's own conventions."""

    def __init__(
        self,
        functions: Mapping[Any, Callable[..., Any]],
        *,
        device: Any = None,
        contract: Contract | None = None,
        compiles_per_shape: bool = True,
    ) -> None:
        super().__init__(functions, contract)
        self.device, self.compiles_per_shape = _device_name(device), compiles_per_shape

    def script(self, case: Case, call: Call) -> Source:
        x, upstream = _arrays(self.device)
        gradient = f"jax.vjp(lambda t: {call('t')}, {x})[1]({upstream})[0]"
        result = call(x) if case.upstream is None else gradient
        return Source(_IMPORTS, _finished(result, case, self.contract))

    def reduce(self, case: Case) -> Any:
        _programs.make_room(case)
        with refusals(partial(_is_refusal, case)):
            return super().reduce(case)


CONTRACT = Contract(
    # It is written in the input's type. In float16, that makes it overflow: a fault.
    accumulator={("logsumexp", "bfloat16"): "native"},
    subnormals={"*": "flush", "float16": "keep"},
    empty="raise",
    bad_axis="raise",
)

# Left to run op by op, each of these would compile many programs for a new shape.
_JIT = "@jax.jit(static_argnames=('f', 'axis', 'keepdims', 'wide'))"
_COMPOSED = {
    Op.LOG_ADD: f"""{_JIT}
def logsumexp(t, **options):
    return jax.nn.logsumexp(t, **options)""",
    Op.SQUARE_ADD: f"""{_JIT}
def sum_of_squares(t, wide, **options):
    y = jnp.sum(jnp.square(t.astype(wide)), **options)
    return y.astype(t.dtype) if wide == 'float32' else y""",
}
_GRADIENT = f"""{_JIT}
def gradient(t, upstream, *, f, **options):
    return jax.vjp(lambda t: f(t, **options), t)[1](upstream)[0]"""


class Jax(Scripted, Differentiable, _OnDevice):
    """jax's own reductions on `device`."""

    name, imports, contract = "jax", _IMPORTS, CONTRACT
    compiles_per_shape = True

    def __init__(self, device: Any = None) -> None:
        super().__init__()
        self.device = _device_name(device)

    def source(self, case: Case) -> Source:
        x, upstream = _arrays(self.device)
        f, setup, options = case.op.names[0], [*_IMPORTS], keywords(case)
        if case.op in _COMPOSED:
            setup.append(_COMPOSED[case.op])
        else:
            f = f"jnp.{f}"
        if case.op is Op.SQUARE_ADD:
            options += f", wide={square_type(case)!r}"
        result = f"{f}({x}, {options})"
        if case.upstream is not None:
            setup.append(_GRADIENT)
            result = f"gradient({x}, {upstream}, f={f}, {options})"
        return Source(tuple(setup), _finished(result, case, self.contract))

    def reduce(self, case: Case) -> Any:
        _programs.make_room(case)
        return super().reduce(case)


adapter = Jax()
