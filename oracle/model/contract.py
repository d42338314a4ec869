"""What an implementation promises, where specifications leave a choice."""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from numbers import Integral
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

from numpy.typing import DTypeLike

from ..arrays.axes import PATHS
from ..arrays.dtypes import DTYPES, FORMATS, DType, as_dtype, dtype_name, name_of
from ..arrays.sizes import common
from ..errors import UsageError, unknown
from ..project import Project
from .limits import checked_sizes, checked_values, refuse_empty_limits
from .operation import Op, OpLike, every_op, refuse_result
from .rules import Depths, Rules
from .scopes import EVERYWHERE, Scope, key_for, refuse_idle, scopes_of
from .setting_text import as_text, split_setting, texts_in_toml

T = TypeVar("T")
Scoped: TypeAlias = T | Mapping[Any, T]

CHOICES: dict[str, tuple[Any, ...]] = {
    "result_dtype": ("widen", "same", *DTYPES),
    "accumulator": ("default", "native", *FORMATS),
    "squares": ("direct", "scaled"),
    "variance": ("two-pass", "one-pass"),
    "intermediates": ("accumulator", "element"),
    "rounding": ("nearest", "faithful"),
    "logs": ("absolute", "relative"),
    "reproducible": (False, "runs", "batches"),
    "nan": ("propagate", "ignore", "unspecified"),
    "ties": ("first", "last", "any"),
    "overflow": ("wrap", "unspecified"),
    "subnormals": ("keep", "flush"),
    "empty": ("either", "raise", "identity", "unspecified"),
    "axes": ("any", "nonempty", "single_or_all", "single", "last", "all"),
    "keepdims": (True, False),
    "layouts": ("any", "aligned", "contiguous"),
    "bad_axis": ("unspecified", "raise"),
    "order": ("usual", "any"),
}


