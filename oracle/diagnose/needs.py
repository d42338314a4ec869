"""What a failure needs. Each claim rests on a relative of the case that was run and passed."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..arrays import formatting
from ..arrays.dtypes import Array, format_of, is_float
from ..arrays.layout import PLAIN, strides_for
from ..model.arguments import Operand
from ..model.case import Case
from .edits import Cutter, flattened, respelled
from .experiment import Experiment


class Need(NamedTuple):
    text: str
    key: str  # the same for the same need, whatever the numbers and the dtype
    met_by: Callable[[Case], object]
    argument: str = ""  # the one that it is about


_SPECIALS: dict[str, Callable[[Array], Array]] = {
    "a NaN": np.isnan,
    "an infinity": np.isinf,
    "a subnormal": lambda x: (x != 0) & (abs(x) < format_of(x.dtype).smallest_normal),
    "a negative zero": lambda x: (x == 0) & np.signbit(x),
}


def needs_of(case: Case, experiment: Experiment) -> list[Need]:
    if not case.in_range:
        return [Need("an axis out of range", "range", lambda c: not c.in_range)]
    probes = _sizes, _axes, _values, _memory, _arguments
    return [need for probe in probes for need in probe(case, experiment)]


def _sizes(case: Case, experiment: Experiment) -> Iterator[Need]:
    if not case.x.size:
        some = np.ones([max(n, 1) for n in case.x.shape], case.x.dtype)
        if experiment.passes(case.replace(x=some)):
            yield Need("an empty axis", "empty", lambda c: not c.x.size)
        return
    for axis, n in enumerate(case.x.shape):
        cutter = Cutter(case, axis)
        if n <= 2 or not all(map(experiment.passes, cutter.to(n - 1))):
            continue
        reduced = axis in case.axes
        what = (
            "elements"
            if case.x.ndim == 1
            else f"{'terms' if reduced else 'outputs'} along axis {axis}"
        )
        larger = n + 1, n + 2, 1 << n.bit_length(), 2 * n + 1  # one of them fills whole vectors
        fine = next((m for m in larger if all(map(experiment.passes, cutter.longer(m - n)))), None)
        if experiment.budget <= 0:
            return
        if fine is None:
            text = f"{n} or more {what} ({n - 1} pass)"
        elif n > 4:
            text = f"{n} {what} ({n - 1} and {fine} pass)"
        else:
            continue  # a few values that go wrong together, and no matter of size
        if case.x.ndim == 1:  # a vector cannot tell its length from its size
            yield Need(text, "length", lambda c, n=n: c.x.size >= n)  # type: ignore[misc]
        elif reduced:
            yield Need(text, "length", lambda c, n=n: c.length >= n)  # type: ignore[misc]
        else:
            yield Need(text, "outputs", lambda c, n=n: c.outputs >= n)  # type: ignore[misc]


def _axes(case: Case, experiment: Experiment) -> Iterator[Need]:
    if case.keepdims and experiment.passes(case.replace(keepdims=False)):
        yield Need("keepdims=True", "keepdims", lambda c: c.keepdims)
    for plain in respelled(case):
        if experiment.passes(plain):
            text = f"axis={case.axis} (axis={plain.axis} passes)"
            yield Need(text, "spelling", lambda c: c.axis is not None)
            return
    if not case.x.ndim and experiment.passes(case.replace(x=case.x.reshape(1), layout=PLAIN)):
        yield Need("a 0-d array", "0-d", lambda c: not c.x.ndim)
    elif (
        case.x.ndim
        and not case.axes
        and experiment.passes(case.replace(x=case.x[..., None], axis=-1, layout=PLAIN))
    ):
        yield Need("axis=()", "no axes", lambda c: not c.axes)
    elif (
        case.layout.strides is None and case.x.size and any(map(experiment.passes, flattened(case)))
    ):
        rank, depth = case.x.ndim, len(case.axes)
        text = f"rank {rank} with axes {case.axes} reduced (fewer axes pass)"
        yield Need(text, "rank", lambda c: c.x.ndim >= rank and len(c.axes) >= depth)


def _values(case: Case, experiment: Experiment) -> Iterator[Need]:
    for name, find in _SPECIALS.items() if is_float(case.x.dtype) else ():
        found = find(case.x)
        if found.any() and experiment.passes(
            case.replace(x=np.where(found, case.x.dtype.type(1), case.x))
        ):
            yield Need(name, name, lambda c, find=find: find(c.x).any())  # type: ignore[misc]


def _memory(case: Case, experiment: Experiment) -> Iterator[Need]:
    layout = case.layout
    if layout != PLAIN:
        if experiment.passes(case.replace(layout=PLAIN)):
            text = f"{' and '.join(formatting.layout(layout))} (a plain array passes)"
            yield Need(text, "layout", lambda c: c.layout != PLAIN)
        return
    # An allocator hands out multiples of 16 bytes, so a reproducer cannot leave these to chance.
    offsets = (1, *(size // case.x.itemsize for size in (16, 32)))
    if case.x.size and any(
        experiment.passes(case.replace(layout=PLAIN._replace(offset=n))) for n in offsets
    ):
        yield Need("an aligned start", "alignment", lambda c: not c.layout.offset)


def _arguments(case: Case, experiment: Experiment) -> Iterator[Need]:
    for name, value in case.arguments.items():
        for text, simpler in _without_what_matters(case, name, value):
            if experiment.passes(simpler):
                yield Need(text, name, partial(_has, name), name)
                break


def _without_what_matters(case: Case, name: str, value: Any) -> Iterator[tuple[str, Case]]:
    argument = case.op.argument(name)
    if value is case.x:
        yield f"{name} to be x itself (a copy passes)", case.replace(**{name: value.copy()})
    elif isinstance(argument, Operand) and case.layouts[name] != PLAIN:
        layout = " and ".join(formatting.layout(case.layouts[name]))
        yield f"{name} with {layout} (a plain array passes)", case.replace(layouts={name: PLAIN})
    if name in case.options and name != "upstream":
        yield f"the option {name}", case.replace(**{name: None})
    elif isinstance(argument, Operand):
        plain = np.full(value.shape, argument.plain, value.dtype)
        yield f"{name} other than all {argument.plain}", case.replace(**{name: plain})
    elif argument.default not in (None, value):
        yield (
            f"{name}={value} ({argument.default} passes)",
            case.replace(**{name: argument.default}),
        )


def _has(name: str, case: Case) -> bool:
    return name in case.arguments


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
