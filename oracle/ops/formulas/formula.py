"""A function in plain NumPy as an op."""

import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self, overload

import numpy as np

from ...arrays.dtypes import FLOATS, Array, DType
from ...errors import UsageError, summary
from ...generate.patterns import Pattern, RowMaker, Tier
from ...judge.accepted import Accepted, contains
from ...model.arguments import Holds, Operand, Role
from ...model.case import Case
from ...model.contract import Contract
from ...model.forms import Form
from ...model.operation import Op, floated, is_taken, origin_of
from ...model.rows import Row, Rows
from ...model.rules import Rules
from ...reference import Between, exactly
from ..mean import MEAN
from ..reducer import Reducer
from . import inputs, shapes, signature
from .arithmetic import REDUCERS, Arithmetic
from .ball import Ball
from .balls import BallArithmetic, Orders
from .exact import ExactArithmetic, as_exact
from .traced import Traced

_LONGEST_CONFIRMED = 20_000
"""The loops would take seconds for a longer row, so there the estimate's own error is allowed."""


class _Recorder(BallArithmetic):
    """Notes what a formula does."""

    def __init__(self, rules: Rules) -> None:
        super().__init__(rules)
        self.exponential = False
        self.reducers: dict[Reducer, None] = {}

    def step(self, ufunc: np.ufunc, *numbers: Ball) -> Ball:
        self.exponential |= ufunc in (np.exp, np.exp2)
        return super().step(ufunc, *numbers)

    def fold(self, ufunc: np.ufunc, rows: Ball, scan: bool) -> Ball:
        self.reducers[REDUCERS[ufunc]] = None
        self.exponential |= ufunc is np.logaddexp
        return super().fold(ufunc, rows, scan)

    def mean(self, rows: Ball, counts: Array | None) -> Ball:
        self.reducers[MEAN] = None
        return super().mean(rows, counts)


