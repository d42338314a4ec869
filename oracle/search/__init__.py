"""Running checks: the sweep, minimising, diagnosis, known faults and worker processes."""

from ..adapters.known import Known
from ..diagnose.finding import Finding
from .budget import Budget
from .checks import Check, Options, Request, Result, checks_for, choose_seed
from .progress import Progress
from .recorder import Observer
from .session import Session, quietly

__all__ = [
    "Budget",
    "Check",
    "Finding",
    "Known",
    "Observer",
    "Options",
    "Progress",
    "Request",
    "Result",
    "Session",
    "checks_for",
    "choose_seed",
    "quietly",
]
