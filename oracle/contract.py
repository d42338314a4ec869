"""What an implementation promises, where specifications leave a choice."""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias, TypeVar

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
from .scopes import EVERYWHERE, Scope, has_effect, refuse_idle, scopes_of
from .terms import Terms

T = TypeVar("T")
Scoped: TypeAlias = T | Mapping[Any, T]

CHOICES: dict[str, tuple[Any, ...]] = {
    "result_dtype": ("widen", "same"),
    "accumulator": ("default", "native", *FORMATS),
    "squares": ("direct", "scaled"),
    "nan": ("propagate", "ignore", "unspecified"),
    "overflow": ("wrap", "unspecified"),
    "subnormals": ("keep", "flush"),
    "empty": ("either", "raise", "identity", "unspecified"),
    "axes": ("any", "nonempty", "single_or_all", "single", "last", "all"),
    "keepdims": (True, False),
    "layouts": ("any", "aligned", "contiguous"),
    "bad_axis": ("unspecified", "raise"),
}


class Setting(NamedTuple):
    """One field's value throughout a scope."""

    key: str
    value: Any
    scope: Scope = EVERYWHERE

    @property
    def option(self) -> str:
        """As the command line takes it."""
        name = ".".join([*filter(None, self.scope), self.key])
        if isinstance(self.value, list):
            return f"--contract {name}={','.join(map(str, self.value))}"
        return f"--contract {name}={str(self.value).lower()}"

    def __str__(self) -> str:
        value = self.value if self.scope == EVERYWHERE else {_as_key(self.scope): self.value}
        return f"Contract({self.key}={value!r}), or {self.option}"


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
    squares: Scoped[str] = "direct"
    nan: Scoped[str] = "propagate"
    overflow: Scoped[str] = "wrap"
    subnormals: Scoped[str] = "keep"
    empty: Scoped[str] = "either"
    axes: Scoped[str] = "any"
    keepdims: Scoped[bool] = True
    ranks: Scoped[Collection[int] | None] = None
    layouts: Scoped[str] = "any"
    bad_axis: Scoped[str] = "unspecified"

    def __post_init__(self) -> None:
        if self.ops is not None:
            object.__setattr__(self, "ops", _by_scope("ops", self.ops)[EVERYWHERE])
        _ = self._table  # refuse a bad value now, where the user wrote it

    @cached_property
    def _table(self) -> dict[str, dict[Scope, Any]]:
        return {key: _by_scope(key, getattr(self, key)) for key in _DEFAULTS if key != "ops"}

    def setting(self, key: str, op: Op, dtype: str | None = None) -> Any:
        """The value of one field for an op and a dtype's name."""
        table = self._table[key]
        for scope in (Scope(op, dtype), Scope(op), Scope(dtype=dtype), EVERYWHERE):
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
        if settings["ranks"] == (0,) and settings["axes"] in ("single", "last"):
            raise UsageError(
                f"the contract allows no case of {op}: axes={settings['axes']} needs an axis, "
                "and an array of rank 0 has none"
            )
        return Terms(op, dtype, **settings)

    def replace(self, **changes: Any) -> "Contract":
        """A contract with some fields replaced."""
        return dataclasses.replace(self, **changes)

    def amended(self, settings: Iterable[Setting]) -> "Contract":
        """A contract in which each setting holds throughout its scope, and nothing else changes."""
        contract = self
        for key, value, scope in settings:
            if scope == EVERYWHERE:
                contract = contract.replace(**{key: value})
                continue
            before = contract._table[key]
            table = {other: old for other, old in before.items() if not scope.covers(*other)}
            table[scope] = value
            if scope.op is None and scope.dtype is not None:
                # A key for an op outranks one for a dtype, so name the dtype under each op.
                for pair in scope.pairs():
                    if Scope(pair[0]) in table and has_effect(key, value, *pair):
                        table[Scope(*pair)] = value
            contract = contract.replace(**{key: {_as_key(s): v for s, v in table.items()}})
        return contract

    def overlaid(self, other: Any) -> "Contract":
        """Another `Contract` in place of this one, or this one amended by a mapping of fields."""
        return other if isinstance(other, Contract) else self.amended(settings_in(other))

    def with_settings(self, texts: Iterable[str]) -> "Contract":
        """Apply texts such as `nan=ignore`, `sum.accumulator=native` or `ranks=1,2`."""
        return self.amended(parse_settings(texts))

    def __repr__(self) -> str:
        changed = (key for key, default in _DEFAULTS.items() if getattr(self, key) != default)
        return f"Contract({', '.join(f'{key}={getattr(self, key)!r}' for key in changed)})"


_DEFAULTS = {field.name: field.default for field in dataclasses.fields(Contract)}


def as_list(items: Any) -> list[Any]:
    """A list of the items, where one name on its own counts as one item."""
    alone = isinstance(items, str | type) or not isinstance(items, Iterable)
    return [items] if alone else list(items)


def settings_in(fields: Any) -> list[Setting]:
    """The settings in a mapping of fields, the widest scope first so that narrower ones win."""
    if fields is None or isinstance(fields, Contract):
        return []
    if not isinstance(fields, Mapping):
        raise UsageError(f"a contract must be an oracle.Contract, not {fields!r}")
    settings = []
    for key, given in fields.items():
        table = _by_scope(key, given)
        for scope in sorted(table, key=lambda s: (s.op is not None, s.dtype is not None)):
            settings.append(Setting(key, table[scope], scope))
    return settings


def parse_settings(texts: Iterable[str]) -> list[Setting]:
    settings = []
    for setting in as_list(texts):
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
        settings += settings_in({key: {tuple(scope): value}})
    return settings


def refuse_idle_settings(
    contract: Contract, amendments: Iterable[Setting], covered: list[tuple[Op, str]], name: str
) -> None:
    """Raise if a setting would do nothing for a target that has the ops and dtypes `covered`."""
    for key, value, scope in amendments:
        if key != "dtypes" and not any(scope.covers(*pair) for pair in covered) and covered:
            raise UsageError(
                f"the setting {key}={value} is for {scope}, which {name} does not have"
            )
    # A library's contract may be used for a few of its ops, so leeway that is idle does no harm.
    # But a pass would seem to vouch for a promise that nothing had tested.
    if covered and contract._table["nan"].get(EVERYWHERE) == "ignore":
        refuse_idle("nan", "ignore", covered, name)


def _as_key(scope: Scope) -> Any:
    parts = tuple(map(str, filter(None, scope)))
    return parts if len(parts) == 2 else parts[0] if parts else "*"


def _by_scope(key: str, given: Any) -> dict[Scope, Any]:
    if key not in _DEFAULTS:
        raise unknown("contract key", key, _DEFAULTS)
    table: dict[Scope, Any] = {}
    for named, raw in (given if isinstance(given, Mapping) else {"*": given}).items():
        value = _checked(key, raw)
        for scope in scopes_of(named):
            if table.setdefault(scope, value) != value:
                raise UsageError(f"{key} is set twice for {scope}, to {table[scope]} and {value}")
            if scope == EVERYWHERE:
                continue
            if key == "ops":
                raise UsageError("the contract key 'ops' cannot be set for one op or dtype")
            if value != _DEFAULTS[key]:
                refuse_idle(key, value, scope.pairs(), scope)
    return table


def _checked(key: str, value: Any) -> Any:
    if key in CHOICES:
        if value not in CHOICES[key] and not (key == "result_dtype" and callable(value)):
            raise unknown(f"{key} setting", value, map(str, CHOICES[key]))
        return value
    if value is None:
        return None
    items = as_list(value)
    if key == "ops":
        return tuple(map(Op, items))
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
