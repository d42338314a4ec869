"""Judging the outputs in an exported folder."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from numpy.typing import DTypeLike

from ..contract import Contract, pairs
from ..errors import UsageError
from ..ops import Op, OpLike
from ..report import Report
from ..search import Check, Result, quietly
from ..terms import Terms
from . import manifest
from .answers import has_error, has_output, refusal, verdict_on
from .causes import Failed, findings
from .entry import Entry, unpack


@quietly()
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
    folder = Path(folder)
    seed, _, contract, entries = manifest.load(folder)
    contract = contract.with_settings(settings)
    terms = {pair: contract.terms(*pair) for pair in pairs(contract, ops, dtypes)}
    chosen = defaultdict[tuple[Op, str], list[Entry]](list)
    for entry in entries:
        if (pair := (entry.op, entry.dtype)) in terms and entry.allowed_by(terms[pair]):
            chosen[pair].append(entry)
    if not chosen:
        raise UsageError(f"nothing to verify: {folder} has no case of these ops and this contract")
    if not any(has_output(entry, folder) or has_error(entry, folder) for entry in entries):
        raise UsageError(
            f"nothing was judged: none of the {len(entries):,} outputs is there, such as "
            f"{folder / entries[0].output}; run your program on the folder first"
        )
    refused = {pair: _refusal(cases, folder) for pair, cases in chosen.items()}
    report = Report(str(folder), seed)
    for pair, cases in chosen.items():
        if refused[pair] and not _promised(contract, *pair, refused):
            report.results.append(Result(Check(*pair), unsupported=refused[pair]))
        else:
            report.results.append(_judged(cases, terms[pair], folder))
    return report


def _refusal(entries: list[Entry], folder: Path) -> str:
    """The reason, if the program turned down every case that has something to reduce."""
    real = [entry for entry in entries if entry.size and entry.in_range]
    if real and all(has_error(e, folder) and not has_output(e, folder) for e in real):
        return refusal(real[0], folder)
    return ""


def _promised(contract: Contract, op: Op, dtype: str, refused: dict[tuple[Op, str], str]) -> bool:
    """Whether the contract lists what was refused: the op if all of it was, else the dtype."""
    listed = contract.setting("dtypes", op, dtype) is not None
    has_op = not all(reason for (other, _), reason in refused.items() if other is op)
    return listed if has_op else contract.ops is not None


def _judged(entries: list[Entry], terms: Terms, folder: Path) -> Result:
    result, failed = Result(Check(terms.op, terms.dtype.name)), []
    for entry in entries:
        case = unpack(entry, folder)
        verdict = verdict_on(entry, case, terms, folder)
        result.count(entry.size, verdict)
        if verdict.failure:
            failed.append(Failed.of(entry, case, verdict.failure.kind, terms))
    result.findings += findings(failed, terms, folder)
    return result
