"""Test vectors: cases as files, for programs that run without Python."""

from .exporting import Exported, export
from .verifying import verify

__all__ = ["Exported", "export", "verify"]
