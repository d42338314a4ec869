"""One run: try each graph, and turn new failures into findings."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from random import Random

from ..adapters.loading import UNNAMED
from ..adapters.protocol import Source
from ..arrays.dtypes import Array
from ..arrays.formatting import command_line
from ..judge import Verdict
from ..report import Report
from ..search import Check, Finding, Options, Result
from . import plan, store
from .draw import draw
from .graph import Graph
from .inputs import inputs
from .shrink import shrink
from .trial import Outcome, Pass, Trial
from .writeup import cause, finding

DTYPES = "float32", "float64", "float16", "int64", "int32", "bool"

# Planned and random graphs: in float32, then in each other dtype. None is the whole plan.
_SIZES = {
    "quick": ((400, 40), (10, 5)),
    "default": ((None, 200), (60, 20)),
    "thorough": ((None, 5000), (None, 1000)),
}
_MOST_FINDINGS, _MOST_INVESTIGATIONS = 6, 24
"""The search in one dtype stops at either: a pass so faulty needs no more evidence."""


@dataclass
class GraphResult(Result):
    """A pass that changes nothing is right, so a user needs to see whether it ever applied."""

    graphs: int = 0
    changed: int = 0


def graphs(dtype: str, seed: int, effort: str) -> Iterator[Graph]:
    in_float32, in_others = _SIZES[effort]
    planned, drawn = in_float32 if dtype == "float32" else in_others
    every = [*plan.planned(), *(plan.empty() if effort == "thorough" else ())]
    if planned is not None:
        Random(dtype).shuffle(every)  # the same part of the plan on every seed
    # Reductions take bool from opset 20.
    typed = (g._replace(dtype=dtype, opset=21 if dtype == "bool" else g.opset) for g in every)
    valid = (graph for graph in dict.fromkeys(typed) if graph.valid)
    yield from islice(valid, planned)
    rng = Random(f"{seed} {dtype}")
    yield from (draw(rng, dtype) for _ in range(drawn))


class Search:
    def __init__(self, fn: Pass, source: Source, options: Options, report: Report) -> None:
        self.fn, self.source, self.options, self.report = fn, source, options, report
        self._changed = False  # whether the pass changed any graph
        self._decided = False  # whether any such change could be judged
        self._rewired = False  # and whether that was more than a name or an annotation
        self._unsupported = ""

    def run(self) -> None:
        options = self.options
        saved = list(store.saved(options.cwd / options.store)) if options.store else []
        for dtype in DTYPES:
            result = GraphResult(Check(None, dtype))
            self.report.results.append(result)
            first = [(graph, [x]) for graph, x in saved if graph.dtype == dtype]
            rest = ((graph, inputs(graph)) for graph in graphs(dtype, options.seed, options.effort))
            self._check(result, chain(first, rest))
            if options.fail_fast and result.findings:
                return
        if not self._decided or (self._unsupported and not self._rewired):
            idle = (
                "every changed graph is undecided" if self._changed else "the pass changed no graph"
            )
            for each in self.report.results:  # the graphs that it left alone prove nothing
                each.unsupported = self._unsupported or idle

    def _check(self, result: GraphResult, work: Iterable[tuple[Graph, Iterable[Array]]]) -> None:
        seen: list[Counter[str]] = []
        investigations = 0
        for graph, xs in work:
            failed = self._try(result, graph, xs)
            # A failing graph that holds the ops of an earlier one most likely has its fault.
            if failed is None or any(earlier <= Counter(cause(failed)) for earlier in seen):
                continue
            seen.append(Counter(cause(failed)))
            try:
                failed = shrink(self.fn, failed) if self.options.minimize else failed
            finally:  # Ctrl-C while shrinking must not lose the finding
                if all(each.cause != cause(failed) for each in result.findings):
                    result.findings.append(self._finding(failed))
            investigations += 1
            seen.append(Counter(cause(failed)))
            most = 1 if self.options.fail_fast else _MOST_FINDINGS
            if len(result.findings) >= most or investigations >= _MOST_INVESTIGATIONS:
                return

    def _try(self, result: GraphResult, graph: Graph, xs: Iterable[Array]) -> Outcome | None:
        trial = Trial(self.fn, graph)
        result.graphs += 1
        result.changed += trial.changed
        self._changed |= trial.changed
        if not trial.changed:
            result.count(0, Verdict(exact=len(graph.outputs)))
            return None
        for outcome in trial.outcomes(xs):
            result.count(outcome.case.x.size, outcome.verdict)
            if outcome.verdict.exact or outcome.verdict.bounded or outcome.verdict.failure:
                self._decided = True
                self._rewired |= trial.rewired
            if outcome.verdict.failure:
                return outcome
        self._unsupported = self._unsupported or trial.unsupported
        return None

    def _finding(self, outcome: Outcome) -> Finding:
        found, folder = finding(outcome, self.source), self.options.store
        if folder is None:
            return found
        try:
            path = store.save(outcome.case, found.reproducer, self.options.cwd / folder)
            path = folder / path.relative_to(self.options.cwd / folder)
        except OSError as error:
            rerun = f"the case could not be saved in {folder}: {error.strerror}"
            return replace(found, rerun=rerun)
        rerun = "" if self.source is UNNAMED else command_line("python", str(path))
        return replace(found, path=path, rerun=rerun)
