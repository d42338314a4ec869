"""A project's own files: the table `[tool.oracle]` of its pyproject.toml, and its accepted faults.

Every pytest run asks here, so this imports next to nothing.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from .errors import UsageError, unknown

ACCEPTED = "oracle-known.json"
EFFORTS = ("quick", "default", "thorough")


class Project(NamedTuple):
    root: Path
    targets: tuple[str, ...] = ()
    contract: Mapping[str, Any] = {}
    effort: str | None = None
    budget: float | None = None

    @property
    def accepted(self) -> Path:
        return self.root / ACCEPTED

    def located(self, target: str) -> str:
        """One of `targets` as it is named from the current folder."""
        where, colon, attribute = target.partition(":")
        for file in (self.root / where, self.root / f"{where}.py"):
            if file.is_file() and self.root != Path.cwd():
                return os.path.relpath(file) + colon + attribute
        return target


def find(start: Path) -> Project:
    """The project of the nearest folder, from `start` upwards, that has either file."""
    for folder in (start, *start.parents):
        if (folder / "pyproject.toml").is_file():
            return _read(folder / "pyproject.toml")
        if (folder / ACCEPTED).is_file():
            return Project(folder)
    return Project(start)


def _read(path: Path) -> Project:
    try:
        if b"oracle" not in (content := path.read_bytes()):
            return Project(path.parent)
        import tomllib

        table = tomllib.loads(content.decode("utf-8-sig")).get("tool", {}).get("oracle", {})
        return _checked(path.parent, table)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except UsageError as error:
        raise UsageError(f"[tool.oracle] in {path}: {error}") from None
    except ValueError as error:
        raise UsageError(f"cannot read {path}: {error}") from None


def _checked(root: Path, table: Any) -> Project:
    if not isinstance(table, dict):
        raise UsageError("it must be a table")
    for key in table.keys() - Project._fields[1:]:
        raise unknown("key", key, Project._fields[1:])
    targets, budget = table.get("targets", []), table.get("budget")
    targets = [targets] if isinstance(targets, str) else targets
    if not isinstance(targets, list) or not all(isinstance(each, str) for each in targets):
        raise UsageError(f"targets must be a list of names, not {targets!r}")
    if table.get("effort", "default") not in EFFORTS:
        raise unknown("effort", table["effort"], EFFORTS)
    if budget is not None and (type(budget) not in (int, float) or not 0 < budget < float("inf")):
        raise UsageError(f"budget must be a positive number of seconds, not {budget!r}")
    if not isinstance(table.get("contract", {}), dict):
        raise UsageError(f"contract must be a table of fields, not {table['contract']!r}")
    listed = tuple(dict.fromkeys(targets))
    return Project(root, listed, table.get("contract", {}), table.get("effort"), budget)
