"""Making one call, watching what it does to memory, and having it judged."""

import traceback
from collections import deque
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..adapters import Adapter
from ..case import Case
from ..dtypes import Array
from ..errors import summary
from ..judge import Failure, Kind, NotAnArrayError, Verdict, as_output, judge, judge_raise
from ..layout import place, refill
from ..ops import identity, poison
from ..terms import Terms
from ..wording import array

WATCHED = 8
"""How many earlier results are watched for changes."""

_PACKAGE = Path(__file__).parent.parent


class Outcome(NamedTuple):
    verdict: Verdict
    output: Array | None = None  # our own copy

    @classmethod
    def failed(cls, failure: Failure) -> "Outcome":
        return cls(Verdict(failure=failure))


class Runner(Protocol):
    hurried: bool  # while a hang is minimised, waiting in full each time would take too long

    def run(
        self, case: Case, terms: Terms, *, confirm: bool = False, poisoned: bool = True
    ) -> Outcome:
        """With `confirm`, the loops vouch for a wrong value and nothing is hurried."""

    def forget(self) -> None:
        """Stop watching earlier results, and take new memory for the next input."""


class _Stage(NamedTuple):
    """The array that the target sees. It is refilled while the geometry stays the same, as a
    program's own buffers are, so that a cache keyed by address shows."""

    geometry: tuple[Any, ...]
    x: Array
    memory: bytearray


class LocalRunner:
    hurried = False

    def __init__(self, adapter: Adapter) -> None:
        self._adapter = adapter
        self._stage: _Stage | None = None
        self._watched: deque[tuple[Array, bytes] | None] = deque(maxlen=WATCHED)

    def forget(self) -> None:
        self._stage = None
        self._watched.clear()

    def call(self, case: Case) -> Any:
        if case.upstream is None:
            return self._adapter.reduce(case)
        return self._adapter.gradient(case, case.upstream)  # type: ignore[attr-defined]

    def run(
        self, case: Case, terms: Terms, *, confirm: bool = False, poisoned: bool = True
    ) -> Outcome:
        _, x, memory = self._staged(case, poisoned)
        before, form, staged = bytes(memory), (x.shape, x.strides, x.dtype), case.viewing(x)
        verdict, live = self._judged(case, staged, terms, confirm)
        if memory != before or (x.shape, x.strides, x.dtype) != form or _tampered(staged, case):
            self._stage = None
            return Outcome.failed(_input_changed(case, staged))
        if (overwritten := self._overwritten()) and not verdict.failure:
            verdict = Verdict(failure=overwritten)
        # A result may be a view of the input, which is ours to overwrite.
        self._watched.append(
            None if live is None or np.may_share_memory(live, x) else (live, live.tobytes())
        )
        return Outcome(verdict, None if live is None else live.copy())

    def _judged(
        self, case: Case, staged: Case, terms: Terms, confirm: bool
    ) -> tuple[Verdict, Array | None]:
        """The verdict, and the target's own array if it returned one."""
        try:
            returned = self.call(staged)
        except KeyboardInterrupt:
            raise
        except SystemExit as error:
            exited = Failure(Kind.CRASHED, f"sys.exit({error.code!r})", "a result")
            return Verdict(failure=exited), None
        except BaseException as error:  # a Rust panic is no Exception
            return judge_raise(case, summary(error), their_frames(error), terms), None
        try:
            live = as_output(returned, terms.result if case.upstream is None else terms.dtype)
        except NotAnArrayError:
            return judge(case, returned, terms), None
        return judge(case, live, terms, confirm), live

    def _staged(self, case: Case, poisoned: bool) -> _Stage:
        geometry = case.x.shape, case.x.dtype, case.layout, case.op, poisoned
        if self._stage is not None and self._stage.geometry == geometry:
            refill(self._stage.x, case.x, case.layout)
        else:
            self._stage = None
            around = (poison if poisoned else identity)(case.op, case.x.dtype)
            self._stage = _Stage(geometry, *place(case.x, case.layout, around))
        return self._stage

    def _overwritten(self) -> Failure | None:
        for age, entry in enumerate(reversed(self._watched), 1):
            if entry is None:
                continue
            live, before = entry
            if live.tobytes() != before:
                self._watched.clear()
                was = np.frombuffer(before, live.dtype).reshape(live.shape)
                got = f"an earlier result became {array(live, 'y')}"
                return Failure(Kind.RESULT_CHANGED, got, f"it to stay {array(was, 'y')}", age)
            if age > 1 and len(before) > 1 << 16:  # too dear to keep comparing
                self._watched[-age] = None
                break
        return None


def _tampered(staged: Case, case: Case) -> bool:
    if case.upstream is None or staged.upstream is None:
        return False
    return staged.upstream.tobytes() != case.upstream.tobytes()


def _input_changed(case: Case, staged: Case) -> Failure:
    if _tampered(staged, case):
        got = "upstream was overwritten"
    elif staged.x.shape == case.x.shape and staged.x.tobytes() == case.x.tobytes():
        got = "the memory around x, or its strides, changed"
    else:
        got = f"x became {array(staged.x)}"
    return Failure(Kind.INPUT_CHANGED, got, "the input left as it was")


def their_frames(error: BaseException) -> str:
    """The traceback, without our own part of it."""
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if not Path(frame.filename).is_relative_to(_PACKAGE)]
    return "".join(traceback.format_list(theirs[:3] + theirs[3:][-3:])).rstrip()
