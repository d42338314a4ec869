"""Findings and results in plain text."""

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ..arrays.formatting import number
from ..errors import printable
from ..judge import Kind
from ..search import Check, Finding, Result

_HEADLINES = {Kind.VALUE: "wrong value", Kind.SHAPE: "wrong shape", Kind.DTYPE: "wrong dtype"}


def describe(finding: Finding, also: Sequence[Finding] = ()) -> str:
    """One finding, standing for those in `also`, which share its cause."""
    dtypes = ", ".join(dict.fromkeys(each.dtype for each in (finding, *also)))
    what = (
        Check(finding.op, "", finding.gradient, finding.function).label if finding.op else "graph"
    )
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
        what = finding.op, finding.gradient, finding.function
        groups[what, finding.cause or id(finding), finding.declare].append(finding)
    for group in groups.values():
        first, *others = sorted(group, key=lambda finding: finding.dtype != "float32")
        yield describe(first, others)


def cell(result: Result) -> str:
    words = {"passed": "ok", "failed": "FAIL", "unsupported": "n/a"}
    share = result.undecided_share
    return words.get(result.status, result.status) + (f" {share:.0%}?" if share >= 0.005 else "")


def _remarks(result: Result) -> Iterator[tuple[str, str]]:
    for reason in result.known:
        yield "known", reason
    for reason in result.stale:
        yield "stale", f"{reason} (its witness no longer shows it; remove the entry)"
    if result.unsupported:
        yield "n/a", result.unsupported
        return
    if result.whole_only:
        yield "only", "full reductions were checked; the target takes no `axis`"
    if result.unpassed:
        names = ", ".join(f"`{name}`" for name in result.unpassed)
        yield "only", f"never passed {names}; we pass `axis` or `dim`, and `keepdims` or `keepdim`"
    if result.refused:
        yield "n/a", f"the option {', '.join(result.refused)} raises NotImplementedError"
    if result.unsigned and not result.exact + result.bounded:
        wrapper = "lambda x, axis: function(x, axis)"
        yield "call", f"it has no signature, so it got `axis=` and `keepdims=`; wrap it: {wrapper}"


def notes(results: Sequence[Result]) -> Iterator[str]:
    """What a table of passes and failures does not tell."""
    places = defaultdict(list)
    for result in results:
        for tag, remark in _remarks(result):
            places[tag, remark].append(result)
    hidden = [(tag, remark) for tag, remark in places if tag == "n/a"][6:]
    for (tag, remark), group in places.items():
        if (tag, remark) in hidden:
            continue
        labels = ", ".join(dict.fromkeys(result.check.label for result in group))
        dtypes = ", ".join(dict.fromkeys(result.check.dtype for result in group))
        line = f"{tag:<6}{labels} of {dtypes}: {remark[:160]}"
        if tag == "known":
            count = sum(result.excused.get(remark, 0) for result in group)
            line += f" (excused {count:,} {'case' if count == 1 else 'cases'})"
        yield printable(line)
    if hidden:
        yield f"n/a   and {len(hidden)} more reasons, which --json lists"


def summary(results: Sequence[Result]) -> str:
    rows = defaultdict(list)
    for result in results:
        rows[result.check.label].append(f"{result.check.dtype} {cell(result)}")
    return "\n".join(
        [*(f"{label}: {', '.join(cells)}" for label, cells in rows.items()), *notes(results)]
    )
