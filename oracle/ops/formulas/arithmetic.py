"""The steps that every formula comes down to."""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

import numpy as np

from ...arrays.dtypes import Array, DType, Format
from ..add import ADD
from ..extrema import MAX, MIN
from ..log_add import LOG_ADD
from ..mul import MUL
from ..reducer import Reducer

N = TypeVar("N")

REDUCERS: dict[np.ufunc, Reducer] = {
    np.add: ADD,
    np.multiply: MUL,
    np.minimum: MIN,
    np.maximum: MAX,
    np.logaddexp: LOG_ADD,
}

MONOTONIC = (np.sqrt, np.exp, np.exp2, np.expm1, np.log, np.log2, np.log1p, np.tanh)
ELEMENTWISE = (np.add, np.subtract, np.multiply, np.divide, np.negative, np.absolute, *MONOTONIC)
ELEMENTWISE += (np.maximum, np.minimum, np.less, np.less_equal, np.equal, np.isnan)  # type: ignore[assignment]


class Arithmetic(Protocol[N]):
    """Works on arrays of some kind of number. A truth value is the number 0 or 1."""

    dtype: DType  # of `x`
    one_pass: bool  # whether a variance may be the difference of two means

    def number(self, values: Array) -> N: ...

    def shape(self, a: N) -> tuple[int, ...]: ...

    def rearranged(self, move: Callable[..., Array], *numbers: N) -> N:
        """`move` picks, repeats or reorders the elements of arrays, and computes nothing."""

    def step(self, ufunc: np.ufunc, *numbers: N) -> N:
        """One of `ELEMENTWISE`."""

    def where(self, condition: N, a: N, b: N) -> N: ...

    def cast(self, a: N, to: Format) -> N: ...

    def loosened(self, a: N, roundings: int) -> N:
        """The same values, which a kernel may reach by so many more roundings."""

    def fold(self, ufunc: np.ufunc, rows: N, scan: bool) -> N:
        """One of `REDUCERS` along the rows of a matrix; with `scan`, of each prefix."""

    def mean(self, rows: N, counts: Array | None) -> N:
        """With `counts`, the other terms of each row are zeros that stand for gaps."""

    def known(self, a: N) -> Any:
        """The values as an array that can be compared, or None if rounding may change them."""
