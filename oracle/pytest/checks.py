"""Checks as pytest tests: the decorator, and the items behind `pytest --oracle`."""

import inspect
import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import pytest
from numpy.typing import DTypeLike

from ..adapters import Target, resolve
from ..api import wants_gradients
from ..errors import UsageError, printable
from ..isolation.workers import Task, Workers
from ..model.contract import Contract, as_list
from ..model.operation import OpLike
from ..project import Project, find
from ..report import Report, Standing, gathering, text
from ..search import (
    Budget,
    Check,
    Known,
    Observer,
    Options,
    Request,
    Result,
    Session,
    checks_for,
    choose_seed,
)
from .allowance import Allowance
from .summary import encode

Test = TypeVar("Test", bound=Callable[..., Any])


class StaleKnownWarning(UserWarning):
    """The witness of a `Known` entry passes, so the entry can go."""


def _setting(config: pytest.Config, name: str) -> Any:
    given = config.getoption(name)
    return config.getini(name) if given is None else given


def _seconds(config: pytest.Config | None, name: str) -> float | None:
    given = None if config is None else _setting(config, name)
    if given is None:
        return None
    with suppress(ValueError):
        if not isinstance(given, bool) and 0 < float(given) < math.inf:
            return float(given)
    raise UsageError(f"{name} must be a positive number of seconds, not {given!r}")


class _Subject:
    """One target, shared by its checks: loaded here, or in a worker that they all use."""

    def __init__(
        self, load: Callable[[], Target], request: Request, isolate: bool | None = None
    ) -> None:
        self.request = request
        self.name = ""
        self.checks: list[Check] = []
        self.allowance: Allowance | None = None  # from the decorator's `budget`
        self._load, self._isolate = load, isolate
        self._workers: Workers | None = None

    @cached_property
    def target(self) -> Target:
        return self._load()

    def workers(self, config: pytest.Config | None) -> Workers | None:
        timeout = _seconds(config, "oracle_timeout")  # only a worker can be timed out
        asked = config is not None and (_setting(config, "oracle_isolate") or timeout)
        isolate = asked if self._isolate is None else self._isolate
        if isolate and self._workers is None:
            self._workers = Workers(self._load, 1, timeout or 60)
            if config is not None:
                config.add_cleanup(self._workers.close)
        return self._workers

    def run(self, check: Check, options: Options, config: pytest.Config | None) -> Report:
        report, workers = Report(self.name, options.seed), self.workers(config)
        with gathering(report, options) as progress:
            if workers is None:
                progress.add(Session(self.target, check, options, Observer(progress.add)).run())
                return report
            try:
                for event in workers.run([Task(check)], options):
                    progress.add(event)
            finally:
                if config is None:  # nobody would close it later
                    workers.close()
        return report


class PytestRun(NamedTuple):
    """The test that is about to call a check, the run's seed, and a list for what comes of it."""

    item: pytest.Item
    seed: int
    project: Project
    outcomes: list[str]


class PytestCheck:
    """The check of one op and dtype. Call it to run it."""

    def __init__(
        self, subject: _Subject, check: Check, seed: int | None = None, effort: str | None = None
    ) -> None:
        self.op, self.dtype, self.gradient, function = check
        parts = subject.name, self.op, self.dtype, function, "gradient" if self.gradient else ""
        self.id = "-".join(filter(None, parts))
        self.called = False
        self._run: PytestRun | None = None
        self._subject, self._check, self._seed, self._effort = subject, check, seed, effort

    def __repr__(self) -> str:
        return f"<check {self.id}>"

    def attach(self, run: PytestRun) -> None:
        self._run, self.called = run, False

    def _options(self) -> Options:
        """The command line outranks the decorator, which outranks the ini file."""
        request = self._subject.request
        if self._run is None:
            return Options(choose_seed(self._seed), self._effort or "default", request=request)
        config = self._run.item.config
        pinned = self._seed is not None and config.getoption("oracle_seed") is None
        seed = choose_seed(self._seed if pinned else self._run.seed)
        effort = config.getoption("oracle_effort") or self._effort or config.getini("oracle_effort")
        effort = effort or self._run.project.effort or "default"
        cwd, store = config.invocation_params.dir, config.rootpath / ".oracle"
        store = store.relative_to(cwd) if store.is_relative_to(cwd) else store
        return Options(
            seed, effort, store=store, request=request, cwd=cwd, accepted=self._run.project.accepted
        )

    def _allowance(self) -> Allowance | None:
        run, own = self._run, self._subject.allowance
        if run is None or (own and run.item.config.getoption("oracle_budget") is None):
            return own
        seconds = _seconds(run.item.config, "oracle_budget") or run.project.budget
        return Allowance.of_session(run.item.session, seconds) if seconds else None

    def __call__(self) -> Result:
        __tracebackhide__ = True
        self.called = True
        run, subject = self._run, self._subject
        config = run.item.config if run else None
        try:
            options, allowance = self._options(), self._allowance()
            turn = allowance.turn(config) if allowance else nullcontext((None, None))
            with turn as (budget, share):
                options = replace(options, budget=budget, share=share)
                report = subject.run(self._check, options, config)
        except UsageError as error:
            message = "\n\n".join([str(error), *getattr(error, "__notes__", [])])
            raise pytest.fail.Exception(printable(message), pytrace=False) from None
        (result,) = report.results
        if run:
            # The tests of one function, or of one `--oracle` target, pass or fail together.
            group = "" if isinstance(run.item, _Item) else run.item.nodeid.partition("[")[0]
            expected = len(subject.checks)
            run.outcomes.append(encode(group, subject.name, subject.request, expected, result))
        for reason in result.stale:
            message = f"{self.id}: the witness passes, so remove Known({reason!r})"
            warnings.warn(message, StaleKnownWarning, stacklevel=2)
        standing, reason = report.conclusion
        if standing is Standing.FAILED:
            seed = f"found with --oracle-seed={options.seed}"
            parts = [*text.findings(result.findings), *text.notes([result]), seed]
            pytest.fail("\n\n".join(parts), pytrace=False)
        if result.unsupported:  # the end of the run decides whether that leaves a gap
            pytest.skip(f"unsupported: {printable(result.unsupported)}")
        if standing is Standing.INCOMPLETE:
            pytest.fail(printable(reason), pytrace=False)
        if result.known:
            pytest.xfail(printable("; ".join(result.known)))
        return result


