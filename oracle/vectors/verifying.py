"""Judging the outputs in an exported folder."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from numpy.typing import DTypeLike

from ..errors import UsageError
from ..judge import Kind
from ..judge.failures import Raised
from ..model.contract import Contract, pairs, parse_settings, refuse_idle_settings
from ..model.operation import Op, OpLike
from ..model.rules import Rules
from ..report import Report
from ..search import Check, Request, Result, quietly
from ..search.support import is_unsupported, setting_without
from . import manifest
from .answers import error_of, has_error, has_output, verdict_on
from .causes import Failed, findings
from .entry import Entry, unpack
from .exporting import refuse_reproducible


def verify(
    folder: str | os.PathLike[str],
    *,
    ops: Iterable[OpLike] | OpLike | None = None,
    dtypes: Iterable[DTypeLike] | DTypeLike | None = None,
    settings: Iterable[str] = (),
) -> Report:
    """Judge what a program wrote for the cases that `export` put in `folder`.

    `settings`, such as `"nan=ignore"`, amend the manifest's contract. Cases that the amended
    contract does not allow are left out.
    """
    report = Report(str(folder))
    verify_into(report, Path(folder), ops, dtypes, settings)
    return report


@quietly()
def verify_into(
    report: Report, folder: Path, ops: Any, dtypes: Any, settings: Iterable[str]
) -> None:
    """Fill the report. If interrupted, it holds what was found so far."""
    request = report.request = Request.of(ops, dtypes)
    report.seed, _, contract, entries = manifest.load(folder)
    amendments = parse_settings(settings)
    contract = contract.amended(amendments)
    exported = list({entry.pair for entry in entries})
    refuse_idle_settings(contract, amendments, exported, str(folder))
    refuse_reproducible(contract.rules(*pair) for pair in exported)
    answers = _Answers(entries, contract, folder)
    asked = pairs(contract, request.ops or None, request.dtypes or None, [op for op, _ in exported])
    chosen = [pair for pair in asked if pair in answers.cases]
    if not chosen:
        raise UsageError(f"nothing to verify: {folder} has no case of these ops and this contract")
    if not any(has_output(entry, folder) or has_error(entry, folder) for entry in entries):
        raise UsageError(
            f"nothing was judged: none of the {len(entries):,} outputs is there, such as "
            f"{folder / entries[0].output}; run your program on the folder first"
        )
    for pair in chosen:
        report.results.append(answers.result(*pair))


class _Answers:
    """What a program wrote for the cases that the contract allows, by op and dtype."""

    def __init__(self, entries: Sequence[Entry], contract: Contract, folder: Path) -> None:
        self._contract, self._folder = contract, folder
        self.cases = defaultdict[tuple[Op, str], list[Entry]](list)
        covered = set(pairs(contract, among={Op(entry.op) for entry in entries}))
        for entry in entries:
            pair = entry.pair
            if pair in covered and entry.allowed_by(contract.rules(*pair)):
                self.cases[pair].append(entry)

    def _errors(self, op: Op, dtype: str) -> list[Raised]:
        """The errors, if every case that has something to reduce got one."""
        real = [entry for entry in self.cases[op, dtype] if entry.size and entry.in_range]
        if all(has_error(e, self._folder) and not has_output(e, self._folder) for e in real):
            return [error_of(entry, self._folder) for entry in real]
        return []

    def _working_dtypes(self, op: Op) -> Iterator[str]:
        return (dtype for each, dtype in self.cases if each is op and not self._errors(op, dtype))

    def result(self, op: Op, dtype: str) -> Result:
        errors = self._errors(op, dtype)
        if errors and is_unsupported(
            errors, op, dtype, self._contract, lambda: any(self._working_dtypes(op))
        ):
            return Result(Check(op, dtype), unsupported=errors[0].got)
        result = _judged(self.cases[op, dtype], self._contract.rules(op, dtype), self._folder)
        ops = dict.fromkeys(each for each, _ in self.cases)
        if errors and (setting := setting_without(op, self._working_dtypes, ops)):
            result.findings = [
                replace(each, declare=setting.option) if each.kind is Kind.RAISED else each
                for each in result.findings
            ]
        return result


def _judged(entries: list[Entry], rules: Rules, folder: Path) -> Result:
    result, failed = Result(Check(rules.op, rules.dtype.name)), []
    result.whole_only = rules.axes == "all"
    for entry in entries:
        case = unpack(entry, folder)
        if rules.values != "any" and not rules.allows(case):
            continue
        verdict = verdict_on(entry, case, rules, folder)
        result.count(entry.size, verdict)
        if verdict.failure:
            failed.append(Failed.of(entry, case, verdict.failure.kind, rules))
    result.findings += findings(failed, entries, rules, folder)
    return result
