"""The pytest plugin. It loads in every pytest run, so it imports the rest only when asked to."""

from __future__ import annotations

import os
from collections.abc import Generator
from typing import Any

import pytest

SEED = pytest.StashKey[int]()
RAN = "reduction-oracle check"  # a keyword that no file or folder puts on a report by chance
_EFFORTS = ("quick", "default", "thorough")


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("oracle", "checking reductions").addoption
    add("--oracle", action="append", metavar="TARGET", help="check a target; repeatable")
    add("--oracle-seed", type=int, metavar="N", help="repeat an earlier run")
    add("--oracle-effort", choices=_EFFORTS, help="how far to search")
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
        help="seconds after which an isolated call has hung",
    )
    add("--oracle-gradients", action="store_true", default=None, help="also check gradients")
    parser.addini("oracle", "targets to check", type="args")
    parser.addini("oracle_effort", "quick, default or thorough", default="default")
    parser.addini("oracle_isolate", "run targets in a worker process", type="bool", default=False)
    parser.addini("oracle_timeout", "seconds after which an isolated call has hung", default="60")
    parser.addini("oracle_gradients", "also check gradients", type="bool", default=False)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "oracle: a check of one op and dtype by reduction-oracle")
    seed = getattr(config, "workerinput", {}).get("oracle_seed", config.getoption("oracle_seed"))
    config.stash[SEED] = int.from_bytes(os.urandom(4)) % 10**6 if seed is None else seed
    config.pluginmanager.register(_Tally())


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
        if targets := config.getoption("oracle") or config.getini("oracle"):
            from .pytest_checks import Targets

            report.result.append(
                Targets.from_parent(collector, name="oracle", nodeid="oracle", targets=targets)
            )
    return report


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> Generator[None, object, object]:
    __tracebackhide__ = True
    if pyfuncitem.get_closest_marker("oracle") is None:
        return (yield)
    from .pytest_checks import PytestCheck

    checks = [each for each in pyfuncitem.funcargs.values() if isinstance(each, PytestCheck)]
    for check in checks:
        check.attach(pyfuncitem)
    outcome = yield
    for check in checks:
        if not check.called:  # a test that forgot to call it must not pass for that
            check()
    return outcome


class _Tally:
    """Prints the seed if any check ran, and fails a run whose checks were all unsupported."""

    def __init__(self) -> None:
        self.checks = self.unsupported = 0

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" and RAN in report.keywords:
            self.checks += 1
            self.unsupported += report.skipped and "unsupported: " in str(report.longrepr)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self.checks == self.unsupported > 0 and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any, config: pytest.Config) -> None:
        if self.checks == self.unsupported > 0:
            terminalreporter.line(
                "oracle: nothing was judged; every check was unsupported", red=True
            )
        elif self.checks:
            terminalreporter.line(f"oracle: repeat with --oracle-seed={config.stash[SEED]}")
