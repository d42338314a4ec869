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
    from .assertion import UndecidedWarning as UndecidedWarning
    from .assertion import assert_reduction as assert_reduction
    from .axes import backward_shape as backward_shape
    from .axes import normalize_axes as normalize_axes
    from .axes import output_shape as output_shape
    from .case import Case as Case
    from .casefile import load_case as load_case
    from .casefile import save_case as save_case
    from .contract import Contract as Contract
    from .corpus import seeds as seeds
    from .corpus import with_seeds as with_seeds
    from .describing import describe as describe
    from .errors import UsageError as UsageError
    from .ops import Op as Op
    from .pytest_checks import parametrize_with_checks as parametrize_with_checks
    from .reference import gradient as gradient
    from .reference import reduce as reduce
    from .report import Report as Report
    from .rewrites import check_rewrite as check_rewrite
    from .search import Finding as Finding
    from .search import Known as Known

_HOMES = {
    "Adapter": "adapters",
    "Case": "case",
    "Contract": "contract",
    "Finding": "search",
    "Known": "search",
    "Op": "ops",
    "Report": "report",
    "UndecidedWarning": "assertion",
    "UsageError": "errors",
    "assert_reduction": "assertion",
    "backward_shape": "axes",
    "chained": "adapters",
    "check": "api",
    "check_rewrite": "rewrites",
    "describe": "describing",
    "gradient": "reference",
    "load_case": "casefile",
    "normalize_axes": "axes",
    "output_shape": "axes",
    "parametrize_with_checks": "pytest_checks",
    "reduce": "reference",
    "replay": "api",
    "save_case": "casefile",
    "seeds": "corpus",
    "strategies": "strategies",
    "with_seeds": "corpus",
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
