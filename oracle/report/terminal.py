"""A report on the terminal: plain text when piped or under NO_COLOR."""

import os
import re
import shutil
import sys
import textwrap

from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..errors import printable
from . import table, text
from .report import Report

_STYLES = {"ok": "green", "FAIL": "bold red", "known": "yellow", "n/a": "dim"}
_LEGEND = "ok: passed  FAIL: failed  known: fails as declared  n/a: unsupported  -: not checked"


def is_plain() -> bool:
    return bool(os.environ.get("NO_COLOR")) or not sys.stdout.isatty()


def _table(report: Report) -> Table:
    dtypes, rows = table.grid(report.results)
    columns = shutil.get_terminal_size((120, 24)).columns
    shared = any(len(labels) > 1 for labels, _ in rows)
    cramped = (columns < 100 or shared) and len(dtypes) > 9
    headings = [re.sub("loat|(?<=u)int|nt", "", name) if cramped else name for name in dtypes]
    grid = Table("", *headings, box=None, padding=(0, 1, 0, 0))
    cells_width = sum(
        1 + max(len(h), *(len(cells[i]) for _, cells in rows)) for i, h in enumerate(headings)
    )
    for labels, cells in rows:
        names = (
            textwrap.fill(", ".join(labels), max(min(columns, 100) - cells_width - 1, 20))
            if shared
            else labels[0]
        )
        grid.add_row(
            Text(printable(names)),
            *(Text(c, _STYLES.get(c.split()[0].rstrip("?"), "")) for c in cells),
        )
    return grid


def show(report: Report) -> None:
    # Wide, so that no cell or command is folded; the terminal wraps what it must.
    console = Console(width=10_000, soft_wrap=True, force_terminal=False if is_plain() else None)
    if report.results:
        worst = max(report.results, key=lambda result: result.undecided_share)
        undecided = sum(result.undecided for result in report.results)
        place = f", at most {worst.undecided_share:.1%} ({worst.check.label} {worst.check.dtype})"
        console.print(_table(report))
        console.print(Text(f"\n{_LEGEND}", "dim"))
        console.print(
            Text(f"undecided (?): {undecided:,} outputs" + place * bool(undecided), "dim")
        )
    for note in text.notes(report.results):
        console.print(Text(note))
    for description in text.findings(report.findings):
        headline, _, body = description.partition("\n")
        console.print(Text.assemble("\n", (headline, "bold red"), "\n", body))
    closing = printable(report.closing_line())
    console.print(Text(f"\n{closing}", "bold green" if report.ok else "bold red"))
