"""The built-in target `onnxruntime`."""

from typing import Any

from onnxruntime.capi import onnxruntime_pybind11_state as errors

from ..model.case import Case
from . import onnx_model
from .protocol import Source
from .scripted import Scripted, refusals
from .versions import require

require("onnxruntime")

CONTRACT = onnx_model.CONTRACT.replace(
    # To list a dtype is to promise it, and the mean of bfloat16 has no kernel.
    dtypes={("all", "any"): ["bool"], "mean": ["float16", "float32", "float64"]},
    nan="unspecified",  # the specification is silent, and the result depends on the position
    overflow="unspecified",  # the specification is silent, and it saturates on purpose
)

# A pool of threads takes 70 times as long to start as the rest of a small call.
_RUN = """\
def run(model, feeds):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    providers = ['CPUExecutionProvider']
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers)
    return session.run(None, feeds)[0]"""


def _is_refusal(error: Exception) -> bool:
    too_new = isinstance(error, errors.Fail) and "official support for domain" in str(error)
    cannot_feed = isinstance(error, RuntimeError) and "converted to MLDataType" in str(error)
    return too_new or cannot_feed or isinstance(error, errors.NotImplemented)


class OnnxRuntime(Scripted):
    imports, contract = ("import onnx.parser", "import onnxruntime"), CONTRACT
    ops = tuple(onnx_model.NODES)

    def source(self, case: Case) -> Source:
        call = f"run({onnx_model.model_source(case)}, {onnx_model.feeds_source(case)})"
        return Source((*self.imports, _RUN), call)

    def reduce(self, case: Case) -> Any:
        onnx_model.refuse_unspecified(case)
        with refusals(_is_refusal):
            return super().reduce(case)


adapter = OnnxRuntime()
