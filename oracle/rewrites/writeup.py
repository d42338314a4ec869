"""A failure as a finding, with a script that shows it."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from onnx import ModelProto, printer
from onnx.reference import ReferenceEvaluator

from ..adapters.protocol import Source
from ..arrays.formatting import subscript
from ..judge import Failure, Kind
from ..judge.failures import Raised, RenamedInterface, WrongValue
from ..search import Finding
from .evaluate import evaluator
from .ops import REDUCTIONS
from .trial import Outcome, Trial


def cause(outcome: Outcome) -> tuple[str, ...]:
    """The kind, then the ops. A pass that raises in one place has one fault, whatever the ops."""
    failure = outcome.verdict.failure
    assert failure is not None
    if isinstance(failure, Raised):
        return failure.kind, failure.error_type, failure.place
    return failure.kind, *sorted(step.op for step in outcome.case.graph.steps)


def finding(outcome: Outcome, source: Source) -> Finding:
    (trial, case, verdict, output), graph = outcome, outcome.case.graph
    failure = verdict.failure
    assert failure is not None
    where = "" if output is None else trial.before.graph.output[output].name
    index = ""
    if output is not None and isinstance(failure, WrongValue) and failure.index is not None:
        shape = evaluator(trial.before).run(None, {"x": case.x})[output].shape
        index = subscript(failure.index, shape)
    looks = ""
    if failure.kind is not Kind.RAISED and isinstance(trial.after, ModelProto):
        with suppress(Exception):  # the model may be too broken to print
            looks = f"like this after the pass:\n{printer.to_text(trial.after.graph)}"
    return Finding(
        op=next((REDUCTIONS[step.op].op for step in graph.steps if step.op in REDUCTIONS), None),
        dtype=graph.dtype,
        kind=failure.kind,
        case=case,
        actual=failure.got,
        accepted=failure.want,
        where=where + index.replace("[()]", ""),
        looks=looks,
        cause=cause(outcome),
        frames=failure.frames if isinstance(failure, Raised) else "",
        reproducer="\n".join(_script(outcome, failure, source, index)),
    )


def _script(outcome: Outcome, failure: Failure, source: Source, index: str) -> Iterator[str]:
    """Fails while the fault is there, and passes once it is fixed."""
    trial, x = outcome.trial, outcome.case.x
    yield from ("import numpy as np", "import onnx", *source.setup)
    yield f"model = onnx.parser.parse_model('''{outcome.case.text}''')"
    yield f"model = {source.call}(model)"
    if failure.kind is Kind.RAISED:
        return
    yield "assert isinstance(model, onnx.ModelProto), model"
    yield "onnx.checker.check_model(model, full_check=True)"
    if isinstance(failure, RenamedInterface):
        names = [each.name for each in trial.before.graph.output]
        yield f"assert [each.name for each in model.graph.output] == {names}"
        yield "stored = {each.name for each in model.graph.initializer} - {'x'}"
        yield "assert {each.name for each in model.graph.input} - stored == {'x'}"
    if trial.malformed:
        return
    yield f"x = np.array({x.ravel().tolist()}, '{x.dtype}').reshape({x.shape})"
    if _evaluators_agree(trial, x):
        yield "from onnx.reference import ReferenceEvaluator as evaluator"
    else:
        yield "from oracle.rewrites.evaluate import evaluator"
    yield "outputs = evaluator(model).run(None, {'x': x})"
    if outcome.output is None:
        yield "fed = [each for each in model.graph.input if each.name == 'x']"
        yield "for declared, value in zip([*fed, *model.graph.output], [x, *outputs]):"
        yield "    tensor = declared.type.tensor_type"
        yield "    assert onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type) == value.dtype"
        yield "    for dim, n in zip(tensor.shape.dim, value.shape, strict=True):"
        yield "        assert dim.dim_value in (0, -1, n), (declared, value.shape)"
        return
    yield f"got = outputs[{outcome.output}]"
    if failure.kind is Kind.VALUE:
        low, high = failure.want.low.item(), failure.want.high.item()
        got = f"got{index}.item()"
        condition = f"{got} == {low}" if low == high else f"{low} <= {got} <= {high}"
        yield f"assert {condition}, got"
    elif failure.kind is Kind.SHAPE:
        yield f"assert got.shape == {failure.want}, got.shape"
    else:
        yield f"assert got.dtype == '{failure.want}', got.dtype"


def _evaluators_agree(trial: Trial, x: Any) -> bool:
    """Whether onnx's own evaluator does as ours does, on the graph before and after."""

    def results(make: Any, model: Any) -> Any:
        try:
            return [np.asarray(each).tolist() for each in make(model).run(None, {"x": x})]
        except Exception as error:
            return type(error)

    models = trial.before, trial.after
    return all(str(results(ReferenceEvaluator, m)) == str(results(evaluator, m)) for m in models)
