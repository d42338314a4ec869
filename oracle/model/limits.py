"""The contract's limits on inputs, `lengths`, `outputs` and `values`, as users write them."""

import math
from collections.abc import Iterable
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
    sizes = given
    try:
        if isinstance(given, str):
            parts = [int(part) for part in given.replace(":", ",").split(",")]
            sizes = (
                range(*parts)
                if ":" in given and "," not in given
                else parts
                if ":" not in given
                else None
            )
    except (ValueError, TypeError):
        sizes = None
    if isinstance(sizes, range):
        sizes = sizes if sizes.step > 0 else sizes[::-1]
        if sizes.start >= 0 or not sizes:
            return range(sizes.start, min(sizes.stop, 1 << 62), sizes.step) or _none_in(key, given)
    elif sizes is not None:
        items = list(sizes) if isinstance(sizes, Iterable) else [sizes]
        if all(isinstance(n, Integral) and not isinstance(n, bool) and int(n) >= 0 for n in items):
            return tuple(sorted(set(map(int, items)))) or _none_in(key, given)
    raise UsageError(
        f"{key} must be a range or a list of whole numbers from 0 up, such as range(8, 4097, 8), "
        f"which is 8:4097:8 on the command line; not {given!r}"
    )


def _none_in(key: str, given: Any) -> Sizes:
    raise UsageError(f"the contract allows no case: {key}={given!r} is empty")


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
        return math.ceil(min(max(low, least), 2**64)), math.floor(
            max(min(high, greatest), -(2**64))
        )
    with np.errstate(over="ignore"):
        first, last = dtype.type(low), dtype.type(high)
        first = np.nextafter(first, dtype.type(np.inf)) if float(first) < low else first
        last = np.nextafter(last, dtype.type(-np.inf)) if float(last) > high else last
    return float(first), float(last)


def refuse_empty_limits(rules: Rules) -> None:
    lengths, outputs, reason = rules.lengths, rules.outputs, ""
    least = [
        next((n for n in sizes if n), 0) if sizes is not None else 1 for sizes in (lengths, outputs)
    ]
    whole = rules.axes == "all" and rules.op.form.passes_axis
    if rules.ranks == () or lengths == () or lengths == range(0):
        reason = "the op is not defined for any of these ranks and lengths"
    elif 0 in least:
        reason = "every array would be empty"
    elif math.prod(least) > LARGEST_CASE:
        reason = (
            f"the smallest has {math.prod(least):,} elements, and the limit is {LARGEST_CASE:,}"
        )
    elif least[1] > 1 and (whole or max(rules.ranks or [2]) < 2):
        reason = "reducing a whole array gives 1 output, which `outputs` leaves out"
    elif least[0] > 1 and rules.ranks == (0,):
        reason = "an array of rank 0 has length 1, which `lengths` leaves out"
    elif rules.values != "any" and ends_of(rules)[0] > ends_of(rules)[1]:
        reason = f"{rules.dtype} has no value within {rules.values}"
    if reason:
        raise UsageError(f"the contract allows no case of {rules.op}: {reason}")
