"""The contract's limits on inputs, `lengths`, `outputs` and `values`, as users write them."""

import math
from collections.abc import Iterable
from itertools import product
from numbers import Integral, Real
from typing import Any

import numpy as np

from ..arrays.dtypes import limits
from ..arrays.sizes import Sizes
from ..errors import UsageError
from .rules import Rules

LARGEST_CASE = 1 << 26
"""Limits must allow a case of no more elements than a case file holds."""


def checked_sizes(key: str, given: Any) -> Sizes:
    sizes = _as_sizes(_parse_sizes(given) if isinstance(given, str) else given)
    if sizes is None:
        raise UsageError(
            f"{key} must be a range or a list of whole numbers from 0 up, such as "
            f"range(8, 4097, 8), which is 8:4097:8 on the command line; not {given!r}"
        )
    if not sizes:
        raise UsageError(f"the contract allows no case: {key}={given!r} is empty")
    return sizes


def _parse_sizes(text: str) -> range | list[int] | None:
    """`8:4097:8` or `1,2,4`. None if it is neither."""
    try:
        if ":" in text:
            return range(*map(int, text.split(":")))
        return [int(part) for part in text.split(",")]
    except (ValueError, TypeError):
        return None


def _as_sizes(given: Any) -> Sizes | None:
    """In ascending order. None unless they are all whole numbers from 0 up."""
    if isinstance(given, range):
        ascending = given if given.step > 0 else given[::-1]
        if ascending and ascending.start < 0:
            return None
        stop = min(ascending.stop, 1 << 62)  # or `len` could overflow
        return range(ascending.start, stop, ascending.step)
    items = list(given) if isinstance(given, Iterable) else [given]
    if all(isinstance(n, Integral) and not isinstance(n, bool) and int(n) >= 0 for n in items):
        return tuple(sorted(set(map(int, items))))
    return None


def checked_values(given: Any) -> str | tuple[float, float]:
    if isinstance(given, str) and given in ("any", "finite"):
        return given
    ends = given.strip("()[] ").replace(":", ",").split(",") if isinstance(given, str) else given
    try:
        low, high = (float(end) for end in ends if isinstance(end, Real | str))
    except (TypeError, ValueError):
        raise UsageError(
            f"values must be any, finite or a pair (low, high), not {given!r}"
        ) from None
    if not low <= high:
        raise UsageError(f"the contract allows no case: values={given!r} is empty")
    return low, high


def ends_of(rules: Rules) -> tuple[Any, Any]:
    """The least and the greatest legal value that the dtype holds."""
    (low, high), dtype = rules.extent, rules.dtype
    if not rules.floating:
        least, greatest = map(int, limits(dtype))
        # An infinite end cannot be rounded, so it stops just outside every integer type.
        low = min(max(low, least), 2**64)
        high = max(min(high, greatest), -(2**64))
        return math.ceil(low), math.floor(high)
    with np.errstate(over="ignore"):
        first, last = dtype.type(low), dtype.type(high)
        first = np.nextafter(first, dtype.type(np.inf)) if float(first) < low else first
        last = np.nextafter(last, dtype.type(-np.inf)) if float(last) > high else last
    return float(first), float(last)


def refuse_empty_limits(rules: Rules) -> None:
    if reason := _why_no_case(rules):
        raise UsageError(f"the contract allows no case of {rules.op}: {reason}")


def _why_no_case(rules: Rules) -> str:
    length, outputs = _least_positive(rules.lengths), _least_positive(rules.outputs)
    whole = rules.axes == "all" and rules.op.form.passes_axis
    if rules.ranks == () or rules.lengths in ((), range(0)):
        return "the op is not defined for any of these ranks and lengths"
    if not length or not outputs:
        return "every array would be empty"
    if length * outputs > LARGEST_CASE:
        return f"the smallest has {length * outputs:,} elements, and the limit is {LARGEST_CASE:,}"
    if outputs > 1 and (whole or max(rules.ranks or [2]) < 2):
        return "reducing a whole array gives 1 output, which `outputs` leaves out"
    if length > 1 and rules.ranks == (0,):
        return "an array of rank 0 has length 1, which `lengths` leaves out"
    if rules.values != "any":
        low, high = ends_of(rules)
        if low > high:
            return f"{rules.dtype} has no value within {rules.values}"
    calls = product(rules.ranks or [1], (None, -1, 0))
    if not any(rules.allows_axes(n, axis, False) for n, axis in calls if n or axis is None):
        return f"axes={rules.axes} leaves no call for ranks={list(rules.ranks or ())}"
    return ""


def _least_positive(sizes: Sizes | None) -> int:
    """0 if there is none."""
    return 1 if sizes is None else next((n for n in sizes if n), 0)
