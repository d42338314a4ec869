"""The shortest contract that says what was measured of each op and dtype."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from ..arrays.axes import PATHS
from ..model.contract import Contract
from ..model.operation import Op
from ..model.scopes import key_for
from .behaviour import Behaviour

Pair = tuple[Op, str]

_DEFAULT = Contract()
# Without an op for a key, these would read as promises of every op.
_BY_OP_ONLY = ("nan", "depth", "logs", "squares", "ties", "variance", "intermediates", "options")


def contract_for(behaviours: Sequence[Behaviour]) -> Contract:
    measured = {(Op(str(b.check.op)), b.check.dtype): b.settings for b in behaviours if b.settings}
    fields: dict[str, Any] = {"ops": list(dict.fromkeys(_name(op) for op, _ in measured))}
    dtypes = {op: tuple(dtype for each, dtype in measured if each is op) for op, _ in measured}
    every = tuple(dict.fromkeys(dtype for _, dtype in measured))
    alike = all(dtypes[op] == tuple(d for d in every if d in op.dtypes) for op in dtypes)
    if any(dtypes[op] != op.dtypes for op in dtypes):
        fields["dtypes"] = list(every) if alike else {_name(op): list(dtypes[op]) for op in dtypes}
    for key in dict.fromkeys(key for settings in measured.values() for key in settings):
        values = {pair: settings[key] for pair, settings in measured.items() if key in settings}
        table = _depths(values) if key == "depth" else _table(key, values)
        if table:
            fields[key] = table["*"] if list(table) == ["*"] else table
    return Contract(**fields)


def _name(op: Op) -> str:
    return op.names[0]


def _commonest(values: Sequence[Any], preferred: Any) -> Any:
    counts = Counter(values)
    return max(counts, key=lambda value: (counts[value], value == preferred))


def _table(key: str, values: Mapping[Pair, Any]) -> dict[Any, Any]:
    """Keys from the widest scope to the narrowest, each for what the wider ones get wrong."""
    default = getattr(_DEFAULT, key)
    base = default if key in _BY_OP_ONLY else _commonest(list(values.values()), default)
    table: dict[Any, Any] = {} if base == default else {"*": base}
    by_dtype, by_op = defaultdict(list), defaultdict[Op, dict[str, Any]](dict)
    for (op, dtype), value in values.items():
        by_dtype[dtype].append(value)
        by_op[op][dtype] = value
    for dtype, each in by_dtype.items():
        if key not in _BY_OP_ONLY and len(each) > 1 and set(each) != {base} and len(set(each)) == 1:
            table[dtype] = each[0]
    for op, row in by_op.items():
        wrong = {dtype: value for dtype, value in row.items() if value != table.get(dtype, base)}
        if wrong and len(set(row.values())) == 1:
            table[_name(op)] = next(iter(row.values()))
            continue
        for value in dict.fromkeys(wrong.values()):
            table[_name(op), *(dtype for dtype in wrong if wrong[dtype] == value)] = value
    return table


def _depths(values: Mapping[Pair, Any]) -> dict[Any, Any]:
    paths = defaultdict(list)
    for path in PATHS:
        on_path = {pair: depths and getattr(depths, path) for pair, depths in values.items()}
        for scope, depth in _table("depth", on_path).items():
            paths[scope if isinstance(scope, tuple) else (scope,), depth].append(path)
    table = {}
    for (scope, depth), named in paths.items():
        parts = scope if len(named) == len(PATHS) else (*scope, *named)
        table[key_for(parts)] = depth
    return table
