"""From many failing cases to a few findings. The program cannot be run again, so nothing can be
minimised: the smallest case of each sort stands for the rest."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..case import Case
from ..contract import CHOICES
from ..judge import Failure, Kind
from ..search import Finding
from ..terms import Terms
from .answers import has_error, verdict_on
from .entry import Entry, unpack

_OF_THE_FILE = (Kind.MISSING_OUTPUT, Kind.UNREADABLE_OUTPUT)
_TINY = 8  # elements; among such cases a plain one says more than a smaller one with a NaN
_SAMPLE = 8  # failures that a contract setting must cure to be suggested

_OTHER_CHOICES = [
    ("result_dtype", "same"),
    ("nan", "ignore"),
    ("subnormals", "flush"),
    ("empty", "either"),
    ("empty", "unspecified"),
    ("accumulator", "native"),
]
_NARROWER_SCOPES = [
    ("layouts", "contiguous"),
    ("keepdims", False),
    *(("axes", choice) for choice in CHOICES["axes"]),
]


class Failed(NamedTuple):
    """A failure, without its arrays: there may be gigabytes of those."""

    entry: Entry
    kind: Kind
    traits: frozenset[str]  # what sends a kernel down another path

    @classmethod
    def of(cls, entry: Entry, case: Case, kind: Kind, terms: Terms) -> "Failed":
        values = kind is Kind.VALUE and terms.floating
        traits = {
            "empty": not entry.size,
            "no axes": not entry.axes,
            "strided": entry.strided,
            "NaN": values and np.isnan(case.x).any(),
            "infinity": values and np.isinf(case.x).any(),
        }
        held = [name for name, holds in traits.items() if holds and kind not in _OF_THE_FILE]
        return cls(entry, kind, frozenset(held))

    def covers(self, other: "Failed") -> bool:
        return self.kind is other.kind and self.traits <= other.traits

    @property
    def rank(self) -> tuple[int, ...]:
        if self.kind in _OF_THE_FILE:
            return ()  # the manifest's order shows where the program stopped
        size = self.entry.size
        return max(size, _TINY), len(self.traits), size, len(self.entry.shape)


def findings(failed: Sequence[Failed], terms: Terms, folder: Path) -> Iterator[Finding]:
    rest = sorted(failed, key=lambda each: each.rank)
    while rest:
        first = rest.pop(0)
        case = unpack(first.entry, folder)
        if failure := verdict_on(first.entry, case, terms, folder, confirm=True).failure:
            group = [first, *filter(first.covers, rest)]
            rest = [each for each in rest if not first.covers(each)]
            yield _written_up(group, case, failure, terms, folder)


def _written_up(
    group: list[Failed], case: Case, failure: Failure, terms: Terms, folder: Path
) -> Finding:
    entry, kind, traits = group[0]
    entries, of_the_file = [each.entry for each in group], kind in _OF_THE_FILE
    answer = entry.error if has_error(entry, folder) else entry.output
    setting = "" if of_the_file else _setting(entries, kind, terms, folder)
    which = "first" if of_the_file else "smallest"
    return Finding.of(
        case,
        Failure(kind, failure.got, failure.want, failure.index, str(folder / answer)),
        looks=f"like the {which} of {len(group):,} such cases of {entry.dtype}" * (len(group) > 1),
        declare=setting and f"--contract {entry.op}.{setting}",
        cause=(kind, setting, *sorted(traits)),
        path=folder / entry.input,
    )


def _setting(entries: list[Entry], kind: Kind, terms: Terms, folder: Path) -> str:
    """A contract setting under which these cases are right, or are not asked for."""
    sample = [(e, unpack(e, folder)) for e in entries[:: -(-len(entries) // _SAMPLE)]]
    for key, value in _OTHER_CHOICES:
        other = terms.replace(**{key: value})
        if not any(verdict_on(entry, case, other, folder).failure for entry, case in sample):
            return f"{key}={value}"
    for key, scope in _NARROWER_SCOPES if kind is Kind.RAISED else ():
        other = terms.replace(**{key: scope})
        if not any(entry.allowed_by(other) for entry in entries):
            return f"{key}={str(scope).lower()}"
    return ""
