"""Checks as pytest tests. The hooks are in `oracle.plugin`, which loads this only when needed."""
