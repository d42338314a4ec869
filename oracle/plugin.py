"""The pytest plugin. It loads in every pytest run, so it imports the rest only when asked to."""

from __future__ import annotations

import os
from collections.abc import Generator
from typing import Any

import pytest

from . import project
from .errors import UsageError

SEED = pytest.StashKey[int]()
OUTCOMES = pytest.StashKey[list[str]]()  # of an item's checks, as JSON, which xdist can send
PROJECT = pytest.StashKey[project.Project]()


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("oracle", "checking reductions").addoption
    add("--oracle", action="append", metavar="TARGET", help="check a target; repeatable")
    add("--oracle-seed", type=int, metavar="N", help="repeat an earlier run")
    add("--oracle-effort", choices=project.EFFORTS, help="how far to search")
    add(
        "--oracle-isolate",
        action="store_true",
        default=None,
        help="run targets in a worker process, to survive crashes and hangs",
    )
    add(
        "--oracle-timeout",
        type=float,
        metavar="S",
        help="seconds after which a call has hung; implies --oracle-isolate",
    )
    add("--oracle-budget", type=float, metavar="S", help="seconds for all checks together")
    add("--oracle-gradients", action="store_true", default=None, help="also check gradients")
    parser.addini("oracle", "targets to check", type="args")
    parser.addini("oracle_effort", "quick, default or thorough", default=None)
    parser.addini("oracle_isolate", "run targets in a worker process", type="bool", default=False)
    # Before 9.2, pytest's own TOML table takes a number or a string for an option, but not both.
    seconds: Any = float | str if pytest.version_tuple >= (9, 2) else "float"
    parser.addini("oracle_timeout", "seconds after which a call has hung", seconds, default=None)
    parser.addini("oracle_budget", "seconds for all checks together", seconds, default=None)
    parser.addini("oracle_gradients", "also check gradients", type="bool", default=False)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "oracle: a check of one op and dtype by reduction-oracle")
    seed = getattr(config, "workerinput", {}).get("oracle_seed", config.getoption("oracle_seed"))
    config.stash[SEED] = int.from_bytes(os.urandom(4)) % 10**6 if seed is None else seed
    config.pluginmanager.register(_Summary())
    try:
        config.stash[PROJECT] = project.find(config.rootpath)
    except UsageError as error:
        raise pytest.UsageError(str(error)) from None


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    """Under xdist, every worker takes the controller's seed."""
    node.workerinput["oracle_seed"] = node.config.stash[SEED]


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(
    collector: pytest.Collector,
) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    report = yield
    if isinstance(collector, pytest.Session):
        config = collector.config
        own = config.stash[PROJECT]
        targets = config.getoption("oracle") or config.getini("oracle")
        if targets := targets or [own.located(each) for each in own.targets]:
            from .pytest.checks import Targets

            how = {"name": "oracle", "nodeid": "oracle", "targets": targets, "project": own}
            report.result.append(Targets.from_parent(collector, **how))
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    __tracebackhide__ = True
    if item.get_closest_marker("oracle") is None:
        return (yield)
    from .pytest.checks import PytestRun, checks_of

    run = PytestRun(item, item.config.stash[SEED], item.config.stash[PROJECT], [])
    item.stash[OUTCOMES] = run.outcomes
    for check in checks_of(item):
        check.attach(run)
    yield
    for check in checks_of(item):
        if not check.called:  # a test that forgot to call it must not pass for that
            check()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, Any, Any]:
    report = yield
    if call.when == "call" and OUTCOMES in item.stash:
        report.oracle_outcomes = item.stash[OUTCOMES]
    return report


class _Summary:
    """Shows the notes and the seed if any check ran, and fails a run that left one unjudged."""

    def __init__(self) -> None:
        self._outcomes: list[str] = []
        self._notes: list[str] = []
        self._gaps: list[str] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._outcomes += getattr(report, "oracle_outcomes", [])

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._outcomes and not hasattr(session.config, "workerinput"):
            from .pytest.summary import summarize

            self._notes, self._gaps = summarize(self._outcomes)
        if self._gaps and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any, config: pytest.Config) -> None:
        for note in self._notes:
            terminalreporter.line(f"oracle: {note}")
        for gap in self._gaps:
            terminalreporter.line(f"oracle: {gap}", red=True)
        if self._outcomes:
            terminalreporter.line(f"oracle: repeat with --oracle-seed={config.stash[SEED]}")