class Setting(NamedTuple):
    """One field's value throughout a scope."""

    key: str
    value: Any
    scope: Scope = EVERYWHERE

    @property
    def option(self) -> str:
        """As the command line takes it."""
        return self._option_for(self.scope.parts)

    @staticmethod
    def jointly(settings: "Sequence[Setting]") -> str:
        """One value of one field for several ops, as `__str__` has it for one."""
        first = settings[0]
        if first.scope == EVERYWHERE:
            return str(first)
        ops = [str(each.scope.op) for each in settings]
        parts = (*ops, *first.scope._replace(op=None).parts)
        value = {parts: first._written_value}
        return f"Contract({first.key}={value!r}), or {first._option_for(parts)}"

    def __str__(self) -> str:
        value = self._written_value
        if self.scope != EVERYWHERE:
            value = {key_for(self.scope.parts): value}
        return f"Contract({self.key}={value!r}), or {self.option}"

    @property
    def _written_value(self) -> Any:
        return list(self.value) if isinstance(self.value, tuple) else self.value

    def _option_for(self, scope: Sequence[str]) -> str:
        return f"--contract {'.'.join([*scope, self.key])}={as_text(self.value)}"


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
    variance: Scoped[str] = "two-pass"
    intermediates: Scoped[str] = "accumulator"
    depth: Scoped[int | None] = None
    rounding: Scoped[str] = "nearest"
    logs: Scoped[str] = "absolute"
    reproducible: Scoped[str | Literal[False]] = False
    nan: Scoped[str] = "propagate"
    ties: Scoped[str] = "first"
    overflow: Scoped[str] = "wrap"
    subnormals: Scoped[str] = "keep"
    empty: Scoped[str] = "either"
    options: Scoped[Collection[str] | None] = None
    axes: Scoped[str] = "any"
    keepdims: Scoped[bool] = True
    ranks: Scoped[Collection[int] | None] = None
    lengths: Scoped[Collection[int] | int | None] = None
    outputs: Scoped[Collection[int] | int | None] = None
    values: Scoped[str | tuple[float, float]] = "any"
    layouts: Scoped[str] = "any"
    bad_axis: Scoped[str] = "unspecified"
    order: Scoped[str] = "usual"

    def __post_init__(self) -> None:
        if self.ops is not None:
            object.__setattr__(self, "ops", _by_scope("ops", self.ops)[EVERYWHERE])
        _ = self._table  # refuse a bad value now, where the user wrote it

    @cached_property
    def _table(self) -> dict[str, dict[Scope, Any]]:
        return {key: _by_scope(key, getattr(self, key)) for key in _DEFAULTS if key != "ops"}

    def setting(self, key: str, op: Op, dtype: str | None = None, path: str | None = None) -> Any:
        """The value of one field for an op and a dtype's name."""
        return _look_up(self._table[key], Scope(op, dtype, path), _DEFAULTS[key])

    def rules(self, op: OpLike, dtype: DTypeLike) -> Rules:
        """Every choice, settled for one op and dtype."""
        key = Op(op), as_dtype(dtype)
        if key not in self._settled:
            self._settled[key] = self._settle(*key)
        return self._settled[key]

    @cached_property
    def _settled(self) -> dict[tuple[Op, DType], Rules]:
        return {}

    def _settle(self, op: Op, dtype: DType) -> Rules:
        keys = (key for key in self._table if key != "dtypes")
        settings = {key: self.setting(key, op, name_of(dtype)) for key in keys}
        if callable(rule := settings["result_dtype"]):
            settings["result_dtype"] = dtype_name(rule(op, dtype))
        if settings["result_dtype"] in DTYPES:
            refuse_result(op, dtype, as_dtype(settings["result_dtype"]))
        depths = Depths(*(self.setting("depth", op, name_of(dtype), path) for path in PATHS))
        promised = any(depths) and op.heeds("depth", depths, name_of(dtype))
        settings["depth"] = depths if promised else None
        offered = settings["options"] or ()
        settings["options"] = tuple(name for name in (*op.params, *op.options) if name in offered)
        for key in ("nan", "values"):
            if not op.heeds(key, settings[key], name_of(dtype)):
                settings[key] = _DEFAULTS[key]
        for key in ("ranks", "lengths"):
            settings[key] = common(settings[key], getattr(op, key))
        rules = Rules(op, dtype, **settings)
        refuse_empty_limits(rules)
        return rules

    def replace(self, **changes: Any) -> "Contract":
        """A contract with some fields replaced."""
        return dataclasses.replace(self, **changes)

    def amended(self, settings: Iterable[Setting]) -> "Contract":
        """A contract in which each setting holds throughout its scope, and nothing else changes."""
        tables, changes = dict(self._table), {}
        for key, value, scope in settings:
            if scope == EVERYWHERE:
                tables[key], changes[key] = {scope: value}, value
                continue
            before = tables[key]
            table = {other: old for other, old in before.items() if not scope.covers(*other)}
            table[scope] = value
            # A key for an op outranks one for a dtype, so some places need a key of their own.
            paths = [scope.path] if scope.path or key != "depth" else PATHS
            for (op, dtype), path in product(scope.pairs(), paths):
                place = Scope(op, dtype, path)
                if _look_up(table, place, None) != value and op.heeds(key, value, dtype):
                    table[place] = value
            tables[key] = changes[key] = table
        return self.replace(**changes) if changes else self

    def overlaid(self, other: Any) -> "Contract":
        """Another `Contract` in place of this one, or this one amended by a mapping of fields."""
        return other if isinstance(other, Contract) else self.amended(settings_in(other))

    def with_settings(self, texts: Iterable[str]) -> "Contract":
        """Apply texts such as `nan=ignore`, `sum.accumulator=native` or `ranks=1,2`."""
        return self.amended(parse_settings(texts))

    def _arguments(self) -> dict[str, Any]:
        """The fields that are not at their defaults, as they could be written."""
        fields = {
            key: getattr(self, key) for key, old in _DEFAULTS.items() if getattr(self, key) != old
        }
        if self.ops is not None:
            fields["ops"] = [Op(op).names[0] for op in self.ops]
        for key, value in fields.items():
            if isinstance(value, Mapping):
                fields[key] = {
                    key_for(k.parts) if isinstance(k, Scope) else k: v for k, v in value.items()
                }
        return fields

    def __repr__(self) -> str:
        return f"Contract({', '.join(f'{k}={v!r}' for k, v in self._arguments().items())})"

    def __str__(self) -> str:
        """Laid out as source code."""
        if len(repr(self)) < 80:
            return repr(self)
        lines = []
        for key, value in self._arguments().items():
            if isinstance(value, Mapping) and len(repr(value)) > 80:
                entries = (f"        {scope!r}: {each!r}," for scope, each in value.items())
                lines += [f"    {key}={{", *entries, "    },"]
            else:
                lines.append(f"    {key}={value!r},")
        return "\n".join(["Contract(", *lines, ")"])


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
        for scope in sorted(table, key=lambda scope: [part is not None for part in scope]):
            settings.append(Setting(key, table[scope], scope))
    return settings


def parse_settings(texts: Iterable[str]) -> list[Setting]:
    settings = []
    for text in as_list(texts):
        scope, key, value = split_setting(text, _DEFAULTS)
        settings += settings_in({key: {scope: value}})
    return settings


def settings_of(project: Project | None) -> list[Setting]:
    if project is None:
        return []
    try:
        return parse_settings(texts_in_toml(project.contract, _DEFAULTS))
    except UsageError as error:
        raise type(error)(f"[tool.oracle] in {project.root / 'pyproject.toml'}: {error}") from None


