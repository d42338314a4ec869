"""A row softmax and an RMS norm in Triton, each with a faulty twin.

python -m oracle check triton_kernels.py:right --budget 60
python -m oracle check triton_kernels.py:faulty --budget 60
"""

import os

import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
if DEVICE == "cpu":
    os.environ["TRITON_INTERPRET"] = "1"  # Triton reads this as it is imported

import triton  # noqa: E402
import triton.language as tl  # noqa: E402

import oracle  # noqa: E402
from oracle.adapters.torch import TorchAdapter  # noqa: E402


@triton.jit
def softmax_kernel(x_ptr, y_ptr, width, BLOCK: tl.constexpr, FAULTY: tl.constexpr):
    start = tl.multiple_of(tl.program_id(0).to(tl.int64) * width, 8)
    columns = tl.arange(0, BLOCK)
    inside = columns < width
    padding = 0.0 if FAULTY else -float("inf")  # the fault: exp(0) counts in the sum
    x = tl.load(x_ptr + start + columns, mask=inside, other=padding).to(tl.float32)
    weights = tl.exp(x - tl.max(x, 0))
    tl.store(y_ptr + start + columns, weights / tl.sum(weights, 0), mask=inside)


@triton.jit
def rms_norm_kernel(x_ptr, w_ptr, y_ptr, width, eps, BLOCK: tl.constexpr, FAULTY: tl.constexpr):
    start = tl.multiple_of(tl.program_id(0).to(tl.int64) * width, 8)
    columns = tl.arange(0, BLOCK)
    inside = columns < width
    narrow = tl.load(x_ptr + start + columns, mask=inside, other=0.0)
    weight = tl.load(w_ptr + columns, mask=inside, other=0.0).to(tl.float32)
    x = narrow.to(tl.float32)
    squares = (narrow * narrow).to(tl.float32) if FAULTY else x * x  # the fault: widened too late
    rms = tl.sqrt(tl.sum(squares, 0) / width + eps)
    tl.store(y_ptr + start + columns, x / rms * weight, mask=inside)


def softmax(x, faulty=False):
    rows, width = x.shape
    y = torch.empty_like(x)
    softmax_kernel[(rows,)](x, y, width, triton.next_power_of_2(width), faulty)
    return y


def rms_norm(x, weight, eps, faulty=False):
    rows, width = x.shape
    y = torch.empty_like(x)
    rms_norm_kernel[(rows,)](x, weight, y, width, eps, triton.next_power_of_2(width), faulty)
    return y


# What the kernels take. No other case is generated.
CONTRACT = oracle.Contract(
    dtypes=["float16", "float32"],
    ranks=[2],
    axes="last",
    layouts="contiguous",  # they take no strides
    lengths=range(8, 4097, 8),  # a row starts at a multiple of 8, and fits in one block
)


def target(faulty):
    kernels = {
        "softmax": lambda x: softmax(x, faulty),
        "rms_norm": lambda x, weight, eps: rms_norm(x, weight, eps, faulty),
    }
    # The interpreter compiles nothing, so there a new shape costs no more than an old one.
    return TorchAdapter(
        kernels, device=DEVICE, contract=CONTRACT, compiles_per_shape=DEVICE != "cpu"
    )


right = target(faulty=False)
faulty = target(faulty=True)
