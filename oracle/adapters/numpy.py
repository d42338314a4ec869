"""The built-in target `numpy`."""

from ..model.case import Case
from ..model.contract import Contract
from ..model.operation import Op
from .protocol import Source
from .scripted import Scripted, square_type
from .spelling import written

_ALL = ["initial", "where", "dtype", "out"]

# For each op, its call as `spelling.written` takes it, and the options that it has.
_CALLS = {
    "sum": ("np.sum", _ALL),
    "sum_of_squares": ("np.sum(np.square({x}, dtype={wide!r}), {keywords}){narrowed}", ["where"]),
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
    "l1_norm": ("np.linalg.vector_norm({x}, ord=1, {keywords})", []),
    "l2_norm": ("np.linalg.vector_norm", []),
    "vecdot": ("np.vecdot({x}, {y}, axis={axis})", []),
}
for _name in ("sum", "prod", "mean", "min", "max", "argmin", "argmax", "cumsum", "cumprod"):
    _CALLS[f"nan{_name}"] = f"np.nan{_name}", _ALL
for _name in ("var", "std", "nanvar", "nanstd"):
    _CALLS[_name] = f"np.{_name}", ["ddof"]

CONTRACT = Contract(
    # NumPy documents that it works in the input's type, but for the mean of float16.
    accumulator={"*": "native", "sum_of_squares": "default", ("mean", "float16"): "default"},
    # `np.sum` documents pairwise summation where no axis is given. Blocks of 128 and halving
    # up to 2**28 terms take under 64 roundings.
    depth={("sum", "float32", "float64", "full"): 64},
    # These take bfloat16, which is not NumPy's, for a type that is no float and has no NaN.
    dtypes={
        name: [dtype for dtype in Op(name).dtypes if dtype != "bfloat16"]
        for name in _CALLS
        if name.startswith("nan") or name in ("l1_norm", "l2_norm", "vecdot")
    },
    options={name: options for name, (_, options) in _CALLS.items()},
    empty="raise",
    bad_axis="raise",
)


class NumPy(Scripted):
    imports, contract, ops = (), CONTRACT, tuple(map(Op, _CALLS))

    def source(self, case: Case) -> Source:
        call, _ = _CALLS[case.op.names[0]]
        wide = square_type(case)
        narrowed = ".astype(x.dtype)" if wide == "float32" else ""
        return Source((), written(call, case, wide=wide, narrowed=narrowed))


adapter = NumPy()
