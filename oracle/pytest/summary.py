"""The end of a pytest run: the notes and the conclusion that every other interface gives."""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from ..report import Standing, conclude, text
from ..search import Check, Request, Result


class Summary(NamedTuple):
    notes: list[str]
    gaps: list[str]  # why the run does not pass, though none of its tests failed


def encode(group: str, name: str, request: Request, expected: int, result: Result) -> str:
    """`group` tells apart two targets of the same `name`. Each has `expected` checks in all."""
    fields = vars(result) | {"findings": bool(result.findings), "accepted": []}
    return json.dumps([group, name, request, expected, fields])


def summarize(outcomes: Iterable[str]) -> Summary:
    runs = defaultdict(list)
    for outcome in outcomes:
        group, name, (ops, dtypes, *flags), expected, fields = json.loads(outcome)
        request = Request(tuple(ops), tuple(dtypes), *flags)
        runs[group, name, request, expected].append(fields)
    summary = Summary([], [])
    for (_, name, request, expected), run in runs.items():
        results = [_result(fields) for fields in run]
        summary.notes.extend(f"{name}: {note}" for note in text.notes(results))
        if any(fields["findings"] for fields in run):
            continue
        # What `-k` or `--lf` left out was not asked for this time.
        standing, reason = conclude(results, request if len(run) >= expected else Request())
        if standing is Standing.INCOMPLETE:
            summary.gaps.append(f"{reason} ({name})")
    return summary


def _result(fields: dict[str, Any]) -> Result:
    """Its op is just a name: under xdist, this process has not met a test's own formulas."""
    counts = {name: value for name, value in fields.items() if name not in ("check", "findings")}
    return Result(Check(*fields["check"]), **counts)
