"""What a failure needs. Each claim rests on a relative of the case that was run and passed."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..arrays import formatting
from ..arrays.dtypes import Array, format_of, is_float
from ..arrays.layout import PLAIN, strides_for
from ..arrays.sizes import below, nearest
from ..model.arguments import Operand
from ..model.case import Case
from .conditions import Conditions
from .edits import Cutter, flattened, respelled
from .experiment import Experiment


class Need(NamedTuple):
    text: str
    key: str  # the same for the same need, whatever the numbers and the dtype
    conditions: dict[str, Any]  # fields of `Conditions`
    argument: str = ""  # the one that it is about


def _specials(x: Array) -> Iterator[tuple[Need, Array]]:
    """Each kind of special value, and where `x` has it."""
    normal = format_of(x.dtype).smallest_normal
    for name, field, value, found in (
        ("a NaN", "nan", True, np.isnan(x)),
        ("an infinity", "infinity", True, np.isinf(x)),
        ("a subnormal", "nonzero_below", normal, (x != 0) & (abs(x) < normal)),
        ("a negative zero", "negative_zero", True, (x == 0) & np.signbit(x)),
    ):
        yield Need(name, name, {field: value}), found


def needs_of(case: Case, experiment: Experiment) -> list[Need]:
    if not case.in_range:
        return [Need("an axis out of range", "range", {"out_of_range": True})]
    probes = _sizes, _axes, _values, _memory, _arguments
    return [need for probe in probes for need in probe(case, experiment)]


def _sizes(case: Case, experiment: Experiment) -> Iterator[Need]:
    if not case.x.size:
        some = np.ones([max(n, 1) for n in case.x.shape], case.x.dtype)
        if experiment.passes(case.replace(x=some)):
            yield Need("an empty axis", "empty", {"empty": True})
        return
    for axis, n in enumerate(case.x.shape):
        cutter = Cutter(case, axis)
        reduced = axis in case.axes
        legal = experiment.rules.lengths if reduced else experiment.rules.outputs
        shorter = below(legal, n)
        if n <= 2 or not shorter or not all(map(experiment.passes, cutter.to(shorter))):
            continue
        what = (
            "elements"
            if case.x.ndim == 1
            else f"{'terms' if reduced else 'outputs'} along axis {axis}"
        )
        # One of these fills whole vectors.
        larger = (nearest(legal, m) for m in (n + 1, n + 2, 1 << n.bit_length(), 2 * n + 1))
        fine = next(
            (m for m in larger if m > n and all(map(experiment.passes, cutter.longer(m - n)))), None
        )
        if experiment.budget <= 0:
            return
        if fine is None:
            text = f"{n} or more {what} ({shorter} pass)"
        elif n > 4:
            text = f"{n} {what} ({shorter} and {fine} pass)"
        else:
            continue  # a few values that go wrong together, and no matter of size
        if case.x.ndim == 1:  # a vector cannot tell its length from its size
            yield Need(text, "length", {"min_size": n})
        elif reduced:
            yield Need(text, "length", {"min_length": n})
        else:
            yield Need(text, "outputs", {"min_outputs": n})


def _axes(case: Case, experiment: Experiment) -> Iterator[Need]:
    if case.keepdims and experiment.passes(case.replace(keepdims=False)):
        yield Need("keepdims=True", "keepdims", {"keepdims": True})
    for plain in respelled(case):
        if experiment.passes(plain):
            text = f"axis={case.axis} (axis={plain.axis} passes)"
            yield Need(text, "spelling", {"axis_given": True})
            return
    if not case.x.ndim and experiment.passes(case.replace(x=case.x.reshape(1), layout=PLAIN)):
        yield Need("a 0-d array", "0-d", {"zero_dimensional": True})
    elif (
        case.x.ndim
        and not case.axes
        and case.layout.strides is None  # or the relative would differ in that too
        and experiment.passes(case.replace(x=case.x[..., None], axis=-1, layout=PLAIN))
    ):
        yield Need("axis=()", "no axes", {"no_axes": True})
    elif (
        case.layout.strides is None and case.x.size and any(map(experiment.passes, flattened(case)))
    ):
        rank, depth = case.x.ndim, len(case.axes)
        text = f"rank {rank} with axes {case.axes} reduced (fewer axes pass)"
        yield Need(text, "rank", {"min_rank": rank, "min_axes": depth})


def _values(case: Case, experiment: Experiment) -> Iterator[Need]:
    for need, found in _specials(case.x) if is_float(case.x.dtype) else ():
        if not found.any():
            continue
        # One stand-in alone may pass by chance, as 1 does in a maximum whose other terms are 1.
        ordinary = [
            case.replace(x=np.where(found, case.x.dtype.type(n), case.x)) for n in (1, 2, -2)
        ]
        allowed = list(filter(experiment.rules.allows, ordinary))
        if allowed and all(map(experiment.passes, allowed)):
            yield need


def _memory(case: Case, experiment: Experiment) -> Iterator[Need]:
    layout = case.layout
    if layout != PLAIN:
        if experiment.passes(case.replace(layout=PLAIN)):
            text = f"{' and '.join(formatting.layout(layout))} (a plain array passes)"
            yield Need(text, "layout", {"unusual_layout": True})
        return
    # An allocator hands out multiples of 16 bytes, so a reproducer cannot leave these to chance.
    offsets = (1, *(size // case.x.itemsize for size in (16, 32)))
    if case.x.size and any(
        experiment.passes(case.replace(layout=PLAIN._replace(offset=n))) for n in offsets
    ):
        yield Need("an aligned start", "alignment", {"aligned": True})


def _arguments(case: Case, experiment: Experiment) -> Iterator[Need]:
    for name, value in case.arguments.items():
        for text, condition, simpler in _without_what_matters(case, name, value):
            if experiment.passes(simpler):
                conditions = {"arguments": (name,)} if name in case.options else {}
                if condition:
                    conditions[condition] = (name,)
                yield Need(text, name, conditions, name)
                break


def _without_what_matters(case: Case, name: str, value: Any) -> Iterator[tuple[str, str, Case]]:
    """What may matter of an argument, any field of `Conditions` for it, and a case without it."""
    argument = case.op.argument(name)
    if value is case.x:
        text = f"{name} to be x itself (a copy passes)"
        yield text, "same_as_x", case.replace(**{name: value.copy()})
    elif isinstance(argument, Operand) and case.layouts[name] != PLAIN:
        layout = " and ".join(formatting.layout(case.layouts[name]))
        text = f"{name} with {layout} (a plain array passes)"
        yield text, "unusual_layout_of", case.replace(layouts={name: PLAIN})
    if name in case.options and name != "upstream":
        yield f"the option {name}", "", case.replace(**{name: None})
    elif isinstance(argument, Operand):
        plain = np.full(value.shape, argument.plain, value.dtype)
        yield f"{name} other than all {argument.plain}", "", case.replace(**{name: plain})
    elif argument.default not in (None, value):
        text = f"{name}={value} ({argument.default} passes)"
        yield text, "not_default", case.replace(**{name: argument.default})


def conditions_of(needs: list[Need]) -> Conditions:
    fields: dict[str, Any] = {}
    for need in needs:
        for name, value in need.conditions.items():
            if isinstance(value, tuple):
                fields[name] = fields.get(name, ()) + value
            else:
                fields[name] = max(value, fields.get(name, 0))
    return Conditions(**fields)


def in_any_layout(case: Case, experiment: Experiment) -> bool:
    shape = case.x.shape
    if case.layout != PLAIN or case.x.size < 2:
        return False
    others = (
        strides_for(shape, gaps={len(shape) - 1: 1}),
        strides_for(shape, backward=range(len(shape))),
    )
    return all(
        experiment.fails(case.replace(layout=PLAIN._replace(strides=each))) for each in others
    )
