"""Findings and results in plain text."""

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ..arrays.formatting import number
from ..errors import printable
from ..judge import Kind
from ..model.contract import Setting
from ..search import Check, Finding, Result

_HEADLINES = {Kind.VALUE: "wrong value", Kind.SHAPE: "wrong shape", Kind.DTYPE: "wrong dtype"}


def _label(finding: Finding) -> str:
    return (
        Check(finding.op, "", finding.gradient, finding.function).label if finding.op else "graph"
    )


def _got(finding: Finding) -> str:
    return number(finding.actual) + (finding.where and f" at {finding.where}")


def in_one_line(finding: Finding) -> str:
    what = f"{_label(finding)} {finding.dtype}: {_HEADLINES.get(finding.kind, finding.kind)}"
    return f"{what} for {finding.case}; got {_got(finding)}, want {finding.accepted}"[:400]


def _dtypes(group: Sequence[Finding]) -> str:
    return ", ".join(dict.fromkeys(each.dtype for each in group))


def _other_ops(groups: Sequence[Sequence[Finding]]) -> Iterator[str]:
    """A line for each way in which they differ from the first."""
    alike = defaultdict(list)
    for group in groups:
        first = group[0]
        alike[_dtypes(group), f"{first.case}; got {_got(first)}"[:160]].append(_label(first))
    for (dtypes, shown), labels in alike.items():
        yield f"{', '.join(labels)} {dtypes}: {shown}"


def describe(finding: Finding, also: Sequence[Finding] = ()) -> str:
    """One finding, standing for those in `also`, which share its cause."""
    by_op = defaultdict(list)
    for each in (finding, *also):
        by_op[_label(each)].append(each)
    own, *others = by_op.values()
    declare = _for_every_op([group[0] for group in by_op.values()]) if others else finding.declare
    fields = [
        *(("after", str(case)) for case in finding.earlier),
        ("x", str(finding.case)),
        ("got", _got(finding)),
        ("want", str(finding.accepted)),
        ("from", textwrap.dedent(finding.frames)),
        ("needs", "; ".join(finding.needs)),
        ("looks", finding.looks),
        ("also", "\n".join(_other_ops(others))),
        ("allow", declare and f"if that is meant, declare {declare}"),
        ("code", finding.reproducer),
        ("known", finding.known),
        ("rerun", finding.rerun or str(finding.path or "")),
    ]
    headline = _HEADLINES.get(finding.kind, finding.kind)
    lines = [f"FAIL  {_label(finding)} {_dtypes(own)}: {headline}"]
    lines += [
        f"  {label:<7}" + text.replace("\n", "\n" + " " * 9) for label, text in fields if text
    ]
    return printable("\n".join(lines))


def _for_every_op(firsts: Sequence[Finding]) -> str:
    settings = [each.setting for each in firsts if each.setting]
    if len(settings) < len(firsts):
        return "; ".join(dict.fromkeys(each.declare for each in firsts if each.declare))
    return Setting.jointly(settings)


def cause_across_ops(finding: Finding) -> object:
    """Wrong values that nothing explains may be unrelated, so those stay with their op."""
    setting = finding.setting and (
        finding.setting.key,
        finding.setting.value,
        finding.setting.scope.dtype,
    )
    explained = finding.kind is not Kind.VALUE or finding.looks or finding.declare
    if not finding.cause:
        return id(finding)
    return finding.gradient, finding.cause, str(setting), "" if explained else _label(finding)


def findings(all_findings: Iterable[Finding]) -> Iterator[str]:
    """One description for each cause."""
    groups = defaultdict(list)
    for finding in all_findings:
        groups[cause_across_ops(finding)].append(finding)
    for group in groups.values():
        labels = list(dict.fromkeys(map(_label, group)))
        first, *others = sorted(
            group, key=lambda f: (labels.index(_label(f)), f.dtype != "float32")
        )
        yield describe(first, others)


def cell(result: Result, *, roughly: bool = False) -> str:
    """With `roughly`, only a large share of undecided outputs is shown."""
    words = {"passed": "ok", "failed": "FAIL", "unsupported": "n/a", "undecided": "?"}
    word, share = words.get(result.status, result.status), result.undecided_share
    if roughly:
        return f"{word}?" if share >= 0.1 and word != "?" else word
    return (result.status if word == "?" else word) + (f" {share:.0%}?" if share >= 0.005 else "")


def _remarks(result: Result) -> Iterator[tuple[str, str]]:
    for reason in result.known:
        yield "known", reason
    for reason in result.stale:
        yield "stale", f"{reason} (its witness no longer shows it; remove the entry)"
    if result.unsupported:
        yield "n/a", result.unsupported
        return
    if result.plan_run < 0.995 and not result.findings:
        yield "time", "the budget ended the search before the end of its plan"
    if result.too_large:
        yield "only", "no input past 2**31 elements was tried, as the target would have copied it"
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
        if len(labels) > 100 and tag in ("time", "only"):
            labels = f"{labels.count(',') + 1} ops"
        line = f"{tag:<6}{labels} of {dtypes}: {remark[:160]}"
        if tag == "time":
            line += f", after about {sum(each.plan_run for each in group) / len(group):.0%} of it"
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
