"""Any namespace of the Array API standard as a target."""

from types import ModuleType
from typing import Any

from ..case import Case
from ..contract import Contract
from ..ops import Op
from .functions import FunctionAdapter, in_namespace
from .protocol import Source
from .scripted import keywords, run, square_type

CONTRACT = Contract(
    accumulator="native",  # this differs only for 16-bit floats, which the standard does not have
    empty={"min": "unspecified", "max": "unspecified"},
    bad_axis="raise",
)


def is_namespace(thing: Any) -> bool:
    """The standard's own mark, which `from numpy import *` does not bring along."""
    return isinstance(thing, ModuleType) and {"__array_api_version__", "asarray"} <= set(dir(thing))


class ArrayApiAdapter(FunctionAdapter):
    """The module's functions, found as in any other module, and called on its own arrays."""

    def __init__(self, module: ModuleType, reference: Source) -> None:
        super().__init__(in_namespace(module, module.__name__, Source((), "xp")), CONTRACT)
        self._module, self._reference = module, reference
        if Op.ADD in self.functions and Op.SQUARE_ADD not in self.functions:
            self.ops += (Op.SQUARE_ADD,)

    def _call(self, case: Case) -> str:
        if case.op in self.functions or case.op not in self.ops:
            function = self.function(case.op)
            assert function.source is not None
            return function.spelled(function.source.call, "xp.asarray(x)", case)
        wide = square_type(case)
        call = f"xp.sum(xp.square(xp.astype(xp.asarray(x), xp.{wide})), {keywords(case)})"
        return f"xp.astype({call}, xp.asarray(x).dtype)" if wide == "float32" else call

    def reduce(self, case: Case) -> Any:
        return run(Source((), self._call(case)), case, xp=self._module)

    def source(self, case: Case) -> Source:
        return Source((*self._reference.setup, f"xp = {self._reference.call}"), self._call(case))
