"""How every command ends."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from ..errors import UsageError
from ..files.documents import write_atomically
from ..report import Report, Standing, markdown, terminal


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


class Destinations(NamedTuple):
    """The files that a report goes to, beside the terminal."""

    json: Path | None
    markdown: Path | None

    @classmethod
    def of(cls, arguments: Namespace) -> "Destinations":
        return cls(writable(arguments.json), writable(arguments.markdown))


@contextmanager
def shown_if_cut_short(reports: Sequence[Report], files: Destinations) -> Iterator[None]:
    """The last of the reports is the one under way."""
    try:
        yield
    except BaseException as error:
        reports[-1].finished = False
        if any(each.results for each in reports) or isinstance(error, KeyboardInterrupt):
            _publish(reports, files)
        raise


def conclude(reports: Sequence[Report], files: Destinations) -> int:
    """Write and show the reports, one for each target, and return the exit status."""
    _publish(reports, files)
    conclusions = [report.conclusion for report in reports]
    if any(standing is Standing.FAILED for standing, _ in conclusions):
        return 1
    for standing, reason in conclusions:
        if standing is Standing.INCOMPLETE:
            raise UsageError(reason)
    return 0


def _publish(reports: Sequence[Report], files: Destinations) -> None:
    """A failure to write one form of the report does not cost the others."""
    with ExitStack() as later:
        later.callback(sys.stdout.flush)
        for report in reversed(reports):
            later.callback(terminal.show, report)
        if files.markdown is not None:
            later.callback(_write, files.markdown, "\n".join(map(markdown.page, reports)))
        if files.json is not None:
            each = [report.to_json() for report in reports]
            write_json(files.json, each if each[1:] else each[0])


def write_json(path: Path, content: object) -> None:
    _write(path, json.dumps(content, indent=2) + "\n")


def _write(path: Path, text: str) -> None:
    try:
        if path.is_symlink() or (path.exists() and not path.is_file()):  # such as /dev/stdout
            path.write_text(text, "utf-8")
        else:
            write_atomically(path, text.encode())
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
