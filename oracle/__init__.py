"""Tells you whether your array reductions are right.

pytest imports this package in every run, so each public name loads on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import strategies as strategies
    from .adapters import Adapter as Adapter
    from .adapters import chained as chained
    from .api import check as check
    from .api import replay as replay
    from .arrays.axes import backward_shape as backward_shape
    from .arrays.axes import normalize_axes as normalize_axes
    from .arrays.axes import output_shape as output_shape
    from .assertion import UndecidedWarning as UndecidedWarning
    from .assertion import assert_reduction as assert_reduction
    from .describing import describe as describe
    from .errors import UsageError as UsageError
    from .files.cases import load_case as load_case
    from .files.cases import save_case as save_case
    from .generate.seeds import seeds as seeds
    from .generate.seeds import with_seeds as with_seeds
    from .model.case import Case as Case
    from .model.contract import Contract as Contract
    from .model.operation import Op as Op
    from .ops.formulas import formula as formula
    from .pytest.checks import parametrize_with_checks as parametrize_with_checks
    from .reference import gradient as gradient
    from .reference import reduce as reduce
    from .report import Report as Report
    from .rewrites import check_rewrite as check_rewrite
    from .search import Finding as Finding
    from .search import Known as Known

_HOMES = {
    "Adapter": "adapters",
    "Case": "model.case",
    "Contract": "model.contract",
    "Finding": "search",
    "Known": "search",
    "Op": "model.operation",
    "Report": "report",
    "UndecidedWarning": "assertion",
    "UsageError": "errors",
    "assert_reduction": "assertion",
    "backward_shape": "arrays.axes",
    "chained": "adapters",
    "check": "api",
    "check_rewrite": "rewrites",
    "describe": "describing",
    "dtypes": "dtypes",
    "formula": "ops.formulas",
    "gradient": "reference",
    "load_case": "files.cases",
    "normalize_axes": "arrays.axes",
    "output_shape": "arrays.axes",
    "parametrize_with_checks": "pytest.checks",
    "reduce": "reference",
    "replay": "api",
    "save_case": "files.cases",
    "seeds": "generate.seeds",
    "strategies": "strategies",
    "with_seeds": "generate.seeds",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'oracle' has no attribute {name!r}")
    home = import_module(f".{_HOMES[name]}", __name__)
    value = globals()[name] = home if name == _HOMES[name] else getattr(home, name)
    return value


def __dir__() -> list[str]:
    return __all__
