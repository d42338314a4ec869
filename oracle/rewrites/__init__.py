"""Checking an ONNX pass on small graphs. Importing this package does not need onnx."""

from .api import check_rewrite, run

__all__ = ["check_rewrite", "run"]
