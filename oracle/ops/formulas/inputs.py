"""Values for a formula: patterns for `x`, and draws for its operands and params."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from ...arrays.axes import Shape, from_rows
from ...arrays.dtypes import Array
from ...errors import UsageError
from ...generate.accuracy import depth_patterns, normal_noise, reproducibility_patterns
from ...generate.patterns import Headroom, Pattern, RowMaker, Tier, constant, planted, seams
from ...model.arguments import Holds, Operand, Param, Role
from ...model.case import Case
from ...model.rules import Rules

_PERIOD = 4093  # a prime, and not that of the patterns


def general_patterns(rules: Rules, exponential: bool) -> list[Pattern]:
    """With `exponential`, a term weighs as its exponential does, and -inf masks it."""
    exponent = Headroom.of(rules).exponent
    large = 2.0 ** (min(exponent - 2, rules.working.max_exponent // 2 - 12))
    large = max(large, 8.0)

    def normal(make: RowMaker, mean: float = 0, scale: float = 1) -> Array:
        return make.noise(lambda k: mean + scale * make.rng.standard_normal(k))

    def varied(make: RowMaker) -> Array:
        """Rows of unlike statistics, in which the terms at the seams weigh as much as the rest."""
        rows, n = normal(make, 0.5), make.length
        weight = math.log(n) if exponential else min(math.sqrt(n), large)
        places = seams(n)[: 1 + n.bit_length() // 2]
        rows[:, places] = weight * (0.7 if exponential else 0.5) + 2 * make.rng.random(
            (make.outputs, len(places))
        )
        return rows

    def lone(make: RowMaker, background: float) -> Array:
        values = 1 + 6 * make.rng.random(make.outputs)
        return make.plant(make.full(background), values if make.outputs > 1 else values[0])

    def few(make: RowMaker) -> Array:
        k = min(make.length, 6)
        return make.scatter(make.noise(lambda count: 2 * make.rng.standard_normal(count), k))

    def offset(make: RowMaker) -> Array:
        """A mean that is large beside the spread, but not so large that rounding hides that."""
        mean = min(2.0 ** (rules.element.precision - 4), 0.02 / (rules.working.unit * make.length))
        return normal(make, max(min(mean, 2.0 ** (rules.working.precision // 2 + 1)), 4))

    def ramp(make: RowMaker, rise: float) -> Array:
        return np.tile(np.linspace(0, rise, make.length).astype(rules.dtype), (make.outputs, 1))

    def masked(make: RowMaker, head: bool, value: float) -> Array:
        rows, count = normal(make), make.length - 1 - make.below(make.length // 2)
        rows[:, slice(count) if head else slice(make.length - count, None)] = value
        return rows

    def rescaled(make: RowMaker) -> Array:
        """Neighbouring rows of very different size, for statistics that are shared by mistake."""
        factors = np.resize([1, 8, 1 / 64] if not exponential else [0, 150, -150], make.outputs)
        rows = normal(make).astype(np.float64)
        rows = rows + factors[:, None] if exponential else rows * factors[:, None]
        return np.asarray(rows, rules.dtype)

    inf, nan, blank = math.inf, math.nan, -math.inf if exponential else 0.0
    patterns = [
        Pattern("varied", varied, Tier.CORE),
        Pattern("lone", partial(lone, background=blank), Tier.CORE, spots=3),
        Pattern("few", few, Tier.CORE),
        Pattern("normal", normal, Tier.CORE),
        Pattern("offset", offset, Tier.CORE),
        Pattern("small integers", lambda make: make.among(range(-4, 5))),
        Pattern("negative", partial(normal, mean=-6)),
        Pattern("rescaled", rescaled),
        constant("constant", 0.7),
        constant("zeros", 0),
        Pattern("rising", partial(ramp, rise=12), Tier.CORE),
        Pattern("falling", partial(ramp, rise=-12), Tier.MINOR),
        Pattern("tiny", partial(normal, scale=1e-3), Tier.CORE),
        Pattern("tinier", partial(normal, scale=1e-6)),
        Pattern("wide", partial(normal, scale=30)),
        planted("outlier", normal, 300, spots=2),
        planted("low outlier", normal, -300, tier=Tier.MINOR),
        Pattern("masked head", partial(masked, head=True, value=blank), special=exponential),
        Pattern("masked tail", partial(masked, head=False, value=blank), special=exponential),
        planted("nan", normal, nan, tier=Tier.CORE, spots=3),
        planted("nan among identities", RowMaker.blank, nan, tier=Tier.MINOR),
        constant("all nan", nan, Tier.MINOR),
        planted("inf", normal, inf, tier=Tier.MINOR),
        planted("-inf", normal, -inf, tier=Tier.MINOR),
    ]
    if exponential:
        patterns += [
            Pattern("lone among zeros", partial(lone, background=0.0)),
            Pattern("high", partial(normal, mean=1000), Tier.CORE),
            Pattern("low", partial(normal, mean=-1000), Tier.CORE),
            Pattern(
                "very low", partial(normal, mean=-(2.0 ** min(exponent, 16)) * 0.75), Tier.MINOR
            ),
            Pattern("warm", partial(normal, mean=math.log(rules.working.largest) - 3, scale=0.5)),
            Pattern("soaring", partial(ramp, rise=400), Tier.MINOR),
        ]
    else:
        patterns += [
            Pattern("large", partial(normal, scale=large)),
            Pattern("small", partial(normal, scale=1 / large), Tier.MINOR),
        ]
    promises = depth_patterns(rules, math.log if exponential else float)
    return [*patterns, *promises, *reproducibility_patterns(rules, normal_noise)]


def _repeating(draw: Callable[[int], Array], shape: Shape) -> Array:
    return np.resize(draw(min(math.prod(shape), _PERIOD)), shape)


def _draw_values(role: Role, case: Case, rules: Rules, rng: np.random.Generator) -> Array | None:
    shape, kind = ROLES[_NAMES[role]].shape(case), rng.random()
    if role is Role.TERM and kind < 0.08:
        return case.x
    if kind < 0.5:  # which keep a sum of products exact, and every term alive
        values = _repeating(
            lambda k: rng.choice([-3, -2, -1, 1, 2, 3, 5], k).astype(rules.dtype), shape
        )
    else:
        scale = 1 if kind < 0.85 else rng.choice([1 / 64, 100])
        values = _repeating(lambda k: (scale * rng.standard_normal(k)).astype(rules.dtype), shape)
    if values.size > 1 and rng.random() < 0.15:
        odd = rng.choice([0, 0, math.nan, math.nan, math.inf])
        values.flat[rng.choice([0, values.size - 1, int(rng.integers(values.size))])] = odd
    if values.size > 1 and rng.random() < 0.06:
        values[_repeating(rng.random, shape) < 0.5] = 0
    return values


def _draw_mask(case: Case, rules: Rules, rng: np.random.Generator) -> Array:
    n, outputs = case.length, case.outputs
    if rng.random() < 0.4:  # each row up to or from some place, as padding and causal masks have it
        rows = np.arange(n) <= rng.integers(0, max(n, 1), (outputs, 1))
        rows = rows[:, ::-1] if rng.random() < 0.4 else rows
    else:
        rows = _repeating(rng.random, (outputs, n)) < rng.choice([0.1, 0.5, 0.9, 1])
        if n and rng.random() < 0.9:
            rows[np.arange(outputs), rng.integers(0, n, outputs)] = True
    return np.array(from_rows(rows, case.x.shape, case.axes), order="C")


def _draw_labels(case: Case, rules: Rules, rng: np.random.Generator) -> Array:
    shape, n = ROLES["label"].shape(case), max(case.length, 1)
    labels = rng.choice(seams(n), shape) if rng.random() < 0.5 else rng.integers(0, n, shape)
    if case.x.size and rng.random() < 0.4:  # the one term that is sure not to be masked
        labels = case.rows().argmax(1).reshape(shape)
    return np.asarray(labels, np.int64)


_NAMES = {Role.TERM: "element", Role.COLUMN: "column", Role.ROW: "row"}
ROLES = {name: Operand(role, partial(_draw_values, role)) for role, name in _NAMES.items()}
ROLES["mask"] = Operand(Role.TERM, _draw_mask, Holds.MASK, plain=True)
ROLES["label"] = Operand(Role.ROW, _draw_labels, Holds.INDICES, plain=0)


def param_among(name: str, default: Any, others: Sequence[Any]) -> Param:
    """A param that often keeps its default, and else takes one of `others`."""
    if isinstance(others, str) or not isinstance(others, Sequence | np.ndarray):
        raise UsageError(f"params[{name!r}] must be a list of values, not {others!r}")
    values = [_checked(name, each) for each in ([] if default is None else [default]) + [*others]]
    if not values:
        raise UsageError(f"params[{name!r}] lists no value")

    def draw(case: Case, rules: Rules, rng: np.random.Generator) -> Any:
        return values[0 if rng.random() < 0.4 else rng.integers(len(values))]

    def checked(name: str, value: Any, case: Case) -> Any:
        if isinstance(value, str) != isinstance(values[0], str):
            raise UsageError(f"{name} must be like {values[0]!r}, not {value!r}")
        return _checked(name, value)

    return Param(draw, checked, None if default is None else values[0], simpler=values)


def _checked(name: str, value: Any) -> Any:
    plain = value.item() if getattr(value, "shape", None) == () else value
    if not isinstance(plain, Real | str):
        raise UsageError(f"the param {name} must be a number, a bool or text, not {value!r}")
    return plain
