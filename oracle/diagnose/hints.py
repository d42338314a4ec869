"""The contract settings under which a failure would be no fault, for every interface."""

from collections.abc import Callable, Iterable, Iterator

from ..judge import Failure, Kind
from ..model.contract import Setting
from ..model.rules import Rules
from ..model.scopes import Scope

# The most specific first: a setting that leaves a value open explains anything.
_OTHER_CHOICES = [
    ("result_dtype", "same"),
    ("empty", "either"),
    ("nan", "ignore"),
    ("ties", "last"),
    ("ties", "any"),
    ("subnormals", "flush"),
    ("squares", "scaled"),
    ("variance", "one-pass"),
    ("intermediates", "element"),
    ("logs", "absolute"),
    ("depth", None),
    ("rounding", "faithful"),
    ("accumulator", "native"),
    ("empty", "unspecified"),
    ("overflow", "unspecified"),
    ("nan", "unspecified"),
]
_JUDGED = (Kind.VALUE, Kind.DTYPE, Kind.RAISED, Kind.DID_NOT_RAISE)

_NARROWER_INPUTS = {
    "layout": [("layouts", "aligned"), ("layouts", "contiguous")],
    "no axes": [("axes", "nonempty")],
    "a NaN": [("values", "finite")],
    "an infinity": [("values", "finite")],
    "range": [("bad_axis", "unspecified")],
}
# A wrong answer for some form of axis is a fault, but a refusal may be meant.
_NARROWER_ARGUMENTS = [
    ("keepdims", False),
    *(("axes", each) for each in ("nonempty", "single_or_all", "single", "last", "all")),
]
_ARGUMENT_NEEDS = {"keepdims", "spelling", "rank", "no axes"}


def candidates(rules: Rules, kind: Kind, needs: Iterable[str]) -> Iterator[Setting]:
    """Settings that may bear on a failure which has these needs, the mildest first."""
    choices: list[tuple[str, object]] = [*_OTHER_CHOICES] if kind in _JUDGED else []
    if kind in (Kind.RUNS_DIFFER, Kind.BATCHES_DIFFER):
        choices += [("reproducible", "runs" if kind is Kind.BATCHES_DIFFER else False)]
    for need in needs:
        if need in rules.options and need in rules.op.options:
            choices.append(("options", tuple(name for name in rules.options if name != need)))
        # To refuse what is not finite may be meant, but a wrong answer for it is a fault.
        narrower = _NARROWER_INPUTS.get(need, [])
        choices += [each for each in narrower if each[0] != "values" or kind is Kind.RAISED]
    if kind is Kind.RAISED and set(needs) <= _ARGUMENT_NEEDS:
        choices += _NARROWER_ARGUMENTS
    for key, value in dict.fromkeys(choices):
        if getattr(rules, key) != value and rules.op.heeds(key, value, rules.dtype.name):
            yield Setting(key, value, Scope(rules.op))


def under(setting: Setting, rules: Rules) -> Rules:
    return rules.replace(**{setting.key: setting.value})


def survives(
    setting: Setting,
    rules: Rules,
    failure_under: Callable[[Rules], Failure | None],
    same_fault: Callable[[Failure], bool],
) -> bool:
    """Whether one more call bears a setting out: it leaves no such fault, and makes no new one."""
    failure = failure_under(under(setting, rules))
    return failure is None or not (same_fault(failure) or failure_under(rules) is None)
