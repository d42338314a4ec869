"""Adapters that run the very text of their reproducers, so that the two cannot differ."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, lru_cache, partial
from types import CodeType
from typing import Any, TypeAlias

import numpy as np

from ..arrays.dtypes import DTYPES, Array, is_float, name_of
from ..errors import UsageError, summary
from ..model.case import Case
from ..model.contract import Contract, Setting
from ..model.operation import Op
from ..model.scopes import Scope
from .functions import FunctionAdapter, in_mapping
from .protocol import Source
from .spelling import for_numpy, variable

Call: TypeAlias = Callable[[str], str]
"""Writes a reduction, given the expression for its input."""

NUMPY_DTYPES = tuple(name for name in DTYPES if name != "bfloat16")


@cache
def _globals_after(setup: tuple[str, ...]) -> dict[str, Any]:
    names: dict[str, Any] = {"np": np}
    exec(_compiled("\n".join(setup), "exec"), names)
    return names


@lru_cache(maxsize=4096)
def _compiled(text: str, mode: str) -> CodeType:
    return compile(text, __file__, mode)  # under our name, so that tracebacks leave it out


def run(source: Source, case: Case, **more: Any) -> Any:
    names = {**_globals_after(source.setup), "x": case.x, **more}
    names |= {variable(name): value for name, value in case.arguments.items()}
    return eval(_compiled(source.call, "eval"), names)


@contextmanager
def refusals(is_refusal: Callable[[Exception], bool]) -> Iterator[None]:
    """Turn a library's own refusals into the error that means unsupported, and no other error."""
    try:
        yield
    except Exception as error:
        if is_refusal(error):
            raise NotImplementedError(summary(error)) from error
        raise


def square_type(case: Case) -> str:
    """The type to square in. In the input's own, a square would wrap or round before the sum."""
    half = is_float(case.x.dtype) and case.x.itemsize == 2
    return "float32" if half else name_of(Op.SQUARE_ADD.default_result(case.x.dtype))


def on_input(case: Case, call: Call, x: str) -> str:
    """`call` on the expression `x`, which is made once and named `t` if an operand is `x` too."""
    if any(value is case.x for value in case.arguments.values()):
        return f"(lambda t: {call('t')})({x})"
    return call(x)


def without_out(narrowed: Contract, declared: Contract, ops: Iterable[Op], why: str) -> Contract:
    """For arrays that cannot be written to, even if a signature names `out`."""
    settings = []
    for op in ops:
        for dtype in op.dtypes:
            offered = narrowed.setting("options", op, dtype)
            if "out" not in offered:
                continue
            if declared.setting("options", op, dtype) is not None:
                raise UsageError(f"the contract lists the option out, but {why}")
            others = tuple(name for name in offered if name != "out")
            settings.append(Setting("options", others, Scope(op, dtype)))
    return narrowed.amended(settings)


class Scripted(ABC):
    """A library's own reductions."""

    imports: tuple[str, ...]

    def __init__(self) -> None:
        _globals_after(self.imports)  # a missing library shows now, and not as a refusal of each op

    @abstractmethod
    def source(self, case: Case) -> Source: ...

    def reduce(self, case: Case) -> Any:
        return run(self.source(case), case)


class Differentiable(ABC):
    """For adapters whose text is that of the gradient when the case has an upstream."""

    @abstractmethod
    def reduce(self, case: Case) -> Any: ...

    def gradient(self, case: Case, upstream: Array) -> Any:
        asked = case.viewing(case.x, {})
        asked.arguments["upstream"] = upstream
        return self.reduce(asked)


class ScriptedFunctions(FunctionAdapter, ABC):
    """A user's functions on a library's arrays."""

    def __init__(
        self, functions: Mapping[Any, Callable[..., Any]], contract: Contract | None = None
    ) -> None:
        super().__init__(in_mapping(functions), contract)

    def spell(self, case: Case, name: str) -> str:
        """One of the case's arguments, as the library takes it."""
        return for_numpy(case, name)

    @abstractmethod
    def script(self, case: Case, call: Call) -> Source:
        """`call`, with the conversions around it."""

    def reduce(self, case: Case) -> Any:
        function = self.function(case.op)
        source = self.script(
            case, partial(function.spelled, "function", case=case, spell=self.spell)
        )
        return run(source, case, function=function.call)

    def source(self, case: Case) -> Source | None:
        function = self.functions.get(case.op)
        if function is None or function.source is None:
            return None
        setup, call = self.script(
            case, partial(function.spelled, function.source.call, case=case, spell=self.spell)
        )
        return Source((*setup, *function.source.setup), call)
