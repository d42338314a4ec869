"""The commands `check` and `replay`."""

from argparse import Namespace
from collections import defaultdict
from dataclasses import replace
from functools import partial

from ..adapters import resolve
from ..casefile import load_calls
from ..contract import Contract, pairs
from ..report import Report, terminal
from ..search import Check, Finding, Options, Result, choose_seed
from ..search.workers import Task, Workers
from .output import conclude, refuse_unwritable


def check(a: Namespace) -> int:
    refuse_unwritable(a.json)
    pairs(Contract().with_settings(a.settings), a.ops, a.dtypes)  # a typo need not wait for imports
    options = Options(choose_seed(a.seed), a.effort, True, a.fail_fast, a.store, tuple(a.settings))
    load = partial(resolve, a.target, settings=a.settings, ops=a.ops)
    with Workers(load, a.jobs, a.timeout) as workers:
        name, checks = workers.describe(a.ops, a.dtypes, a.gradients)
        report = Report(name, options.seed)
        _gather(report, workers, [Task(each) for each in checks], options)
    report.results.sort(key=lambda result: checks.index(result.check))
    return conclude(report, a.json)


def replay(a: Namespace) -> int:
    refuse_unwritable(a.json)
    saved = [load_calls(path) for path in a.files]
    load = partial(
        resolve, a.target, settings=a.settings, ops=list({each.case.op for each in saved})
    )
    report = Report(a.target)
    with Workers(load, 1, a.timeout) as workers:
        tasks = [Task(Check.of(calls.case), calls) for calls in saved]
        _gather(report, workers, tasks, Options(0, minimize=False))
    for result, path in zip(report.results, a.files, strict=False):
        result.findings = [replace(finding, path=path) for finding in result.findings]
    return conclude(report, a.json)


def _gather(report: Report, workers: Workers, tasks: list[Task], options: Options) -> None:
    """Fill the report. If interrupted, it holds what was found so far."""
    unfinished: dict[Check, dict[object, Finding]] = defaultdict(dict)
    try:
        with terminal.progress(len(tasks)) as advance:
            for event in workers.run(tasks, options):
                if isinstance(event, Finding):
                    unfinished[Check.of(event.case)][event.cause] = event
                    continue
                unfinished.pop(event.check, None)
                report.results.append(event)
                advance()
                if options.fail_fast and event.findings:
                    break
    except KeyboardInterrupt:
        report.results += [
            Result(c, findings=list(found.values())) for c, found in unfinished.items()
        ]
        report.finished = False
