"""Results as a Python object, as text and as JSON."""

from .conclusion import Standing, conclude
from .report import Report, gathering
from .text import describe

__all__ = ["Report", "Standing", "conclude", "describe", "gathering"]
