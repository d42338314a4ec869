"""Finding the pass, and keeping its noise out of the report."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, TextIO

from ..adapters import loading
from ..adapters.protocol import Source
from ..errors import UsageError, summary
from ..report import Report
from ..search import Options, choose_seed, quietly


def check_rewrite(
    fn: Callable[[Any], Any] | str,
    *,
    seed: int | None = None,
    effort: str = "default",
    minimize: bool = True,
    fail_fast: bool = False,
    store: str | os.PathLike[str] | None = None,
) -> Report:
    """Check that an ONNX pass, `ModelProto -> ModelProto`, keeps what graphs compute.

    `fn` is the pass, or a string such as `pkg.mod:fn` or `path/to/file.py:fn`. With `store`,
    findings are saved in that folder, and what is there is tried first.
    """
    folder = None if store is None else Path(store)
    options = Options(choose_seed(seed), effort, minimize, fail_fast, folder)
    name = fn if isinstance(fn, str) else getattr(fn, "__name__", type(fn).__name__)
    report = Report(name, options.seed)
    try:
        run(fn, options, report)
    except BaseException as error:
        report.finished = False
        if report.findings:
            error.add_note(str(report))
        raise
    return report


def run(fn: Callable[[Any], Any] | str, options: Options, report: Report) -> None:
    """Fill the report. If interrupted, it holds what was found so far."""
    try:
        import_module("onnx")
    except ImportError as error:
        raise UsageError(
            f"checking a rewrite needs onnx ({summary(error)}); "
            "install reduction-oracle with its extra [onnx]"
        ) from None
    from .search import Search

    with quietly(), _silenced():
        Search(*_resolved(fn), options, report).run()


def _resolved(given: Any) -> tuple[Callable[[Any], Any], Source]:
    if isinstance(given, str):
        _, fn, source, _ = loading.load(given, Path.cwd())
    else:
        fn, source = given, loading.importable(given) or loading.UNNAMED
    if not callable(fn):
        what = given if isinstance(given, str) else f"a {type(given).__name__}"
        raise UsageError(f"{what} is not a function; name a pass as pkg.mod:fn or file.py:fn")
    return fn, source


@contextmanager
def _silenced() -> Iterator[None]:
    """Passes written in C++ write straight to the file descriptors, so those go too."""

    def flush() -> None:
        for stream in filter(None, (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__)):
            stream.flush()

    flush()
    originals = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    try:
        with redirect_stdout(_sink()), redirect_stderr(_sink()):
            for descriptor in originals:
                os.dup2(_sink().fileno(), descriptor)
            yield
    finally:
        flush()
        for descriptor, original in originals.items():
            os.dup2(original, descriptor)
            os.close(original)


@cache
def _sink() -> TextIO:
    """Never closed, since a log handler that the pass makes may keep it."""
    return open(os.open(os.devnull, os.O_WRONLY), "w", encoding="utf-8", closefd=False)
