"""The built-in target `scipy`."""

from ..case import Case
from ..contract import Contract
from ..ops import Op
from .protocol import Source
from .scripted import Scripted, keywords

CONTRACT = Contract(accumulator="native")


class SciPy(Scripted):
    imports, contract, ops = ("import scipy.special",), CONTRACT, (Op.LOG_ADD,)

    def source(self, case: Case) -> Source:
        return Source(self.imports, f"scipy.special.logsumexp(x, {keywords(case)})")


adapter = SciPy()
