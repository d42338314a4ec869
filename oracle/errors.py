"""The error for anything a user asked that cannot be done."""

from collections.abc import Iterable


class UsageError(ValueError):
    """Bad input. The message is one line that names the cause."""


def unknown(what: str, given: object, valid: Iterable[str]) -> UsageError:
    return UsageError(f"unknown {what} {given!r}; choose from {', '.join(valid)}")


def summary(error: BaseException) -> str:
    """Someone else's exception on one line of bounded length."""
    message = " ".join(str(error).split())
    return f"{type(error).__name__}: {message}".removesuffix(": ")[:400]
