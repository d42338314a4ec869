"""What an implementation promises, where specifications leave a choice."""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias, TypeVar

from numpy.typing import DTypeLike

from .dtypes import (
    DTYPES,
    FORMATS,
    DType,
    as_dtype,
    dtype_name,
    name_of,
)
from .errors import UsageError, unknown
from .ops import TRAITS, Op, OpLike, refuse_result
from .terms import Terms

T = TypeVar("T")
Scoped: TypeAlias = T | Mapping[Any, T]
_Scope: TypeAlias = tuple[Op | None, str | None]

CHOICES: dict[str, tuple[Any, ...]] = {
    "result_dtype": ("widen", "same"),
    "accumulator": ("default", "native", *FORMATS),
    "nan": ("propagate", "ignore", "unspecified"),
    "overflow": ("wrap", "unspecified"),
    "subnormals": ("keep", "flush"),
    "empty": ("either", "raise", "identity", "unspecified"),
    "axes": ("any", "nonempty", "single_or_all", "single", "last", "all"),
    "keepdims": (True, False),
    "layouts": ("any", "aligned", "contiguous"),
    "bad_axis": ("unspecified", "raise"),
    "order": ("usual", "any"),
}


@dataclass(frozen=True, kw_only=True, repr=False)
class Contract:
    """The choices an implementation makes. The defaults are NumPy's, except the accumulator.

    Every field but `ops` also takes a mapping whose keys are ops, dtypes, `(op, dtype)` pairs or
    `"*"`; the most specific key wins.
    """

    ops: Collection[OpLike] | None = None
    dtypes: Scoped[Collection[DTypeLike] | None] = None
    result_dtype: Scoped[str | Callable[[Op, DType], DTypeLike]] = "widen"
    accumulator: Scoped[str] = "default"
    nan: Scoped[str] = "propagate"
    overflow: Scoped[str] = "wrap"
    subnormals: Scoped[str] = "keep"
    empty: Scoped[str] = "either"
    axes: Scoped[str] = "any"
    keepdims: Scoped[bool] = True
    ranks: Scoped[Collection[int] | None] = None
    layouts: Scoped[str] = "any"
    bad_axis: Scoped[str] = "unspecified"
    order: Scoped[str] = "usual"

    def __post_init__(self) -> None:
        if self.ops is not None:
            object.__setattr__(self, "ops", tuple(map(Op, as_list(self.ops))))
        _ = self._table  # refuse a bad value now, where the user wrote it

    @cached_property
    def _table(self) -> dict[str, dict[_Scope, Any]]:
        return {key: _by_scope(key, getattr(self, key)) for key in _DEFAULTS if key != "ops"}

    def setting(self, key: str, op: Op, dtype: str | None = None) -> Any:
        """The value of one field for an op and a dtype's name."""
        table = self._table[key]
        for scope in ((op, dtype), (op, None), (None, dtype), (None, None)):
            if scope in table:
                return table[scope]
        return _DEFAULTS[key]

    def terms(self, op: OpLike, dtype: DTypeLike) -> "Terms":
        """Every choice, settled for one op and dtype."""
        key = Op(op), as_dtype(dtype)
        if key not in self._settled:
            self._settled[key] = self._settle(*key)
        return self._settled[key]

    @cached_property
    def _settled(self) -> "dict[tuple[Op, DType], Terms]":
        return {}

    def _settle(self, op: Op, dtype: DType) -> "Terms":
        keys = (key for key in self._table if key != "dtypes")
        settings = {key: self.setting(key, op, name_of(dtype)) for key in keys}
        if callable(rule := settings["result_dtype"]):
            settings["result_dtype"] = dtype_name(rule(op, dtype))
            refuse_result(op, dtype, as_dtype(settings["result_dtype"]))
        return Terms(op, dtype, **settings)

    def replace(self, **changes: Any) -> "Contract":
        """A contract with some fields replaced."""
        return dataclasses.replace(self, **changes)

    def amended(self, key: str, value: Any, scope: Any = "*") -> "Contract":
        """A contract in which `key` has `value` throughout `scope`, and is as before elsewhere."""
        if key not in _DEFAULTS:
            raise unknown("contract key", key, _DEFAULTS)
        op, dtype = _scope(scope)
        if (op, dtype) == (None, None):
            return self.replace(**{key: value})
        if key == "ops":
            raise UsageError("the contract key 'ops' cannot be set for one op or dtype")
        table = {
            (o, d): value if op in (None, o) and dtype in (None, d) else old
            for (o, d), old in self._table[key].items()
        }
        # A key for an op outranks one for a dtype, so pin the dtype under each such op.
        rivals = [o for o, d in table if op is None and o is not None and d is None]
        return self.replace(**{key: table | {(o, dtype): value for o in (op, *rivals)}})

    def overlaid(self, other: Any) -> "Contract":
        """Another `Contract` in place of this one, or this one amended by a mapping of fields."""
        if other is None or isinstance(other, Contract):
            return other or self
        if not isinstance(other, Mapping):
            raise UsageError(f"a contract must be an oracle.Contract, not {other!r}")
        contract = self
        for key, value in other.items():
            contract = contract.amended(key, value)
        return contract

    def with_settings(self, settings: Iterable[str]) -> "Contract":
        """Apply texts such as `nan=ignore`, `sum.accumulator=native` or `ranks=1,2`."""
        contract = self
        for setting in settings:
            name, equals, text = (part.strip() for part in setting.partition("="))
            if not equals:
                raise UsageError(
                    f"a contract setting is KEY=VALUE, not {setting!r}; "
                    f"the keys are {', '.join(_DEFAULTS)}"
                )
            *scope, key = name.split(".")
            value: Any = {"true": True, "false": False}.get(text.lower(), text)
            if key in ("ops", "dtypes", "ranks"):
                items = [item.strip() for item in text.split(",")]
                value = [int(item) if item.isdecimal() else item for item in items]
            contract = contract.amended(key, value, tuple(scope))
        return contract

    def __repr__(self) -> str:
        changed = (key for key, default in _DEFAULTS.items() if getattr(self, key) != default)
        return f"Contract({', '.join(f'{key}={getattr(self, key)!r}' for key in changed)})"


