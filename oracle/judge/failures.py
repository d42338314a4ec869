"""The ways in which a call goes wrong. Each has a type, so that nothing has to read its text."""

import enum
import math
import os
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

from ..errors import summary

PACKAGE = Path(__file__).parent.parent


class Kind(enum.StrEnum):
    """The name of a failure's type, as reports and `Known` entries spell it."""

    VALUE = "value"
    SHAPE = "shape"
    DTYPE = "dtype"
    RAISED = "raised"
    DID_NOT_RAISE = "did not raise"
    CRASHED = "crashed"
    TIMED_OUT = "timed out"
    INPUT_CHANGED = "input changed"
    RESULT_CHANGED = "result changed"
    RUNS_DIFFER = "runs differ"
    BATCHES_DIFFER = "batches differ"
    INVALID = "invalid graph"
    MISSING_OUTPUT = "missing output"
    UNREADABLE_OUTPUT = "unreadable output"


FATAL = (Kind.CRASHED, Kind.TIMED_OUT)


@dataclass(frozen=True)
class Failure:
    """What came out, and what should have."""

    kind: ClassVar[Kind]
    got: Any
    want: Any

    @property
    def overflowed(self) -> bool:
        return False


@dataclass(frozen=True)
class WrongValue(Failure):
    kind = Kind.VALUE
    index: int | None = None  # the flat position; None where only a total is wrong
    drift: float = 0  # how far usual orders err, if only their bound refuses the value

    @property
    def overflowed(self) -> bool:
        """Whether an infinity came out in place of a finite number."""
        return math.isinf(self.got) and math.isfinite(getattr(self.want, "low", math.nan))


class ReturnedOther(Failure):
    """The call wrote the right result to `out`, and returned another."""

    kind = Kind.VALUE


class WrongShape(Failure):
    kind = Kind.SHAPE


class WrongDType(Failure):
    kind = Kind.DTYPE


class Refusal(enum.Enum):
    """What an error may be turning down on purpose."""

    NOTHING = enum.auto()
    DTYPE = enum.auto()  # but only if the op works for another dtype
    OP_OR_DTYPE = enum.auto()


@dataclass(frozen=True)
class Raised(Failure):
    kind = Kind.RAISED
    want: Any = "a result"
    error_type: str = ""
    refuses: Refusal = Refusal.NOTHING
    frames: str = ""  # the target's own traceback
    place: str = ""  # the file and line of its last frame

    @property
    def may_be_meant(self) -> bool:
        return self.refuses is not Refusal.NOTHING

    @classmethod
    def of(cls, error: BaseException, want: str = "a result") -> Self:
        refuses = Refusal.NOTHING
        if isinstance(error, NotImplementedError):
            refuses = Refusal.OP_OR_DTYPE
        elif isinstance(error, TypeError | ValueError):
            refuses = Refusal.DTYPE
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if not frame.filename.startswith(f"{PACKAGE}{os.sep}")]
        shown = theirs if len(theirs) <= 6 else theirs[:3] + theirs[-3:]
        return cls(
            summary(error),
            want,
            error_type=type(error).__name__,
            refuses=refuses,
            frames="".join(traceback.format_list(shown)).rstrip(),
            place=f"{theirs[-1].filename}:{theirs[-1].lineno}" if theirs else "",
        )


class DidNotRaise(Failure):
    kind = Kind.DID_NOT_RAISE


@dataclass(frozen=True)
class Crashed(Failure):
    kind = Kind.CRASHED
    want: Any = "a result"
    frames: str = ""  # the end of what the process wrote to its error stream


@dataclass(frozen=True)
class TimedOut(Failure):
    kind = Kind.TIMED_OUT
    seconds: float

    @classmethod
    def after(cls, seconds: float) -> Self:
        return cls(f"nothing after {seconds:g} s", f"a result within {seconds:g} s", seconds)


@dataclass(frozen=True)
class InputChanged(Failure):
    kind = Kind.INPUT_CHANGED
    want: Any = "the input left as it was"
    operand: str = "x"
    surroundings: bool = False  # its elements are intact, but not its strides or the memory around


@dataclass(frozen=True)
class ResultChanged(Failure):
    kind = Kind.RESULT_CHANGED
    age: int  # how many calls ago the result was returned


@dataclass(frozen=True)
class RunsDiffer(Failure):
    kind = Kind.RUNS_DIFFER
    index: int


@dataclass(frozen=True)
class BatchesDiffer(Failure):
    kind = Kind.BATCHES_DIFFER
    index: int
    twin: int  # the equal row that got other bits
    same_call: bool  # or else it was in the call before


class InvalidGraph(Failure):
    kind = Kind.INVALID


class RenamedInterface(InvalidGraph):
    """A rewritten graph has other inputs or outputs than the original."""


class MissingOutput(Failure):
    kind = Kind.MISSING_OUTPUT


class UnreadableOutput(Failure):
    kind = Kind.UNREADABLE_OUTPUT
