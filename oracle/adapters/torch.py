"""The built-in target `torch`, and an adapter for your own functions of tensors."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from ..arrays.dtypes import DType
from ..model.case import Case
from ..model.contract import Contract
from ..model.operation import Op
from .protocol import Source
from .scripted import Call, Differentiable, Scripted, ScriptedFunctions, refusals, square_type
from .versions import require

require("torch")

# torch raises these as a plain RuntimeError, so only the text tells them from other errors.
_NO_DTYPE = re.compile(
    r"\" not implemented for '\w+'"  # newer versions raise NotImplementedError themselves
    r"|Promotion for uint16, uint32, uint64 types is not supported"
    r"|operator, (with|on) (a bool tensor|two bool tensors) is not supported"
)
_NO_BACKWARD = re.compile(
    r"of the user-provided function (does not require gradients|is independent of input)"
    r"|derivative for \S+ is not implemented"
    r"|no autograd formula was registered"
    r"|Can't call numpy\(\) on Tensor that requires grad"
    r"|functions with out=\.\.\. arguments don't support automatic differentiation"
)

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


def _is_refusal(case: Case, error: Exception) -> bool:
    if type(error) is not RuntimeError:  # its subclasses include those for memory and devices
        return False
    if case.upstream is not None and _NO_BACKWARD.search(str(error)):
        return True
    return bool(_NO_DTYPE.search(str(error)))


class _OnDevice:
    device: str

    @property
    def on_accelerator(self) -> bool:
        """Whether calls run on a device that is not the CPU."""
        return self.device.partition(":")[0] != "cpu"


class TorchAdapter(ScriptedFunctions, Differentiable, _OnDevice):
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

    def reduce(self, case: Case) -> Any:
        with refusals(partial(_is_refusal, case)):
            return super().reduce(case)


def _result_dtype(op: Op, dtype: DType) -> Any:
    if op in (Op.AND, Op.OR) and dtype.name == "uint8":
        return dtype
    usual = op.default_result(dtype)
    return "int64" if "overflow" in op.fields and usual.kind == "u" else usual


CONTRACT = Contract(
    result_dtype=_result_dtype,
    # Both are written in the input's type. In float16, that makes `logsumexp` overflow: a fault.
    accumulator={"prod": "native", ("logsumexp", "bfloat16"): "native"},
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
    name = f"a{op.names[0]}" if op.selects else op.names[0]
    return f"torch.{name}({t}, {arguments})"


class Torch(Scripted, Differentiable, _OnDevice):
    """torch's own reductions on `device`."""

    name, imports, contract = "torch", ("import torch",), CONTRACT

    def __init__(self, device: Any = "cpu") -> None:
        super().__init__()
        self.device = str(device)

    def source(self, case: Case) -> Source:
        return _script(case, partial(_call, case), self.device)

    def reduce(self, case: Case) -> Any:
        with refusals(partial(_is_refusal, case)):
            return super().reduce(case)


adapter = Torch()
