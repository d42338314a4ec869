"""The built-in target `dask`."""

from ..arrays.axes import Shape
from ..model.case import Case
from ..model.contract import Contract
from ..model.operation import Op
from .protocol import Source
from .scripted import Scripted, square_type
from .spelling import keywords
from .versions import require

require("dask")

CONTRACT = Contract(
    # NumPy's, in each chunk and between them.
    accumulator={"*": "native", "sum_of_squares": "default", ("mean", "float16"): "default"},
    empty="raise",
    bad_axis="raise",
)

# Pieces of the longest axis and of the next. Dask merges 4 at a time, so 5 make a deeper tree.
_CHUNKINGS = ((2, 2), (1, 1), (5, 1), (3, 1), (1, 3))


def chunks(shape: Shape) -> Shape:
    """The shape alone picks the chunking, which so holds still while values are minimised."""
    longest_first = sorted(range(len(shape)), key=lambda i: -shape[i])
    pieces = dict(zip(longest_first, _CHUNKINGS[sum(shape) % len(_CHUNKINGS)], strict=False))
    return tuple(max(-(-n // pieces.get(i, 1)), 1) for i, n in enumerate(shape))


class Dask(Scripted):
    imports, contract = ("import dask.array as da",), CONTRACT
    ops = tuple(op for op in Op if op is not Op.LOG_ADD)
    compiles_per_shape = True  # it does not, but each call takes milliseconds

    def source(self, case: Case) -> Source:
        x = f"da.from_array(x, chunks={chunks(case.x.shape)}, name=False)"
        call = f"da.{case.op.names[0]}({x}, {keywords(case)})"
        if case.op is Op.SQUARE_ADD:
            wide = square_type(case)
            call = f"da.sum(da.square({x}.astype({wide!r})), {keywords(case)})"
            call += ".astype(x.dtype)" * (wide == "float32")
        return Source(self.imports, f"{call}.compute(scheduler='synchronous')")


adapter = Dask()
