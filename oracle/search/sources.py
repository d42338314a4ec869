"""The cases of one check, cheapest first: seeds, the planned sweep, then Hypothesis's."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain, islice, product
from typing import NamedTuple

import numpy as np

from ..arrays.axes import matrix_shape, normalize_axes
from ..arrays.layout import PLAIN
from ..generate import expand, make_case, plan, promised
from ..generate.seeds import PAST_FLOAT16, seeds_for
from ..model.case import Case
from ..model.rules import Rules

_DRAWN = 300  # examples, at thorough effort
_BATCH_CASES, _BATCH_ELEMENTS = 16, 1 << 17


def _ones(
    rules: Rules, rank: int, length: int, keepdims: bool = False, options: Iterable[str] = ()
) -> Iterator[Case]:
    """Rows of ones, reduced as a whole and along one axis, as far as the contract allows."""
    shape = ((1,) * rank + (2, 2, length))[-rank:] if rank else ()
    axes: tuple[int | None, ...] = (None, rank - 1) if rank else (None,)
    if rank and rules.op.form.default_axis(rank) == 0:
        shape, axes = shape[::-1], (0,)
    for axis in axes:
        if rules.allows_axes(rank, axis, keepdims):
            case = make_case(rules, np.ones(shape, rules.dtype), axis, keepdims, options=options)
            if rules.allows(case):
                yield case


def simplest(rules: Rules, options: Iterable[str] = ()) -> list[Case]:
    """The plainest cases that the contract allows."""
    ranks = [rank for rank in rules.ranks or (1, 2) if rank][:2] or [0]
    cases = [case for rank in ranks for case in _ones(rules, rank, 8, options=options)]
    return cases or list(islice(_cubes(rules, options), 2))


def _cubes(rules: Rules, options: Iterable[str]) -> Iterator[Case]:
    """For a formula that splits another axis than the last into groups."""
    for side, rank in product((4, 12, 32), rules.ranks or (2, 3)):
        if side**rank <= 1 << 20 and rules.allows_axes(rank, -1, False):
            case = make_case(rules, np.ones((side,) * rank, rules.dtype), -1, options=options)
            if rules.allows(case):
                yield case


def probes_of_support(rules: Rules) -> Iterator[Case]:
    """Whoever refuses all these lacks the op or dtype, and not just some lengths or arguments."""
    yield from simplest(rules)
    for rank in (rules.ranks or (1, 2, 3, 4))[:5]:
        for length in (1, 128, 1024, 3840):
            yield from _ones(rules, rank, length)
        yield from _ones(rules, rank, 128, keepdims=True)


def _out_of_range(rules: Rules) -> Iterator[Case]:
    if rules.bad_axis != "raise" or rules.gradient or rules.op.operands or rules.required:
        return
    if rules.lengths is not None or rules.outputs is not None or rules.values != "any":
        return
    for rank in filter(None, rules.ranks or (1, 3)):
        x = np.ones(((1,) * rank + (2, 2, 2))[-rank:], rules.dtype)
        for axis in (rank, -rank - 1, (0, rank), rank + 7):
            if rules.allows_axes(rank, axis, False):
                yield Case(rules.op, x, axis, layout=PLAIN, in_range=False)


class Pending(NamedTuple):
    """A case that is made only if there is time to run it."""

    rows: int
    elements: int
    make: Callable[[], Case]

    @classmethod
    def of(cls, case: Case) -> "Pending":
        return cls(case.outputs if case.in_range else 1, case.x.size, lambda: case)


def made_in_batches(pending: Iterable[Pending]) -> Iterator[Pending]:
    """Small cases made several at a time, which keeps that code in the processor's caches."""
    batch: list[Pending] = []
    elements = 0
    for each in pending:
        batch.append(each)
        elements += each.elements
        if len(batch) == _BATCH_CASES or elements > _BATCH_ELEMENTS:
            yield from [Pending.of(one.make()) for one in batch]
            batch, elements = [], 0
    yield from batch


