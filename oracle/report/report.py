"""What a run found."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import DTypeLike

from ..arrays.dtypes import dtype_name
from ..arrays.formatting import number
from ..model.operation import Op, OpLike
from ..search import Check, Finding, Options, Progress, Request, Result
from . import text
from .conclusion import Conclusion, Standing, conclude


@dataclass(repr=False)
class Report:
    """One `Result` for each op and dtype. `report["sum", "float32"]` looks one up."""

    target: str
    seed: int | None = None
    results: list[Result] = field(default_factory=list)
    finished: bool = True  # False after an interruption or an error of ours
    request: Request = Request()  # noqa: RUF009 (a tuple)

    @property
    def findings(self) -> list[Finding]:
        return [finding for result in self.results for finding in result.findings]

    @property
    def judged(self) -> bool:
        """Whether any output was decided, or any failure seen."""
        return any(result.status in ("passed", "failed", "known") for result in self.results)

    @property
    def conclusion(self) -> Conclusion:
        return conclude(self.results, self.request, self.finished)

    @property
    def ok(self) -> bool:
        """All that was asked for was judged, and nothing is wrong."""
        return self.conclusion.standing is Standing.PASSED

    @property
    def cases(self) -> int:
        return sum(result.cases for result in self.results)

    @property
    def elements(self) -> int:
        return sum(result.elements for result in self.results)

    @property
    def plan_run(self) -> float:
        """The share of the plan that the budget had time for, over all checks."""
        shares = [result.plan_run for result in self.results if not result.unsupported]
        return 1 if min(shares, default=1) == 1 else min(sum(shares) / len(shares), 0.99)

    @property
    def unsupported(self) -> list[Check]:
        return [result.check for result in self.results if result.unsupported]

    @property
    def stale(self) -> list[str]:
        """The reasons of `Known` entries whose witnesses now pass."""
        return list(dict.fromkeys(reason for result in self.results for reason in result.stale))

    def __getitem__(self, key: tuple[OpLike, DTypeLike]) -> Result:
        wanted = Op(key[0]), dtype_name(key[1]), False
        found = [result for result in self.results if result.check[:3] == wanted]
        if not found:
            raise KeyError(key)
        return max(found, key=lambda result: len(result.findings))  # of several functions

    def __bool__(self) -> bool:
        return self.ok  # so that `assert oracle.check(...)` cannot pass by mistake

    def __str__(self) -> str:
        parts = text.summary(self.results), *text.findings(self.findings), self.closing_line()
        return "\n\n".join(filter(None, parts))

    def __repr__(self) -> str:
        return f"<Report {self.closing_line()}>"

    def closing_line(self) -> str:
        count = len(self.findings)
        verdict = f"{count} finding{'s' * (count != 1)}" if count else "nothing wrong"
        if not self.finished:
            verdict = f"interrupted, {verdict} so far"
        elif self.conclusion.standing is Standing.INCOMPLETE:
            verdict = self.conclusion.reason
        seed = "" if self.seed is None else f", seed {self.seed}"
        sizes = f"{self.cases:,} cases, {self.elements:,} elements"
        if self.plan_run < 1:
            sizes += f", about {self.plan_run:.0%} of the plan within the budget"
        return f"{self.target}: {verdict} ({sizes}{seed})"

    def to_json(self) -> dict[str, Any]:
        """The report in plain types. Values are text, since JSON has no NaN."""
        return {
            "ok": self.ok,
            "finished": self.finished,
            "incomplete": self.conclusion.reason,
            "target": self.target,
            "seed": self.seed,
            "cases": self.cases,
            "elements": self.elements,
            "plan_run": self.plan_run,
            "findings": [_finding(finding) for finding in self.findings],
            "results": [_result(result) for result in self.results],
        }


@contextmanager
def gathering(report: Report, options: Options) -> Iterator[Progress]:
    """Fill a report. If the run is cut short, it still gets every failure that was seen."""
    progress = Progress(options)
    report.results = progress.results
    try:
        yield progress
    except BaseException as error:
        progress.close()
        report.finished = False
        if report.findings:
            error.add_note(str(report))  # for a caller who gets the error in place of the report
        raise


_AS_THEY_ARE = ["op", "dtype", "kind", "gradient", "function", "where", "needs", "looks"]
_AS_THEY_ARE += ["declare", "frames", "reproducer", "known", "rerun"]


def _finding(finding: Finding) -> dict[str, Any]:
    return {name: getattr(finding, name) for name in _AS_THEY_ARE} | {
        "case": str(finding.case),
        "earlier": [str(case) for case in finding.earlier],
        "actual": number(finding.actual),
        "accepted": str(finding.accepted),
        "case_file": finding.path and str(finding.path),
    }


def _result(result: Result) -> dict[str, Any]:
    left_out = "check", "findings", "accepted", "known_throughout"
    counts = {name: value for name, value in vars(result).items() if name not in left_out}
    return {**result.check._asdict(), "status": result.status, **counts}
