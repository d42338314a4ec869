"""Importing what a target's name refers to."""

import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from ..errors import UsageError, summary
from .protocol import Source
from .search_path import folder_of, importing_from, is_library
from .spelling import SCRIPT_NAMES

UNNAMED = Source(("# `target` is the object that was checked",), "target")

_REPRODUCER_NAMES = SCRIPT_NAMES | {"upstream", "out", "where", "weight", "bias", "y", "mask"}

_files: dict[str, Path] = {}
"""For each module that was loaded from a file, that file as the user named it."""


class Loaded(NamedTuple):
    module: ModuleType
    thing: Any  # the module, or its attribute
    source: Source  # how a script gets hold of `thing`
    folder: Path  # where the modules that it imports are looked for first


def split(spec: str) -> tuple[str, str]:
    """The module or file, and the attribute after the colon if there is one."""
    where, colon, attribute = spec.rpartition(":")
    named = colon and all(part.isidentifier() for part in attribute.split("."))
    return (where, attribute) if named else (spec, "")


def load(spec: str, cwd: Path) -> Loaded:
    """Import `pkg.mod`, `path/to/file.py`, or either with `:attr`, as seen from `cwd`."""
    where, attribute = split(spec)
    shadowed = where in sys.stdlib_module_names and (cwd / f"{where}.py").is_file()
    try:
        if where.endswith(".py") or shadowed:
            path = Path(where).with_suffix(".py")
            folder, module = (cwd / path).resolve().parent, _from_file(path, cwd)
        else:
            folder = cwd.resolve()
            with importing_from(folder):
                module = importlib.import_module(where)
    except UsageError:
        raise
    except (Exception, SystemExit) as error:
        raise UsageError(f"cannot import {where}: {summary(error)}") from error
    thing = module
    source = reference_to(module) if module.__name__ in _files else _import(where)
    for part in attribute.split(".") if attribute else ():
        if not hasattr(thing, part):
            raise UsageError(f"{where} has no attribute {attribute!r}")
        thing, source = getattr(thing, part), source.attribute(part)
    return Loaded(module, thing, source, folder)


def _from_file(path: Path, cwd: Path) -> ModuleType:
    file = (cwd / path).resolve()
    if not file.is_file():
        raise UsageError(f"cannot import {path}: there is no such file")
    # Under a name of its own, a file called `numpy.py` or `test.py` replaces no other module.
    name = f"oracle_target_{path.stem.replace('.', '_')}"
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    _files[name] = path
    with importing_from(file.parent):
        spec.loader.exec_module(module)
    return module


def reference_to(module: ModuleType) -> Source:
    """How a script gets hold of a module."""
    if path := _files.get(module.__name__):
        setup = (
            "import runpy, sys, types",
            f"sys.path.insert(0, {str(path.parent)!r})",
            f"module = types.SimpleNamespace(**runpy.run_path({str(path)!r}))",
        )
        return Source(setup, "module")
    source, folder = _import(module.__name__), folder_of(module)
    for name, path in _files.items():
        beside = name in sys.modules and folder == folder_of(sys.modules[name])
        if beside and not is_library(module):
            search = "import sys", f"sys.path.insert(0, {str(path.parent)!r})"
            return Source((*search, *source.setup), source.call)
    return source


def importable(function: Any) -> Source | None:
    """How a script gets hold of a function through its module, if it can."""
    module, name = sys.modules.get(getattr(function, "__module__", "")), name_of(function)
    if module is None or module.__name__ == "__main__":
        return None
    return reference_to(module).attribute(name) if getattr(module, name, None) is function else None


def name_of(function: Any) -> str:
    return str(getattr(function, "__name__", ""))


def _import(name: str) -> Source:
    # A reproducer has names of its own, and a file's name need not be an identifier.
    parts = name.split(".")
    if all(part.isidentifier() for part in parts) and parts[0] not in _REPRODUCER_NAMES:
        return Source((f"import {name}",), name)
    return Source(("import importlib", f"module = importlib.import_module({name!r})"), "module")
