"""Any namespace of the Array API standard as a target."""

from types import ModuleType
from typing import Any

import numpy as np

from ..arrays.dtypes import DType
from ..errors import UsageError, summary
from ..model.case import Case
from ..model.contract import Contract
from ..model.operation import Op
from .functions import FunctionAdapter, in_namespace
from .protocol import Source
from .scripted import run, square_type
from .spelling import keywords

CONTRACT = Contract(
    accumulator="native",  # this differs only for 16-bit floats, which the standard does not have
    overflow="unspecified",
    subnormals="flush",
    empty={"min": "unspecified", "max": "unspecified"},
    bad_axis="raise",
)
"""For a namespace whose default integer type is int64."""

_NOT_IN_THE_STANDARD = ("float16", "bfloat16")


def is_namespace(thing: Any) -> bool:
    """The standard's own mark, which `from numpy import *` does not bring along."""
    return isinstance(thing, ModuleType) and {"__array_api_version__", "asarray"} <= set(dir(thing))


def _widened_to_32_bits(op: Op, dtype: DType) -> DType:
    """The result type where the default integer type is int32."""
    usual = op.default_result(dtype)
    if "overflow" in op.fields and usual.kind in "iu" and dtype.itemsize < 8:
        return np.dtype(np.uint32 if usual.kind == "u" else np.int32)
    return usual


def _inspect(xp: ModuleType) -> tuple[Any, set[str] | None]:
    """The default integer type, and the names of the standard's types that it has, if it says."""
    try:
        if not hasattr(xp, "__array_namespace_info__"):  # new in the standard of 2023
            return getattr(xp.asarray(0), "dtype", None), None
        info = xp.__array_namespace_info__()
        return info.default_dtypes()["integral"], set(info.dtypes())
    except Exception as error:
        raise UsageError(f"cannot ask {xp.__name__} for its dtypes: {summary(error)}") from error


class ArrayApiAdapter(FunctionAdapter):
    """The module's functions, found as in any other module, and called on its own arrays."""

    def __init__(self, module: ModuleType, reference: Source) -> None:
        super().__init__(in_namespace(module, module.__name__, Source((), "xp")), CONTRACT)
        self._module, self._reference = module, reference
        integer, self._dtypes = _inspect(module)
        self._has_32_bit_sums = hasattr(module, "int32") and bool(integer == module.int32)
        if self._has_32_bit_sums:
            self.contract = self.contract.replace(result_dtype=_widened_to_32_bits)
        if Op.ADD in self.functions and Op.SQUARE_ADD not in self.functions:
            self.ops += (Op.SQUARE_ADD,)
            self.contract = self.contract.overlaid({"accumulator": {Op.SQUARE_ADD: "default"}})

    def _call(self, case: Case) -> str:
        if case.op in self.functions or case.op not in self.ops:
            function = self.function(case.op)
            assert function.source is not None
            return function.spelled(function.source.call, "xp.asarray(x)", case)
        wide = square_type(case)
        if self._has_32_bit_sums and case.x.dtype.kind in "biu":
            wide = _widened_to_32_bits(case.op, case.x.dtype).name
        call = f"xp.sum(xp.square(xp.astype(xp.asarray(x), xp.{wide})), {keywords(case)})"
        return f"xp.astype({call}, xp.asarray(x).dtype)" if wide == "float32" else call

    def _refuse_a_missing_dtype(self, dtype: DType) -> None:
        lacking = f"{self._module.__name__} has no {dtype.name}"
        if dtype.name in _NOT_IN_THE_STANDARD:  # no namespace lists these, so try one
            try:
                self._module.asarray(np.ones(1, dtype))
            except (TypeError, ValueError) as error:
                raise NotImplementedError(f"{lacking} ({summary(error)})") from error
        elif self._dtypes is not None and dtype.name not in self._dtypes:
            raise NotImplementedError(lacking)  # `asarray` might narrow it without a word

    def reduce(self, case: Case) -> Any:
        self._refuse_a_missing_dtype(case.x.dtype)
        try:
            return run(Source((), self._call(case)), case, xp=self._module)
        except TypeError as error:
            # The standard asks only `all` and `any` to take bool.
            if case.x.dtype.kind == "b" and case.op not in (Op.AND, Op.OR):
                raise NotImplementedError(summary(error)) from error
            raise

    def source(self, case: Case) -> Source:
        return Source((*self._reference.setup, f"xp = {self._reference.call}"), self._call(case))
