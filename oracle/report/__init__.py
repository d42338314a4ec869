"""Results as a Python object, as text and as JSON."""

from .report import Report
from .text import describe

__all__ = ["Report", "describe"]
