"""A report on the terminal: plain text when piped or under NO_COLOR."""

import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from ..arrays.dtypes import DTYPES
from ..errors import printable
from . import text
from .report import Report

_STYLES = {"passed": "green", "failed": "bold red", "known": "yellow", "unsupported": "dim"}
_LEGEND = "ok: passed  FAIL: failed  known: fails as declared  n/a: unsupported  -: not checked"


def _plain() -> bool:
    return bool(os.environ.get("NO_COLOR")) or not sys.stdout.isatty()


@contextmanager
def progress(total: int) -> Iterator[Callable[[], None]]:
    """A bar on a terminal, and a function that advances it."""
    if _plain():
        yield lambda: None
        return
    columns = "checking", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, transient=True) as bar:
        task = bar.add_task("", total=total)
        yield lambda: bar.advance(task)


def _table(report: Report) -> Table:
    by_place = {(result.check.label, result.check.dtype): result for result in report.results}
    dtypes = [dtype for dtype in DTYPES if any(dtype == each for _, each in by_place)]
    cramped = sys.stdout.isatty() and shutil.get_terminal_size().columns < 100 and len(dtypes) > 9
    headings = [re.sub("loat|(?<=u)int|nt", "", name) if cramped else name for name in dtypes]
    table = Table("", *headings, box=None, padding=(0, 1, 0, 0))
    for label in dict.fromkeys(label for label, _ in by_place):
        row = (by_place.get((label, dtype)) for dtype in dtypes)
        table.add_row(
            label, *(Text(text.cell(r), _STYLES.get(r.status, "")) if r else "-" for r in row)
        )
    return table


def show(report: Report) -> None:
    # Wide, so that no cell or command is folded; the terminal wraps what it must.
    console = Console(width=10_000, soft_wrap=True, force_terminal=False if _plain() else None)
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
