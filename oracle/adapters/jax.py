"""The built-in target `jax`, and an adapter for your own functions of jax arrays."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import jax
import numpy as np

from ..arrays.dtypes import DType, as_dtype, is_float
from ..model.arguments import Holds
from ..model.case import Case
from ..model.contract import Contract
from ..model.operation import Op
from .protocol import Source
from .scripted import (
    Call,
    Differentiable,
    Scripted,
    ScriptedFunctions,
    on_input,
    refusals,
    square_type,
    without_out,
)
from .spelling import keywords, literal, written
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
        may_be_new = last != self._last or bool(case.arguments)
        if may_be_new and self._count() > self._held + self.MOST:
            jax.clear_caches()
            self._held = self._count()

    def _count(self) -> int:
        return len(jax.devices()[0].client.live_executables())


_programs = _Programs()


def _array(name: str, device: str | None) -> str:
    platform, _, index = (device or "").partition(":")
    where = f", jax.devices({platform!r})[{index or 0}]" if device else ""
    return f"jax.device_put({name}{where})"


def _spell(case: Case, name: str, device: str | None) -> str:
    value = case.arguments[name]
    if name in case.layouts:
        is_t = value is case.x and case.upstream is None  # a gradient is for `x` alone
        return "t" if is_t else _array(name, device)
    if name == "initial" and isinstance(value, int) and value >= 2**31:
        # jax reads a Python integer as a signed one, of 32 bits unless x64 is on.
        return f"np.{np.min_scalar_type(value)}({value})"
    return f"jnp.{value}" if name == "dtype" else literal(value)


def _as_numpy(result: str, case: Case, contract: Contract) -> str:
    # x64 only where it is needed: it also changes the types of a function's own constants. Indices
    # do not need it, since they fit in int32.
    computed = case.arguments.get("dtype") or contract.rules(case.op, case.x.dtype).result
    dtypes = [case.x.dtype, as_dtype(computed)]
    dtypes += [value.dtype for _, each, value in case.operands() if each.holds is not Holds.INDICES]
    if any(dtype.itemsize == 8 for dtype in dtypes):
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

    def narrow(self, contract: Contract) -> Contract:
        return without_out(super().narrow(contract), contract, self.ops, "jax arrays are immutable")

    def spell(self, case: Case, name: str) -> str:
        return _spell(case, name, self.device)

    def script(self, case: Case, call: Call) -> Source:
        x, upstream = _array("x", self.device), _array("upstream", self.device)
        gradient = f"jax.vjp(lambda t: {call('t')}, {x})[1]({upstream})[0]"
        result = on_input(case, call, x) if case.upstream is None else gradient
        return Source(_IMPORTS, _as_numpy(result, case, self.contract))

    def reduce(self, case: Case) -> Any:
        _programs.make_room(case)
        with refusals(partial(_is_refusal, case)):
            return super().reduce(case)


_ALL = ["initial", "where", "dtype"]

# For each op, its call as `spelling.written` takes it, and the options that it has. An op that has
# a gradient names a function.
_CALLS = {
    "sum": ("jnp.sum", _ALL),
    "sum_of_squares": ("sum_of_squares", ["where"]),
    "logsumexp": ("logsumexp", ["where"]),
    "prod": ("jnp.prod", _ALL),
    "min": ("jnp.min", _ALL),
    "max": ("jnp.max", _ALL),
    "all": ("jnp.all", _ALL),
    "any": ("jnp.any", _ALL),
    "mean": ("jnp.mean", _ALL),
    "count_nonzero": ("jnp.count_nonzero", []),
    "argmin": ("jnp.argmin", []),
    "argmax": ("jnp.argmax", []),
    "cumsum": ("jnp.cumsum", _ALL),
    "cumprod": ("jnp.cumprod", _ALL),
    # `lax` takes no negative axis.
    "cummin": ("jax.lax.cummin({x}, {case.axes[0]})", []),
    "cummax": ("jax.lax.cummax({x}, {case.axes[0]})", []),
    "logcumsumexp": ("jax.lax.cumlogsumexp({x}, {case.axes[0]})", []),
    "segment_sum": ("segments(jax.ops.segment_sum, {x}, {keywords})", []),
    "segment_prod": ("segments(jax.ops.segment_prod, {x}, {keywords})", []),
    "segment_min": ("segments(jax.ops.segment_min, {x}, {keywords})", []),
    "segment_max": ("segments(jax.ops.segment_max, {x}, {keywords})", []),
    "l1_norm": ("norm({x}, ord=1, {keywords})", []),
    "l2_norm": ("norm", []),
    "softmax": ("softmax", []),
    "log_softmax": ("jax.nn.log_softmax", []),
    "layer_norm": ("standardize", ["eps"]),
    "vecdot": ("vecdot", []),
}
for _name in ("sum", "prod", "mean", "min", "max", "argmin", "argmax", "cumsum", "cumprod"):
    _CALLS[f"nan{_name}"] = f"jnp.nan{_name}", _CALLS[_name][1]
for _name in ("var", "std", "nanvar", "nanstd"):
    _CALLS[_name] = f"jnp.{_name}", ["ddof"]

# Left to run op by op, each of these would compile many programs for a new shape.
_JIT = "@jax.jit(static_argnames=('f', 'axis', 'keepdims', 'wide', 'ord', 'num_segments'))"
_HELPERS = {
    "logsumexp": f"""{_JIT}
