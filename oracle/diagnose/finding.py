"""A fault, as it is reported."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..arrays.formatting import subscript
from ..judge import Failure, Kind
from ..judge.failures import BatchesDiffer, Crashed, Raised, RunsDiffer, WrongValue
from ..model.case import Case
from ..model.contract import Setting
from ..model.operation import Op


@dataclass(frozen=True, kw_only=True)
class Finding:
    """A failing case, what came out, what should have, and what experiments showed."""

    op: Op | None  # None only for a graph with no reduction in it
    dtype: str
    kind: Kind
    case: Any  # a `Case`; for a graph rewrite, the graph and its input
    actual: Any
    accepted: Any
    where: str = ""  # the subscript of the wrong value, where there are several
    gradient: bool = False
    function: str = ""  # which one, where a module has several for the op
    needs: tuple[str, ...] = ()
    looks: str = ""
    declare: str = ""  # a contract setting under which this is no fault
    setting: Setting | None = None  # the same, as data
    cause: tuple[str, ...] = ()  # equal for findings that differ only in dtype
    earlier: tuple[Case, ...] = ()
    frames: str = ""
    reproducer: str = ""
    known: str = ""  # a `Known` entry for it, to paste
    path: Path | None = None
    rerun: str = ""

    @property
    def diagnosis(self) -> str:
        parts = (("needs", "; ".join(self.needs)), ("looks", self.looks), ("declare", self.declare))
        return "; ".join(f"{label} {text}" for label, text in parts if text)

    @classmethod
    def of(cls, case: Case, failure: Failure, **more: Any) -> "Finding":
        shape = case.output_shape if case.upstream is None else case.x.shape
        where = ""
        at_one_place = isinstance(failure, WrongValue | RunsDiffer | BatchesDiffer)
        if at_one_place and math.prod(shape) > 1 and (index := vars(failure)["index"]) is not None:
            where = subscript(index, shape)
        more.setdefault("frames", failure.frames if isinstance(failure, Raised | Crashed) else "")
        return cls(
            op=case.op,
            dtype=case.x.dtype.name,
            kind=failure.kind,
            case=case,
            actual=failure.got,
            accepted=failure.want,
            where=where,
            gradient=case.upstream is not None,
            **more,
        )
