"""Any namespace of the Array API standard as a target."""

from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from ..arrays.dtypes import FLOATS, DType, as_dtype
from ..errors import UsageError, summary
from ..model.case import Case
from ..model.contract import Contract
from ..model.operation import Op
from .functions import FunctionAdapter, in_namespace
from .protocol import Source
from .scripted import on_input, run, square_type, without_out
from .spelling import keywords, literal

CONTRACT = Contract(
    dtypes={"mean": FLOATS},  # the standard has no mean of integers
    nan={("argmin", "argmax"): "unspecified"},  # it says what NaN does to `max`, but not to these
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


def _result_dtype(op: Op, dtype: DType, int32_kinds: set[str]) -> DType:
    """`int32_kinds` are the kinds of default type that are int32: "integral" or "indexing"."""
    usual = op.default_result(dtype)
    if op in (Op.ARGMIN, Op.ARGMAX, Op.COUNT_NONZERO):
        return np.dtype(np.int32) if "indexing" in int32_kinds else usual
    if "integral" in int32_kinds and "overflow" in op.fields and usual.kind in "iu":
        return usual if dtype.itemsize == 8 else np.dtype(f"{usual.kind}4")
    return usual


def _inspect(xp: ModuleType) -> tuple[set[str], set[str] | None]:
    """Which default types are int32, and which of the standard's types it has, if it says."""
    try:
        if hasattr(xp, "__array_namespace_info__"):  # new in the standard of 2023
            info = xp.__array_namespace_info__()
            defaults, names = info.default_dtypes(), set(info.dtypes())
        else:
            defaults, names = {"integral": getattr(xp.asarray(0), "dtype", None)}, None
        defaults = {"indexing": defaults["integral"], **defaults}
        kinds = ("integral", "indexing") if hasattr(xp, "int32") else ()
        return {kind for kind in kinds if defaults[kind] == xp.int32}, names
    except Exception as error:
        raise UsageError(f"cannot ask {xp.__name__} for its dtypes: {summary(error)}") from error


def _spell(case: Case, name: str) -> str:
    value = case.arguments[name]
    if name in case.layouts:
        return "t" if value is case.x else f"xp.asarray({name})"
    return f"xp.{value}" if name == "dtype" else literal(value)


class ArrayApiAdapter(FunctionAdapter):
    """The module's functions, found as in any other module, and called on its own arrays."""

    def __init__(self, module: ModuleType, reference: Source) -> None:
        super().__init__(in_namespace(module, module.__name__, Source((), "xp")), CONTRACT)
        self._module, self._reference = module, reference
        self._int32_kinds, self._dtypes = _inspect(module)
        if self._int32_kinds:
            result_dtype = partial(_result_dtype, int32_kinds=self._int32_kinds)
            self.contract = self.contract.replace(result_dtype=result_dtype)
        if Op.ADD in self.functions and Op.SQUARE_ADD not in self.functions:
            self.ops += (Op.SQUARE_ADD,)
            self.contract = self.contract.overlaid({"accumulator": {Op.SQUARE_ADD: "default"}})

    def narrow(self, contract: Contract) -> Contract:
        if contract.setting("dtypes", Op.MEAN) == FLOATS:  # which is no promise to have them all
            present = [name for name in FLOATS if not self._why_missing(as_dtype(name))]
            contract = contract.overlaid({"dtypes": {Op.MEAN: present}})
        why = "a namespace's arrays need not share the case's memory"
        return without_out(super().narrow(contract), contract, self.functions, why)

    def _call(self, case: Case) -> str:
        if case.op in self.functions or case.op not in self.ops:
            function = self.function(case.op)
            assert function.source is not None
            if case.op is Op.VECDOT and case.axis in range(case.x.ndim):
                case = case.replace(axis=case.axes[0] - case.x.ndim)  # the standard's only form
            spelled = partial(function.spelled, function.source.call, case=case, spell=_spell)
            return on_input(case, spelled, "xp.asarray(x)")
        wide = square_type(case)
        if case.x.dtype.kind in "biu":
            wide = _result_dtype(case.op, case.x.dtype, self._int32_kinds).name
        call = f"xp.sum(xp.square(xp.astype(xp.asarray(x), xp.{wide})), {keywords(case)})"
        return f"xp.astype({call}, xp.asarray(x).dtype)" if wide == "float32" else call

    def _why_missing(self, dtype: DType) -> str:
        """Empty if the namespace has the dtype."""
        lacking = f"{self._module.__name__} has no {dtype.name}"
        if dtype.name in _NOT_IN_THE_STANDARD:  # no namespace lists these, so try one
            try:
                self._module.asarray(np.ones(1, dtype))
            except (TypeError, ValueError) as error:
                return f"{lacking} ({summary(error)})"
        elif self._dtypes is not None and dtype.name not in self._dtypes:
            return lacking  # `asarray` might narrow it without a word
        return ""

    def reduce(self, case: Case) -> Any:
        dtypes = [case.x.dtype]
        if "dtype" in case.arguments:
            dtypes.append(as_dtype(case.arguments["dtype"]))
        for dtype in dtypes:
            if reason := self._why_missing(dtype):
                raise NotImplementedError(reason)
        try:
            return run(Source((), self._call(case)), case, xp=self._module)
        except TypeError as error:
            # The standard asks only these to take bool.
            if case.x.dtype.kind == "b" and case.op not in (Op.AND, Op.OR, Op.COUNT_NONZERO):
                raise NotImplementedError(summary(error)) from error
            raise

    def source(self, case: Case) -> Source:
        return Source((*self._reference.setup, f"xp = {self._reference.call}"), self._call(case))
