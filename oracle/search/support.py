"""Whether a target has an op and dtype at all."""

from ..contract import Contract, pairs
from ..dtypes import name_of
from ..judge import Kind
from ..terms import Terms
from .runner import Runner
from .sources import simplest

# Slips of the pen, which nobody raises to turn a request down.
_SLIPS = ("NameError", "AttributeError", "IndexError", "ZeroDivisionError", "UnboundLocalError")


def refusal(runner: Runner, contract: Contract, terms: Terms, gradient: bool) -> str:
    """The target's error, if it is unsupported. A broken promise is left to become a finding."""

    def error_for(asked: Terms) -> str:
        error = ""
        for case in simplest(asked, gradient):
            failure = runner.run(case, asked).verdict.failure
            if failure is None or failure.kind is not Kind.RAISED:
                return ""
            error = failure.got
        return error

    op, error = terms.op, error_for(terms)
    dtype_promised = contract.setting("dtypes", op, name_of(terms.dtype)) is not None
    op_expected = contract.ops is not None or error.startswith(_SLIPS)
    if not error or not (dtype_promised or op_expected):
        return error
    dtypes = dict.fromkeys(["float32", *(dtype for _, dtype in pairs(contract, op))])
    has_op = not all(error_for(contract.terms(op, dtype)) for dtype in dtypes)
    broken = dtype_promised if has_op else op_expected
    return "" if broken else error
