"""The built-in target `onnx.reference`."""

from typing import Any

from ..model.case import Case
from . import onnx_model
from .protocol import Source
from .scripted import Scripted

CONTRACT = onnx_model.CONTRACT.replace(
    dtypes={op: onnx_model.specified(op) for op in onnx_model.NODES},
    # It asks NumPy for the input's type, but widens these on purpose.
    accumulator={
        "*": "native",
        ("prod", "logcumsumexp", "l2_norm", "log_softmax"): "default",
        ("rms_norm", "layer_norm"): "float32",
        ("logsumexp", "float16"): "default",
    },
    # As specified, it rounds to the input's type before it scales and shifts.
    intermediates={("rms_norm", "layer_norm"): "element"},
)


class OnnxReference(Scripted):
    imports, contract = ("import onnx.parser", "import onnx.reference"), CONTRACT
    ops = tuple(onnx_model.NODES)

    def source(self, case: Case) -> Source:
        evaluator = f"onnx.reference.ReferenceEvaluator({onnx_model.model_source(case)})"
        return Source(self.imports, f"{evaluator}.run(None, {onnx_model.feeds_source(case)})[0]")

    def reduce(self, case: Case) -> Any:
        onnx_model.refuse_unspecified(case)  # the evaluator runs any type, valid or not
        return super().reduce(case)


adapter = OnnxReference()
