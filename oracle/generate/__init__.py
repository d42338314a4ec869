"""Inputs: small recipes, a seeded plan of them, and the patterns that NumPy expands them with."""

from .catalogue import patterns_for
from .layouts import LAYOUTS, layout_named
from .patterns import Tier, seams
from .plan import EFFORTS, plan
from .promises import promised
from .recipe import Recipe, expand

__all__ = [
    "EFFORTS",
    "LAYOUTS",
    "Recipe",
    "Tier",
    "expand",
    "layout_named",
    "patterns_for",
    "plan",
    "promised",
    "seams",
]
