"""Whether an output is right: a pure function of the case, the output and the contract."""

from .accepted import Want
from .failures import FATAL, Failure, Kind
from .gradients import Shares
from .outputs import NotAnArray, as_output
from .verdict import Verdict, accepted_for, expected_form, judge, judge_raise

__all__ = [
    "FATAL",
    "Failure",
    "Kind",
    "NotAnArray",
    "Shares",
    "Verdict",
    "Want",
    "accepted_for",
    "as_output",
    "expected_form",
    "judge",
    "judge_raise",
]
