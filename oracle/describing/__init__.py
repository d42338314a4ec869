"""Measuring what a target really does, and the strictest contract that it meets."""

from .api import describe
from .description import Description

__all__ = ["Description", "describe"]
