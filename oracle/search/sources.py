"""The cases of one check, cheapest first: seeds, the planned sweep, then Hypothesis's."""

from collections.abc import Iterator

import numpy as np

from ..case import Case
from ..corpus import seeds_for
from ..generate import expand, plan
from ..layout import PLAIN
from ..terms import Terms

_DRAWN = {"quick": 0, "default": 12, "thorough": 300}


def simplest(terms: Terms, gradient: bool = False) -> list[Case]:
    """Cases so plain that whoever raises on them all does not have this op and dtype."""
    shapes = [(2,) * (rank - 1) + (8,) if rank else () for rank in (terms.ranks or (1, 2))[:2]]
    cases = [
        Case(terms.op, np.ones(shape, terms.dtype), axis, layout=PLAIN)
        for shape in shapes
        for axis in (None, len(shape) - 1)[: 1 + bool(shape)]
    ]
    return [_with_upstream(case) if gradient else case for case in cases if terms.allows(case)]


def _with_upstream(case: Case) -> Case:
    return case.replace(upstream=np.array([2, -0.75, 3], case.x.dtype))


def _out_of_range(terms: Terms) -> Iterator[Case]:
    for rank in filter(None, terms.ranks or (1, 3)):
        x = np.ones((2,) * rank, terms.dtype)
        for axis in (rank, -rank - 1, (0, rank), rank + 7):
            case = Case(terms.op, x, axis, layout=PLAIN, in_range=False)
            if terms.allows(case):
                yield case


def planned(
    terms: Terms, seed: int, effort: str, few_shapes: bool, gradient: bool
) -> Iterator[Case]:
    """The seeds and the sweep, which `seed` pins in full."""
    for case in seeds_for(terms):
        if not few_shapes or case.x.size <= 2:
            yield _with_upstream(case) if gradient else case
    if not gradient:
        yield from _out_of_range(terms)
    for recipe in plan(terms, seed, effort, few_shapes=few_shapes, gradient=gradient):
        yield expand(recipe, terms, gradient=gradient)


def drawn(terms: Terms, seed: int, effort: str, few_shapes: bool, gradient: bool) -> Iterator[Case]:
    """Hypothesis only draws. Our own minimiser serves all sources, so nothing fails in here."""
    examples = _DRAWN[effort] // (4 if few_shapes else 1)
    if not examples:
        return
    import hypothesis  # slow to import, and a check that fails fast never gets here

    from ..strategies import cases_under

    cases: list[Case] = []

    @hypothesis.seed(f"{seed} {terms.op} {terms.dtype}")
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
    @hypothesis.given(cases_under(terms))
    def collect(case: Case) -> None:
        cases.append(case)

    collect()
    yield from map(_with_upstream, cases) if gradient else cases
