"""What a program left for one case, and the verdict on it."""

import os
from pathlib import Path

from ..case import Case
from ..judge import Failure, Kind, Verdict, judge, judge_raise
from ..terms import Terms
from . import tensors
from .entry import Entry


def has_output(entry: Entry, folder: Path) -> bool:
    return os.path.lexists(f"{folder}/{entry.output}")


def has_error(entry: Entry, folder: Path) -> bool:
    return os.path.lexists(f"{folder}/{entry.error}")


def refusal(entry: Entry, folder: Path) -> str:
    """The program's reason for turning a case down, on one line."""
    try:
        text = (folder / entry.error).read_text("utf-8-sig", "replace")
    except OSError as error:
        text = str(error.strerror)
    return " ".join(text.split())[:400] or "refused, with no reason given"


def verdict_on(
    entry: Entry, case: Case, terms: Terms, folder: Path, confirm: bool = False
) -> Verdict:
    path = folder / entry.output
    if has_error(entry, folder):
        if has_output(entry, folder):
            both = f"both {path} and {folder / entry.error}"
            return _failed(Kind.UNREADABLE_OUTPUT, both, "only one: empty the outputs before a run")
        return judge_raise(case, refusal(entry, folder), "", terms)
    want = f"one tensor, {entry.output_dtype}{list(entry.output_shape)}"
    try:
        output = tensors.decode(path.read_bytes())
    except FileNotFoundError:
        want += f"; or a refusal in {folder / entry.error}"
        return _failed(Kind.MISSING_OUTPUT, f"no file {path}", want)
    except OSError as error:
        return _failed(Kind.UNREADABLE_OUTPUT, f"{path}: {error.strerror}", want)
    except ValueError as error:
        return _failed(Kind.UNREADABLE_OUTPUT, f"{path} {error}", want)
    return judge(case, output, terms, confirm)


def _failed(kind: Kind, got: str, want: str) -> Verdict:
    return Verdict(failure=Failure(kind, got, want))
