"""A case's arguments as Python text, for scripted calls and reproducers."""

import math
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from ..model.case import Case

Spell: TypeAlias = Callable[[Case, str], str]
"""Writes one of a case's arguments, by its name. An operand is in a variable of that name."""


SCRIPT_NAMES = {"x", "np", "got", "values", "memory", "start", "data", "bits", "first", "kept"}
SCRIPT_NAMES |= {"before", "results", "target", "module", "function", "t", "json", "oracle"}
"""Those that reproducers use for their own ends."""


def variable(name: str) -> str:
    """The variable that holds an operand."""
    return f"{name}_" if name in SCRIPT_NAMES else name


def literal(value: Any) -> str:
    exact = value.item() if isinstance(value, np.generic) else value
    if not isinstance(exact, float) or math.isfinite(exact):
        return repr(exact)
    if math.isnan(exact):
        return "np.nan"
    return "np.inf" if exact > 0 else "-np.inf"


def numpy_type(name: str) -> str:
    return "ml_dtypes.bfloat16" if name == "bfloat16" else f"np.{name}"


def for_numpy(case: Case, name: str) -> str:
    value = case.arguments[name]
    if name in case.layouts:
        return "x" if value is case.x else variable(name)
    return f"np.dtype({value!r})" if name == "dtype" else literal(value)


def as_python(case: Case) -> str:
    extra = "" if case.in_range else ", in_range=False"
    extra += "".join(f", {name}={for_numpy(case, name)}" for name in case.arguments)
    return f"oracle.Case({str(case.op)!r}, x, {case.axis}, {case.keepdims}{extra})"


def _after_x(case: Case, spell: Spell) -> dict[str, str]:
    form = case.op.form
    words = {"axis": str(case.axis)} if form.passes_axis else {}
    words |= {"keepdims": str(case.keepdims)} if form.passes_keepdims else {}
    return words | {name: spell(case, name) for name in case.arguments if name != "upstream"}


def keywords(case: Case, spell: Spell = for_numpy, renamed: Mapping[str, str] | None = None) -> str:
    """Everything after `x`, under NumPy's names unless they are `renamed`."""
    names = renamed or {}
    return ", ".join(f"{names.get(k, k)}={value}" for k, value in _after_x(case, spell).items())


def written(
    call: str,
    case: Case,
    x: str = "x",
    spell: Spell = for_numpy,
    renamed: Mapping[str, str] | None = None,
    **more: Any,
) -> str:
    """One entry of a library's table of calls, for this case.

    An entry is the name of a function that takes `x` and `keywords`, or else a template. Its fields
    are `x`, `keywords`, each of those alone under NumPy's name, `options` (each with a comma before
    it), `case`, and whatever `more` has.
    """
    if "{" not in call:
        return f"{call}({x}, {keywords(case, spell, renamed)})"
    fields = _after_x(case, spell)
    options = "".join(f", {name}={fields[name]}" for name in case.options if name in fields)
    fields |= {"x": x, "keywords": keywords(case, spell, renamed), "options": options}
    return call.format_map({**fields, "case": case, **more})
