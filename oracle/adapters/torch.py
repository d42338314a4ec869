"""The built-in target `torch`, and an adapter for your own functions of tensors."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from ..case import Case
from ..contract import Contract
from ..dtypes import DType
from ..ops import TRAITS, Op, default_result
from .protocol import Source
from .scripted import Call, Differentiable, Scripted, ScriptedFunctions, square_type

_TO_NUMPY = """\
def to_numpy(t):
    if t.dtype != torch.bfloat16:
        return t.numpy(force=True)
    import ml_dtypes
    return t.view(torch.int16).numpy(force=True).view(ml_dtypes.bfloat16)"""

# `to` alone would close the gaps, and leave behind the poison that shows a stray read.
_TO_DEVICE = """\
def to_device(x, device):
    if not (x.size and isinstance(x.base, np.ndarray) and x.base.flags.c_contiguous):
        return torch.from_numpy(x).to(device)
    memory = torch.from_numpy(x.base.ravel().view(x.dtype)).to(device)
    start = (x.ctypes.data - x.base.ctypes.data) // x.itemsize
    return memory.as_strided(x.shape, [s // x.itemsize for s in x.strides], start)"""


def _script(case: Case, call: Call, device: str) -> Source:
    def tensor(array: str) -> str:
        brain = case.x.dtype.name == "bfloat16"  # torch does not know NumPy's
        array += ".view(np.int16)" * brain
        made = (
            f"torch.from_numpy({array})" if device == "cpu" else f"to_device({array}, {device!r})"
        )
        return made + ".view(torch.bfloat16)" * brain

    x = tensor("x.copy('K')" if min(case.x.strides, default=0) < 0 else "x")  # torch has none
    result = call(x)
    if case.upstream is not None:
        # Without `strict`, a function with no backward pass would seem to have a gradient of 0.
        arguments = f"lambda t: {call('t')}, {x}, {tensor('upstream')}, strict=True"
        result = f"torch.autograd.functional.vjp({arguments})[1]"
    setup = ("import torch", _TO_NUMPY, *[_TO_DEVICE] * (device != "cpu"))
    return Source(setup, f"to_numpy({result})")


class TorchAdapter(ScriptedFunctions, Differentiable):
    """Functions of tensors on `device`, by op name. `CONTRACT` holds torch's own conventions."""

    def __init__(
        self,
        functions: Mapping[Any, Callable[..., Any]],
        *,
        device: Any = "cpu",
        contract: Contract | None = None,
        compiles_per_shape: bool = False,
    ) -> None:
        super().__init__(functions, contract)
        self.device, self.compiles_per_shape = str(device), compiles_per_shape

    def script(self, case: Case, call: Call) -> Source:
        return _script(case, call, self.device)


def _result_dtype(op: Op, dtype: DType) -> Any:
    if TRAITS[op].family == "logic" and dtype.name == "uint8":
        return dtype
    usual = default_result(op, dtype)
    return "int64" if TRAITS[op].family == "arithmetic" and usual.kind == "u" else usual


CONTRACT = Contract(
    result_dtype=_result_dtype,
    # A 16-bit sum is in float32 within a thread, but each thread's part is rounded to 16 bits.
    accumulator={"sum": "native", "prod": "native", "logsumexp": "native"},
    empty="raise",
    # But for `all` and `any`, `dim=()` means every axis.
    axes={"*": "nonempty", "all": "any", "any": "any", "prod": "single_or_all"},
    bad_axis="raise",
)


def _call(case: Case, t: str) -> str:
    op, dim = case.op, case.axis
    if dim is None and op is Op.MUL:  # this form takes no keepdim
        return f"torch.prod({t})" + "[None]" * (case.x.ndim * case.keepdims)
    if dim is None and op is Op.LOG_ADD:
        dim = case.axes or 0
    arguments = f"dim={dim}, keepdim={case.keepdims}"
    if op is Op.SQUARE_ADD:
        wide = square_type(case).removeprefix("u")
        back = f".to(torch.{case.x.dtype})" * (wide == "float32" != case.x.dtype.name)
        return f"torch.sum({t}.to(torch.{wide}).square(), {arguments}){back}"
    name = (*TRAITS[op].first, TRAITS[op].usual)[0]
    return f"torch.{name}({t}, {arguments})"


class Torch(Scripted, Differentiable):
    """torch's own reductions on `device`."""

    name, imports, contract = "torch", ("import torch",), CONTRACT

    def __init__(self, device: Any = "cpu") -> None:
        super().__init__()
        self.device = str(device)

    def source(self, case: Case) -> Source:
        return _script(case, partial(_call, case), self.device)


adapter = Torch()
