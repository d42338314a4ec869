"""Importing what a target's name refers to."""

import importlib
import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from ..errors import UsageError, summary
from .protocol import Source

UNNAMED = Source(("# `target` is the object that was checked",), "target")
_TAKEN = (
    "x",
    "np",
    "got",
    "values",
    "memory",
    "start",
    "data",
    "bits",
    "upstream",
    "first",
    "kept",
)


def split(spec: str) -> tuple[str, str]:
    """The module or file, and the attribute after the colon if there is one."""
    where, colon, attribute = spec.rpartition(":")
    named = colon and all(part.isidentifier() for part in attribute.split("."))
    return (where, attribute) if named else (spec, "")


def load(spec: str) -> tuple[ModuleType, Any, Source]:
    """For `pkg.mod`, `path/to/file.py` or either with `:attr`: the module, the object, and how a
    script gets hold of the object."""
    where, attribute = split(spec)
    try:
        module, source = _from_file(Path(where)) if where.endswith(".py") else _from_name(where)
    except UsageError:
        raise
    except (Exception, SystemExit) as error:
        raise UsageError(f"cannot import {where}: {summary(error)}") from error
    thing = module
    for part in attribute.split(".") if attribute else ():
        if not hasattr(thing, part):
            raise UsageError(f"{where} has no attribute {attribute!r}")
        thing, source = getattr(thing, part), source._replace(call=f"{source.call}.{part}")
    return module, thing, source


def _search_first(folder: str) -> None:
    if folder not in sys.path:
        sys.path.insert(0, folder)
    importlib.invalidate_caches()


def reference_to(name: str) -> Source:
    # A reproducer has names of its own, and a file's name need not be an identifier.
    if all(part.isidentifier() for part in name.split(".")) and name.split(".")[0] not in _TAKEN:
        return Source((f"import {name}",), name)
    return Source(("import importlib", f"module = importlib.import_module({name!r})"), "module")


def _from_name(name: str) -> tuple[ModuleType, Source]:
    _search_first(os.getcwd())
    return importlib.import_module(name), reference_to(name)


def _from_file(path: Path) -> tuple[ModuleType, Source]:
    if not path.is_file():
        raise UsageError(f"cannot import {path}: there is no such file")
    _search_first(str(path.resolve().parent))
    # Under a name of its own, a file called `numpy.py` or `test.py` replaces no other module.
    name = f"oracle_target_{path.stem.replace('.', '_')}"
    spec = importlib.util.spec_from_file_location(name, path.resolve())
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    setup = (
        "import runpy, sys, types",
        f"sys.path.insert(0, {str(path.parent)!r})",
        f"module = types.SimpleNamespace(**runpy.run_path({str(path)!r}))",
    )
    return module, Source(setup, "module")
