"""Making one call, watching what it does to memory, and having it judged."""

from collections import defaultdict, deque
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..adapters import Adapter
from ..arrays.dtypes import Array
from ..arrays.formatting import array
from ..arrays.layout import place, refill
from ..judge import Failure, NotAnArray, Verdict, as_output, expected_form, judge, judge_raise
from ..judge.failures import Crashed, InputChanged, Raised, ResultChanged, ReturnedOther
from ..judge.verdict import may_raise
from ..model.case import Case
from ..model.rules import Rules
from .same_bits import BatchWatcher, between_runs

WATCHED = 8
"""How many earlier results are watched for changes."""


class Outcome(NamedTuple):
    verdict: Verdict
    output: Array | None = None  # our own copy
    restarted: bool = False  # the call cost a process

    @classmethod
    def failed(cls, failure: Failure) -> "Outcome":
        return cls(Verdict(failure=failure))


class Runner(Protocol):
    hurried: bool  # while a hang is minimised, waiting in full each time would take too long

    def run(
        self, case: Case, rules: Rules, *, confirm: bool = False, poisoned: bool = True
    ) -> Outcome:
        """With `confirm`, the loops vouch for a wrong value and nothing is hurried."""

    def forget(self) -> None:
        """Stop watching earlier results, and take new memory for the next input."""


class _Stage(NamedTuple):
    """The array that the target sees. It is refilled while the geometry stays the same, as a
    program's own buffers are, so that a cache keyed by address shows."""

    geometry: tuple[Any, ...]
    x: Array
    memory: memoryview


class _Watched:
    """An array that a call gets, as it was before the call. `backup` is overwritten with it."""

    def __init__(self, array: Array, memory: memoryview, values: Array, backup: bytearray) -> None:
        self.array, self._memory, self._values = array, memory, values
        self._backup, self._form = backup, (array.shape, array.strides, array.dtype)
        if len(backup) < len(memory):
            backup.clear()  # assigning to a slice would copy twice
            backup.extend(memory)
        else:
            memoryview(backup)[: len(memory)] = self._memory

    def change(self, name: str) -> InputChanged | None:
        now = self.array
        same_bytes = self._backup.startswith(self._memory)
        if same_bytes and (now.shape, now.strides, now.dtype) == self._form:
            return None
        if now.shape == self._values.shape and now.tobytes() == self._values.tobytes():
            got = f"the memory around {name}, or its strides, changed"
            return InputChanged(got, "it left as it was", name, surroundings=True)
        return InputChanged(f"{name} became {array(now, name)}", operand=name)


