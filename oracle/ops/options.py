"""NumPy's options `where`, `initial`, `dtype` and `out`, each written once for every op."""

import math
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, Self

import numpy as np

from ..arrays.dtypes import FLOATS, Array, DType, as_dtype, dtype_name, is_float, limits, name_of
from ..errors import UsageError
from ..judge.accepted import Accepted, union
from ..model.arguments import Holds, Operand, Param, Role
from ..model.case import Case
from ..model.limits import ends_of
from ..model.operation import Op
from ..model.rows import Numbers, Row, Rows
from ..model.rules import Rules
from ..reference import Between
from .wrapper import AlwaysDefined, Wrapper

_SHORT = 64  # terms that a narrower accumulator can add up and still show each one


class Masked(Wrapper):
    def exact(self, row: Row, rules: Rules, bits: int) -> Callable[[int], Between]:
        pairs = zip(row.terms, row.arguments["where"], strict=True)
        terms = [term if kept else None for term, kept in pairs]
        return self.inner.exact(Row(terms, row.arguments, gaps=True), rules, bits)

    def accept(self, rows: Rows, rules: Rules) -> Accepted:
        return self.inner.accept(rows.only(rows.arguments["where"]), rules)

    def may_raise(self, case: Case, rules: Rules) -> bool:
        # NumPy takes a mask for a minimum or a maximum only with a value to start from.
        lacks_start = self.selects and "initial" not in case.arguments
        return lacks_start or self.inner.may_raise(case, rules)


def _draw_mask(case: Case, rules: Rules, rng: np.random.Generator) -> Array:
    shape, kind = case.x.shape, rng.integers(8)
    if kind == 0 and rules.floating and not np.isfinite(case.x).all():
        return np.asarray(np.isfinite(case.x))  # what is masked out must not get in
    if kind in (1, 2):  # one that broadcasts
        shape = tuple(n if rng.random() < 0.5 else 1 for n in shape)[rng.integers(len(shape) + 1) :]
    share = rng.choice([0.5, 0.5, 0.9, 0.1, 0, 1], p=[0.3, 0.3, 0.15, 0.15, 0.05, 0.05])
    return np.resize(rng.random(min(math.prod(shape), 4093)) < share, shape)


WHERE = Operand(Role.TERM, _draw_mask, Holds.MASK, plain=True, wrapper=Masked)


class Started(AlwaysDefined):
    """`initial` is one more term of each row, in the result's type."""

    def _start(self, arguments: Mapping[str, Any], rules: Rules) -> Array:
        return np.array(arguments["initial"]).astype(
            rules.dtype if rules.floating else rules.result
        )

    def exact(self, row: Row, rules: Rules, bits: int) -> Callable[[int], Between]:
        start = self._start(row.arguments, rules).item()
        return self.inner.exact(row._replace(terms=[start, *row.terms]), rules, bits)

    def accept(self, rows: Rows, rules: Rules) -> Accepted:
        start, present = self._start(rows.arguments, rules), rows.present
        x = np.hstack([np.full((len(rows.x), 1), start), rows.x.astype(start.dtype, copy=False)])
        if present is not None:
            present = np.hstack([np.ones((len(x), 1), bool), present])
        return self.inner.accept(rows.with_terms(x, present), rules)


def _draw_start(case: Case, rules: Rules, rng: np.random.Generator) -> Any:
    """One of the terms keeps an exact sum exact, and is a close rival for a maximum."""
    dtype = as_dtype(case.arguments.get("dtype", rules.dtype))
    choices = [0, 1, 3, 100 if case.op.selects else 5, case.op.identity(dtype).item()]
    if limits(dtype)[0] < 0:
        choices.append(-100 if case.op.selects else -3)
    if case.op.selects and dtype.kind in "iu":  # one that wins, with every bit in use
        least, greatest = limits(dtype)
        choices.append(greatest - 2 if case.op.identity(dtype) == least else least + 3)
    if case.x.size and dtype == rules.dtype:
        choices += [case.x.flat[rng.integers(case.x.size)].item()] * 3
    choices = [each for each in choices if rules.in_extent(np.array(each))] or [ends_of(rules)[0]]
    start = choices[rng.integers(len(choices))]
    return np.array(start).astype(dtype).item()


