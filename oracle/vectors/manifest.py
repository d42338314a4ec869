"""The manifest of an exported folder: versioned JSON, with one case on each line."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct, to_builtins

from ..errors import UsageError
from ..files import documents
from ..model.contract import Contract, pairs
from ..model.operation import Op
from ..model.rules import Rules
from ..model.setting_text import as_text
from .entry import Entry

NAME = "manifest.json"
VERSION = 2
MAX_BYTES = 2**30


class Manifest(NamedTuple):
    seed: int
    effort: str
    contract: Contract
    entries: Sequence[Entry]


class _File(Struct):
    version: int
    seed: int
    effort: str
    contract: dict[str, Any]
    cases: list[Entry]


def _settled(contract: Contract, covered: set[tuple[Op, str]]) -> dict[str, Any]:
    """Every choice, defaults included, so that a later release's defaults change nothing."""
    by_scope = {f"{op}.{dtype}": contract.rules(op, dtype) for op, dtype in sorted(covered)}
    fields: dict[str, Any] = {}
    for key in (each.name for each in dataclasses.fields(Contract)):
        if key == "ops":
            fields[key] = contract.ops
        elif key == "depth":
            fields[key] = _depths(by_scope) or None
        else:
            values = {scope: _value(key, contract, rules) for scope, rules in by_scope.items()}
            distinct = set(values.values())
            fields[key] = distinct.pop() if len(distinct) == 1 else values
    return fields


def _depths(by_scope: dict[str, Rules]) -> dict[str, int | None]:
    return {
        f"{scope}.{path}": depth
        for scope, rules in by_scope.items()
        if rules.depth
        for path, depth in rules.depth._asdict().items()
    }


def _value(key: str, contract: Contract, rules: Rules) -> Any:
    if key == "dtypes":  # `Rules` has no such field
        return contract.setting(key, rules.op, rules.dtype.name)
    value = getattr(rules, key)
    # JSON has neither ranges nor infinities.
    return as_text(value) if isinstance(value, range) or key == "values" else value


def _contract(fields: dict[str, Any]) -> Contract:
    def scoped(key: str, values: dict[str, Any]) -> dict[tuple[str, ...], Any]:
        table = {}
        for name, value in values.items():
            op, dtype, *path = name.split(".")
            if Op(op).heeds(key, value, dtype):
                table[op, dtype, *path] = value
        return table

    return Contract().overlaid(
        {
            key: scoped(key, value) if isinstance(value, dict) else value
            for key, value in fields.items()
        }
    )


def _version(manifest: Manifest) -> int:
    """The oldest that can hold it, so that a program for version 1 reads all that it could."""
    for entry in manifest.entries:
        op, dtype = entry.pair
        skips_nan = manifest.contract.rules(op, dtype).nan == "ignore" and not op.selects
        if (
            entry.operands
            or entry.params
            or skips_nan
            or not op.assumed
            or dtype not in op.assumed_dtypes()
        ):
            return 2
    return 1


def dumps(manifest: Manifest) -> str:
    fields = {
        "format": "reduction-oracle vectors",
        "version": _version(manifest),
        "seed": manifest.seed,
        "effort": manifest.effort,
        "contract": _settled(manifest.contract, {entry.pair for entry in manifest.entries}),
    }
    head = "".join(f'  "{key}": {documents.as_json(value)},\n' for key, value in fields.items())
    records = ({"op": entry.op} | to_builtins(entry) for entry in manifest.entries)
    cases = ",\n".join(f"    {documents.as_json(record)}" for record in records)
    return f'{{\n{head}  "cases": [\n{cases}\n  ]\n}}\n'


def load(folder: Path) -> Manifest:
    """The manifest of a folder. Any flaw raises a `UsageError` that names the file."""
    with documents.loading(folder / NAME):
        file = documents.read(folder / NAME, _File, "vectors", VERSION, MAX_BYTES)
        if not file.cases:
            raise UsageError("it lists no case")
        for entry in file.cases:
            entry.validate()
        covered, contract = {entry.pair for entry in file.cases}, _contract(file.contract)
        if file.version == 1:  # in which `nan` was for MIN and MAX alone
            others = {op: "propagate" for op, _ in covered if not op.selects}
            contract = contract.overlaid({"nan": others})
        for op, dtype in covered.difference(pairs(contract, among=[op for op, _ in covered])):
            raise UsageError(f"it has cases of {op} {dtype}, which its contract does not cover")
        for pair in covered:
            contract.rules(*pair)  # raises here, so that the error names the file
    return Manifest(file.seed, file.effort, contract, file.cases)
