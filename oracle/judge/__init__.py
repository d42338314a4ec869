"""Whether an output is right: a pure function of the case, the output and the contract."""

from .accepted import Want
from .gradients import Shares
from .outputs import NotAnArrayError, as_output
from .verdict import Failure, Kind, Verdict, judge, judge_raise

__all__ = [
    "Failure",
    "Kind",
    "NotAnArrayError",
    "Shares",
    "Verdict",
    "Want",
    "as_output",
    "judge",
    "judge_raise",
]
