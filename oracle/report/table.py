"""The table of a run: a column for each dtype, and a row for each op or for ops that did alike."""

from collections import defaultdict
from collections.abc import Sequence

from ..arrays.dtypes import DTYPES
from ..search import Result
from . import text

_MOST_ROWS = 16  # past which ops share rows

Row = tuple[list[str], tuple[str, ...]]


def grid(results: Sequence[Result]) -> tuple[list[str], list[Row]]:
    """The dtypes, and each row's ops and cells."""
    by_place = {(result.check.label, result.check.dtype): result for result in results}
    dtypes = [dtype for dtype in DTYPES if any(dtype == each for _, each in by_place)]
    labels = list(dict.fromkeys(label for label, _ in by_place))
    shared = len(labels) > _MOST_ROWS
    rows = defaultdict(list)
    for label in labels:
        found = (by_place.get((label, dtype)) for dtype in dtypes)
        cells = tuple(text.cell(each, roughly=shared) if each else "-" for each in found)
        rows["" if shared else label, cells].append(label)
    return dtypes, [(names, cells) for (_, cells), names in rows.items()]