class Formula(Op):
    """Still the plain function, when it is called."""

    dtypes = FLOATS
    fields = frozenset({"accumulator", "rounding", "order", "intermediates"})
    cost, works_on_each_term = 10, True
    skipping_nan: "Formula | None" = None

    def __new__(cls, name: str, definition: signature.Signature, named: bool = True) -> Self:
        return super().__new__(cls, name)

    def __init__(self, name: str, definition: signature.Signature, named: bool = True) -> None:
        super().__init__(name)
        functools.update_wrapper(self, definition.function, updated=())
        self.signature, self.has_own_name = definition, named
        self.origin = origin_of(getattr(definition.function, "__module__", None) or "__main__")
        self.operands, self.params = definition.operands, definition.params
        self.options = dict(definition.options)
        self._takes = functools.lru_cache(maxsize=1024)(self._error_for)
        self._try_out(shapes.first_shape(definition))

    @functools.cached_property
    def _found(self) -> shapes.Found:
        """It takes hundreds of trial runs, which a process spends only on the formulas it uses."""
        return shapes.find(self.signature)

    @functools.cached_property
    def form(self) -> Form:  # type: ignore[override]
        return self._found.form

    @functools.cached_property
    def ranks(self) -> tuple[int, ...] | None:  # type: ignore[override]
        return self._found.ranks

    @functools.cached_property
    def lengths(self) -> range | None:  # type: ignore[override]
        return self._found.lengths

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.signature.function(*arguments, **keywords)

    @np.errstate(all="ignore")
    def _try_out(self, shape: tuple[int, ...]) -> None:
        """Trace it once, so that a call with no rule is refused where the formula is defined."""
        rules = Contract().rules(MEAN, "float64")
        recorder, results = _Recorder(rules), []
        x, arguments = shapes.sample(self.signature, shape, -1, options=True)
        one_pass = BallArithmetic(rules.replace(variance="one-pass"))
        for arithmetic in (recorder, one_pass):
            results.append(self._run(arithmetic, x, arguments))
        plain = self.signature.tried(x, -1, False, arguments)
        if not np.allclose(results[0].middle, plain, 1e-2, 1e-2, equal_nan=True):
            raise UsageError(f"the formula {self} must not change a view in place, nor be random")
        self._exponential, self._reducers = recorder.exponential, list(recorder.reducers)
        self.neutral = -math.inf if self._exponential else 0
        if any("depth" in each.fields for each in self._reducers):
            self.fields |= {"depth"}
        if not np.array_equal(results[0].spread, results[1].spread):
            self.fields |= {"variance"}

    def _run(self, arithmetic: Arithmetic[Any], x: Array, arguments: Mapping[str, Any]) -> Any:
        def traced(value: Any) -> Any:
            return Traced(arithmetic, arithmetic.number(value))

        given = {
            name: traced(value) if _holds_values(self.argument(name)) else value
            for name, value in arguments.items()
        }
        first = traced(x)
        return first.number_of(self.signature.call(first, -1, False, given))

    def _on_rows(self, arithmetic: Arithmetic[Any], rows: Rows) -> Any:
        """The formula's number for a matrix of rows, or for a whole array that lies in one row."""
        shape = rows.x.shape if self.form.independent else rows.shape
        arguments = dict(rows.arguments)
        for name, value in arguments.items():
            if isinstance(operand := self.argument(name), Operand):
                if operand.role is Role.COLUMN:
                    arguments[name] = value[0]
                else:
                    arguments[name] = value.reshape(
                        shape[:-1] if operand.role is Role.ROW else shape
                    )
        return self._run(arithmetic, rows.x.reshape(shape), arguments)

    def exact(self, row: Row, rules: Rules, bits: int) -> Callable[[int], Between]:
        arguments = {
            name: np.array([list(value)]) if isinstance(self.argument(name), Operand) else value
            for name, value in row.arguments.items()
        }
        rows = Rows(np.array([list(row.terms)]), row.shape, (), arguments)
        dtype = rules.dtype if rules.floating else rules.result
        results = self._on_rows(ExactArithmetic(dtype), rows).ravel()
        return lambda column: exactly(as_exact(results[column]))

    def accept(self, rows: Rows, rules: Rules) -> Accepted:
        if rows.results is None:
            return self._accepted(rows, rules, "any")
        got = rows.results.ravel()
        balanced = self._accepted(rows, rules, "balanced")
        if contains(got, balanced, surely=True).all():
            return balanced
        proven = self._accepted(rows, rules, "any")
        if not contains(got, proven, surely=False).all():
            return proven
        usual = self._accepted(rows, rules, "usual")
        usual.drift = usual.radius
        return usual

    def _accepted(self, rows: Rows, rules: Rules, orders: Orders) -> Accepted:
        ball = self._on_rows(BallArithmetic(rules, orders), rows)
        value = ball.middle.reshape(len(rows.x), -1)
        spread = np.broadcast_to(ball.spread, ball.middle.shape).reshape(value.shape)
        # The radius is doubled. In float64, the middle itself may be off by one radius.
        a = Accepted(value, radius=2 * spread)
        a.doubt = doubt = spread * 2.0 ** min(rules.working.precision - 53 + 8, 0)
        if rows.x.shape[1] > _LONGEST_CONFIRMED:
            a.radius, a.doubt, a.anchored = 2 * spread + doubt, None, np.ones(1, bool)
        finite = value
        if not ball.within(math.inf) or np.isinf(value).any() or np.isinf(spread).any():
            a.anything, finite = spread == np.inf, np.where(np.isfinite(value), value, 0)
        scale = abs(finite).max(1, keepdims=True, initial=0)
        if ball.term_size is not None:  # a sum that cancels is held against its terms, as ADD is
            scale = np.fmax(scale, ball.term_size.reshape(value.shape))
        if (vague := 2 * spread > 0.5 * scale + 16 * rules.floor).any():
            # Where terms cancel to nothing, a bound that is small beside them still says much.
            terms = np.minimum(
                np.fmax.reduce(abs(rows.x.astype(np.float64)), 1, keepdims=True, initial=0), 1
            )
            cancelled = (spread > 2**10 * scale) & (spread < terms * math.cbrt(rules.working.unit))
            a.undecided = vague & ~cancelled
        a.sign = np.ones(1) if ball.unsigned else None
        a.faithful = rules.faithful or None
        return a.flattened(value.shape)

    def default_result(self, dtype: DType) -> DType:
        return floated(dtype)

    def under(self, rules: Rules) -> Op:
        return self.skipping_nan if self.skipping_nan and rules.nan == "ignore" else self

    def _error_for(self, shape: tuple[int, ...], params: tuple[Any, ...]) -> str:
        x, arguments = shapes.sample(self.signature, shape, -1, blank=True)
        try:
            self.signature.tried(x, -1, False, arguments | dict(params))
        except Exception as error:
            return summary(error)
        return ""

    def objection(self, case: Case) -> str:
        last = case.axes == (case.x.ndim - 1,)
        for name, operand, value in case.operands():
            if name in self.options and operand.role is Role.COLUMN and not last:
                return f"{name} goes with the last axis, so {self} takes it only along that"
            if operand.holds is Holds.INDICES and value.size:
                for wrong in value.min(), value.max():
                    if not 0 <= wrong < case.length:
                        return f"{name} holds {wrong}, but each row has {case.length} terms"
        if not isinstance(self.form, shapes.LastAxis):
            return ""
        if self.ranks and case.x.ndim not in self.ranks:
            return f"{self} takes only arrays of rank {', '.join(map(str, self.ranks))}"
        shape = (1, case.length) if self.form.independent else case.x.shape
        error = self._takes(shape, shapes.params_of(case))
        return error and f"the formula {self} does not take shape {case.x.shape}: {error}"

    def may_raise(self, case: Case, rules: Rules) -> bool:
        """For an empty array, unless the formula itself has a plain value for it."""
        if case.x.size:
            return False
        if isinstance(self.form, shapes.LastAxis) and self._takes(
            case.x.shape, shapes.params_of(case)
        ):
            return True
        if case.length:
            return False
        return self.form.per_element or any(r is MEAN or r.selects for r in self._reducers)

    def patterns(self, rules: Rules) -> list[Pattern]:
        general = inputs.general_patterns(rules, self._exponential)
        return [*general, *self._patterns_of_reducers(rules)]

    def _patterns_of_reducers(self, rules: Rules) -> Iterator[Pattern]:
        """Those that the other steps do not take out of range."""
        for op in self._reducers[:2]:
            own = rules.replace(op=op, depth=None, reproducible=False)
            for pattern in op.patterns(own):
                if pattern.tier < Tier.MINOR and not pattern.special:
                    borrowed = Pattern(f"{pattern.name} of {op}", _under(own, pattern), Tier.USUAL)
                    if self._decides(borrowed, rules):
                        yield borrowed

    @np.errstate(all="ignore")
    def _decides(self, pattern: Pattern, rules: Rules) -> bool:
        if not self.form.independent:
            return False
        n = (
            120
            if self.lengths is None
            else self.lengths[min(120 // self.lengths.step, len(self.lengths) - 1)]
        )
        x = pattern.fill(RowMaker(rules, 2, n, np.random.default_rng(0)))
        arguments = shapes.sample(self.signature, (2, n), -1)[1]
        ball = self._run(BallArithmetic(rules), x, arguments)
        return bool(np.max(ball.spread) <= 2.0**10 * rules.element.unit * np.max(abs(ball.middle)))


def _holds_values(argument: Any) -> bool:
    """Masks and labels stay plain arrays, so that they can index."""
    return isinstance(argument, Operand) and argument.holds is Holds.VALUES


def _under(rules: Rules, pattern: Pattern) -> Callable[[RowMaker], Array]:
    return lambda make: pattern.fill(
        RowMaker(rules, make.outputs, make.length, make.rng, make.spot)
    )


Decorator = Callable[[Callable[..., Any]], Formula]


@overload
def formula(function: Callable[..., Any], /) -> Formula: ...
@overload
def formula(*, params: Mapping[str, Sequence[Any]] | None = None, **roles: str) -> Decorator: ...
def formula(
    function: Callable[..., Any] | None = None,
    /,
    *,
    params: Mapping[str, Sequence[Any]] | None = None,
    **roles: str,
) -> Formula | Decorator:
    """Make an op of a function in plain NumPy, whose first argument is the array.

    Its arguments without a default are operands. They have the array's shape unless `roles` says
    "column", "row", "mask" or "label". Those with a default are params, and `params` lists other
    values to try.
    """

    def decorate(function: Callable[..., Any]) -> Formula:
        if not callable(function):
            raise UsageError(f"a formula is a function, not {function!r}; give roles by name")
        name = getattr(function, "__name__", "formula").strip("<>")
        name = f"own_{name}" if is_taken(name) else name
        return Formula(name, signature.read(function, roles, params or {}))

    return decorate if function is None else decorate(function)
