"""Inputs: small recipes, a seeded plan of them, and the patterns that NumPy expands them with."""

from .arguments import make_case
from .layouts import LAYOUTS, layout_named
from .patterns import Tier, patterns_for, seams
from .plan import plan
from .promises import promised
from .recipe import Recipe, expand

__all__ = [
    "LAYOUTS",
    "Recipe",
    "Tier",
    "expand",
    "layout_named",
    "make_case",
    "patterns_for",
    "plan",
    "promised",
    "seams",
]
