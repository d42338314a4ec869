"""What a formula's parameters are: the axis, operands with their roles, and params."""

import inspect
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...arrays.axes import Axis
from ...errors import UsageError, unknown
from ...model.arguments import Operand, Param
from .inputs import ROLES, param_among

# `Case`, `reduce` and `assert_reduction` take these keywords beside an op's own.
_TAKEN = ("x", "op", "actual", "contract", "dtype", "nan", "ties", "layout", "layouts", "in_range")


@dataclass(frozen=True)
class Signature:
    function: Callable[..., Any]
    operands: dict[str, Operand]
    params: dict[str, Param]
    options: dict[str, Operand | Param]  # those whose default is None
    has_axis: bool
    has_keepdims: bool
    default_axis: Axis

    def call(self, x: Any, axis: Axis, keepdims: bool, arguments: Mapping[str, Any]) -> Any:
        keywords = dict(arguments)
        if self.has_axis:
            keywords["axis"] = axis
        if self.has_keepdims:
            keywords["keepdims"] = keepdims
        return self.function(x, **keywords)

    def tried(self, x: Any, axis: Axis, keepdims: bool, arguments: Mapping[str, Any]) -> Any:
        """A call on made-up values, about which NumPy's warnings would only puzzle a user."""
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            return self.call(x, axis, keepdims, arguments)


def read(
    function: Callable[..., Any], roles: Mapping[str, str], values: Mapping[str, Sequence[Any]]
) -> Signature:
    parameters = dict(inspect.signature(function).parameters)
    if not parameters or any(
        p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in parameters.values()
    ):
        raise UsageError(
            f"the formula {function.__name__} must name each argument, the array first"
        )
    del parameters[next(iter(parameters))]
    axis, keepdims = parameters.pop("axis", None), parameters.pop("keepdims", None)
    for name in (*roles, *values):
        if name not in parameters:
            raise unknown(f"argument of {function.__name__}", name, parameters)
    operands: dict[str, Operand] = {}
    params: dict[str, Param] = {}
    options: dict[str, Operand | Param] = {}
    for name, parameter in parameters.items():
        required, optional = parameter.default is parameter.empty, parameter.default is None
        if optional and name not in roles and name not in values:
            continue  # nothing says what it could be
        if name in _TAKEN:
            raise UsageError(f"a formula's argument cannot be called {name}; rename it")
        if name in roles and roles[name] not in ROLES:
            raise unknown("role", roles[name], ROLES)
        if name in values or not (required or optional or name in roles):
            default = None if required else parameter.default
            (options if optional else params)[name] = param_among(
                name, default, values.get(name, ())
            )
        elif required or optional:
            (options if optional else operands)[name] = ROLES[roles.get(name, "element")]
        else:
            raise UsageError(f"the operand {name} can have no default but None")
    default_axis = -1 if axis is None or axis.default is axis.empty else axis.default
    return Signature(function, operands, params, options, bool(axis), bool(keepdims), default_axis)
