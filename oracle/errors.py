"""The error for anything a user asked that cannot be done."""

import re
from collections.abc import Iterable


class UsageError(ValueError):
    """Bad input. The message is one line that names the cause."""


class UnknownOpError(UsageError):
    """The code that defines the op may not have run yet."""


def unknown(what: str, given: object, valid: Iterable[str]) -> UsageError:
    return UsageError(f"unknown {what} {given!r}; choose from {', '.join(valid)}")


def summary(error: BaseException) -> str:
    """Someone else's exception on one line of bounded length."""
    try:
        message = " ".join(str(error).split())
    except Exception:
        message = "(its message cannot be shown)"
    return f"{type(error).__name__}: {message}".removesuffix(": ")[:400]


def printable(text: str) -> str:
    """Someone else's text must not move the cursor, recolour the terminal or fail to encode."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", lambda m: ascii(m[0])[1:-1], text)
