"""An adapter for the C kernel beside this file, which it builds with gcc.

python -m oracle check c_kernel.py
python -m oracle check c_kernel.py:reads_past_end
"""

import ctypes
import subprocess
import tempfile
from functools import cached_property
from pathlib import Path

import numpy as np

import oracle

SOURCE = Path(__file__).resolve().with_suffix(".c")


class CKernel:
    # What the kernel takes. No other case is generated, and refusing one of these is a finding.
    contract = oracle.Contract(
        ops=["sum", "max"], dtypes=["float32"], axes="last", keepdims=False, layouts="contiguous"
    )

    def __init__(self, *flags: str) -> None:
        self.flags = flags

    @cached_property
    def kernels(self) -> dict:
        with tempfile.TemporaryDirectory() as folder:
            built = f"{folder}/c_kernel.so"
            gcc = ["gcc", "-O2", "-shared", "-fPIC", *self.flags, SOURCE, "-o", built]
            subprocess.run(gcc, check=True)
            library = ctypes.CDLL(built)
        kernels = {oracle.Op.ADD: library.sum_rows, oracle.Op.MAX: library.max_rows}
        for kernel in kernels.values():
            kernel.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t, ctypes.c_void_p
        return kernels

    def reduce(self, case: oracle.Case) -> np.ndarray:
        y = np.full(case.output_shape, np.nan, np.float32)  # an output left unwritten shows
        # Pass the case's own memory: a copy would leave behind the poison that lies around it.
        x = case.x.ctypes.data
        if code := self.kernels[case.op](x, case.outputs, case.length, y.ctypes.data):
            raise RuntimeError(f"the kernel returned error {code}")
        return y


adapter = CKernel()
reads_past_end = CKernel("-DREAD_PAST_END")
drops_nan = CKernel("-DDROP_NAN")
segfaults = CKernel("-DNULL_SCRATCH")
