"""The built-in ops, in the order in which reports list them, and what it takes to write another."""

# isort: off
from .add import ADD
from .square_add import SQUARE_ADD
from .log_add import LOG_ADD
from .mul import MUL
from .extrema import MAX, MIN
from .logic import AND, OR, CountNonzero
from .mean import MEAN

# isort: on
from ..judge.accepted import Accepted
from ..reference.folds import Running
from .indices import ArgExtremum
from .nans import SkipNan
from .reducer import Reducer
from .scans import Scan
from .segments import Segmented

__all__ = ["ADD", "AND", "LOG_ADD", "MAX", "MEAN", "MIN", "MUL", "OR", "SQUARE_ADD"]
__all__ += ["Accepted", "Reducer", "Running", "Scan", "Segmented", "SkipNan"]

COUNT_NONZERO = CountNonzero("COUNT_NONZERO")
ARGMIN, ARGMAX = ArgExtremum(MIN, "ARGMIN"), ArgExtremum(MAX, "ARGMAX")

CUMSUM = Scan(ADD, "CUMSUM", "cumulative_sum")
CUMPROD = Scan(MUL, "CUMPROD", "cumulative_prod")
CUMMIN, CUMMAX = Scan(MIN, "CUMMIN"), Scan(MAX, "CUMMAX")
LOGCUMSUMEXP = Scan(LOG_ADD, "LOGCUMSUMEXP", "cumlogsumexp")

for _op in (ADD, MUL, MEAN, MIN, MAX, ARGMIN, ARGMAX, CUMSUM, CUMPROD):
    SkipNan(_op, f"NAN{_op.names[0].upper()}")

for _op in (ADD, MUL, MIN, MAX, MEAN):
    Segmented(_op, f"SEGMENT_{_op.names[0].upper()}")

from .formulas import built_in as built_in  # noqa: E402 (reports list formulas last)
