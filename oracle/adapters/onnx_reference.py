"""The built-in target `onnx.reference`."""

import onnx.defs

from ..case import Case
from ..dtypes import DTYPES
from . import onnx_model
from .protocol import Source
from .scripted import Scripted


def _specified(node: str) -> list[str]:
    (types,) = onnx.defs.get_schema(node, onnx_model.OPSET).type_constraints
    names = {dtype: onnx_model.TYPES.get(dtype, dtype) for dtype in DTYPES}
    return [dtype for dtype, name in names.items() if f"tensor({name})" in types.allowed_type_strs]


CONTRACT = onnx_model.CONTRACT.replace(
    # The evaluator runs any type, valid or not.
    dtypes={op: _specified(node) for op, node in onnx_model.NODES.items()}
    | {"all": ["bool"], "any": ["bool"]},
    accumulator={"*": "native", ("logsumexp", "float16"): "default"},  # it widens only that one
)


class OnnxReference(Scripted):
    imports, contract = ("import onnx.parser", "import onnx.reference"), CONTRACT

    def source(self, case: Case) -> Source:
        evaluator = f"onnx.reference.ReferenceEvaluator({onnx_model.model_source(case)})"
        return Source(self.imports, f"{evaluator}.run(None, {{'x': x}})[0]")


adapter = OnnxReference()
