"""The built-in target `torch`, and an adapter for your own functions of tensors."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import torch

from ..arrays.dtypes import FLOATS, Array, DType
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
)
from .spelling import literal, written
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

# A tensor on another device is a copy, and so is that of an array with a negative stride.
_WRITING = """\
def writing(out, t, call):
    memory = t.as_strided([t.untyped_storage().nbytes() // out.itemsize], [1], 0)
    result = call(t)
    if t.storage_offset():  # all of the memory, so that a stray write shows
        out.base.ravel().view(out.dtype)[...] = to_numpy(memory)
    elif t.shape == out.shape:
        out[...] = to_numpy(t)
    return None if result is None else to_numpy(result)"""


def _tensor(name: str, array: Array, device: str) -> str:
    if min(array.strides, default=0) < 0:  # torch has no negative strides
        name += ".copy('K')"
    is_bfloat16 = array.dtype.name == "bfloat16"
    if is_bfloat16:  # torch does not know NumPy's, so it travels as its bits
        name += ".view(np.int16)"
    made = f"torch.from_numpy({name})" if device == "cpu" else f"to_device({name}, {device!r})"
    return f"{made}.view(torch.bfloat16)" if is_bfloat16 else made


def _spell(case: Case, name: str, device: str) -> str:
    value = case.arguments[name]
    if name not in case.layouts:
        return f"torch.{value}" if name == "dtype" else literal(value)
    if value is case.x and case.upstream is None:  # a gradient is for `x` alone
        return "t"
    return name if value is case.destination else _tensor(name, value, device)


def _script(case: Case, call: Call, device: str, helpers: tuple[str, ...] = ()) -> Source:
    conversions = [_TO_NUMPY] if device == "cpu" else [_TO_NUMPY, _TO_DEVICE]
    setup = ("import torch", *conversions, *helpers)
    x = _tensor("x", case.x, device)
    if case.upstream is not None:
        upstream = _tensor("upstream", case.upstream, device)
        # Without `strict`, a function with no backward pass would seem to have a gradient of 0.
        arguments = f"lambda t: {call('t')}, {x}, {upstream}, strict=True"
        return Source(setup, f"to_numpy(torch.autograd.functional.vjp({arguments})[1])")
    result = on_input(case, call, x)
    for name, _, value in case.operands():
        if value is case.destination:
            arguments = f"{name}, {_tensor(name, value, device)}, lambda {name}: {result}"
            return Source((*setup, _WRITING), f"writing({arguments})")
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

    def spell(self, case: Case, name: str) -> str:
        return _spell(case, name, self.device)

    def script(self, case: Case, call: Call) -> Source:
        return _script(case, call, self.device)

    def reduce(self, case: Case) -> Any:
        with refusals(partial(_is_refusal, case)):
            return super().reduce(case)


_BOTH = ["dtype", "out"]
_NUMBERS = ["uint8", "int8", "int16", "int32", "int64", *FLOATS]

# For each op, its call as `spelling.written` takes it, and the options that it has.
_CALLS = {
    "sum": ("torch.sum", _BOTH),
    "sum_of_squares": ("torch.sum({x}.to(torch.{wide}).square(), {keywords}){narrowed}", []),
    "logsumexp": ("torch.logsumexp({x}, dim={dims}, keepdim={keepdims}{options})", ["out"]),
    "prod": ("prod", ["dtype"]),
    "min": ("torch.amin", ["out"]),
    "max": ("torch.amax", ["out"]),
    "all": ("torch.all", ["out"]),
    "any": ("torch.any", ["out"]),
    "mean": ("torch.mean", _BOTH),
    "count_nonzero": ("torch.count_nonzero({x}, dim={axis})", []),
    "argmin": ("torch.argmin", ["out"]),
    "argmax": ("torch.argmax", ["out"]),
    "cumsum": ("torch.cumsum", _BOTH),
    "cumprod": ("torch.cumprod", _BOTH),
    "cummin": ("values(torch.cummin, {x}, {keywords})", ["out"]),
    "cummax": ("values(torch.cummax, {x}, {keywords})", ["out"]),
    "logcumsumexp": ("torch.logcumsumexp", ["out"]),
    "nansum": ("torch.nansum", _BOTH),
    "nanmean": ("torch.nanmean", _BOTH),
    "segment_sum": ("index_add", ["out"]),
    "segment_prod": ("scatter_reduce('prod', {identity}, {x}, {keywords})", ["out"]),
    "segment_min": ("scatter_reduce('amin', {identity}, {x}, {keywords})", ["out"]),
    "segment_max": ("scatter_reduce('amax', {identity}, {x}, {keywords})", ["out"]),
    "segment_mean": ("scatter_reduce('mean', {identity}, {x}, {keywords})", ["out"]),
    "var": ("torch.var", ["ddof"]),
    "std": ("torch.std", ["ddof"]),
    "l1_norm": ("torch.linalg.vector_norm({x}, 1, {keywords})", []),
    "l2_norm": ("torch.linalg.vector_norm", []),
    "softmax": ("torch.softmax", []),
    "log_softmax": ("torch.log_softmax", []),
    "rms_norm": ("torch.rms_norm({x}, [{case.length}], eps={eps}{options})", ["eps", "weight"]),
    "layer_norm": (
        "torch.layer_norm({x}, [{case.length}], eps={eps}{options})",
        ["eps", "weight", "bias"],
    ),
    "vecdot": ("torch.linalg.vecdot({x}, {y}, dim={axis})", []),
}
if not hasattr(torch, "rms_norm"):  # new in 2.4
    del _CALLS["rms_norm"]
_RENAMED = {"axis": "dim", "keepdims": "keepdim", "ddof": "correction"}

# The functions that those calls name and torch does not have.
_HELPERS = {
    "prod": """\
def prod(t, dim, keepdim, **options):
    if dim is None:  # this form takes no keepdim
        return torch.prod(t, **options)[(None,) * t.ndim * keepdim]
    return torch.prod(t, dim, keepdim, **options)""",
    "values": """\
def values(scan, t, dim, out=None):
    both = None if out is None else (out, t.new_empty(t.shape, dtype=torch.int64))
    return scan(t, dim, out=both)[0]""",
    "index_add": """\
def index_add(t, segment_ids, num_segments, out=None):
    zeros = t.new_zeros((num_segments, *t.shape[1:]))
    return torch.index_add(zeros, 0, segment_ids, t, out=out)""",
    "scatter_reduce": """\
def scatter_reduce(how, if_empty, t, segment_ids, num_segments, out=None):
    start = t.new_full((num_segments, *t.shape[1:]), if_empty)
    index = segment_ids.reshape(len(t), *[1] * (t.ndim - 1)).expand(t.shape)
    return torch.scatter_reduce(start, 0, index, t, how, include_self=False, out=out)""",
}


def _result_dtype(op: Op, dtype: DType) -> Any:
    if op in (Op.AND, Op.OR) and dtype.name == "uint8":
        return dtype
    if op in (Op.SEGMENT_SUM, Op.SEGMENT_PROD):  # they add to a tensor of the input's type
        return dtype
    usual = op.default_result(dtype)
    return "int64" if "overflow" in op.fields and usual.kind == "u" else usual


CONTRACT = Contract(
    result_dtype=_result_dtype,
    # These are written in the input's type, and `index_add` is documented as a loop of `+=`. In
    # float16, that makes `logsumexp` overflow: a fault.
    accumulator={("prod", "segment_sum"): "native", ("logsumexp", "bfloat16"): "native"},
    # Their source stores the exponentials, the products and the sum in the input's type. In
    # float16, that makes `log_softmax` overflow: a fault.
    intermediates={("softmax", "vecdot"): "element", ("log_softmax", "bfloat16"): "element"},
    empty="raise",
    # But for `all` and `any`, `dim=()` means every axis.
    axes={
        "*": "nonempty",
        ("all", "any"): "any",
        "prod": "single_or_all",
        ("rms_norm", "layer_norm"): "last",  # they take a trailing shape, and no axis
    },
    bad_axis="raise",
)


def _call(case: Case, device: str, t: str) -> str:
    call, _ = _CALLS[case.op.names[0]]
    wide = square_type(case).removeprefix("u")  # torch sums unsigned types in int64
    was_widened = wide == "float32" and case.x.dtype.name != wide
    return written(
        call,
        case,
        t,
        partial(_spell, device=device),
        _RENAMED,
        dims=(case.axes or 0) if case.axis is None else case.axis,
        identity=literal(case.op.identity(case.x.dtype)),
        wide=wide,
        narrowed=f".to(torch.{case.x.dtype})" if was_widened else "",
    )


class Torch(Scripted, Differentiable, _OnDevice):
    """torch's own reductions on `device`."""

    name, imports, ops = "torch", ("import torch",), tuple(map(Op, _CALLS))
    # These are not in `CONTRACT`, which also serves for functions with other signatures.
    contract = CONTRACT.replace(
        options={name: options for name, (_, options) in _CALLS.items()},
        dtypes={
            # The first two document that they take only floats, and `scatter_reduce` floors.
            ("mean", "nanmean", "segment_mean"): FLOATS,
            # They refuse the other types, except in a few calls that need no kernel.
            ("argmin", "argmax"): _NUMBERS,
            "count_nonzero": ["bool", *_NUMBERS],
        },
        keepdims={"count_nonzero": False},
    )

    def __init__(self, device: Any = "cpu") -> None:
        super().__init__()
        self.device = str(device)

    def source(self, case: Case) -> Source:
        function = _CALLS[case.op.names[0]][0].partition("(")[0]
        helpers = (_HELPERS[function],) if function in _HELPERS else ()
        return _script(case, partial(_call, case, self.device), self.device, helpers)

    def reduce(self, case: Case) -> Any:
        with refusals(partial(_is_refusal, case)):
            return super().reduce(case)


adapter = Torch()
