"""A chart of the error against the length, for each path."""

import math
from importlib import import_module
from pathlib import Path
from typing import Any

from ..errors import UsageError, summary
from .description import Description

_PATH_NAMES = {"full": "every axis", "last": "last axis", "other": "other axes"}


def new_figure(path: Path) -> Any:
    """An empty figure, made before the run so that a missing library or format shows at once."""
    try:
        figure = import_module("matplotlib.figure").Figure(layout="constrained")
    except ImportError as error:
        raise UsageError(
            f"a plot needs matplotlib ({summary(error)}); "
            "install reduction-oracle with its extra [plot]"
        ) from None
    formats = figure.canvas.get_supported_filetypes()
    if path.suffix[1:].lower() not in formats:
        raise UsageError(f"cannot draw {path.name}; its ending must be one of {', '.join(formats)}")
    return figure


def draw(description: Description, figure: Any, path: Path) -> None:
    measured = [each for each in description.behaviours if each.errors]
    if not measured:
        raise UsageError("there is nothing to plot: no op that was described adds up floats")
    columns = min(len(measured), 4)
    rows = math.ceil(len(measured) / columns)
    figure.set_size_inches(max(3.4 * columns, 5), 2.6 * rows + 0.8)
    panels = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
    for panel, each in zip(panels, measured, strict=False):
        for (name, label), marker in zip(_PATH_NAMES.items(), "osx", strict=True):
            errors = each.errors.get(name, {})
            panel.loglog(list(errors), list(errors.values()), marker=marker, label=label, alpha=0.7)
        panel.set_title(f"{each.check.label} of {each.check.dtype}, in {each.accumulator}", size=10)
        panel.grid(alpha=0.3)
    for unused in panels[len(measured) :]:
        unused.set_axis_off()
    panels[0].legend()
    figure.suptitle(description.target, parse_math=False)
    figure.supxlabel("terms in a row")
    figure.supylabel("error, in roundings")
    try:
        figure.savefig(path)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
