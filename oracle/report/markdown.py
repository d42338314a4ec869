"""A report for the summary page of a CI run. Whatever a user or a target wrote stays text."""

import re
from collections.abc import Sequence

from ..errors import printable
from . import table, text
from .report import Report

_MOST_FINDINGS = 50  # pages have a size limit


def _inline(words: str) -> str:
    """Each mark is written as an entity, so that none can start a link, a tag or a mention."""
    return re.sub(
        r"[^\w ,%?=]|_", lambda mark: f"&#{ord(mark[0])};", " ".join(printable(words).split())
    )


def _block(lines: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", lines)), default=0))
    return f"{fence}text\n{printable(lines)}\n{fence}"


def _cells(cells: Sequence[str]) -> str:
    return "| " + " | ".join(cells) + " |"


def _label(words: str) -> str:
    return words if re.fullmatch(r"[A-Za-z0-9]+([_ ,]+[A-Za-z0-9]+)*", words) else _inline(words)


def page(report: Report) -> str:
    parts = [
        f"## reduction-oracle: {'passed' if report.ok else 'failed'}",
        _block(report.closing_line()),
    ]
    if report.results:
        dtypes, rows = table.grid(report.results)
        lines = [_cells(["op", *dtypes]), _cells(["---"] * (1 + len(dtypes)))]
        for labels, cells in rows:
            marked = (f"**{cell}**" if cell.startswith("FAIL") else cell for cell in cells)
            lines.append(_cells([_label(", ".join(labels)), *marked]))
        parts.append("\n".join(lines))
    if notes := "\n".join(text.notes(report.results)):
        parts.append(_block(notes))
    findings = list(text.findings(report.findings))
    parts += map(_block, findings[:_MOST_FINDINGS])
    if findings[_MOST_FINDINGS:]:
        parts.append(f"The log has {len(findings) - _MOST_FINDINGS} more.")
    return "\n\n".join(parts) + "\n"
