"""What `describe` found, as a table, a contract and JSON."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from numpy.typing import DTypeLike

from ..arrays.axes import PATHS
from ..arrays.dtypes import DTYPES, FLOATS, INTEGERS, dtype_name
from ..errors import printable
from ..model.contract import Contract
from ..model.operation import Op, OpLike
from ..model.setting_text import as_text
from .behaviour import Behaviour
from .summary import contract_for

_COLUMNS = {
    "rounding": "rounding",
    "nan": "NaN",
    "subnormals": "subnormals",
    "ties": "ties",
    "overflow": "overflow",
    "empty": "empty",
    "reproducible": "same bits",
}
_OTHERS = ["squares", "variance", "intermediates", "logs", "axes", "keepdims", "ranks", "lengths"]
_OTHERS += ["outputs", "layouts"]


@dataclass(repr=False)
class Description:
    """One `Behaviour` for each op and dtype. `description["sum", "float32"]` looks one up."""

    target: str
    seed: int
    behaviours: list[Behaviour]

    @cached_property
    def contract(self) -> Contract:
        """The strictest that the target met."""
        return contract_for(self.behaviours)

    def __getitem__(self, key: tuple[OpLike, DTypeLike]) -> Behaviour:
        op, dtype = key
        by_pair = {(each.check.op, each.check.dtype): each for each in self.behaviours}
        return by_pair[Op(op), dtype_name(dtype)]

    def __repr__(self) -> str:
        return f"<Description of {self.target}>"

    def __str__(self) -> str:
        parts = self.table(), "\n".join(self._notes()), f"contract = oracle.{self.contract}"
        return printable("\n\n".join(filter(None, parts)))

    def table(self) -> str:
        """A line for each op and each set of its dtypes that behave alike."""
        groups = defaultdict(list)
        for each in self.behaviours:
            if each.settings:
                groups[each.check.label, _cells(each)].append(each.check.dtype)
        depth = "depth " + "/".join(PATHS)
        rows = [("op", "dtypes", "result", "accumulator", depth, *_COLUMNS.values(), "other")]
        rows += [(op, _listed(dtypes), *cells) for (op, cells), dtypes in groups.items()]
        columns = [column for column in zip(*rows, strict=True) if set(column[1:]) - {"", "-"}]
        padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
        return "\n".join("  ".join(line).rstrip() for line in zip(*padded, strict=True))

    def _notes(self) -> Iterator[str]:
        if any(each.errors for each in self.behaviours):
            yield "depth: the largest error on contiguous rows, in roundings"
            yield "+: it grows with the length, in this layout or in another"
        places = defaultdict[str, dict[str, list[str]]](lambda: defaultdict(list))
        for each in self.behaviours:
            remark = ""
            if each.missing:
                remark = "left out, as no plain call got a result"
            elif each.crash:
                remark = f"left out, as it ended with: {each.crash}; `check` will minimise that"
            elif each.unexplained:
                remark = "some failures fit no contract; `check` will show them"
            if remark:
                places[remark][each.check.label].append(each.check.dtype)
        for remark, ops in places.items():
            where = "; ".join(f"{op} of {_listed(dtypes)}" for op, dtypes in ops.items())
            yield f"{remark}: {where}"

    def to_json(self) -> dict[str, Any]:
        return {
            "target": self.target,
            "seed": self.seed,
            "contract": f"oracle.{self.contract!r}",
            "behaviours": [_as_json(each) for each in self.behaviours],
        }


def _as_json(behaviour: Behaviour) -> dict[str, Any]:
    fields = dataclasses.asdict(behaviour)
    del fields["check"]
    fields["settings"] |= {k: as_text(v) for k, v in behaviour.settings.items() if type(v) is range}
    if depths := behaviour.settings.get("depth"):
        fields["settings"]["depth"] = depths._asdict()
    return {"op": behaviour.check.op, "dtype": behaviour.check.dtype, **fields}


def _cells(behaviour: Behaviour) -> tuple[str, ...]:
    settings, dtype = behaviour.settings, behaviour.check.dtype
    result = "input's" if behaviour.result == dtype else behaviour.result
    shown = [str(settings.get(key, "-") or "no") for key in _COLUMNS]
    defaults = Contract()
    others = [
        f"{key}={settings[key]}".replace(" ", "")
        for key in _OTHERS
        if key in settings and settings[key] != getattr(defaults, key)
    ]
    return result, behaviour.accumulator or "-", _depths(behaviour), *shown, " ".join(others)


def _depths(behaviour: Behaviour) -> str:
    if not behaviour.errors:
        return "-"
    cells = []
    for path in PATHS:
        if errors := behaviour.errors.get(path):
            bounded = getattr(behaviour.settings["depth"], path, None)
            cells.append(f"{max(errors.values())}{'' if bounded else '+'}")
        else:
            cells.append("-")
    return "/".join(cells)


def _listed(dtypes: list[str]) -> str:
    groups = {
        "all": DTYPES,
        "integers": INTEGERS,
        "floats": FLOATS,
        "signed": INTEGERS[:4],
        "unsigned": INTEGERS[4:],
    }
    words = list(dtypes)
    for name, group in groups.items():
        if set(group) <= set(words):
            words = [name if word == group[0] else word for word in words if word not in group[1:]]
    return ", ".join(words)
