"""The cases of one check, cheapest first: seeds, the planned sweep, then Hypothesis's."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, product

import numpy as np

from ..arrays.layout import PLAIN
from ..generate import expand, make_case, plan, promised
from ..generate.seeds import PAST_FLOAT16, seeds_for
from ..model.case import Case
from ..model.rules import Rules

_DRAWN = {"quick": 0, "default": 6, "thorough": 300}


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


def planned(rules: Rules, seed: int, effort: str, few_shapes: bool = False) -> Iterator[Case]:
    """The seeds and the sweep, which `seed` pins in full."""
    for case in seeds_for(rules):
        if not few_shapes or case.x.size <= 2 or case.x.shape == PAST_FLOAT16:
            yield case
    for rank in rules.ranks or ():
        if rank > 8:  # where the sweep ends
            yield from _ones(rules, rank, 3)
    for name in () if rules.gradient else rules.options:
        yield from simplest(rules, [name])
    yield from _out_of_range(rules)
    for recipe in plan(rules, seed, effort, few_shapes=few_shapes):
        if not rules.op.objection(case := expand(recipe, rules)):
            yield case
    if not rules.gradient:
        yield from filter(rules.allows, promised(rules, seed, few_shapes or effort == "quick"))


def drawn(rules: Rules, seed: int, effort: str, few_shapes: bool = False) -> Iterator[Case]:
    """Hypothesis only draws. Our own minimiser serves all sources, so nothing fails in here."""
    if examples := _DRAWN[effort] // (4 if few_shapes else 1):
        # In a thread of its own, Hypothesis does not take this for part of a user's `@given` test.
        with ThreadPoolExecutor(1) as pool:
            cases = pool.submit(_draw, rules, seed, examples).result()
        yield from cases


def _draw(rules: Rules, seed: int, examples: int) -> list[Case]:
    import hypothesis  # slow to import, and a check that fails fast never gets here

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
