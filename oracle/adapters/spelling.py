"""A case's arguments as Python text, for scripted calls and reproducers."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from ..model.case import Case

Spell: TypeAlias = Callable[[Case, str], str]
"""Writes one of a case's arguments, by its name. An operand is in a variable of that name."""


def literal(value: Any) -> str:
    exact = value.item() if isinstance(value, np.generic) else value
    if isinstance(exact, float) and not math.isfinite(exact):
        return "np.nan" if exact != exact else "np.inf" if exact > 0 else "-np.inf"
    return repr(exact)


def numpy_type(name: str) -> str:
    return "ml_dtypes.bfloat16" if name == "bfloat16" else f"np.{name}"


def for_numpy(case: Case, name: str) -> str:
    value = case.arguments[name]
    if name in case.layouts:
        return "x" if value is case.x else name
    return f"np.dtype({value!r})" if name == "dtype" else literal(value)


def keywords(case: Case, spell: Spell = for_numpy) -> str:
    """Everything after `x`, under NumPy's names."""
    form = case.op.form
    words = [f"axis={case.axis}"] if form.passes_axis else []
    words += [f"keepdims={case.keepdims}"] if form.passes_keepdims else []
    words += [f"{name}={spell(case, name)}" for name in case.arguments if name != "upstream"]
    return ", ".join(words)
