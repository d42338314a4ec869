"""How every command ends."""

import json
import os
import sys
from pathlib import Path

from ..errors import UsageError
from ..report import Report, terminal


def refuse_unwritable(path: Path | None) -> None:
    """Find out before the run, and leave an earlier report as it is."""
    if path is None:
        return
    existed = os.path.lexists(path)
    try:
        path.open("a").close()
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
    if not existed:
        path.unlink()


def conclude(report: Report, json_path: Path | None) -> int:
    """Write and show the report, and return the exit status."""
    if json_path is not None:
        json_path.write_text(json.dumps(report.to_json(), indent=2) + "\n")
    terminal.show(report)
    if not report.finished:
        return 130
    if not report.judged:
        reasons = [result.unsupported for result in report.results if result.unsupported]
        sys.stdout.flush()
        raise UsageError("nothing was judged" + "".join(f": {reason}" for reason in reasons[:1]))
    return 0 if report.ok else 1
