"""The commands `check` and `replay`."""

import contextlib
from argparse import Namespace
from dataclasses import replace
from functools import partial
from pathlib import Path

from .. import project
from ..adapters import resolve, with_ops_of
from ..errors import UsageError, printable
from ..files.cases import load_calls
from ..isolation.workers import Task, Workers
from ..model.contract import parse_settings
from ..report import Report, gathering, live
from ..search import Budget, Check, Options, Request, Result, accepted, choose_seed
from .ops import named
from .output import Destinations, conclude, shown_if_cut_short


def check(a: Namespace) -> int:
    own, files = project.find(Path.cwd()), Destinations.of(a)
    if not (a.target or own.targets):
        raise UsageError("name a TARGET, or list targets under [tool.oracle] in pyproject.toml")
    targets = [a.target] if a.target else own.targets
    whole = Budget.of(a.budget or own.budget, a.started)
    options = Options(
        choose_seed(a.seed),
        a.effort or own.effort or "default",
        fail_fast=a.fail_fast,
        store=a.store,
        settings=tuple(a.settings),
        accepted=own.accepted,
        accepting=a.accept,
    )
    reports = []
    for done, target in enumerate(targets):
        spec = target if a.target else own.located(target)
        options = replace(options, budget=whole and whole.part(len(targets) - done))
        reports.append(Report(spec, options.seed))
        with shown_if_cut_short(reports, files):
            _check_one(reports[-1], a, own, options)
        if a.fail_fast and reports[-1].findings:
            break
    return conclude(reports, files)


def _check_one(report: Report, a: Namespace, own: project.Project, options: Options) -> None:
    spec, ops = report.target, named(a.ops)
    report.request = with_ops_of(spec, partial(Request.of, ops, a.dtypes, a.gradients))
    with_ops_of(spec, partial(parse_settings, a.settings))  # a typo need not wait for imports
    options = replace(options, request=report.request)
    load = partial(resolve, spec, settings=a.settings, ops=ops, cwd=options.cwd, project=own)
    with Workers(load, a.jobs, a.timeout) as workers:
        report.target, checks = workers.list_checks(report.request)
        try:
            _run(report, workers, [Task(each) for each in checks], options)
        finally:
            report.results.sort(key=lambda r: checks.index(r.check) if r.check in checks else 0)
            if records := [record for result in report.results for record in result.accepted]:
                accepted.append(own.accepted, records)
                count = f"{len(records)} {'fault' if len(records) == 1 else 'faults'}"
                print(
                    printable(f"recorded {count} in {own.accepted}; add reasons, and commit it\n")
                )


def replay(a: Namespace) -> int:
    files, options = Destinations.of(a), Options(0, minimize=False)
    saved = with_ops_of(a.target, lambda: [(path, load_calls(path)) for path in a.files])
    ops, own = list({calls.case.op for _, calls in saved}), project.find(options.cwd)
    load = partial(resolve, a.target, settings=a.settings, ops=ops, cwd=options.cwd, project=own)
    report = Report(a.target, request=Request(every_check=True))
    with shown_if_cut_short([report], files), Workers(load, 1, a.timeout) as workers:
        tasks = [
            (path, Task(check, calls))
            for path, calls in saved
            for check in workers.for_each_function(Check.of(calls.case))
        ]
        _run(report, workers, [task for _, task in tasks], options)
    for result, (path, _) in zip(report.results, tasks, strict=False):
        result.findings = [replace(finding, path=path) for finding in result.findings]
    return conclude([report], files)


def _run(report: Report, workers: Workers, tasks: list[Task], options: Options) -> None:
    with (
        gathering(report, options) as progress,
        live.progress(len(tasks)) as show,
        contextlib.closing(workers.run(tasks, options)) as events,
    ):
        for event in events:
            progress.add(event)
            show(event, isinstance(event, Result))
            if isinstance(event, Result) and options.fail_fast and event.findings:
                break
