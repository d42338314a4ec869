"""Where a fault does not show, so that accepting it hides as little else as can be."""

from collections.abc import Iterable, Iterator

import numpy as np

from ..arrays.axes import PATHS, resize_rows
from ..arrays.layout import PLAIN
from ..model.case import Case
from .conditions import Conditions
from .edits import Cutter
from .experiment import Experiment


def narrowed(conditions: Conditions, case: Case, experiment: Experiment) -> Conditions:
    """Each further condition rests on relatives of the case that were run and passed."""
    if not (case.in_range and case.x.size and len(case.axes) == 1):
        return conditions
    if conditions.min_size or conditions.min_length:
        block = _harmless_multiple(case, experiment)
        padded = not block and _powers_of_two_pass(case, experiment)
        conditions = conditions.with_(length_not_multiple_of=block, length_not_power_of_two=padded)
    if case.x.ndim > 2 or case.layout != PLAIN:
        return conditions
    if conditions.min_size > 4 and not _any_goes_wrong(_in_short_rows(case), experiment):
        conditions = conditions.with_(min_size=0, min_length=conditions.min_size)
    elif case.x.ndim == 2:
        conditions = _by_total_size(conditions, case, experiment)
    harmless = {each.path for each in _on_other_paths(case) if experiment.passes(each)}
    paths = tuple(path for path in PATHS if path == case.path or path not in harmless)
    return conditions.with_(paths=paths) if len(paths) < len(PATHS) else conditions


def _any_goes_wrong(cases: Iterable[Case], experiment: Experiment) -> bool:
    """Even in a way that is known already, since one fault may show in several ways."""
    failures = (experiment.run(each).verdict.failure for each in cases)
    return any(failure and failure.kind is experiment.kind for failure in failures)


def _by_total_size(conditions: Conditions, case: Case, experiment: Experiment) -> Conditions:
    """A least length or number of rows may only reflect a least number of elements."""
    rows, axis = case.rows(), case.axes[0]
    outputs, length = rows.shape
    least_size = rows.size - min(outputs, length) + 1
    shapes = {
        "min_length": (2 * outputs, (length + 1) // 2),
        "min_outputs": ((outputs + 1) // 2, 2 * length),
    }
    for name, shape in shapes.items():
        if not getattr(conditions, name):
            continue
        x = resize_rows(rows, *shape)
        if _any_goes_wrong([case.replace(x=x if axis else x.T)], experiment):
            conditions = conditions.with_(min_size=least_size, **{name: 0})
    return conditions


def _harmless_multiple(case: Case, experiment: Experiment) -> int:
    """The least block size whose multiples pass, as they do where a tail is mistreated."""
    n, cutter = case.length, Cutter(case, case.axes[0])
    for block in (1 << power for power in range(1, 13)):
        multiples = ((n // block + k) * block for k in (1, 2, 3, 5, 6))
        relatives = (each for m in multiples for each in cutter.longer(m - n))
        if n % block and all(map(experiment.passes, relatives)):
            return block
    return 0


def _powers_of_two_pass(case: Case, experiment: Experiment) -> bool:
    """As they do where a row is padded to one block."""
    n, cutter = case.length, Cutter(case, case.axes[0])
    powers = (1 << (n.bit_length() + k) for k in range(3))
    relatives = (each for m in powers for each in cutter.longer(m - n))
    return n.bit_count() != 1 and all(map(experiment.passes, relatives))


def _in_short_rows(case: Case) -> Iterator[Case]:
    """As many elements, in rows of about half the length."""
    half = case.length // 2 + 1
    for length in (half, half + 1):
        yield case.replace(x=np.resize(case.x, (2, length)), axis=1)
        yield case.replace(x=np.resize(case.x[::-1], (2, length))[::-1, ::-1], axis=1)


def _on_other_paths(case: Case) -> Iterator[Case]:
    rows = case.rows()
    matrix = np.resize(rows, (max(len(rows), 2), case.length))
    yield case.replace(x=matrix, axis=1)
    yield case.replace(x=matrix.T, axis=0)
    if len(rows) == 1:
        yield case.replace(x=rows[0], axis=case.op.form.default_axis(1))
