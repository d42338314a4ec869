"""Running checks: the sweep, minimising, diagnosis, known faults and worker processes."""

from .checks import Check, Options, Result, checks_for, choose_seed
from .finding import Finding
from .known import Known
from .session import Session, quietly

__all__ = [
    "Check",
    "Finding",
    "Known",
    "Options",
    "Result",
    "Session",
    "checks_for",
    "choose_seed",
    "quietly",
]
