"""Completing a case with the operands, params and options that its op takes."""

import random
from collections.abc import Iterable

import numpy as np

from ..arrays.axes import Axis, Shape
from ..arrays.dtypes import Array
from ..arrays.layout import PLAIN, Layout
from ..model.arguments import Holds, Operand, Role
from ..model.case import Case
from ..model.rules import Rules
from .layouts import LAYOUTS, layout_named
from .limits import confined, resized

_WRITABLE = ("offset", "transposed", "stepped", "padded")  # and within every library's means


def make_case(
    rules: Rules,
    x: Array,
    axis: Axis,
    keepdims: bool = False,
    layout: Layout = PLAIN,
    *,
    options: Iterable[str] = (),
    seed: int | None = None,
) -> Case:
    """A case around `x`. Without a seed, its arguments are fixed and plainly laid out."""
    op = rules.op
    if rules.lengths is not None or rules.outputs is not None:
        x, layout = resized(x, axis, layout, rules)
    # The runner lays `x` out. That is needed sooner only where it changes the values.
    overlapping = layout if layout.may_overlap(x.shape) else PLAIN
    case = Case.bare(op, confined(x, rules), axis, keepdims, overlapping)
    case.layout = layout
    chosen = {*options, *rules.required, *(["upstream"] if rules.gradient else [])}
    if not (chosen or op.operands or op.params):
        return case
    rng = np.random.default_rng(1 if seed is None else seed)
    for name, param in op.params.items():
        varies = param.default is None or (name in rules.options and seed is not None)
        case.set(name, param.draw(case, rules, rng) if varies else param.default)
    # An option may depend on `dtype`, so that comes first.
    listed = sorted(
        (name for name in op.options if name in chosen), key=lambda name: name != "dtype"
    )
    for name in (*op.operands, *listed):
        argument = op.argument(name)
        value = argument.draw(case, rules, rng)
        if not isinstance(argument, Operand):
            case.set(name, value)
        elif name in op.options and argument.role is Role.COLUMN and case.axes != (x.ndim - 1,):
            continue  # libraries disagree on where it would go
        elif value is case.x:
            case.set(name, value, layout)
        else:
            plain = seed is None or rules.gradient
            value = confined(value, rules) if argument.holds is Holds.VALUES else value
            case.set(name, value, PLAIN if plain else _layout(argument, value.shape, rules, rng))
    return case


def _layout(operand: Operand, shape: Shape, rules: Rules, rng: np.random.Generator) -> Layout:
    if rng.random() < 0.65:
        return PLAIN
    names = _WRITABLE if operand.holds is Holds.RESULTS else LAYOUTS
    layout = layout_named(names[rng.integers(len(names))], shape, random.Random(rng.random()))
    return layout if rules.allows_layout(layout) else PLAIN
