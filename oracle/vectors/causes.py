"""From many failing cases to a few findings. The program cannot be run again, so nothing can be
minimised: the smallest case of each sort stands for the rest."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..diagnose import hints
from ..judge import Failure, Kind
from ..model.case import Case
from ..model.contract import Setting
from ..model.rules import Rules
from ..search import Finding
from .answers import has_error, verdict_on
from .entry import Entry, unpack

_FILE_FAULTS = (Kind.MISSING_OUTPUT, Kind.UNREADABLE_OUTPUT)
_TINY = 8  # elements; among such cases a plain one says more than a smaller one with a NaN


class Failed(NamedTuple):
    """A failure, without its arrays: there may be gigabytes of those."""

    entry: Entry
    kind: Kind
    traits: frozenset[str]  # what sends a kernel down another path

    @classmethod
    def of(cls, entry: Entry, case: Case, kind: Kind, rules: Rules) -> "Failed":
        if kind in _FILE_FAULTS:
            return cls(entry, kind, frozenset())
        wrong_float = kind is Kind.VALUE and rules.floating
        traits = {
            "empty": not entry.size,
            "no axes": not entry.axes,
            "layout": entry.strided,
            "range": not entry.in_range,
            "NaN": wrong_float and np.isnan(case.x).any(),
            "infinity": wrong_float and np.isinf(case.x).any(),
        }
        held = [name for name, holds in traits.items() if holds]
        return cls(entry, kind, frozenset([*held, *entry.options]))

    def covers(self, other: "Failed") -> bool:
        return self.kind is other.kind and self.traits <= other.traits

    @property
    def sort_key(self) -> tuple[int, ...]:
        if self.kind in _FILE_FAULTS:
            return ()  # the manifest's order shows where the program stopped
        size = self.entry.size
        return max(size, _TINY), len(self.traits), size, len(self.entry.shape)


def findings(
    failed: Sequence[Failed], entries: Sequence[Entry], rules: Rules, folder: Path
) -> Iterator[Finding]:
    """`entries` are all the cases of this op and dtype."""
    rest = sorted(failed, key=lambda each: each.sort_key)
    while rest:
        first = rest.pop(0)
        case = unpack(first.entry, folder)
        if failure := verdict_on(first.entry, case, rules, folder, confirm=True).failure:
            group = [first, *filter(first.covers, rest)]
            rest = [each for each in rest if not first.covers(each)]
            yield _written_up(group, case, failure, _setting(group, entries, rules, folder), folder)


def _written_up(
    group: list[Failed], case: Case, failure: Failure, setting: Setting | None, folder: Path
) -> Finding:
    entry, kind, traits = group[0]
    answer = entry.error if has_error(entry, folder) else entry.output
    which = "first" if kind in _FILE_FAULTS else "smallest"
    stands_for = f"like the {which} of {len(group):,} such cases of {entry.dtype}"
    return Finding.of(
        case,
        failure,
        frames=str(folder / answer),
        looks=stands_for if len(group) > 1 else "",
        declare=setting.option if setting else "",
        cause=(kind, *sorted(traits)),
        path=folder / entry.input,
    )


def _setting(
    group: list[Failed], entries: Sequence[Entry], rules: Rules, folder: Path
) -> Setting | None:
    """A setting under which the group's cases are right or left out, and no other case fails."""

    def failure_of(entry: Entry, under: Rules) -> Failure | None:
        if not entry.allowed_by(under):
            return None
        return verdict_on(entry, unpack(entry, folder), under, folder).failure

    def cures(setting: Setting) -> bool:
        under = hints.under(setting, rules)
        if any(failure_of(each.entry, under) for each in group):
            return False
        left = [entry for entry in entries if entry.allowed_by(under)]
        return bool(left) and all(
            hints.survives(setting, rules, partial(failure_of, entry), lambda _: False)
            for entry in left
        )

    return next(filter(cures, hints.candidates(rules, group[0].kind, group[0].traits)), None)
