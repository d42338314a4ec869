"""The built-in target `numpy`."""

from ..model.case import Case
from ..model.contract import Contract
from ..model.operation import Op
from .protocol import Source
from .scripted import Scripted, square_type
from .spelling import keywords

_ALL = ["initial", "where", "dtype", "out"]

# For each op, its function and the options that it takes.
_FUNCTIONS = {
    "sum": ("np.sum", _ALL),
    "sum_of_squares": ("np.sum", ["where"]),
    "logsumexp": ("np.logaddexp.reduce", _ALL),
    "prod": ("np.prod", _ALL),
    "min": ("np.min", _ALL),
    "max": ("np.max", _ALL),
    "all": ("np.all", _ALL),
    "any": ("np.any", _ALL),
    "mean": ("np.mean", _ALL),
    "count_nonzero": ("np.count_nonzero", []),
    "argmin": ("np.argmin", _ALL),
    "argmax": ("np.argmax", _ALL),
    "cumsum": ("np.cumsum", _ALL),
    "cumprod": ("np.cumprod", _ALL),
    "cummin": ("np.minimum.accumulate", _ALL),
    "cummax": ("np.maximum.accumulate", _ALL),
    "logcumsumexp": ("np.logaddexp.accumulate", _ALL),
}
for _name in ("sum", "prod", "mean", "min", "max", "argmin", "argmax", "cumsum", "cumprod"):
    _FUNCTIONS[f"nan{_name}"] = f"np.nan{_name}", _ALL

CONTRACT = Contract(
    # NumPy documents that it works in the input's type, but for the mean of float16.
    accumulator={"*": "native", "sum_of_squares": "default", ("mean", "float16"): "default"},
    # `np.sum` documents pairwise summation where no axis is given. Blocks of 128 and halving
    # up to 2**28 terms take under 64 roundings.
    depth={("sum", "float32", "float64", "full"): 64},
    # Its NaN-skipping functions take bfloat16, which is not NumPy's, for a type without NaN.
    dtypes={
        name: [dtype for dtype in Op(name).dtypes if dtype != "bfloat16"]
        for name in _FUNCTIONS
        if name.startswith("nan")
    },
    options={name: options for name, (_, options) in _FUNCTIONS.items()},
    empty="raise",
    bad_axis="raise",
)


class NumPy(Scripted):
    imports, contract, ops = (), CONTRACT, tuple(map(Op, _FUNCTIONS))

    def source(self, case: Case) -> Source:
        function, _ = _FUNCTIONS[case.op.names[0]]
        if case.op is not Op.SQUARE_ADD:
            return Source((), f"{function}(x, {keywords(case)})")
        wide = square_type(case)
        total = f"{function}(np.square(x, dtype={wide!r}), {keywords(case)})"
        return Source((), f"{total}.astype(x.dtype)" if wide == "float32" else total)


adapter = NumPy()
