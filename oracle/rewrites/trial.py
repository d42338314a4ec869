"""Running a pass on one graph, and judging what it returns."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from onnx import ModelProto, checker, helper
from onnx.reference.op_run import RuntimeImplementationError

from ..arrays.dtypes import Array
from ..errors import summary
from ..judge import Failure, Verdict, Want
from ..judge.failures import (
    InvalidGraph,
    Raised,
    RenamedInterface,
    WrongDType,
    WrongShape,
    WrongValue,
)
from .bounds import Bounds, bounds
from .evaluate import evaluator
from .graph import Graph
from .model import GraphCase, build

Pass: TypeAlias = Callable[[Any], Any]


class Outcome(NamedTuple):
    """The verdict on a graph with one input."""

    trial: "Trial"
    case: GraphCase
    verdict: Verdict
    output: int | None = None  # the position of the output that is wrong


class Trial:
    """One call of the pass, which may then be judged on any number of inputs."""

    def __init__(self, fn: Pass, graph: Graph) -> None:
        self.graph, self.before = graph, build(graph)
        self.after: Any = ModelProto()
        self.after.CopyFrom(self.before)  # many passes work in place
        self.unsupported = ""  # why the evaluator cannot run what the pass returned
        self._evaluator: Any = None
        try:
            self.after = fn(self.after)
        except (Exception, SystemExit) as error:
            self.malformed: Failure | None = Raised.of(error, "a model")
        else:
            self.malformed = None if self.after == self.before else self._flaw()
        # A new producer's name or doc string changes nothing that could be judged.
        self.changed = bool(self.malformed) or _meaning(self.after) != _meaning(self.before)
        self.rewired = bool(self.malformed) or _wiring(self.after) != _wiring(self.before)

    def outcomes(self, inputs: Iterable[Array]) -> Iterator[Outcome]:
        """One for each input, up to the first failure."""
        for x in inputs:
            outcome = Outcome(self, GraphCase(self.graph, x), *self._judge(x))
            yield outcome
            if outcome.verdict.failure:
                return

    def _flaw(self) -> Failure | None:
        if not isinstance(self.after, ModelProto):
            what = "None" if self.after is None else f"a {type(self.after).__name__}"
            return InvalidGraph(what, "a ModelProto, returned even if changed in place")
        got, want = interface(self.after), interface(self.before)
        # Where onnx itself cannot infer the original, its complaint says nothing about the pass.
        if (complaint := _complaint(self.after)) and not _complaint(self.before):
            return InvalidGraph(complaint, "a model that onnx.checker accepts")
        return None if got == want else RenamedInterface(got, want)

    def _judge(self, x: Array) -> tuple[Verdict, int | None]:
        if self.malformed:
            return Verdict(failure=self.malformed), None
        allowed = bounds(self.graph, x)
        try:
            self._evaluator = self._evaluator or evaluator(self.after)
            outputs = [np.asarray(each) for each in self._evaluator.run(None, {"x": x})]
        except (NotImplementedError, RuntimeImplementationError) as error:
            self.unsupported = f"onnx cannot evaluate what the pass returns: {summary(error)}"
            return Verdict(undecided=sum(b.low.size for b in allowed)), None
        except Exception as error:
            failure = InvalidGraph(f"on running, {summary(error)}", "a model that runs")
            return Verdict(failure=failure), None
        counts = np.zeros(3, int)
        for i, (got, b) in enumerate(zip(outputs, allowed, strict=True)):
            verdict = self._compare(x, i, got, b)
            if verdict.failure:
                return verdict, i
            counts += verdict.exact, verdict.bounded, verdict.undecided
        if misdeclared := self._misdeclared(x, outputs):
            return Verdict(failure=misdeclared), None
        exact, bounded, undecided = counts.tolist()
        return Verdict(exact, bounded, undecided), None

    def _compare(self, x: Array, output: int, got: Array, b: Bounds) -> Verdict:
        if got.shape != b.low.shape:
            return Verdict(failure=WrongShape(got.shape, b.low.shape))
        if got.dtype != b.low.dtype:
            return Verdict(failure=WrongDType(got.dtype, b.low.dtype))
        wrong = b.outside(got)
        if not wrong.any():
            return b.tally()
        # The loops must vouch for the bounds, and the new graph's rounding must not be to blame.
        wrong = wrong & ~b.outside(evaluator(self.before).run(None, {"x": x})[output])
        with suppress(Exception):  # subgraphs and functions may refuse the wider type
            wide = evaluator(self.after, widen=x.dtype).run(None, {"x": x})[output]
            wrong = wrong & b.outside(np.asarray(wide, x.dtype))
        if wrong.any():
            i = int(np.flatnonzero(wrong)[0])
            want = Want(b.low.flat[i], b.high.flat[i])
            return Verdict(failure=WrongValue(got.flat[i], want, i))
        return b._replace(unknown=b.unknown | b.outside(got)).tally()

    def _misdeclared(self, x: Array, outputs: list[Array]) -> Failure | None:
        """The evaluator ignores declared types, but runtimes hold a model to them."""
        proto = self.after.graph
        fed = next(each for each in proto.input if each.name == "x")
        for declared, array in zip((fed, *proto.output), (x, *outputs), strict=True):
            if not _fits(declared.type.tensor_type, array):
                got = f"{declared.name} declared as {helper.printable_type(declared.type)}"
                return InvalidGraph(got, f"a type that fits {array.dtype}{[*array.shape]}")
        return None


def _fits(tensor_type: Any, array: Array) -> bool:
    dims = tensor_type.shape.dim
    if tensor_type.elem_type != helper.np_dtype_to_tensor_dtype(array.dtype):
        return False
    return len(dims) == array.ndim and all(
        not dim.HasField("dim_value") or dim.dim_value in (n, -1)
        for dim, n in zip(dims, array.shape, strict=True)
    )


def _meaning(model: Any) -> list[Any]:
    graph = model.graph
    parts = graph.node, graph.initializer, graph.input, graph.output, graph.value_info
    return [
        list(part)
        for part in (*parts, graph.sparse_initializer, model.functions, model.opset_import)
    ]


def _wiring(model: Any) -> list[Any]:
    return [(node.domain, node.op_type, list(node.attribute)) for node in model.graph.node]


def interface(model: Any) -> str:
    """What a caller feeds and reads. An input with an initializer need not be fed."""
    proto = model.graph
    optional = {each.name for each in proto.initializer} - {"x"}
    inputs = [each.name for each in proto.input if each.name not in optional]
    return f"inputs {inputs}, outputs {[each.name for each in proto.output]}"


def _complaint(model: Any) -> str:
    try:
        checker.check_model(model, full_check=True)
    except Exception as error:
        return summary(error)
    return ""
