"""Faulty and correct implementations that measure the harness."""

import importlib
import pkgutil

from .registry import CORRECT, FAULTY

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

__all__ = ["CORRECT", "FAULTY"]
