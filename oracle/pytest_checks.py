"""Checks as pytest tests: the decorator, and the items behind `pytest --oracle`."""

import inspect
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import pytest
from numpy.typing import DTypeLike

from .adapters import Target, resolve
from .api import wants_gradients
from .contract import Contract
from .errors import UsageError, printable
from .ops import OpLike
from .plugin import RAN, SEED
from .report import text
from .search import Check, Known, Options, Result, Session, checks_for, choose_seed
from .search.workers import Task, Workers

Test = TypeVar("Test", bound=Callable[..., Any])


class StaleKnownWarning(UserWarning):
    """The witness of a `Known` entry passes, so the entry can go."""


def _setting(config: pytest.Config, name: str) -> Any:
    given = config.getoption(name)
    return config.getini(name) if given is None else given


class _Subject:
    """One target, shared by its checks: loaded here, or in a worker that they all use."""

    def __init__(self, load: Callable[[], Target], isolate: bool | None = None) -> None:
        self._load, self._isolate = load, isolate
        self._workers: Workers | None = None

    @cached_property
    def target(self) -> Target:
        return self._load()

    def workers(self, config: pytest.Config | None) -> Workers | None:
        asked = config is not None and _setting(config, "oracle_isolate")
        if self._workers is None and (asked if self._isolate is None else self._isolate):
            timeout = 60.0 if config is None else float(_setting(config, "oracle_timeout"))
            self._workers = Workers(self._load, 1, timeout)
            if config is not None:
                config.add_cleanup(self._workers.close)
        return self._workers

    def run(self, check: Check, options: Options, config: pytest.Config | None) -> Result:
        workers = self.workers(config)
        if workers is None:
            return Session(self.target, check, options).run()
        try:
            *_, result = workers.run([Task(check)], options)
        finally:
            if config is None:  # nobody would close it later
                workers.close()
        assert isinstance(result, Result)
        return result


class PytestCheck:
    """The check of one op and dtype. Call it to run it."""

    def __init__(
        self,
        subject: _Subject,
        name: str,
        check: Check,
        seed: int | None = None,
        effort: str | None = None,
    ) -> None:
        self.op, self.dtype, self.gradient = check
        self.id = f"{name}-{self.op}-{self.dtype}" + "-gradient" * self.gradient
        self.config: pytest.Config | None = None
        self.called = False
        self._subject, self._check, self._seed, self._effort = subject, check, seed, effort

    def __repr__(self) -> str:
        return f"<check {self.id}>"

    def attach(self, item: pytest.Item) -> None:
        """Take the options of the run that is about to call this check."""
        self.config, self.called = item.config, False
        item.keywords[RAN] = True

    def _options(self) -> Options:
        """The command line outranks the decorator, which outranks the ini file."""
        config = self.config
        if config is None:
            return Options(choose_seed(self._seed), self._effort or "default")
        pinned = self._seed is not None and config.getoption("oracle_seed") is None
        effort = config.getoption("oracle_effort") or self._effort or config.getini("oracle_effort")
        store = Path(os.path.relpath(config.rootpath / ".oracle"))
        return Options(
            choose_seed(self._seed if pinned else config.stash[SEED]), effort, store=store
        )

    def __call__(self) -> Result:
        __tracebackhide__ = True
        self.called = True
        try:
            options = self._options()
            result = self._subject.run(self._check, options, self.config)
        except UsageError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        for reason in result.stale:
            message = f"{self.id}: the witness passes, so remove Known({reason!r})"
            warnings.warn(message, StaleKnownWarning, stacklevel=2)
        if result.findings:
            seed = f"found with --oracle-seed={options.seed}"
            pytest.fail("\n\n".join([*text.findings(result.findings), seed]), pytrace=False)
        if result.unsupported:
            pytest.skip(f"unsupported: {printable(result.unsupported)}")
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
) -> Callable[[Test], Test]:
    """Make one test for each op and dtype. The test takes `check`, and calls it."""
    __tracebackhide__ = True
    subject = _Subject(partial(resolve, target, contract, tuple(known), ops=ops), isolate)
    try:
        resolved = subject.target
        checks = checks_for(resolved, ops, dtypes, wants_gradients(gradients, resolved))
    except UsageError as error:
        raise error.with_traceback(None) from None
    made = [PytestCheck(subject, resolved.name, check, seed, effort) for check in checks]
    parameters = [pytest.param(each, id=each.id, marks=pytest.mark.oracle) for each in made]

    def decorate(test: Test) -> Test:
        if "check" not in inspect.signature(test).parameters:
            raise UsageError(f"{test.__name__} must take an argument named `check`, and call it")
        marked: Test = pytest.mark.parametrize("check", parameters)(test)
        return marked

    return decorate


class Targets(pytest.Collector):
    def __init__(self, *, targets: list[str], **arguments: Any) -> None:
        super().__init__(**arguments)
        self._targets = targets

    def collect(self) -> Iterator[pytest.Item]:
        gradients = _setting(self.config, "oracle_gradients")
        for spec in dict.fromkeys(self._targets):
            subject = _Subject(partial(resolve, spec))
            try:
                if workers := subject.workers(self.config):
                    name, checks = workers.describe(None, None, gradients)
                else:
                    name, checks = (
                        subject.target.name,
                        checks_for(subject.target, None, None, gradients),
                    )
            except UsageError as error:
                raise self.CollectError(str(error)) from None
            for check in (PytestCheck(subject, name, each) for each in checks):
                yield _Item.from_parent(self, name=check.id, check=check)


class _Item(pytest.Item):
    def __init__(self, *, check: PytestCheck, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._check = check
        self.add_marker("oracle")

    def runtest(self) -> None:
        self._check.attach(self)
        self._check()

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
