"""The commands `check` and `replay`."""

from argparse import Namespace
from contextlib import closing
from dataclasses import replace
from functools import partial

from ..adapters import resolve, with_ops_of
from ..files.cases import load_calls
from ..isolation.workers import Task, Workers
from ..model.contract import parse_settings
from ..report import Report, gathering, terminal
from ..search import Check, Options, Request, Result, choose_seed
from .ops import named
from .output import conclude, shown_if_cut_short, writable


def check(a: Namespace) -> int:
    json_path, ops = writable(a.json), named(a.ops)
    request = with_ops_of(a.target, partial(Request.of, ops, a.dtypes, a.gradients))
    with_ops_of(a.target, partial(parse_settings, a.settings))  # a typo need not wait for imports
    options = Options(
        choose_seed(a.seed), a.effort, True, a.fail_fast, a.store, tuple(a.settings), request
    )
    load = partial(resolve, a.target, settings=a.settings, ops=ops, cwd=options.cwd)
    report = Report(a.target, options.seed, request=request)
    with shown_if_cut_short(report, json_path), Workers(load, a.jobs, a.timeout) as workers:
        report.target, checks = workers.list_checks(request)
        _run(report, workers, [Task(each) for each in checks], options)
    report.results.sort(key=lambda result: checks.index(result.check))
    return conclude(report, json_path)


def replay(a: Namespace) -> int:
    json_path, options = writable(a.json), Options(0, minimize=False)
    saved = with_ops_of(a.target, lambda: [(path, load_calls(path)) for path in a.files])
    ops = list({calls.case.op for _, calls in saved})
    load = partial(resolve, a.target, settings=a.settings, ops=ops, cwd=options.cwd)
    report = Report(a.target, request=Request(every_check=True))
    with shown_if_cut_short(report, json_path), Workers(load, 1, a.timeout) as workers:
        tasks = [
            (path, Task(check, calls))
            for path, calls in saved
            for check in workers.for_each_function(Check.of(calls.case))
        ]
        _run(report, workers, [task for _, task in tasks], options)
    for result, (path, _) in zip(report.results, tasks, strict=False):
        result.findings = [replace(finding, path=path) for finding in result.findings]
    return conclude(report, json_path)


def _run(report: Report, workers: Workers, tasks: list[Task], options: Options) -> None:
    with (
        gathering(report, options) as progress,
        terminal.progress(len(tasks)) as advance,
        closing(workers.run(tasks, options)) as events,
    ):
        for event in events:
            progress.add(event)
            if isinstance(event, Result):
                advance()
                if options.fail_fast and event.findings:
                    break
