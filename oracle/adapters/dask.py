"""The built-in target `dask`."""

import math

from ..arrays.axes import Shape
from ..model.case import Case
from ..model.contract import Contract
from ..model.operation import Op
from .protocol import Source
from .scripted import NUMPY_DTYPES, Scripted, square_type
from .spelling import for_numpy, written
from .versions import require

require("dask")

# For each op, its call as `spelling.written` takes it, and the options that it has. Dask's `out` is
# a dask array, which has no memory to write to.
_CALLS = {
    "sum": ("da.sum", ["dtype"]),
    "sum_of_squares": ("da.sum(da.square({x}.astype({wide!r})), {keywords}){narrowed}", []),
    "prod": ("da.prod", ["dtype"]),
    "min": ("da.min", []),
    "max": ("da.max", []),
    "all": ("da.all", []),
    "any": ("da.any", []),
    "mean": ("da.mean", ["dtype"]),
    "count_nonzero": ("da.count_nonzero({x}, axis={axis})", []),
    "argmin": ("da.argmin", []),
    "argmax": ("da.argmax", []),
    "cumsum": ("da.cumsum", ["dtype"]),
    "cumprod": ("da.cumprod", ["dtype"]),
}
for _name in ("sum", "prod", "mean", "min", "max", "argmin", "argmax", "cumsum", "cumprod"):
    _CALLS[f"nan{_name}"] = f"da.nan{_name}", _CALLS[_name][1]
for _name in ("var", "std", "nanvar", "nanstd"):
    _CALLS[_name] = f"da.{_name}", ["ddof"]

CONTRACT = Contract(
    # NumPy's, in each chunk and between them.
    accumulator={"*": "native", "sum_of_squares": "default", ("mean", "float16"): "default"},
    # NumPy's NaN-skipping functions take bfloat16 for a type without NaN, and dask's variance
    # takes its scalars for arrays.
    dtypes={name: NUMPY_DTYPES for name in _CALLS if name.startswith(("nan", "var", "std"))},
    options={name: options for name, (_, options) in _CALLS.items()},
    keepdims={"count_nonzero": False},
    empty="raise",
    bad_axis="raise",
)

# Pieces of the longest axis and of the next. Dask merges 4 at a time, so 5 make a deeper tree.
_CHUNKINGS = ((2, 2), (1, 1), (5, 1), (3, 1), (1, 3))


def chunks(shape: Shape) -> Shape:
    """The shape alone picks the chunking, so that it stays the same while values are minimised."""
    longest_first = sorted(range(len(shape)), key=lambda i: -shape[i])
    pieces = dict(zip(longest_first, _CHUNKINGS[sum(shape) % len(_CHUNKINGS)], strict=False))
    return tuple(max(math.ceil(n / pieces.get(i, 1)), 1) for i, n in enumerate(shape))


def _array(name: str, shape: Shape) -> str:
    return f"da.from_array({name}, chunks={chunks(shape)}, name=False)"


def _spell(case: Case, name: str) -> str:
    text = for_numpy(case, name)
    return _array(text, case.arguments[name].shape) if name in case.layouts else text


class Dask(Scripted):
    imports, contract, ops = ("import dask.array as da",), CONTRACT, tuple(map(Op, _CALLS))
    compiles_per_shape = True  # it does not, but each call takes milliseconds

    def source(self, case: Case) -> Source:
        entry, _ = _CALLS[case.op.names[0]]
        wide = square_type(case)
        narrowed = ".astype(x.dtype)" if wide == "float32" else ""
        call = written(entry, case, _array("x", case.x.shape), _spell, wide=wide, narrowed=narrowed)
        return Source(self.imports, f"{call}.compute(scheduler='synchronous')")


adapter = Dask()
