"""The values that each field of a contract may take for one op and dtype, the strictest first."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..arrays.dtypes import FLOAT32, FORMATS, format_of
from ..model.rules import Rules

Choices = Mapping[str, Sequence[Any]]

# In the order in which they are settled: with a later one loose, an earlier one is as strict as
# it can be.
_CHOICES: Choices = {
    "accumulator": ("float64", "float32", "tf32", "float16", "bfloat16"),
    "rounding": ("nearest", "faithful"),
    "subnormals": ("keep", "flush"),
    "squares": ("direct", "scaled"),
    "variance": ("two-pass", "one-pass"),
    "intermediates": ("accumulator", "element"),
    "logs": ("relative", "absolute"),
    "nan": ("propagate", "ignore", "unspecified"),
    "ties": ("first", "last", "any"),
    "overflow": ("wrap", "unspecified"),
    "empty": ("raise", "identity", "either", "unspecified"),
    "bad_axis": ("raise", "unspecified"),
}


def shows_rounding(rules: Rules) -> bool:
    """Whether the accumulator's errors reach the result, which may be rounded more coarsely.

    Where they do not, a promise about them would pass here and then fail a check by luck.
    """
    if not rules.rounds:
        return True
    cancels = "depth" in rules.op.fields and not rules.op.fields & {"logs", "squares"}  # a sum
    return cancels or format_of(rules.result).precision >= rules.working.precision


def choices_for(rules: Rules, *, narrow_accumulators: bool) -> Choices:
    """Without `narrow_accumulators`, the accumulator is at least as wide as the input."""
    dtype = rules.dtype.name
    choices = {
        key: [value for value in values if rules.op.heeds(key, value, dtype)]
        for key, values in _CHOICES.items()
    }
    if choices["empty"] == ["unspecified"]:
        choices["empty"] = ["either", "unspecified"]
    if rules.axes in ("last", "all"):  # no axis that is out of range can be passed
        del choices["bad_axis"]
    if not rules.rounds:
        del choices["accumulator"], choices["rounding"]
    else:
        formats = [FORMATS[name] for name in choices["accumulator"]]
        if not shows_rounding(rules.replace(accumulator="default")):
            formats = [each for each in formats if FLOAT32.holds(each)]
        element = rules.element
        wide = [f for f in formats if f.holds(element) and not f.truncates]
        narrow = [f for f in formats if f not in wide and element.holds(f) and narrow_accumulators]
        choices["accumulator"] = [each.name for each in wide + narrow]
    return {key: values for key, values in choices.items() if values}


def strictest(rules: Rules, choices: Choices, passes: Callable[[Rules], bool]) -> Rules | None:
    """The strictest rules that pass, settled a field at a time from the loosest."""
    loosest = rules.replace(**{key: values[-1] for key, values in choices.items()})
    # No accumulator is the loosest: float16 has less range, and bfloat16 less precision.
    starts = [loosest.replace(accumulator=name) for name in choices.get("accumulator", ())]
    settled = (_tightened(start, choices, passes) for start in starts or [loosest] if passes(start))
    best = next(settled, None)
    if best is not None and best.accumulator == "float64" and best.dtype != "float64":
        # Leeway in another field can make up for much of a float32 accumulator's error.
        in_float32 = next(settled, best)
        if (
            in_float32.accumulator == "float32"
            and in_float32.replace(accumulator="float64") != best
        ):
            return in_float32
    return best


def _tightened(rules: Rules, choices: Choices, passes: Callable[[Rules], bool]) -> Rules:
    for key, values in choices.items():
        if key != "accumulator":
            rules = next(filter(passes, [rules.replace(**{key: value}) for value in values]))
    return rules if shows_rounding(rules) else rules.replace(logs="absolute")
