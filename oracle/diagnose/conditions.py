"""Conditions on a case, as data that a file can hold and as Python that a user can paste."""

from collections.abc import Callable
from functools import lru_cache
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta, Struct, structs

from ..model.case import Case

Count = Annotated[int, Meta(ge=0)]


class Conditions(Struct, omit_defaults=True, forbid_unknown_fields=True, frozen=True):
    """A case meets them if it meets each that is set."""

    out_of_range: bool = False
    min_size: Count = 0
    min_length: Count = 0
    min_outputs: Count = 0
    min_rank: Count = 0
    min_axes: Count = 0
    length_not_multiple_of: Count = 0
    length_not_power_of_two: bool = False
    paths: tuple[Literal["full", "last", "other"], ...] = ()
    empty: bool = False
    zero_dimensional: bool = False
    no_axes: bool = False
    axis_given: bool = False
    keepdims: bool = False
    unusual_layout: bool = False
    aligned: bool = False
    arguments: tuple[str, ...] = ()
    not_default: tuple[str, ...] = ()
    same_as_x: tuple[str, ...] = ()
    unusual_layout_of: tuple[str, ...] = ()
    nan: bool = False
    infinity: bool = False
    negative_zero: bool = False
    nonzero_below: float = 0

    @property
    def source(self) -> str:
        """An expression of `case`. The values in it have the types above, so none is code."""
        fields = structs.asdict(self).items()
        return " and ".join(_TESTS[name].format(value) for name, value in fields if value) or "True"

    def met_by(self, case: Case) -> bool:
        return bool(_compiled(self)(case))

    def with_(self, **fields: Any) -> "Conditions":
        return structs.replace(self, **fields)

    def with_lengths_of(self, other: "Conditions") -> "Conditions":
        return self.with_(
            length_not_multiple_of=other.length_not_multiple_of,
            length_not_power_of_two=other.length_not_power_of_two,
        )

    def widened(self, other: "Conditions") -> "Conditions":
        """The narrowest that every case of either meets."""
        fields: dict[str, Any] = {}
        for name, mine in structs.asdict(self).items():
            theirs = getattr(other, name)
            if name.startswith("min_"):
                fields[name] = min(mine, theirs)
            elif name == "paths" and mine and theirs:
                fields[name] = tuple(dict.fromkeys(mine + theirs))
            elif name == "length_not_multiple_of" and mine and theirs:
                fields[name] = max(mine, theirs)  # both are powers of two
            elif mine == theirs:
                fields[name] = mine
        sizes = (max(each.min_size, each.min_length, each.min_outputs) for each in (self, other))
        size = min(sizes)
        fields["min_size"] = size if size > max(fields["min_length"], fields["min_outputs"]) else 0
        return Conditions(**fields)


_TESTS = {
    "out_of_range": "not case.in_range",
    "min_size": "case.x.size >= {}",
    "min_length": "case.length >= {}",
    "min_outputs": "case.outputs >= {}",
    "min_rank": "case.x.ndim >= {}",
    "min_axes": "len(case.axes) >= {}",
    "length_not_multiple_of": "case.length % {} != 0",
    "length_not_power_of_two": "case.length.bit_count() != 1",
    "paths": "case.path in {!r}",
    "empty": "case.x.size == 0",
    "zero_dimensional": "case.x.ndim == 0",
    "no_axes": "case.axes == ()",
    "axis_given": "case.axis is not None",
    "keepdims": "case.keepdims",
    "unusual_layout": "not case.layout.is_plain",
    "aligned": "case.layout.offset == 0",
    "arguments": "all(name in case.arguments for name in {!r})",
    "not_default": "all(case.departs_from_default(name) for name in {!r})",
    "same_as_x": "all(case.arguments.get(name) is case.x for name in {!r})",
    "unusual_layout_of": "all(name in case.layouts and not case.layouts[name].is_plain"
    " for name in {!r})",
    "nan": "np.isnan(case.x).any()",
    "infinity": "np.isinf(case.x).any()",
    "negative_zero": "((case.x == 0) & np.signbit(case.x)).any()",
    "nonzero_below": "((case.x != 0) & (abs(case.x) < {!r})).any()",
}


@lru_cache(maxsize=256)
def _compiled(conditions: Conditions) -> Callable[[Case], object]:
    test: Callable[[Case], object] = eval(
        f"lambda case: {conditions.source}", {"np": np, "inf": np.inf, "nan": np.nan}
    )
    return test
