"""The list of checks behind every interface, how they are run, and what each one returns."""

import operator
import secrets
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ..adapters import Target
from ..adapters.known import Known
from ..arrays.dtypes import FLOATS, dtype_name
from ..diagnose.finding import Finding
from ..errors import UsageError, unknown
from ..judge import Kind, Verdict
from ..model.case import Case
from ..model.contract import as_list, pairs
from ..model.operation import Op
from ..project import EFFORTS
from .accepted import Record
from .budget import Budget, Share


class Check(NamedTuple):
    op: Op | None  # None only for graph rewrites
    dtype: str
    gradient: bool = False
    function: str = ""  # which one, where a module has several for the op

    @classmethod
    def of(cls, case: Case) -> "Check":
        return cls(case.op, case.x.dtype.name, case.upstream is not None)

    @property
    def label(self) -> str:
        words = [self.op or "graphs"]
        if self.function:
            words.append(f"({self.function})")
        if self.gradient:
            words.append("gradient")
        return " ".join(words)


class Request(NamedTuple):
    """What the user asked for by name. A run passes only if each of these was judged."""

    ops: tuple[Op, ...] = ()
    dtypes: tuple[str, ...] = ()
    gradients: bool = False
    every_check: bool = False  # each one stands for a case file

    @classmethod
    def of(cls, ops: Any, dtypes: Any, gradients: bool | None = False) -> "Request":
        named_ops = () if ops is None else tuple(map(Op, as_list(ops)))
        named_dtypes = () if dtypes is None else tuple(map(dtype_name, as_list(dtypes)))
        if (ops is not None and not named_ops) or (dtypes is not None and not named_dtypes):
            raise UsageError("nothing to check: the list of ops or dtypes is empty")
        return cls(named_ops, named_dtypes, bool(gradients))


def choose_seed(seed: int | None) -> int:
    return secrets.randbelow(10**6) if seed is None else operator.index(seed)


@dataclass(frozen=True)
class Options:
    seed: int
    effort: str = "default"
    minimize: bool = True
    fail_fast: bool = False
    store: Path | None = None  # where failures are saved, and replayed from
    settings: tuple[str, ...] = ()  # of the contract, to repeat in a command that reruns a case
    request: Request = Request()  # noqa: RUF009 (a tuple)
    budget: Budget | None = None
    share: Share | None = None  # of the budget, for one check
    accepted: Path | None = None  # the file of accepted faults
    accepting: bool = False  # a failure becomes an entry for that file, and no finding
    cwd: Path = field(default_factory=Path.cwd)  # where `store` starts, if a target changes folder

    def __post_init__(self) -> None:
        if self.effort not in EFFORTS:
            raise unknown("effort", self.effort, EFFORTS)


@dataclass
class Result:
    """One check's counts and findings. `exact`, `bounded` and `undecided` count outputs."""

    check: Check
    cases: int = 0
    elements: int = 0
    exact: int = 0
    bounded: int = 0
    undecided: int = 0
    findings: list[Finding] = field(default_factory=list)
    known: list[str] = field(default_factory=list)  # the reasons of entries that still hold
    excused: dict[str, int] = field(default_factory=dict)  # by reason, how many cases
    stale: list[str] = field(default_factory=list)
    unsupported: str = ""  # the error with which the target refused
    whole_only: bool = False  # no axis was ever given, which is easy to cause by mistake
    unpassed: list[str] = field(default_factory=list)  # parameters that may be misnamed
    refused: list[str] = field(default_factory=list)  # options, though the signature names them
    plan_run: float = 1  # the share of the plan that the budget had time for
    cut_off: bool = False  # in the middle of a call, when the budget ran out
    accepted: list[Record] = field(default_factory=list)  # by this run
    known_throughout: bool = False  # an accepted fault may excuse every case
    too_large: bool = False  # the target copies its input, so it got none past 2**31 elements
    unsigned: bool = False  # the function has no signature, so its keywords were guessed

    def count(self, elements: int, verdict: Verdict) -> None:
        self.cases += 1
        self.elements += elements
        self.exact += verdict.exact
        self.bounded += verdict.bounded
        self.undecided += verdict.undecided

    @property
    def undecided_share(self) -> float:
        return self.undecided / max(self.exact + self.bounded + self.undecided, 1)

    @property
    def may_spoil_its_process(self) -> bool:
        """After an error, a device may fail every later call."""
        return bool(self.excused) or any(each.kind is Kind.RAISED for each in self.findings)

    @property
    def status(self) -> str:
        if self.findings:
            return "failed"
        if self.unsupported:
            return "unsupported"
        # A saved case may have no output to decide: it must raise, or its result is empty.
        all_right = self.cases and not self.undecided and not self.excused and self.plan_run == 1
        if not (self.exact + self.bounded or all_right or self.known_throughout):
            return "undecided"
        return "known" if self.known else "passed"


def checks_for(target: Target, request: Request, gradients: bool) -> list[Check]:
    """One check for each op and dtype, and with `gradients` another for each that has one."""
    for entry in target.known:
        if not isinstance(entry, Known):
            raise UsageError(f"`known` must hold oracle.Known entries, not {entry!r}")
    assumed = [*Op, *request.ops] if target.ops is None else None  # it gets what is asked for
    assumed = assumed if target.contract.ops is None else None
    has = [op for op, _ in pairs(target.contract, assumed, among=target.ops)]
    for op in request.ops:
        if op not in has:
            raise UsageError(f"{target.name} has no {op}; it has {', '.join(dict.fromkeys(has))}")
    chosen = pairs(target.contract, request.ops or None, request.dtypes or None, target.ops)
    if not chosen:
        raise UsageError(f"nothing to check: {target.name} has none of these ops and dtypes")
    for pair in chosen:
        target.contract.rules(*pair)  # which refuses a contract that allows no case
    checks = [Check(op, dtype) for op, dtype in chosen]
    if gradients:
        if not hasattr(target.adapter, "gradient"):
            raise UsageError(f"{target.name} has no method gradient(case, upstream) to check")
        checks += [
            Check(op, d, True) for op, d in chosen if "upstream" in op.options and d in FLOATS
        ]
    return [each for check in checks for each in for_each_function(check, target)]


def for_each_function(check: Check, target: Target) -> list[Check]:
    assert check.op is not None
    return [check._replace(function=name) for name in target.function_names(check.op) or [""]]