def _checked_start(name: str, value: Any, case: Case) -> Any:
    number = value.item() if getattr(value, "shape", None) == () else value
    if not isinstance(number, int | float):
        raise UsageError(f"{name} must be a number, not {value!r}")
    result = as_dtype(case.arguments.get("dtype", case.op.default_result(case.x.dtype)))
    if not is_float(result) and not limits(result)[0] <= number <= limits(result)[1]:
        raise UsageError(f"{name}={number} is out of the range of {result}")
    return number


INITIAL = Param(_draw_start, _checked_start, simpler=(1, 2), wrapper=Started)


class Cast(Wrapper):
    """The terms are cast first, and that type is then the accumulator and the result's."""

    def __init__(self, inner: Op, dtype: str) -> None:
        super().__init__(inner)
        self._dtype = as_dtype(dtype)

    def __new__(cls, inner: Op, dtype: str) -> Self:
        return super().__new__(cls, inner)

    def exact(self, row: Row, rules: Rules, bits: int) -> Callable[[int], Between]:
        terms = Numbers(np.array(list(row.terms), rules.dtype).astype(self._dtype))
        return self.inner.exact(row._replace(terms=terms), _in_type(rules, self._dtype), bits)

    def accept(self, rows: Rows, rules: Rules) -> Accepted:
        cast = rows.replace(x=rows.x.astype(self._dtype))
        a = self.inner.accept(cast, _in_type(rules, self._dtype))
        if rules.dtype == np.float64 and is_float(self._dtype) and self._dtype.itemsize == 2:
            # Some libraries cast by way of float32, and so round a few terms the other way.
            twice = rows.x.astype(np.float32).astype(self._dtype)
            unsure = ((twice != cast.x) & ~np.isnan(rows.x)).any(1)
            if unsure.any():
                a.anything = union(a.anything, unsure.repeat(len(a.value) // len(unsure)))
        return a

    def result(self, rules: Rules) -> DType:
        return self._dtype


@lru_cache(maxsize=256)
def _in_type(rules: Rules, dtype: DType) -> Rules:
    subnormals = rules.subnormals if rules.floating else "keep"
    return rules.replace(
        dtype=dtype, result_dtype=dtype.name, accumulator="native", subnormals=subnormals
    )


def _draw_dtype(case: Case, rules: Rules, rng: np.random.Generator) -> str:
    """No cast from a float to an integer, which is undefined for most floats."""
    names, own = ["float64", "float32"], name_of(rules.dtype)
    if case.length <= _SHORT and own != "bfloat16":
        names.append("float16")
    if not is_float(case.op.default_result(rules.dtype)):
        names += [own, own, "int64", "int32", "uint8"]
    return names[rng.integers(len(names))]


def _checked_dtype(name: str, value: Any, case: Case) -> str:
    dtype = dtype_name(value)
    if dtype not in FLOATS and is_float(case.op.default_result(np.dtype(np.int64))):
        raise UsageError(f"{case.op} cannot be computed in {dtype}; {name} must be a float type")
    return dtype


DTYPE = Param(_draw_dtype, _checked_dtype, wrapper=Cast)


def _draw_out(case: Case, rules: Rules, rng: np.random.Generator) -> Array:
    """Stale contents, which spoil the result of a kernel that adds to them or skips a place."""
    dtype = rules.operation(case).result(rules)
    if (
        dtype.kind == "b"
        and case.op.default_result(np.dtype(float)).kind == "b"
        and rng.random() < 0.3
    ):
        dtype = np.dtype(np.uint8)  # as older code has it for a truth value
    if dtype.kind == "b":
        return np.full(case.output_shape, rng.random() < 0.5)
    return np.full(case.output_shape, case.op.poison(dtype) if rng.random() < 0.5 else 77, dtype)


OUT = Operand(Role.RESULT, _draw_out, Holds.RESULTS, plain=77)
