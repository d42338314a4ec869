"""Describing a target, in this process or in workers."""

from collections.abc import Iterable
from typing import Any

from numpy.typing import DTypeLike

from ..adapters import resolve
from ..errors import UsageError
from ..isolation.process import Worker
from ..isolation.workers import Task, TimedRunner
from ..model.operation import OpLike
from ..run.runner import LocalRunner
from ..search import Check, Options, Request, checks_for, choose_seed
from .behaviour import Behaviour
from .description import Description
from .measuring import measure


def describe(
    target: Any,
    *,
    ops: Iterable[OpLike] | OpLike | None = None,
    dtypes: Iterable[DTypeLike] | DTypeLike | None = None,
    seed: int | None = None,
) -> Description:
    """Measure what a target does. The result's `contract` is the strictest that it met."""
    resolved = resolve(target, ops=ops)
    request, seed = Request.of(resolved.asked, dtypes), choose_seed(seed)
    behaviours = []
    for check in one_for_each_pair(checks_for(resolved, request, gradients=False)):
        assert check.op is not None
        ready = resolved.ready_for(check.op, check.function)
        behaviours.append(measure(ready, check, seed, LocalRunner(ready.adapter)))
    return described(resolved.name, seed, behaviours)


def measure_in_worker(worker: Worker, task: Task, options: Options, timeout: float) -> Behaviour:
    check = task.check
    assert check.op is not None
    if task.fatal_at:
        first_crash = next(iter(task.fatal_at.values()))
        return Behaviour(check, crash=first_crash.got)
    target = worker.target.ready_for(check.op, check.function)
    return measure(target, check, options.seed, TimedRunner(worker, check))


def one_for_each_pair(checks: list[Check]) -> list[Check]:
    """A contract cannot tell a module's functions for one op apart, so the first stands for all."""
    firsts: dict[object, Check] = {}
    for check in checks:
        firsts.setdefault((check.op, check.dtype), check)
    return list(firsts.values())


def described(name: str, seed: int, behaviours: list[Behaviour]) -> Description:
    if not any(each.settings for each in behaviours):
        raise UsageError(
            f"nothing could be described: {behaviours[0].missing or behaviours[0].crash}"
        )
    return Description(name, seed, behaviours)
