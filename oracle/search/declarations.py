"""The contract setting under which a failure is no fault."""

from collections.abc import Iterator
from typing import Any

from ..case import Case
from ..judge import Failure, Kind
from ..ops import Op
from .lab import Lab

_LEEWAY = [
    ("result_dtype", "same"),
    ("empty", "either"),
    ("empty", "unspecified"),
    ("overflow", "unspecified"),
    ("nan", "unspecified"),
]


def declaration(op: Op, key: str, value: Any) -> str:
    return f"Contract({key}={{{str(op)!r}: {value!r}}}), or --contract {op}.{key}={value}"


def declaration_for(case: Case, failure: Failure, needs: set[str], lab: Lab) -> str:
    """A setting that accepts the call, or else one that takes it out of scope."""
    terms = lab.terms
    judged = failure.kind in (Kind.VALUE, Kind.DTYPE, Kind.RAISED, Kind.DID_NOT_RAISE)
    for key, value in _LEEWAY if judged else ():
        if not lab.run(case, terms.replace(**{key: value})).verdict.failure:
            return declaration(case.op, key, value)
    for key, value in _restrictions(case, failure, needs, lab):
        if not terms.replace(**{key: value}).allows(case):
            return declaration(case.op, key, value)
    return ""


def _restrictions(
    case: Case, failure: Failure, needs: set[str], lab: Lab
) -> Iterator[tuple[str, Any]]:
    """Settings that bear on what the failure needs, the mildest first."""
    if "layout" in needs:
        yield from (("layouts", "aligned"), ("layouts", "contiguous"))
    if "no axes" in needs:
        yield "axes", "nonempty"
    if "range" in needs:
        yield "bad_axis", "unspecified"
    # A wrong answer for some form of axis is a fault; a refusal may be meant.
    if failure.kind is not Kind.RAISED or needs - {"keepdims", "spelling", "rank", "no axes"}:
        return
    if "keepdims" in needs:
        yield "keepdims", False
    if case.axis is None:
        vector = case.replace(x=case.x.ravel())
        if lab.fails(vector) and lab.passes(vector.replace(axis=0)):
            yield "axes", "single"
    elif needs & {"spelling", "rank", "no axes"} or case.axis == ():
        yield from (("axes", value) for value in ("single_or_all", "last", "all"))
