"""Findings and results in plain text."""

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ..errors import printable
from ..judge import Kind
from ..search import Finding, Result
from ..wording import number

_HEADLINES = {Kind.VALUE: "wrong value", Kind.SHAPE: "wrong shape", Kind.DTYPE: "wrong dtype"}


def describe(finding: Finding, also: Sequence[Finding] = ()) -> str:
    """One finding, standing for those in `also`, which share its cause."""
    dtypes = ", ".join(dict.fromkeys(each.dtype for each in (finding, *also)))
    what = f"{finding.op or 'graph'}{' gradient' * finding.gradient}"
    fields = [
        *(("after", str(case)) for case in finding.earlier),
        ("x", str(finding.case)),
        ("got", number(finding.actual) + (finding.where and f" at {finding.where}")),
        ("want", str(finding.accepted)),
        ("from", textwrap.dedent(finding.frames)),
        ("needs", "; ".join(finding.needs)),
        ("looks", finding.looks),
        ("allow", finding.declare and f"if that is meant, declare {finding.declare}"),
        ("code", finding.reproducer),
        ("rerun", finding.rerun or str(finding.path or "")),
    ]
    lines = [f"FAIL  {what} {dtypes}: {_HEADLINES.get(finding.kind, finding.kind)}"]
    lines += [
        f"  {label:<7}" + text.replace("\n", "\n" + " " * 9) for label, text in fields if text
    ]
    return printable("\n".join(lines))


def findings(all_findings: Iterable[Finding]) -> Iterator[str]:
    """One description for each cause."""
    groups = defaultdict(list)
    for finding in all_findings:
        groups[finding.op, finding.gradient, finding.cause or id(finding)].append(finding)
    for group in groups.values():
        first, *others = sorted(group, key=lambda finding: finding.dtype != "float32")
        yield describe(first, others)


def cell(result: Result) -> str:
    words = {"passed": "ok", "failed": "FAIL", "unsupported": "n/a"}
    share = result.undecided_share
    return words.get(result.status, result.status) + (f" {share:.0%}?" if share >= 0.005 else "")


def notes(results: Sequence[Result]) -> Iterator[str]:
    """The reasons behind cells that are neither passed nor failed."""
    where = defaultdict[tuple[str, str], dict[str, list[str]]](lambda: defaultdict(list))
    for result in results:
        said = [("known", reason) for reason in result.known]
        said += [
            ("stale", f"{reason} (its witness passes; remove the entry)") for reason in result.stale
        ]
        said += [("n/a", result.unsupported)] * bool(result.unsupported)
        if result.whole_only and not result.unsupported:
            said.append(("only", "full reductions were checked; the target takes no `axis`"))
        for note in said:
            where[note][result.check.label].append(result.check.dtype)
    refusals = [note for note in where if note[0] == "n/a"]
    for note, places in where.items():
        if note not in refusals[6:]:
            dtypes = dict.fromkeys(dtype for each in places.values() for dtype in each)
            yield printable(
                f"{note[0]:<6}{', '.join(places)} of {', '.join(dtypes)}: {note[1][:160]}"
            )
    if refusals[6:]:
        yield f"n/a   and {len(refusals) - 6} more reasons, which --json lists"


def summary(results: Sequence[Result]) -> str:
    rows = defaultdict(list)
    for result in results:
        rows[result.check.label].append(f"{result.check.dtype} {cell(result)}")
    return "\n".join(
        [*(f"{label}: {', '.join(cells)}" for label, cells in rows.items()), *notes(results)]
    )
