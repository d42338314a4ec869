"""What a wrong result matches. A guess is told only if it also predicts the results of new calls."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from ..case import Case
from ..contract import Terms
from ..dtypes import FORMATS, Array, as_dtype, is_float, limits
from ..generate import Recipe, Tier, expand, patterns_for
from ..judge import Failure, Kind, judge
from ..layout import PLAIN
from ..ops import TRAITS, Op, identity
from ..wording import number
from .lab import Lab
from .runner import Outcome


@dataclass(frozen=True)
class Guess:
    """The target computes rightly, but on other terms or under another contract."""

    text: str
    key: str
    rows: Callable[[Array], Array] | None = None
    changes: Mapping[str, Any] = field(default_factory=dict)
    positional: bool = False  # tied to this shape, so it says nothing of other cases

    def declaration(self, op: Op) -> str:
        return "".join(declaration(op, *each) for each in self.changes.items() if each[0] != "op")


def declaration(op: Op, key: str, value: Any) -> str:
    return f"Contract({key}={{{str(op)!r}: {value!r}}}), or --contract {op}.{key}={value}"


def explains(guesses: Sequence[Guess], case: Case, output: Array | None, terms: Terms) -> bool:
    """Whether `output` is right, given all of the guesses."""
    if output is None or case.upstream is not None or output.shape != case.output_shape:
        return False
    rows = case.rows()
    for guess in guesses:
        rows, terms = guess.rows(rows) if guess.rows else rows, terms.replace(**guess.changes)
    if any(guess.rows for guess in guesses):
        case, output = Case(terms.op, rows, 1, layout=PLAIN), output.ravel()
    return judge(case, output, terms, confirm=False).failure is None


def probes(case: Case, terms: Terms) -> Iterator[Case]:
    """Other ordinary values in the same geometry."""
    usual = (p for p in patterns_for(terms).values() if p.tier is Tier.CORE and not p.special)
    for seed, pattern in enumerate(usual):
        recipe = Recipe(
            case.x.shape, case.axis, case.keepdims, (pattern.name,), seed, case.layout, (0,)
        )
        yield expand(recipe, terms, gradient=case.upstream is not None)


def guess_for(case: Case, failure: Failure, lab: Lab) -> Guess | None:
    if failure.kind is not Kind.VALUE or case.upstream is not None:
        return None
    terms, output = lab.terms, lab.run(case).output
    evidence: dict[Terms, list[tuple[Case, Outcome]]] = {}
    for guess in (*_positions(case, failure, lab), *_misreadings(case, failure, terms)):
        if not explains([guess], case, output, terms):
            continue
        # Under a looser contract, its own exact patterns keep a guess from explaining anything.
        under = terms if "op" in guess.changes else terms.replace(**guess.changes)
        if under not in evidence:
            evidence[under] = [(probe, lab.run(probe)) for probe in probes(case, under)]
        if all(
            explains([guess], probe, outcome.output, terms) or lab.excused(probe, outcome)
            for probe, outcome in evidence[under]
        ):
            return guess
    return None


def _positions(case: Case, failure: Failure, lab: Lab) -> Iterator[Guess]:
    """Find a run of positions at which a lone live term goes wrong."""
    n, terms = case.length, lab.terms
    if not case.x.size:
        return
    blank = identity(case.op, terms.dtype)
    live = terms.dtype.type(not blank if TRAITS[case.op].family == "logic" else 3)
    live = ~blank if terms.dtype.kind == "b" else live

    def spoiled(positions: slice | int) -> bool:
        rows = np.full((case.outputs, n), blank)
        rows[:, positions] = live
        return lab.fails(case.with_rows(rows))

    if spoiled(slice(0)):
        return
    row = case.rows()[failure.index or 0]
    suspects = [n - 1, 0, *map(int, np.flatnonzero(row != row[n // 2])[:3])]
    bad = next((i for i in suspects if spoiled(i)), None)
    if bad is None:
        low, high = 0, n
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if spoiled(slice(low, middle)) else (middle, high)
        if not spoiled(bad := low):
            return

    def run_end(direction: int) -> int:
        end, step = bad, 1
        while step:  # gallop outwards, then close in
            ahead = end + direction * step
            end, step = (ahead, step * 2) if 0 <= ahead < n and spoiled(ahead) else (end, step // 2)
        return end

    start, stop = run_end(-1), run_end(+1) + 1
    run, several = slice(start, stop), stop - start > 1
    if stop == n or start == 0:
        which = f"the {'last' if stop == n else 'first'} {f'{stop - start} elements' if several else 'element'}"
    else:
        which = f"elements {start} to {stop - 1}" if several else f"element {start}"
    which += " of each row" * (case.outputs > 1) + (" are" if several else " is")

    def left_out(rows: Array) -> Array:
        rows = rows.copy()
        rows[:, run] = blank
        return rows

    yield Guess(f"as if {which} left out", "left out", left_out, positional=True)
    twice = f"as if {which} counted twice"
    yield Guess(twice, "twice", lambda rows: np.hstack([rows, rows[:, run]]), positional=True)


def _with_extra(value: Any, rows: Array) -> Array:
    return np.hstack([rows, np.full((len(rows), 1), value, rows.dtype)])


def _through(name: str, rows: Array) -> Array:
    return rows.astype(as_dtype(name)).astype(rows.dtype)


def _misreadings(case: Case, failure: Failure, terms: Terms) -> Iterator[Guess]:
    op, dtype, family = terms.op, terms.dtype, TRAITS[terms.op].family
    blank = identity(op, dtype)
    if terms.floating:
        if family == "order":
            yield Guess("as if NaN is ignored", "nan", changes={"nan": "ignore"})
        else:
            yield Guess("as if NaN is ignored", "nan", lambda r: np.where(np.isnan(r), blank, r))
        yield Guess(
            "as if subnormals are flushed to zero", "flush", changes={"subnormals": "flush"}
        )
    if op is Op.SQUARE_ADD:
        yield Guess("as if the terms are not squared", "unsquared", changes={"op": Op.ADD})
        yield Guess("as if the terms are squared twice", "twice squared", lambda r: r * r)
    if family != "logic":
        least, greatest = limits(dtype)
        got = failure.got.item()
        for start in dict.fromkeys(s for s in (0, 1, got) if least <= s <= greatest):
            value = dtype.type(start)
            text = f"as if it starts from, or pads with, {number(value)}"
            yield Guess(text, "start", partial(_with_extra, value))
    narrower = ["float32", "float16", "bfloat16"] if terms.floating else ["float64", "float32"]
    for name in [*narrower, "int64", "int32", "int16", "int8", "uint8"]:
        if as_dtype(name) != dtype:
            yield Guess(
                f"as if each input is first cast to {name}", "cast", partial(_through, name)
            )
    if family == "arithmetic" and is_float(terms.result):
        for name, form in FORMATS.items() if terms.floating else ():
            if not form.holds(terms.working):
                setting = "native" if form is terms.element else name
                text = f"as if the accumulator is {name} ({form.precision} bits), not {terms.working.name}"
                yield Guess(text, "accumulator", changes={"accumulator": setting})


def declaration_for(case: Case, failure: Failure, needs: set[str], lab: Lab) -> str:
    """A contract setting that leaves the case open, or out of scope."""
    terms = lab.terms
    options: list[tuple[str, Any]] = [("result_dtype", "same"), ("empty", "either")]
    options += [("empty", "unspecified"), ("overflow", "unspecified"), ("nan", "unspecified")]
    for key, value in (
        options if failure.kind in (Kind.VALUE, Kind.DTYPE, Kind.RAISED, Kind.DID_NOT_RAISE) else ()
    ):
        if (
            getattr(terms, key) != value
            and not lab.run(case, terms.replace(**{key: value})).verdict.failure
        ):
            return declaration(case.op, key, value)
    options = [("layouts", "aligned"), ("layouts", "contiguous")] if "layout" in needs else []
    options += (
        [("axes", "nonempty"), ("bad_axis", "unspecified")]
        if needs & {"no axes", "range"} or case.axis == ()
        else []
    )
    if failure.kind is Kind.RAISED and not needs & {"length", "outputs", "empty", "layout"}:
        options += [("keepdims", False)] if "keepdims" in needs else []
        options += [
            ("axes", v) for v in ("single_or_all", "last", "all") if needs & {"spelling", "rank"}
        ]
        if case.axis is None and lab.passes(
            case.replace(axis=-1) if case.x.ndim else case.replace(x=case.x[None], axis=0)
        ):
            options.append(("axes", "single"))
    for key, value in options:
        if not terms.replace(**{key: value}).allows(case):
            return declaration(case.op, key, value)
    return ""
