"""The manifest of an exported folder: versioned JSON, with one case on each line."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import UsageError, summary
from ..model.contract import Contract, pairs
from ..model.operation import Op
from ..model.scopes import has_effect
from .entry import Entry, field, parse

NAME = "manifest.json"
FORMAT = "reduction-oracle vectors"
VERSION = 1
MAX_BYTES = 2**30


class Manifest(NamedTuple):
    seed: int
    effort: str
    contract: Contract
    entries: Sequence[Entry]


def _settled(contract: Contract, covered: set[tuple[Op, str]]) -> dict[str, Any]:
    """Every choice, defaults included, so that a later release's defaults change nothing."""
    rules = {f"{op}.{dtype}": contract.rules(op, dtype) for op, dtype in sorted(covered)}
    fields: dict[str, Any] = {"ops": contract.ops}
    for key in (each.name for each in dataclasses.fields(Contract) if each.name != "ops"):
        values = {
            scope: contract.setting(key, t.op, t.dtype.name) if key == "dtypes" else getattr(t, key)
            for scope, t in rules.items()
        }
        if key == "depth":
            depths = ((scope, t.depth._asdict()) for scope, t in rules.items() if t.depth)
            fields[key] = {
                f"{s}.{path}": d for s, each in depths for path, d in each.items()
            } or None
            continue
        distinct = set(values.values())
        fields[key] = distinct.pop() if len(distinct) == 1 else values
    return fields


def _contract(fields: dict[str, Any]) -> Contract:
    def scoped(key: str, values: dict[str, Any]) -> dict[tuple[str, ...], Any]:
        table = {}
        for name, value in values.items():
            op, dtype, *path = name.split(".")
            if has_effect(key, value, Op(op), dtype):
                table[op, dtype, *path] = value
        return table

    return Contract().overlaid(
        {
            key: scoped(key, value) if isinstance(value, dict) else value
            for key, value in fields.items()
        }
    )


def dumps(manifest: Manifest) -> str:
    fields = {
        "format": FORMAT,
        "version": VERSION,
        "seed": manifest.seed,
        "effort": manifest.effort,
        "contract": _settled(manifest.contract, {(e.op, e.dtype) for e in manifest.entries}),
    }
    head = "".join(f"  {json.dumps(key)}: {json.dumps(value)},\n" for key, value in fields.items())
    cases = ",\n".join(f"    {json.dumps(entry._asdict())}" for entry in manifest.entries)
    return f'{{\n{head}  "cases": [\n{cases}\n  ]\n}}\n'


def load(folder: Path) -> Manifest:
    """The manifest of a folder. Any flaw raises a `UsageError` that names the file."""
    path, where = folder / NAME, ""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(f"it is larger than the limit of {MAX_BYTES:,} bytes")
        record = json.loads(path.read_bytes())
        if not isinstance(record, dict) or record.get("format") != FORMAT:
            raise UsageError("it is not a manifest that `export` wrote")
        if not 1 <= field(record, "version", int) <= VERSION:
            raise UsageError(
                f"it has format version {record['version']}, and this release reads up to "
                f"{VERSION}; upgrade reduction-oracle"
            )
        seed, effort = field(record, "seed", int), field(record, "effort", str)
        contract, entries = _contract(field(record, "contract", dict)), []
        for number, case in enumerate(record["cases"]):
            where = f"cases[{number}]: "
            entries.append(parse(case))
        where = ""
        if not entries:
            raise UsageError("it lists no case")
        covered = {(entry.op, entry.dtype) for entry in entries}
        for op, dtype in covered.difference(pairs(contract)):
            raise UsageError(f"it has cases of {op} {dtype}, which its contract does not cover")
        for pair in covered:
            contract.rules(*pair)
    except UsageError as error:
        flaw = str(error)[:400]
    except OSError as error:
        flaw = str(error.strerror)
    except KeyError as error:
        flaw = f"it is damaged (no field {error})"
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        flaw = f"it is damaged ({summary(error)})"
    else:
        return Manifest(seed, effort, contract, entries)
    raise UsageError(f"cannot load {path}: {where}{flaw}")