_DEFAULTS = {field.name: field.default for field in dataclasses.fields(Contract)}


def as_list(items: Any) -> list[Any]:
    """A list of the items, where one name on its own counts as one item."""
    alone = isinstance(items, str | type) or not isinstance(items, Iterable)
    return [items] if alone else list(items)


def _scope(key: Any) -> _Scope:
    op, dtype = None, None
    for part in key if isinstance(key, tuple) else (key,):
        if part is None or (isinstance(part, str) and part == "*"):
            continue
        try:
            op = Op(part)
        except UsageError as not_an_op:
            try:
                dtype = dtype_name(part)
            except UsageError as not_a_dtype:
                raise UsageError(f"{not_an_op}; or {not_a_dtype}") from None
    return op, dtype


def _by_scope(key: str, given: Any) -> dict[_Scope, Any]:
    scoped = given if isinstance(given, Mapping) else {"*": given}
    return {_scope(scope): _checked(key, value) for scope, value in scoped.items()}


def _checked(key: str, value: Any) -> Any:
    if key in CHOICES:
        if value not in CHOICES[key] and not (key == "result_dtype" and callable(value)):
            raise unknown(f"{key} setting", value, map(str, CHOICES[key]))
        return value
    if value is None:
        return None
    items = as_list(value)
    if key == "dtypes":
        return tuple(map(dtype_name, items))
    if not items or not all(isinstance(rank, int) and 0 <= rank <= 32 for rank in items):
        raise UsageError(f"ranks must be whole numbers from 0 to 32, not {value!r}")
    return tuple(sorted(set(items)))


def pairs(
    contract: Contract, ops: Any = None, dtypes: Any = None, among: Iterable[Op] = Op
) -> list[tuple[Op, str]]:
    """Each op and dtype's name that the contract covers, narrowed to `ops` and `dtypes`."""
    wanted_ops = list(Op if ops is None else map(Op, as_list(ops)))
    wanted_dtypes = DTYPES if dtypes is None else list(map(dtype_name, as_list(dtypes)))
    covered = list(among if contract.ops is None else contract.ops)
    return [
        (op, dtype)
        for op in Op
        if op in covered and op in wanted_ops
        for dtype in TRAITS[op].dtypes
        if dtype in wanted_dtypes
        if (listed := contract.setting("dtypes", op, dtype)) is None or dtype in listed
    ]
