"""The built-in target `numbagg`."""

from ..model.case import Case
from ..model.contract import Contract
from ..model.operation import Op
from .protocol import Source
from .scripted import NUMPY_DTYPES, Scripted
from .spelling import written
from .versions import require

require("numbagg")

# It puts the groups last.
_GROUPED = "np.moveaxis(numbagg.%s({x}, {segment_ids}, num_labels={num_segments}, axis=0), -1, 0)"

# For each op, its call as `spelling.written` takes it. `group_nanmin` and `group_nanmax` are not
# the segment ops: they give NaN for an empty group, and not the identity.
_CALLS = {
    "nansum": "numbagg.nansum({x}, axis={axis})",
    "nanmean": "numbagg.nanmean({x}, axis={axis})",
    "nanmin": "numbagg.nanmin({x}, axis={axis})",
    "nanmax": "numbagg.nanmax({x}, axis={axis})",
    "nanargmin": "numbagg.nanargmin({x}, axis={axis})",
    "nanargmax": "numbagg.nanargmax({x}, axis={axis})",
    "nanvar": "numbagg.nanvar({x}, axis={axis}, ddof={ddof})",
    "nanstd": "numbagg.nanstd({x}, axis={axis}, ddof={ddof})",
    "segment_sum": _GROUPED % "group_nansum",
    "segment_prod": _GROUPED % "group_nanprod",
    "segment_mean": _GROUPED % "group_nanmean",
}

CONTRACT = Contract(
    dtypes=[name for name in NUMPY_DTYPES if name != "float16"],  # those that it has loops for
    nan={("segment_sum", "segment_prod", "segment_mean"): "ignore"},
    options=["ddof"],
    empty="raise",
    keepdims=False,
    bad_axis="raise",
)


class Numbagg(Scripted):
    imports, contract, ops = ("import numbagg",), CONTRACT, tuple(map(Op, _CALLS))

    def source(self, case: Case) -> Source:
        return Source(self.imports, written(_CALLS[case.op.names[0]], case))


adapter = Numbagg()
