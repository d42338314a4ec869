"""The cases of one check, cheapest first: seeds, the planned sweep, then Hypothesis's."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ..arrays.layout import PLAIN
from ..generate import expand, plan, promised
from ..generate.seeds import PAST_FLOAT16, seeds_for
from ..model.case import Case
from ..model.rules import Rules

_DRAWN = {"quick": 0, "default": 12, "thorough": 300}


def _ones(rules: Rules, rank: int, length: int, keepdims: bool = False) -> Iterator[Case]:
    """Rows of ones, reduced as a whole and along the last axis, as far as the contract allows."""
    shape = ((1,) * rank + (2, 2, length))[-rank:] if rank else ()
    for axis in (None, rank - 1) if rank else (None,):
        case = Case(rules.op, np.ones(shape, rules.dtype), axis, keepdims, layout=PLAIN)
        if rules.allows(case):
            yield case


def simplest(rules: Rules, gradient: bool = False) -> list[Case]:
    """The plainest cases that the contract allows."""
    ranks = [rank for rank in rules.ranks or (1, 2) if rank][:2] or [0]
    cases = [case for rank in ranks for case in _ones(rules, rank, 8)]
    return [_with_upstream(case) if gradient else case for case in cases]


def probes_of_support(rules: Rules, gradient: bool) -> Iterator[Case]:
    """Whoever refuses all these lacks the op or dtype, and not just some lengths or arguments."""
    yield from simplest(rules, gradient)
    for rank in (rules.ranks or (1, 2, 3, 4))[:5]:
        for length, keepdims in ((1, False), (128, True), (1024, False), (3840, False)):
            for case in _ones(rules, rank, length, keepdims):
                yield _with_upstream(case) if gradient else case


def _with_upstream(case: Case) -> Case:
    return case.replace(upstream=np.array([2, -0.75, 3], case.x.dtype))


def _out_of_range(rules: Rules) -> Iterator[Case]:
    for rank in filter(None, rules.ranks or (1, 3)):
        x = np.ones(((1,) * rank + (2, 2, 2))[-rank:], rules.dtype)
        for axis in (rank, -rank - 1, (0, rank), rank + 7):
            case = Case(rules.op, x, axis, layout=PLAIN, in_range=False)
            if rules.allows(case):
                yield case


def planned(
    rules: Rules, seed: int, effort: str, few_shapes: bool, gradient: bool
) -> Iterator[Case]:
    """The seeds and the sweep, which `seed` pins in full."""
    for case in seeds_for(rules):
        if not few_shapes or case.x.size <= 2 or case.x.shape == PAST_FLOAT16:
            yield _with_upstream(case) if gradient else case
    for rank in rules.ranks or ():
        if rank > 8:  # where the sweep ends
            yield from (_with_upstream(c) if gradient else c for c in _ones(rules, rank, 3))
    if not gradient:
        yield from _out_of_range(rules)
    for recipe in plan(rules, seed, effort, few_shapes=few_shapes, gradient=gradient):
        yield expand(recipe, rules, gradient=gradient)
    if not gradient:
        yield from promised(rules, seed, thrifty=few_shapes or effort == "quick")


def drawn(rules: Rules, seed: int, effort: str, few_shapes: bool, gradient: bool) -> Iterator[Case]:
    """Hypothesis only draws. Our own minimiser serves all sources, so nothing fails in here."""
    examples = _DRAWN[effort] // (4 if few_shapes else 1)
    if not examples:
        return
    # In a thread of its own, Hypothesis does not take this for part of a user's `@given` test.
    with ThreadPoolExecutor(1) as pool:
        cases = pool.submit(_draw, rules, seed, examples).result()
    yield from map(_with_upstream, cases) if gradient else cases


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
