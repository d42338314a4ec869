"""Whether a run passed. Every interface asks here."""

import enum
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..search import Request, Result

_JUDGED = ("passed", "known", "failed")


class Standing(enum.Enum):
    PASSED = enum.auto()
    FAILED = enum.auto()
    INCOMPLETE = enum.auto()  # nothing was seen to be wrong, but something was not judged


class Conclusion(NamedTuple):
    standing: Standing
    reason: str = ""  # why it is incomplete


def conclude(results: Sequence[Result], request: Request, finished: bool = True) -> Conclusion:
    """A run passes only if all that was asked for was judged, and nothing that it saw was wrong."""
    if any(result.findings for result in results):
        return Conclusion(Standing.FAILED)
    reason = next(_gaps(results, request), "") if finished else "the run was cut short"
    return Conclusion(Standing.INCOMPLETE, reason) if reason else Conclusion(Standing.PASSED)


def _gaps(results: Sequence[Result], request: Request) -> Iterator[str]:
    groups = [("", list(results))]
    groups += [(f" for {op}", [r for r in results if r.check.op == op]) for op in request.ops]
    groups += [(f" for {d}", [r for r in results if r.check.dtype == d]) for d in request.dtypes]
    if request.gradients:
        groups.append((" for gradients", [result for result in results if result.check.gradient]))
    groups += [
        (f" for {result.check.label} of {result.check.dtype}", [result])
        for result in results
        if request.every_check or result.status == "undecided"
    ]
    for result in results:
        if result.cut_off:  # which may have been a hang
            what = f"{result.check.label} of {result.check.dtype}"
            yield f"the budget ran out during a call in {what}; raise it, or lower the timeout"
    for name, group in groups:
        if not any(result.status in _JUDGED for result in group):
            yield f"nothing was judged{name}: {_why(group)}"


def _why(results: Sequence[Result]) -> str:
    if not results:
        return "there is no such case to run"
    if any(result.plan_run < 1 and not result.cases for result in results):
        return "the budget ran out before its first call; raise it, or check fewer ops and dtypes"
    if any(result.excused for result in results):
        return "`Known` entries excused every case that had an output to decide"
    return results[0].unsupported or "every output was undecided"