def _growing(rules: Rules) -> Iterator[Case]:
    """Longer rows in small steps, from which a budget soon learns that it can afford them."""
    rank = simplest(rules)[0].x.ndim
    for length in (27, 99, 371, 1391):
        yield from islice(_ones(rules, rank, length), 1)


def _fixed(rules: Rules, few_shapes: bool) -> Iterator[Case]:
    for name in () if rules.gradient else rules.options:
        if name in rules.op.options:
            yield from simplest(rules, [name])
    for case in seeds_for(rules):
        if not few_shapes or case.x.size <= 2 or case.x.shape == PAST_FLOAT16:
            yield case
    for rank in rules.ranks or ():
        if rank > 8:  # where the sweep ends
            yield from _ones(rules, rank, 3)
    yield from _out_of_range(rules)


def _swept(rules: Rules, seed: int, effort: str, few_shapes: bool) -> Iterator[Pending]:
    for recipe in plan(rules, seed, effort, few_shapes=few_shapes):
        rows, length = matrix_shape(recipe.shape, normalize_axes(recipe.axis, len(recipe.shape)))
        yield Pending(rows, rows * length, partial(expand, recipe, rules))


def pending(
    rules: Rules, seed: int, effort: str, few_shapes: bool, *, hurried: bool = False
) -> Iterator[Pending]:
    """The seeds, the sweep and the tests of promises. If `hurried`, each gets an early turn."""
    fixed, swept = (
        map(Pending.of, _fixed(rules, few_shapes)),
        _swept(rules, seed, effort, few_shapes),
    )
    thrifty = few_shapes or effort == "quick" or hurried
    promises = map(
        Pending.of, filter(rules.allows, () if rules.gradient else promised(rules, seed, thrifty))
    )
    if not hurried:
        return chain(fixed, swept, promises)
    start = chain.from_iterable((seeded, *islice(swept, 2)) for seeded in fixed)
    return chain(map(Pending.of, _growing(rules)), start, promises, swept)


def planned(rules: Rules, seed: int, effort: str, few_shapes: bool = False) -> Iterator[Case]:
    """The cases that `seed` pins in full."""
    cases = (each.make() for each in pending(rules, seed, effort, few_shapes))
    return (case for case in cases if not rules.op.objection(case))


_PLAN_SIZES: dict[object, int] = {}


def plan_size(rules: Rules, effort: str, few_shapes: bool) -> int:
    """About how many cases the sweep has. Counting takes time, so ops that are alike share it."""
    alike = rules.op.cost, type(rules.op.form), bool(rules.options), rules.axes, rules.ranks
    key = *alike, rules.lengths, rules.outputs, rules.layouts, effort, few_shapes
    if key not in _PLAN_SIZES:
        _PLAN_SIZES[key] = sum(1 for _ in plan(rules, 0, effort, few_shapes=few_shapes))
    return _PLAN_SIZES[key]


def drawn(rules: Rules, seed: int, effort: str, few_shapes: bool = False) -> Iterator[Case]:
    """Hypothesis only draws. Our own minimiser serves all sources, so nothing fails in here."""
    if effort == "thorough":
        examples = _DRAWN // 4 if few_shapes else _DRAWN
        # In a thread of its own, Hypothesis does not take this for part of a user's `@given` test.
        with ThreadPoolExecutor(1) as pool:
            cases = pool.submit(_draw, rules, seed, examples).result()
        yield from cases


def _draw(rules: Rules, seed: int, examples: int) -> list[Case]:
    import hypothesis  # slow to import, and most checks never get here

    from ..strategies import cases_under

    cases: list[Case] = []

    @hypothesis.seed(f"{seed} {rules.op} {rules.dtype}")
    @hypothesis.settings(
        max_examples=examples,
        backend="hypothesis",
        database=None,
        deadline=None,
        derandomize=False,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    @hypothesis.given(cases_under(rules))
    def collect(case: Case) -> None:
        cases.append(case)

    collect()
    return cases
