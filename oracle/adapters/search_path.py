"""Letting each target import the modules beside it, without its hiding anyone else's."""

import importlib
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

_LIBRARY_FOLDERS = [
    Path(folder).resolve()
    for folder in (
        sysconfig.get_path("stdlib"),
        *site.getsitepackages(),
        site.getusersitepackages(),
    )
]

_added: list[str] = []
"""The entries that we put on `sys.path`."""

_set_aside: dict[Path, dict[str, ModuleType]] = {}
"""By folder, the modules that had to make way for another folder's of the same name."""


def is_library(module: ModuleType) -> bool:
    """Whether it is part of Python or of an installed package."""
    name, file = module.__name__.partition(".")[0], getattr(module, "__file__", None)
    if name == "oracle" or name in sys.builtin_module_names:
        return True
    return file is not None and any(map(Path(file).resolve().is_relative_to, _LIBRARY_FOLDERS))


def folder_of(module: ModuleType) -> Path | None:
    """The entry of the search path in which a module was found."""
    top = sys.modules.get(module.__name__.partition(".")[0], module)
    if file := getattr(top, "__file__", None):
        return Path(file).resolve().parents[1 if hasattr(top, "__path__") else 0]
    return next((Path(each).resolve().parent for each in getattr(top, "__path__", ())), None)


def prefer(folder: Path) -> None:
    """From now on, a module in `folder` wins over one of the same name beside another target."""
    for name in {path.name.partition(".")[0] for path in folder.iterdir()} & sys.modules.keys():
        if not ((folder / f"{name}.py").is_file() or (folder / name / "__init__.py").is_file()):
            continue
        home = folder_of(sys.modules[name])
        if home is not None and home != folder and not is_library(sys.modules[name]):
            family = [each for each in sys.modules if each.partition(".")[0] == name]
            _set_aside.setdefault(home, {}).update({each: sys.modules.pop(each) for each in family})
    sys.modules.update(_set_aside.pop(folder, {}))

    sys.path[:] = [entry for entry in sys.path if entry not in _added]
    _added.clear()
    if str(folder) not in sys.path:
        # Behind the standard library, so that a file called `array.py` does not replace it.
        stdlib = sysconfig.get_path("stdlib")
        position = sys.path.index(stdlib) + 1 if stdlib in sys.path else 0
        while position < len(sys.path) and sys.path[position].endswith(("lib-dynload", "DLLs")):
            position += 1
        sys.path.insert(position, str(folder))
        _added.append(str(folder))


@contextmanager
def importing_from(folder: Path) -> Iterator[None]:
    """While a target is imported its folder comes first, as a script's does."""
    prefer(folder)
    importlib.invalidate_caches()
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        if str(folder) in sys.path:
            sys.path.remove(str(folder))
