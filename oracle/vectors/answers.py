"""What a program left for one case, and the verdict on it."""

import json
import os
from pathlib import Path

from ..arrays.dtypes import Array
from ..files import tensors
from ..judge import Verdict, judge, judge_raise
from ..judge.failures import InputChanged, MissingOutput, Raised, Refusal, UnreadableOutput
from ..model.case import Case
from ..model.rules import Rules
from .entry import Entry, View


def has_output(entry: Entry, folder: Path) -> bool:
    return os.path.lexists(f"{folder}/{entry.output}")


def has_error(entry: Entry, folder: Path) -> bool:
    return os.path.lexists(f"{folder}/{entry.error}")


def error_of(entry: Entry, folder: Path) -> Raised:
    """What the program wrote in place of an output. Its first word says if that is a refusal."""
    try:
        content = (folder / entry.error).read_bytes()
        text = content.decode(json.detect_encoding(content), "replace")
    except OSError as error:
        text = str(error.strerror)
    line = " ".join(text.split())[:400]
    first_word, _, reason = line.partition(":")
    if first_word.strip().lower() == "unsupported":
        return Raised(reason.strip() or "no reason was given", refuses=Refusal.OP_OR_DTYPE)
    return Raised(line or "an error, with no reason given")


def verdict_on(
    entry: Entry, case: Case, rules: Rules, folder: Path, confirm: bool = False
) -> Verdict:
    path = folder / entry.output
    if has_error(entry, folder):
        if has_output(entry, folder):
            both = f"both {path} and {folder / entry.error}"
            return Verdict(
                failure=UnreadableOutput(both, "only one: empty the outputs before a run")
            )
        return judge_raise(case, error_of(entry, folder), rules)
    want = f"one tensor, {entry.output_dtype}{list(entry.output_shape)}"
    try:
        found = tensors.decode(path.read_bytes())
        if len(found) != 1:
            raise ValueError(f"holds {len(found)} tensors, not one")
        (output,) = found.values()
        if case.destination is not None:
            output, intact = _within_its_memory(output, entry.operands["out"], case)
            if not intact:
                got = f"the memory around out changed in {path}"
                return Verdict(failure=InputChanged(got, "it left as it was", "out", True))
    except FileNotFoundError:
        want += f"; or an error in {folder / entry.error}"
        return Verdict(failure=MissingOutput(f"no file {path}", want))
    except OSError as error:
        return Verdict(failure=UnreadableOutput(f"{path}: {error.strerror}", want))
    except ValueError as error:
        return Verdict(failure=UnreadableOutput(f"{path} {error}", want))
    return judge(case, output, rules, confirm)


def _within_its_memory(memory: Array, view: View, case: Case) -> tuple[Array, bool]:
    """The result in the whole tensor of `out`, and whether the poison around it is intact."""
    if memory.shape == view.shape:
        raise ValueError("must hold the whole tensor `out`, with what lies around the result")
    result, rest = view.of(memory), memory.copy()
    out = next(operand for name, operand, _ in case.operands() if name == "out")
    poison = out.poison(case.op, rest.dtype)
    view.of(rest)[...] = poison
    return result, bool((rest == poison).all())
