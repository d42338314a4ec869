"""Ops on the command line: by name, or as `file.py:name` for one of your own."""

from pathlib import Path

from ..adapters import loading
from ..errors import UsageError
from ..model.operation import Op, OpLike


def named(texts: list[str] | None) -> list[OpLike] | None:
    return None if texts is None else [_defined(text) if ":" in text else text for text in texts]


def _defined(spec: str) -> Op:
    thing = loading.load(spec, Path.cwd()).thing
    if not isinstance(thing, Op):
        raise UsageError(f"{spec} is no op or formula, but a {type(thing).__name__}")
    return thing