def refuse_idle_settings(
    contract: Contract, amendments: Collection[Setting], covered: list[tuple[Op, str]], name: str
) -> None:
    """Raise if a setting would do nothing for a target that has the ops and dtypes `covered`."""
    if not covered:
        return
    for key, value, scope in amendments:
        if key != "dtypes" and not any(scope.covers(*pair, scope.path) for pair in covered):
            raise UsageError(
                f"the setting {key}={value} is for {scope}, which {name} does not have"
            )
    # A library's contract may be used for a few of its ops, so leeway that is idle does no harm.
    # But a pass would seem to vouch for a promise that nothing had tested.
    for key in ("nan", "depth", "logs", "ties"):
        for scope, value in contract._table[key].items():
            if scope.op is None and value not in (_DEFAULTS[key], "unspecified"):
                refuse_idle(key, value, covered, name)
    for key, value, scope in amendments:
        if key == "options":
            in_scope = [pair for pair in covered if scope.covers(*pair)]
            for option in value or ():
                refuse_idle(key, (option,), in_scope, name)


def with_keywords(
    contract: Contract, op: Op, keywords: Mapping[str, Any]
) -> tuple[Contract, dict[str, Any]]:
    """The contract with `ties` and `nan` as the keywords say, and the other keywords."""
    fields = {key: {op: keywords[key]} for key in ("ties", "nan") if key in keywords}
    others = {key: value for key, value in keywords.items() if key not in fields}
    return contract.overlaid(fields), others


def _look_up(table: Mapping[Scope, Any], place: Scope, default: Any) -> Any:
    return next((table[scope] for scope in place.widenings() if scope in table), default)


def _by_scope(key: str, given: Any) -> dict[Scope, Any]:
    if key not in _DEFAULTS:
        raise unknown("contract key", key, _DEFAULTS)
    entries = given if isinstance(given, Mapping) else {"*": given}
    table: dict[Scope, Any] = {}
    for named, raw in entries.items():
        value = _checked(key, raw)
        for scope in scopes_of(named):
            if table.setdefault(scope, value) != value:
                raise UsageError(f"{key} is set twice for {scope}, to {table[scope]} and {value}")
            if scope == EVERYWHERE:
                continue
            if key == "ops":
                raise UsageError("the contract key 'ops' cannot be set for one op or dtype")
            if scope.path and key != "depth":
                raise UsageError(f"only depth can be set for the path {scope.path!r}, not {key}")
            if value != _DEFAULTS[key]:
                refuse_idle(key, value, scope.pairs(), scope)
    return table


def _checked(key: str, value: Any) -> Any:
    if key in CHOICES:
        if value not in CHOICES[key] and not (key == "result_dtype" and callable(value)):
            raise unknown(f"{key} setting", value, map(str, CHOICES[key]))
        return value
    if key == "values":
        return checked_values(value)
    if value is None:
        return None
    if key in ("lengths", "outputs"):
        return checked_sizes(key, value)
    if key == "depth":
        if isinstance(value, bool) or not isinstance(value, Integral) or value < 1:
            raise UsageError(f"depth must be None or a whole number from 1 up, not {value!r}")
        return int(value)
    items = as_list(value)
    if key == "ops":
        return tuple(map(Op, items))
    if key == "options":
        names = dict.fromkeys(name for op in every_op() for name in (*op.options, *op.params))
        del names["upstream"]  # gradients are asked for, and not offered
        for name in items:
            if name not in names:
                raise unknown("option", name, names)
        return tuple(items)
    if key == "dtypes":
        return tuple(map(dtype_name, items))
    if not items or not all(isinstance(rank, int) and 0 <= rank <= 32 for rank in items):
        raise UsageError(f"ranks must be whole numbers from 0 to 32, not {value!r}")
    return tuple(sorted(set(items)))


def pairs(
    contract: Contract, ops: Any = None, dtypes: Any = None, among: Iterable[Op] | None = None
) -> list[tuple[Op, str]]:
    """Each op and dtype's name that the contract covers, narrowed to `ops` and `dtypes`.

    `among` lists the ops that there are. Where nothing does, they are the assumed ones, of their
    assumed dtypes, and any that are asked for.
    """
    wanted_ops = None if ops is None else list(map(Op, as_list(ops)))
    wanted_dtypes = None if dtypes is None else list(map(dtype_name, as_list(dtypes)))
    if contract.ops is not None:
        covered = set(map(Op, contract.ops))
    elif among is not None:
        covered = set(among)
    else:
        covered = set(wanted_ops or Op)
    order = {op: place for place, op in enumerate(every_op())}
    chosen = []
    for op in sorted(covered, key=lambda op: order.get(op, len(order))):
        if wanted_ops is not None and op not in wanted_ops:
            continue
        for dtype in op.dtypes:
            listed = contract.setting("dtypes", op, dtype)
            if listed is None and wanted_dtypes is None and among is None:
                listed = op.assumed_dtypes()
            if all(each is None or dtype in each for each in (listed, wanted_dtypes)):
                chosen.append((op, dtype))
    return chosen
