"""An array that hands each NumPy call to an `Arithmetic`, and refuses any that has no rule."""

import inspect
import math
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ...arrays.axes import Shape
from ...arrays.dtypes import FLOATS, FORMATS, DType
from ...errors import UsageError
from ...judge.failures import PACKAGE
from .arithmetic import ELEMENTWISE, Arithmetic

_NUMPY = Path(np.__file__).parent

RULES: dict[Any, Callable[..., Any]] = {}
"""For a function, or for a ufunc and its method, what stands in for it. `composed` fills it."""


def refuse(what: str) -> NoReturn:
    """The error names the line of the user's code that asked for it."""
    frames = [
        frame
        for frame in traceback.extract_stack()
        if not any(map(Path(frame.filename).is_relative_to, (PACKAGE, _NUMPY)))
    ]
    theirs = next((f for f in reversed(frames) if "-packages" not in f.filename), frames[-1])
    place = f"{theirs.filename}, line {theirs.lineno}"
    raise UsageError(f"a formula cannot use {what} ({place}: {theirs.line or theirs.name})")


class Traced(NDArrayOperatorsMixin):
    def __init__(self, arithmetic: Arithmetic[Any], number: Any) -> None:
        self.arithmetic, self.number = arithmetic, number

    def like(self, number: Any) -> "Traced":
        return Traced(self.arithmetic, number)

    def number_of(self, value: Any) -> Any:
        if isinstance(value, Traced):
            return value.number
        if np.iscomplexobj(value):
            refuse("complex numbers")
        return self.arithmetic.number(np.asarray(value))

    def moved(self, move: Callable[..., Any]) -> "Traced":
        return self.like(self.arithmetic.rearranged(move, self.number))

    @property
    def shape(self) -> Shape:
        return self.arithmetic.shape(self.number)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def dtype(self) -> DType:
        return self.arithmetic.dtype

    @property
    def T(self) -> "Traced":
        return self.moved(np.transpose)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> "Traced":
        if any(isinstance(i, Traced) for i in (index if isinstance(index, tuple) else [index])):
            refuse("its values as an index; choose with np.where")
        return self.moved(lambda array: array[index])

    def __setitem__(self, index: Any, value: Any) -> NoReturn:
        refuse("assignment to elements; choose with np.where")

    def __bool__(self) -> NoReturn:
        refuse("its values in `if`, `and`, `or`, `max` or `min`; use np.where or np.maximum")

    def __float__(self) -> NoReturn:
        refuse("its values as Python numbers, as `float` and `math` do; use NumPy's functions")

    __int__ = __index__ = __float__

    def __array__(self, *arguments: Any, **keywords: Any) -> NoReturn:
        refuse("its values as plain floats, as np.asarray and other libraries do")

    def astype(self, dtype: Any, copy: bool = True) -> "Traced":
        name = dtype if isinstance(dtype, str) and dtype in FLOATS else np.dtype(dtype).name
        if name not in FLOATS:
            refuse(f"astype({name}); only float types are roundings")
        return self.like(self.arithmetic.cast(self.number, FORMATS[name]))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        if name in _METHODS_THAT_MOVE:
            return lambda *a, **k: self.moved(lambda array: getattr(array, name)(*a, **k))
        if getattr(np, name, None) not in RULES:
            refuse(f".{name}")
        return partial(getattr(np, name), self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        name = f"np.{ufunc.__name__}" if method == "__call__" else f"np.{ufunc.__name__}.{method}"
        (out,) = keywords.pop("out", [None])[:1]
        if method != "__call__":
            keywords.setdefault("axis", 0)
        function: Any = partial(self._step, ufunc) if ufunc in ELEMENTWISE else None
        function = RULES.get((ufunc, method), function if method == "__call__" else None)
        result = _call(name, function or refuse(name), inputs, keywords)
        if out is None:
            return result
        if not isinstance(out, Traced):
            refuse(f"{name} in place on a plain array; write `y = y + ...`")
        out.number = result.number
        return out

    def _step(self, ufunc: np.ufunc, *inputs: Any) -> "Traced":
        return self.like(self.arithmetic.step(ufunc, *map(self.number_of, inputs)))

    def __array_function__(
        self, function: Any, types: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> Any:
        name = f"{function.__module__.replace('numpy', 'np')}.{function.__name__}"
        if function in _FUNCTIONS_THAT_MOVE and arguments and arguments[0] is self:
            return self.moved(lambda array: function(array, *arguments[1:], **keywords))
        if function in _FUNCTIONS_OF_THE_SHAPE and arguments and arguments[0] is self:
            return function(np.broadcast_to(0.0, self.shape), *arguments[1:], **keywords)
        if function not in RULES:
            refuse(name)
        return _call(name, RULES[function], arguments, keywords)


def _call(name: str, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    try:
        return function(*arguments, **keywords)
    except TypeError:
        try:
            inspect.signature(function).bind(*arguments, **keywords)
        except TypeError as error:
            refuse(f"{name} with these arguments: it {error}")
        raise


_METHODS_THAT_MOVE = {"reshape", "ravel", "flatten", "squeeze", "transpose", "swapaxes", "take"}
_METHODS_THAT_MOVE |= {"repeat", "copy"}
_FUNCTIONS_THAT_MOVE = {getattr(np, name) for name in _METHODS_THAT_MOVE - {"flatten"}}
_FUNCTIONS_THAT_MOVE |= {np.take_along_axis, np.broadcast_to, np.expand_dims, np.moveaxis}
_FUNCTIONS_THAT_MOVE |= {np.flip, np.roll, np.tile}
_FUNCTIONS_OF_THE_SHAPE = {np.shape, np.ndim, np.size, np.zeros_like, np.ones_like, np.full_like}
