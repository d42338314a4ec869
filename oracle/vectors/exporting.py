"""Writing the cases of a check to a folder."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from numpy.typing import DTypeLike

from ..errors import UsageError, unknown
from ..files.documents import write_atomically
from ..model.contract import Contract, pairs, refuse_idle_settings
from ..model.operation import OpLike
from ..model.rules import Rules
from ..project import EFFORTS
from ..search import Request, choose_seed, quietly, sources
from . import manifest
from .budget import LIMIT_GB, affordable, amount
from .entry import INPUTS, OUTPUTS, Entry, pack

CONTIGUOUS = Contract(layouts="contiguous")
"""Where an export starts from: most programs want a plain tensor."""


class Exported(NamedTuple):
    """What was written. `size` is in bytes."""

    folder: Path
    seed: int
    effort: str
    cases: int
    size: int

    def __str__(self) -> str:
        return (
            f"wrote {self.cases:,} cases to {self.folder} "
            f"({amount(self.size)}, effort {self.effort}, seed {self.seed})"
        )


def export(
    folder: str | os.PathLike[str],
    *,
    ops: Iterable[OpLike] | OpLike | None = None,
    dtypes: Iterable[DTypeLike] | DTypeLike | None = None,
    contract: Contract = CONTIGUOUS,
    seed: int | None = None,
    effort: str | None = None,
    limit: float = LIMIT_GB,
) -> Exported:
    """Write a manifest and an input file for each case, for `verify` to judge the outputs of.

    With no `effort`, it is "default" if that fits in `limit` gigabytes, and "quick" if not. Where
    the contract's `layouts` is "any", inputs are strided views of poisoned memory.
    """
    folder, seed = Path(folder), choose_seed(seed)
    if effort not in (None, *EFFORTS):
        raise unknown("effort", effort, EFFORTS)
    covered = pairs(contract, ops, dtypes)
    chosen = [contract.rules(*pair) for pair in covered]
    if not chosen:
        raise UsageError("nothing to export: the contract has none of these ops and dtypes")
    refuse_reproducible(chosen)
    request = Request.of(ops, dtypes)
    exported = {name for rules in chosen for name in (rules.op, rules.dtype.name)}
    for name in (*request.ops, *request.dtypes):
        if name not in exported:
            raise UsageError(f"nothing to export for {name}: there is no such case")
    refuse_idle_settings(contract, [], covered, "these ops")
    for name in manifest.NAME, INPUTS, OUTPUTS:
        if os.path.lexists(folder / name):
            raise UsageError(
                f"{folder / name} exists, and export overwrites nothing; name another folder, or "
                f"remove {manifest.NAME}, {INPUTS} and {OUTPUTS} from this one"
            )
    try:
        effort = affordable(chosen, seed, effort, limit, folder)
        with ExitStack() as undo, quietly():
            for name in INPUTS, OUTPUTS:
                (folder / name).mkdir(parents=True)
                undo.callback(shutil.rmtree, folder / name, ignore_errors=True)
            entries, size = [], 0
            for rules in chosen:
                for entry, content in _packed(rules, seed, effort):
                    entries.append(entry)
                    size += (folder / entry.input).write_bytes(content)
            text = manifest.dumps(manifest.Manifest(seed, effort, contract, entries)).encode()
            write_atomically(folder / manifest.NAME, text)
            undo.pop_all()
    except OSError as error:
        raise UsageError(f"cannot write to {folder}: {error.strerror}") from None
    return Exported(folder, seed, effort, len(entries), size + len(text))


def refuse_reproducible(chosen: Iterable[Rules]) -> None:
    if any(rules.reproducible for rules in chosen):
        raise UsageError(
            "vectors cannot test `reproducible`, which takes repeated calls; use check"
        )


def _packed(rules: Rules, seed: int, effort: str) -> Iterator[tuple[Entry, bytes]]:
    """Hypothesis's cases are left out, so that a seed pins every byte."""
    cases = chain(sources.simplest(rules), sources.planned(rules, seed, effort))
    return (pack(case, rules, number) for number, case in enumerate(cases))
