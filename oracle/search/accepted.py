"""Faults that `check --accept` recorded: known faults whose conditions are data in a file."""

import json
import math
import sys
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from ..adapters import Target
from ..adapters.known import Known
from ..diagnose.conditions import Conditions
from ..diagnose.guesses import Guess
from ..diagnose.investigate import REPEATS, Diagnosis
from ..errors import UsageError
from ..files import cases, documents
from ..judge import Failure, Kind, Want
from ..judge.failures import Raised, WrongValue
from ..model.case import Case

VERSION = 1


class Record(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    target: str
    function: str = ""
    reason: str
    kind: Kind
    error: str = ""  # the type that was raised
    looks: str = ""  # a wrong value is this fault only if the same guess explains it
    result: Literal["", "NaN", "infinite", "near", "far"] = ""  # where nothing else tells it apart
    when: Conditions
    witness: cases.File


class _File(Struct):
    faults: list[Record]


def sort_of(failure: Failure) -> Literal["", "NaN", "infinite", "near", "far"]:
    """What sort of wrong value it is."""
    if not isinstance(failure, WrongValue) or not isinstance(failure.want, Want):
        return ""
    got, want = float(failure.got), float(failure.want.low)
    if not math.isfinite(got):
        return "NaN" if math.isnan(got) else "infinite"
    return "near" if abs(got - want) < abs(want) / 16 else "far"


class AcceptedFault(Known):
    def __init__(self, record: Record) -> None:
        self.record = record
        self.guess: Guess | None = None  # found again when the witness has been run
        # A person may have narrowed the conditions past the witness, which only has to fail.
        self._set(record.reason, cases.decoded(record.witness), record.when.met_by, record.kind)

    def matches(self, case: Case) -> bool:
        return self.concerns_case(case) and self.record.when.met_by(case)

    @classmethod
    def of(cls, found: Diagnosis, target: str, function: str) -> "AcceptedFault":
        general = found.guess if found.guess and not found.guess.positional else None
        needs = "; ".join(need.text for need in found.needs)
        when = found.conditions if general else found.narrowed or found.conditions
        unconditional = found.conditions == Conditions()
        witness = found.calls
        if witness.repeats > 1:  # a race may show less often on another day, and is not stale then
            witness = witness._replace(repeats=max(witness.repeats, REPEATS))
        record = Record(
            target=target,
            function=function,
            reason=found.looks
            or f"a failure of kind '{found.failure.kind}' that needs {needs or 'nothing special'}",
            kind=found.failure.kind,
            error=found.failure.error_type if isinstance(found.failure, Raised) else "",
            looks=general.text if general else "",
            result=sort_of(found.failure) if not general and unconditional else "",
            when=when,
            witness=cases.encoded(witness),
        )
        entry = cls(record)
        entry.guess = general
        return entry


def load(path: Path, target: Target, check: tuple[Any, ...]) -> list[AcceptedFault]:
    """The entries for one of a target's checks, in a file of accepted faults."""
    op, dtype, _, function = check
    with documents.loading(path):
        return [
            AcceptedFault(each)
            for each in _read(path, path.stat().st_mtime_ns).faults
            if (each.witness.op, each.witness.dtype, each.function) == (op, dtype, function)
            and _is_for(each.target, target)
        ]


@lru_cache(maxsize=4)
def _read(path: Path, modified: int) -> _File:
    """Every check asks, so the answer is kept."""
    return documents.read(path, _File, "known faults", VERSION, cases.MAX_BYTES)


def _is_for(name: str, target: Target) -> bool:
    """A test may hold as an object what the command line named as `file.py:attribute`."""
    if f".{name}".endswith(f".{target.name}") or target.name.endswith(f".{name}"):
        return True
    module, _, attribute = name.rpartition(".")
    homes = (m for key, m in list(sys.modules.items()) if f".{key}".endswith(f".{module}"))
    return bool(module) and any(getattr(m, attribute, None) is target.given for m in homes)


def append(path: Path, records: Iterable[Record]) -> None:
    """Add to the file. What a person wrote there stays."""
    content: dict[str, Any] = {
        "format": "reduction-oracle known faults",
        "version": VERSION,
        "faults": [],
    }
    if path.exists():
        with documents.loading(path):
            content = json.loads(path.read_bytes())
    content["faults"] += msgspec.to_builtins(list(records))
    entries = (
        ",\n".join(f"      {_text(key)}: {_text(value)}" for key, value in fault.items())
        for fault in content.pop("faults")
    )
    head = "".join(f"  {_text(key)}: {_text(value)},\n" for key, value in content.items())
    faults = ",\n".join(f"    {{\n{entry}\n    }}" for entry in entries)
    try:
        documents.write_atomically(path, f'{{\n{head}  "faults": [\n{faults}\n  ]\n}}\n'.encode())
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def _text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()
