"""Which ops and dtypes a contract's setting is for, and where each field has any effect."""

from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any, NamedTuple

from ..arrays.axes import PATHS
from ..arrays.dtypes import FLOATS, dtype_name
from ..errors import UnknownOpError, UsageError
from .operation import Op, every_op


class Scope(NamedTuple):
    """An op, a dtype's name and, for `depth`, one of `PATHS`. None stands for all of them."""

    op: Op | None = None
    dtype: str | None = None
    path: str | None = None

    @property
    def parts(self) -> tuple[str, ...]:
        """The names in it."""
        return tuple(str(part) for part in self if part is not None)

    def covers(self, op: Op | None, dtype: str | None, path: str | None = None) -> bool:
        return self.op in (None, op) and self.dtype in (None, dtype) and self.path in (None, path)

    def pairs(self) -> Iterator[tuple[Op, str]]:
        ops = [self.op] if self.op else every_op()
        return ((op, dtype) for op in ops for dtype in op.dtypes if self.dtype in (None, dtype))

    def widenings(self) -> Iterator["Scope"]:
        """This scope and those around it, in the order in which their settings win."""
        for op, dtype, path in product((self.op, None), (self.dtype, None), (self.path, None)):
            yield Scope(op, dtype, path)

    def __str__(self) -> str:
        return " of ".join(self.parts)


EVERYWHERE = Scope()


def key_for(parts: tuple[str, ...]) -> str | tuple[str, ...]:
    """The shortest key for a mapping that names these ops, dtypes and paths."""
    if not parts:
        return "*"
    return parts[0] if len(parts) == 1 else parts


def scopes_of(key: Any) -> list[Scope]:
    """The scopes that a mapping's key names: each of its ops with each of its dtypes."""
    if isinstance(key, Scope):
        return [key]
    ops: list[Op | None] = []
    dtypes: list[str | None] = []
    paths: list[str | None] = []
    for part in key if isinstance(key, tuple) else (key,):
        if part is None or (isinstance(part, str) and part == "*"):
            continue
        if isinstance(part, str) and part in PATHS:
            paths.append(part)
            continue
        try:
            ops.append(Op(part))
        except UsageError as not_an_op:
            try:
                dtypes.append(dtype_name(part))
            except UsageError as not_a_dtype:
                also = f"for depth, also {', '.join(PATHS)}"
                raise UnknownOpError(f"{not_an_op}; or {not_a_dtype}; {also}") from None
    return [Scope(*parts) for parts in product(ops or [None], dtypes or [None], paths or [None])]


def refuse_idle(key: str, value: Any, pairs: Iterable[tuple[Op, str]], where: object) -> None:
    """Raise if a setting has no effect on any of these ops and dtypes, which `where` names."""
    if any(op.heeds(key, value, dtype) for op, dtype in pairs):
        return
    shown = ",".join(value) if isinstance(value, tuple) else value
    message = f"the setting {key}={shown} can have no effect on {where}"
    affected = [(op, dtype) for op, dtype in EVERYWHERE.pairs() if op.heeds(key, value, dtype)]
    if affected:
        message += f"; it applies to {', '.join(dict.fromkeys(op for op, _ in affected))}"
        if all(dtype in FLOATS for _, dtype in affected):
            message += " of floats"
        elif not any(dtype in FLOATS for _, dtype in affected):
            message += " of integers"
    raise UsageError(message)