def logsumexp(t, **options):
    return jax.nn.logsumexp(t, **options)""",
    "sum_of_squares": f"""{_JIT}
def sum_of_squares(t, wide, **options):
    y = jnp.sum(jnp.square(t.astype(wide)), **options)
    return y.astype(t.dtype) if wide == 'float32' else y""",
    "segments": f"""{_JIT}
def segments(f, t, **options):
    return f(t, **options)""",
    "norm": f"""{_JIT}
def norm(t, **options):
    return jnp.linalg.vector_norm(t, **options)""",
    "softmax": f"""{_JIT}
def softmax(t, **options):
    return jax.nn.softmax(t, **options)""",
    "standardize": """\
def standardize(t, axis, eps):
    return jax.nn.standardize(t, axis, epsilon=eps)""",
    "vecdot": f"""{_JIT}
def vecdot(t, y, **options):
    return jnp.vecdot(t, y, **options)""",
}
_GRADIENT = f"""{_JIT}
def gradient(t, upstream, *, f, **options):
    return jax.vjp(lambda t: f(t, **options), t)[1](upstream)[0]"""


def _result_dtype(op: Op, dtype: DType) -> Any:
    usual = op.default_result(dtype)
    if is_float(usual) and not is_float(dtype):  # jax's promotion to a float
        return "float64" if dtype.itemsize == 8 else "float32"
    # Scans document that they keep the input's type, and segments are added to an array of it.
    is_scan_or_segments = not op.form.passes_keepdims
    return dtype if is_scan_or_segments and dtype.kind != "b" else usual


CONTRACT = Contract(
    result_dtype=_result_dtype,
    # These are written in the input's type. In float16, that makes `logsumexp` overflow: a fault.
    accumulator={
        ("logsumexp", "bfloat16"): "native",
        ("cumsum", "cumprod", "nancumsum", "nancumprod", "logcumsumexp"): "native",
        ("segment_sum", "segment_prod"): "native",
    },
    # So are these, step by step. Each of them overflows in float16 too.
    intermediates={
        (name, "bfloat16"): "element"
        for name in ("std", "nanstd", "l2_norm", "softmax", "log_softmax", "layer_norm")
    },
    variance={"layer_norm": "one-pass"},  # `standardize` documents this as its default
    subnormals={"*": "flush", "float16": "keep"},
    empty="raise",
    bad_axis="raise",
)


class Jax(Scripted, Differentiable, _OnDevice):
    """jax's own reductions on `device`."""

    name, imports, ops = "jax", _IMPORTS, tuple(map(Op, _CALLS))
    # These are not in `CONTRACT`, which also serves for functions with other signatures.
    contract = CONTRACT.replace(options={name: options for name, (_, options) in _CALLS.items()})
    compiles_per_shape = True

    def __init__(self, device: Any = None) -> None:
        super().__init__()
        self.device = _device_name(device)

    def source(self, case: Case) -> Source:
        x, spell = _array("x", self.device), partial(_spell, device=self.device)
        entry, _ = _CALLS[case.op.names[0]]
        name = entry.partition("(")[0]
        setup = [*_IMPORTS, *([_HELPERS[name]] if name in _HELPERS else [])]
        more = f", wide={square_type(case)!r}" if case.op is Op.SQUARE_ADD else ""
        if case.upstream is None:
            call = f"{entry}({{x}}, {{keywords}}{more})" if more else entry
            result = on_input(case, lambda t: written(call, case, t, spell), x)
        else:
            setup.append(_GRADIENT)
            upstream = _array("upstream", self.device)
            result = f"gradient({x}, {upstream}, f={entry}, {keywords(case, spell)}{more})"
        return Source(tuple(setup), _as_numpy(result, case, self.contract))

    def reduce(self, case: Case) -> Any:
        _programs.make_room(case)
        with refusals(partial(_is_refusal, case)):
            return super().reduce(case)


adapter = Jax()
