"""A contract's settings as text: on the command line, and in a TOML table.

This is only the syntax. `contract.py` checks the scopes, keys and values.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from ..errors import UsageError

_CONSTANTS = {"true": True, "false": False, "none": None}
_LIST_KEYS = ("ops", "dtypes", "ranks", "options")


def as_text(value: Any) -> str:
    """A setting's value as the command line takes it."""
    if isinstance(value, range):
        return f"{value.start}:{value.stop}:{value.step}"
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value).lower()


def split_setting(setting: str, keys: Collection[str]) -> tuple[tuple[str, ...], str, Any]:
    """The scope, key and value of a text such as `sum.float16.accumulator=native`."""
    name, equals, text = (part.strip() for part in setting.partition("="))
    if not equals:
        raise UsageError(
            f"a contract setting is KEY=VALUE, not {setting!r}; the keys are {', '.join(keys)}"
        )
    *scope, key = name.split(".")
    return tuple(scope), key, _parse_value(key, text)


def _parse_value(key: str, text: str) -> Any:
    if key in _LIST_KEYS:
        items = [item.strip() for item in text.split(",") if item.strip()]
        return [int(item) if item.isdecimal() else item for item in items]
    if key == "depth" and text.isdecimal():
        return int(text)
    return _CONSTANTS.get(text.lower(), text)


def texts_in_toml(table: Mapping[str, Any], keys: Collection[str]) -> list[str]:
    """A table's settings as texts, the widest scope first so that narrower ones win.

    In TOML the scope may come before the key or after it: `max.nan` or `nan.max`.
    """
    texts = []
    for path, value in sorted(_leaves(table), key=lambda leaf: len(set(leaf[0]) - {"*"})):
        key_last = sorted(path, key=lambda part: part in keys)
        texts.append(f"{'.'.join(key_last)}={as_text(value)}")
    return texts


def _leaves(
    table: Mapping[str, Any], parent: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], Any]]:
    """The path and value of each entry of nested tables."""
    for name, value in table.items():
        path = (*parent, *name.split("."))
        if isinstance(value, Mapping):
            yield from _leaves(value, path)
        else:
            yield path, value
