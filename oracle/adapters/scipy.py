"""The built-in target `scipy`."""

from ..model.case import Case
from ..model.contract import Contract
from ..model.operation import Op
from .protocol import Source
from .scripted import Scripted
from .spelling import keywords
from .versions import require

require("scipy")

CONTRACT = Contract(dtypes=["float16", "float32", "float64"])  # it takes only NumPy's own types


class SciPy(Scripted):
    imports, contract, ops = ("import scipy.special",), CONTRACT, (Op.LOG_ADD,)

    def source(self, case: Case) -> Source:
        return Source(self.imports, f"scipy.special.logsumexp(x, {keywords(case)})")


adapter = SciPy()
