"""Segment reductions: `segment_ids` says which result each place along axis 0 goes to."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..arrays.dtypes import Array
from ..errors import UsageError
from ..generate.patterns import Pattern
from ..judge.accepted import Accepted
from ..model.arguments import Holds, Operand, Param, Role
from ..model.case import Case
from ..model.forms import PER_SEGMENT
from ..model.operation import Op
from ..model.rows import Row, Rows
from ..model.rules import Rules
from ..reference import Between, exactly
from .nans import SkipNan
from .options import OUT
from .wrapper import AlwaysDefined

_MOST_RESULTS = 1 << 18


def _draw_count(case: Case, rules: Rules, rng: np.random.Generator) -> int:
    n = case.length
    counts = [1, 2, 3, 7, 33, n // 3 + 1, n + 3, 300]
    if n > 1000:
        counts.append(70_000)  # more than an id of 16 bits can tell apart
    return max(min(counts[rng.integers(len(counts))], _MOST_RESULTS // max(case.outputs, 1)), 1)


def _checked_count(name: str, value: Any, case: Case) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < 0:
        raise UsageError(f"{name} must be a whole number from 0 up, not {value!r}")
    return int(value)


def _draw_ids(case: Case, rules: Rules, rng: np.random.Generator) -> Array:
    n, count = case.length, case.arguments["num_segments"]
    ids = rng.integers(0, count, n)
    match rng.integers(8):
        case 0 | 1:
            return np.sort(ids)
        case 2:
            return np.sort(ids)[::-1].copy()
        case 3:  # skewed
            return np.where(rng.random(n) < 0.9, rng.integers(count), ids)
        case 4:
            return np.full(n, rng.choice([0, count - 1, count // 2]))
        case 5:  # in runs, to which a segment comes back
            return np.resize(np.repeat(ids[: n // 5 + 1], 5), n)
    return ids


class Segmented(AlwaysDefined):
    """An empty segment gives the identity. A mean has none, and may give 0 or NaN."""

    form, cost = PER_SEGMENT, 10
    params = {"num_segments": Param(_draw_count, _checked_count)}
    operands = {"segment_ids": Operand(Role.COLUMN, _draw_ids, Holds.INDICES, plain=0)}
    options = {"out": OUT}

    def __init__(self, inner: Op, name: str) -> None:
        super().__init__(inner, name)
        self.fields = inner.fields - {"depth", "logs", "empty"}

    def objection(self, case: Case) -> str:
        ids, count = case.arguments["segment_ids"], case.arguments["num_segments"]
        for wrong in ids[(ids < 0) | (ids >= count)][:1]:
            return f"segment_ids holds {wrong}, but num_segments={count} allows 0 to {count - 1}"
        return ""

    def exact(self, row: Row, rules: Rules, bits: int) -> Callable[[int], Between]:
        segments = defaultdict(list)
        for segment, term in zip(row.arguments["segment_ids"], row.terms, strict=True):
            segments[segment].append(term)

        def of(segment: int) -> Between:
            if segment not in segments:
                return exactly(self.identity(rules.dtype).item())
            return self.inner.exact(Row(segments[segment], gaps=row.gaps), rules, bits)(0)

        return of

    def accept(self, rows: Rows, rules: Rules) -> Accepted:
        ids = rows.arguments["segment_ids"][0].astype(np.intp, copy=False)
        count = rows.arguments["num_segments"]
        sizes = np.bincount(ids, minlength=count)
        # Short ids sort by radix, in linear time.
        order = np.argsort(ids.astype(np.uint16) if count <= 1 << 16 else ids, kind="stable")
        starts, first_results = sizes.cumsum() - sizes, np.arange(len(rows.x))[:, None] * count
        parts = []
        for segments in _of_like_size(sizes):
            # Each segment becomes a row, padded to the longest of its group.
            steps = np.arange(sizes[segments].max())
            places = order.take(starts[segments, None] + steps, mode="clip")
            real = np.broadcast_to(steps < sizes[segments, None], (len(rows.x), *places.shape))
            present = real if rows.present is None else real & rows.present[:, places]
            padded = Rows(rows.x[:, places].reshape(-1, len(steps)), (len(steps),))
            padded.present = None if present.all() else present.reshape(-1, len(steps))
            padded.results = (
                None if rows.results is None else rows.results[:, segments].reshape(-1, 1)
            )
            parts.append(((first_results + segments).ravel(), self.inner.accept(padded, rules)))
        if len(empty := (first_results + np.flatnonzero(sizes == 0)).ravel()):
            dtype = parts[0][1].value.dtype if parts else None
            nothing = Accepted(np.full(len(empty), self.identity(rules.dtype), dtype))
            if rules.rounds and math.isnan(self.inner.exact(Row([]), rules, 64)(0).low):
                nothing.nan = np.ones(len(empty), bool)
            parts.append((empty, nothing))
        return Accepted.joined(parts, len(rows.x) * count)

    def under(self, rules: Rules) -> Op:
        return SkipNan(self) if rules.nan == "ignore" else self

    def patterns(self, rules: Rules) -> list[Pattern]:
        return [each._replace(spots=min(each.spots, 4)) for each in self.inner.patterns(rules)]

    def simpler(self, case: Case) -> Iterator[Case]:
        ids, count = case.arguments["segment_ids"], case.arguments["num_segments"]
        used, renumbered = np.unique(ids, return_inverse=True)
        for fewer in (1, 2, len(used), len(used) + 1):
            if 0 < fewer < count:
                yield case.replace(
                    segment_ids=np.minimum(renumbered, fewer - 1), num_segments=fewer
                )
        for fewer in (count - (1 << power) for power in reversed(range((count - 1).bit_length()))):
            if fewer > 0:
                yield case.replace(segment_ids=np.minimum(ids, fewer - 1), num_segments=fewer)
        if (np.diff(ids) < 0).any():
            yield case.replace(segment_ids=np.sort(ids))


def _of_like_size(sizes: Array) -> Iterator[Array]:
    """The segments that have terms, in groups that padding at most makes four times as large."""
    filled = np.flatnonzero(sizes)
    if len(filled) * sizes.max(initial=0) <= 4 * sizes.sum():
        yield from [filled] if len(filled) else []
        return
    classes = np.frexp(sizes[filled])[1] // 2
    yield from (filled[classes == each] for each in np.unique(classes))
