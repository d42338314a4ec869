"""Ops that are written once, in plain NumPy.

`traced` runs such a definition on other numbers than floats: on `exact` ones, which is the
reference, and on `balls`, whose radii are the accepted sets.
"""

from . import composed as composed  # which gives `traced` its rules
from .formula import Formula, formula

__all__ = ["Formula", "formula"]
