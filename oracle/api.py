"""The Python interface: check a target, and replay case files."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from numpy.typing import DTypeLike

from .adapters import Target, resolve, with_ops_of
from .files.cases import load_calls
from .model.contract import Contract
from .model.operation import OpLike
from .report import Report, gathering
from .search import (
    Budget,
    Check,
    Known,
    Observer,
    Options,
    Request,
    Session,
    checks_for,
    choose_seed,
)
from .search.checks import for_each_function


def wants_gradients(asked: bool | None, target: Target) -> bool:
    """An adapter passed as an object is checked in full; a named target, only on request."""
    return target.spec is None and hasattr(target.adapter, "gradient") if asked is None else asked


def check(
    target: Any,
    *,
    ops: Iterable[OpLike] | OpLike | None = None,
    dtypes: Iterable[DTypeLike] | DTypeLike | None = None,
    contract: Contract | Mapping[str, Any] | None = None,
    known: Iterable[Known | str | os.PathLike[str]] = (),
    seed: int | None = None,
    effort: str = "default",
    minimize: bool = True,
    fail_fast: bool = False,
    gradients: bool | None = None,
    store: str | os.PathLike[str] | None = None,
    budget: float | None = None,
) -> Report:
    """Check a target's reductions, in this process.

    `target` is an adapter, a module, a mapping of op names to functions, or a string that names
    one. With `store`, findings are saved in that folder, and what is there is replayed first.
    `known` may name files of accepted faults. `budget` is in seconds, for the whole run.
    """
    folder = None if store is None else Path(store)
    options = Options(
        choose_seed(seed), effort, minimize, fail_fast, folder, budget=Budget.of(budget)
    )
    resolved = resolve(target, contract, known, ops=ops)
    request = Request.of(resolved.asked, dtypes, gradients)
    options = replace(options, request=request)
    report = Report(resolved.name, options.seed, request=request)
    with gathering(report, options) as progress:
        checks = checks_for(resolved, request, wants_gradients(gradients, resolved))
        for done, each in enumerate(checks):
            if options.budget:
                options = replace(options, share=options.budget.share(len(checks) - done))
            progress.add(Session(resolved, each, options, Observer(progress.add)).run())
            if fail_fast and report.findings:
                break
    return report


def replay(
    target: Any,
    *paths: str | os.PathLike[str],
    contract: Contract | Mapping[str, Any] | None = None,
    known: Iterable[Known] = (),
) -> Report:
    """Run saved case files on a target, exactly as they are, in this process."""
    ops = with_ops_of(target, lambda: {load_calls(path).case.op for path in paths})
    resolved = resolve(target, contract, known, ops=ops)
    saved = [load_calls(path) for path in paths]  # with the ops as the target now defines them
    options = Options(0, minimize=False)
    report = Report(resolved.name, request=Request(every_check=True))
    with gathering(report, options) as progress:
        for calls in saved:
            for each in for_each_function(Check.of(calls.case), resolved):
                progress.add(Session(resolved, each, options, Observer(progress.add)).replay(calls))
    return report