class LocalRunner:
    hurried = False

    def __init__(self, adapter: Adapter) -> None:
        self._adapter = adapter
        self._stage: _Stage | None = None
        self._watched: deque[tuple[Array, bytes] | None] = deque(maxlen=WATCHED)
        self._batches = BatchWatcher()
        # One for each operand. They are reused, since new memory costs more than the copy.
        self._backups: defaultdict[str, bytearray] = defaultdict(bytearray)

    def forget(self) -> None:
        self._stage = None
        self._watched.clear()
        self._batches = BatchWatcher()

    def call(self, case: Case, rules: Rules) -> Array | NotAnArray:
        """The call and the conversion of its result, which is where a lazy one does its work."""
        form = expected_form(case, rules)
        if case.upstream is None:
            return as_output(self._adapter.reduce(case), *form)
        return as_output(self._adapter.gradient(case, case.upstream), *form)  # type: ignore[attr-defined]

    def run(
        self, case: Case, rules: Rules, *, confirm: bool = False, poisoned: bool = True
    ) -> Outcome:
        outcome = self._run_once(case, rules, confirm, poisoned)
        if not rules.reproducible or outcome.verdict.failure or outcome.output is None:
            return outcome
        again = self._run_once(case, rules, confirm, poisoned, repeating=outcome)
        if again.verdict.failure or again.output is None:
            return again
        failure: Failure | None = between_runs(outcome.output, again.output)
        if rules.reproducible == "batches":
            failure = failure or self._batches.difference(case, again.output)
        return Outcome(Verdict(failure=failure), again.output) if failure else outcome

    def _run_once(
        self,
        case: Case,
        rules: Rules,
        confirm: bool,
        poisoned: bool,
        repeating: Outcome | None = None,
    ) -> Outcome:
        _, x, memory = self._staged(case, poisoned)
        inputs = {"x": _Watched(x, memory, case.x, self._backups["x"])}
        for name, operand, value in case.operands() if case.arguments else ():
            around = operand.poison(case.op, value.dtype) if poisoned else operand.plain
            placed = place(value, case.layouts[name], around)
            inputs[name] = _Watched(*placed, value, self._backups[name])
        staged = case.viewing(x, {name: each.array for name, each in inputs.items()})
        verdict, live = self._judged(case, staged, rules, confirm, repeating)
        if staged.arguments and (written := staged.destination) is not None:
            live = None if live is None else live.copy()
            written[...] = case.destination  # so that only a write outside it shows
        for name, each in inputs.items():
            if changed := each.change(name):
                self._stage = None
                return Outcome.failed(changed)
        if (overwritten := self._overwritten()) and not verdict.failure:
            verdict = Verdict(failure=overwritten)
        # A result may be a view of the input, which is ours to overwrite.
        self._watched.append(
            None if live is None or np.may_share_memory(live, x) else (live, live.tobytes())
        )
        return Outcome(verdict, None if live is None else live.copy())

    def _judged(
        self, case: Case, staged: Case, rules: Rules, confirm: bool, repeating: Outcome | None
    ) -> tuple[Verdict, Array | None]:
        """The verdict, and the target's own array if it returned one that is worth keeping."""
        try:
            output = self.call(staged, rules)
        except KeyboardInterrupt:
            raise
        except SystemExit as error:
            return Verdict(failure=Crashed(f"sys.exit({error.code!r})")), None
        except BaseException as error:  # a Rust panic is no Exception
            if may_raise(case, rules):  # which spares formatting the traceback
                return Verdict(), None
            return judge_raise(case, Raised.of(error), rules), None
        returned = output
        if staged.arguments and staged.destination is not None:
            output = staged.destination
        if repeating and _identical(output, repeating.output):
            verdict = repeating.verdict
        else:
            verdict = judge(case, output, rules, confirm)
        if returned is not output and not verdict.failure and _differs(returned, output):
            shown = (
                returned.description if isinstance(returned, NotAnArray) else array(returned, "y")
            )
            verdict = Verdict(failure=ReturnedOther(shown, "what it wrote to `out`"))
        if isinstance(output, NotAnArray) or output.dtype.hasobject:
            return verdict, None
        if verdict.failure and output.shape != expected_form(case, rules)[1]:
            return verdict, None  # it may be a broadcast view, too large to copy
        return verdict, output

    def _staged(self, case: Case, poisoned: bool) -> _Stage:
        geometry = case.x.shape, case.x.dtype, case.layout, case.op, poisoned
        if self._stage is not None and self._stage.geometry == geometry:
            refill(self._stage.x, case.x, case.layout)
        else:
            self._stage = None
            around = (case.op.poison if poisoned else case.op.identity)(case.x.dtype)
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
                return ResultChanged(got, f"it to stay {array(was, 'y')}", age)
            if age > 1 and len(before) > 1 << 16:  # too costly to keep comparing
                self._watched[-age] = None
                break
        return None


def _identical(output: Array | NotAnArray, earlier: Array | None) -> bool:
    if isinstance(output, NotAnArray) or earlier is None:
        return False
    same_form = (output.shape, output.dtype) == (earlier.shape, earlier.dtype)
    return same_form and output.tobytes() == earlier.tobytes()


def _differs(returned: Array | NotAnArray, written: Array | NotAnArray) -> bool:
    """A function that writes to `out` may also return nothing."""
    if isinstance(returned, NotAnArray) or isinstance(written, NotAnArray):
        return returned != NotAnArray("None")
    return returned.shape != written.shape or bool(
        ((returned != written) & (written == written)).any()
    )
