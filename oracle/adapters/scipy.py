"""The built-in target `scipy`."""

from ..model.case import Case
from ..model.contract import Contract
from ..model.operation import Op
from .protocol import Source
from .scripted import Scripted
from .spelling import written
from .versions import require

require("scipy")

# For each op, its call as `spelling.written` takes it.
_CALLS = {
    "logsumexp": "scipy.special.logsumexp",
    "softmax": "scipy.special.softmax",
    "log_softmax": "scipy.special.log_softmax",
}

CONTRACT = Contract(dtypes=["float16", "float32", "float64"])  # it takes only NumPy's own types


class SciPy(Scripted):
    imports, contract, ops = ("import scipy.special",), CONTRACT, tuple(map(Op, _CALLS))

    def source(self, case: Case) -> Source:
        return Source(self.imports, written(_CALLS[case.op.names[0]], case))


adapter = SciPy()