def parametrize_with_checks(
    target: Any,
    *,
    ops: Iterable[OpLike] | OpLike | None = None,
    dtypes: Iterable[DTypeLike] | DTypeLike | None = None,
    contract: Contract | Mapping[str, Any] | None = None,
    known: Iterable[Known] = (),
    seed: int | None = None,
    effort: str | None = None,
    gradients: bool | None = None,
    isolate: bool | None = None,
    budget: float | None = None,
) -> Callable[[Test], Test]:
    """Make one test for each op and dtype. The test takes `check`, and calls it."""
    __tracebackhide__ = True
    try:
        asked = None if ops is None else as_list(ops)
        project = None if isinstance(contract, Contract) else find(Path.cwd())
        load = partial(
            resolve, target, contract, as_list(known), ops=asked, cwd=Path.cwd(), project=project
        )
        subject = _Subject(load, Request(), isolate)
        resolved = subject.target
        request = subject.request = Request.of(resolved.asked, dtypes, gradients)
        subject.name = resolved.name
        subject.checks = checks_for(resolved, request, wants_gradients(gradients, resolved))
        if whole := Budget.of(budget):
            subject.allowance = Allowance(whole.seconds, len(subject.checks))
    except UsageError as error:
        raise error.with_traceback(None) from None
    made = [PytestCheck(subject, check, seed, effort) for check in subject.checks]
    parameters = [pytest.param(each, id=each.id, marks=pytest.mark.oracle) for each in made]

    def decorate(test: Test) -> Test:
        if "check" not in inspect.signature(test).parameters:
            raise UsageError(f"{test.__name__} must take an argument named `check`, and call it")
        marked: Test = pytest.mark.parametrize("check", parameters)(test)
        return marked

    return decorate


class Targets(pytest.Collector):
    def __init__(self, *, targets: list[str], project: Project, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._targets, self._project = targets, project

    def collect(self) -> Iterator[pytest.Item]:
        request = Request(gradients=bool(_setting(self.config, "oracle_gradients")))
        cwd, names = self.config.invocation_params.dir, set()
        for spec in dict.fromkeys(self._targets):
            subject = _Subject(partial(resolve, spec, cwd=cwd, project=self._project), request)
            try:
                if workers := subject.workers(self.config):
                    name, subject.checks = workers.list_checks(request)
                else:
                    name = subject.target.name
                    subject.checks = checks_for(subject.target, request, request.gradients)
            except UsageError as error:
                raise self.CollectError(str(error)) from None
            subject.name = spec if name in names else name
            names.add(name)
            for check in (PytestCheck(subject, each) for each in subject.checks):
                yield _Item.from_parent(self, name=check.id, check=check)


class _Item(pytest.Item):
    def __init__(self, *, check: PytestCheck, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.check = check
        self.add_marker("oracle")

    def runtest(self) -> None:
        self.check()

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


def checks_of(item: pytest.Item) -> list[PytestCheck]:
    if isinstance(item, _Item):
        return [item.check]
    arguments = getattr(item, "funcargs", {}).values()
    return [each for each in arguments if isinstance(each, PytestCheck)]
