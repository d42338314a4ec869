"""How every command ends."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import UsageError
from ..files.documents import write_atomically
from ..report import Report, Standing, terminal


def writable(path: Path | None) -> Path | None:
    """The path in full, which a target cannot move. An earlier report is left as it is."""
    if path is None:
        return None
    existed = os.path.lexists(path)
    try:
        path.open("a").close()
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
    if not existed:
        path.unlink()
    return path.absolute()


@contextmanager
def shown_if_cut_short(report: Report, json_path: Path | None) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        report.finished = False
        if report.results or isinstance(error, KeyboardInterrupt):
            _publish(report, json_path)
        raise


def conclude(report: Report, json_path: Path | None) -> int:
    """Write and show the report, and return the exit status."""
    _publish(report, json_path)
    standing, reason = report.conclusion
    if standing is Standing.INCOMPLETE:
        raise UsageError(reason)
    return 0 if standing is Standing.PASSED else 1


def _publish(report: Report, json_path: Path | None) -> None:
    """A failure to write one form of the report does not cost the other."""
    try:
        if json_path is not None:
            write_json(json_path, report.to_json())
    finally:
        terminal.show(report)
        sys.stdout.flush()


def write_json(path: Path, content: object) -> None:
    text = json.dumps(content, indent=2) + "\n"
    try:
        if path.is_symlink() or (path.exists() and not path.is_file()):  # such as /dev/stdout
            path.write_text(text, "utf-8")
        else:
            write_atomically(path, text.encode())
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
