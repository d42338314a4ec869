"""The list of checks behind every door, how they are run, and what each one returns."""

import operator
import secrets
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ..adapters import Target
from ..case import Case
from ..contract import as_list, pairs
from ..dtypes import FLOATS
from ..errors import UsageError, unknown
from ..generate import EFFORTS
from ..judge import Verdict
from ..ops import Op
from ..reference import GRADIENT_OPS
from .finding import Finding
from .known import Known


class Check(NamedTuple):
    op: Op | None  # None only for graph rewrites
    dtype: str
    gradient: bool = False

    @classmethod
    def of(cls, case: Case) -> "Check":
        return cls(case.op, case.x.dtype.name, case.upstream is not None)

    @property
    def label(self) -> str:
        return f"{self.op or 'graphs'}{' gradient' * self.gradient}"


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
    stale: list[str] = field(default_factory=list)
    unsupported: str = ""  # the error with which the target refused
    whole_only: bool = False  # no axis was ever given, which is easy to cause by mistake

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
    def status(self) -> str:
        if self.findings:
            return "failed"
        if self.unsupported:
            return "unsupported"
        if self.known:
            return "known"
        return "passed" if self.exact + self.bounded else "undecided"


def checks_for(target: Target, ops: Any, dtypes: Any, gradients: bool) -> list[Check]:
    """One check for each op and dtype, and with `gradients` another for each that has one."""
    for entry in target.known:
        if not isinstance(entry, Known):
            raise UsageError(f"`known` must hold oracle.Known entries, not {entry!r}")
    chosen = pairs(target.contract, ops, dtypes, target.ops)
    has = [op for op, _ in pairs(target.contract, among=target.ops)]
    for op in () if ops is None else map(Op, as_list(ops)):
        if op not in has:
            raise UsageError(f"{target.name} has no {op}; it has {', '.join(dict.fromkeys(has))}")
    if not chosen:
        raise UsageError(f"nothing to check: {target.name} has none of these ops and dtypes")
    checks = [Check(op, dtype) for op, dtype in chosen]
    if gradients:
        if not hasattr(target.adapter, "gradient"):
            raise UsageError(f"{target.name} has no method gradient(case, upstream) to check")
        checks += [Check(op, d, True) for op, d in chosen if op in GRADIENT_OPS and d in FLOATS]
    return checks
