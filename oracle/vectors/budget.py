"""How large an export will be, worked out before anything is written."""

import math
import random
import shutil
from collections.abc import Sequence
from pathlib import Path

from ..arrays.layout import reach
from ..errors import UsageError
from ..generate import plan, promised
from ..generate.seeds import seeds_for
from ..model.arguments import Holds
from ..model.rules import Rules

LIMIT_GB = 2.0

_BLOCK = 4096  # what even a tiny file takes on disk


def amount(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.1f} MB"


def _size(rules: Rules, seed: int, effort: str) -> int:
    """About how many bytes the inputs of one op and dtype take."""
    geometries = [(case.x.shape, case.layout.strides) for case in seeds_for(rules)]
    geometries += [(recipe.shape, recipe.layout.strides) for recipe in plan(rules, seed, effort)]
    geometries += [(case.x.shape, None) for case in promised(rules, seed, effort == "quick")]
    spans = [
        sum(reach(shape, strides)) if strides else math.prod(shape) for shape, strides in geometries
    ]
    # An operand may be as large as `x`, and an index takes 8 bytes.
    itemsize = rules.dtype.itemsize + sum(
        8 if o.holds is Holds.INDICES else rules.dtype.itemsize for o in rules.op.operands.values()
    )
    return sum(spans) * itemsize + len(spans) * _BLOCK


def _estimate(chosen: Sequence[Rules], seed: int, effort: str, limit: float) -> float:
    """The bytes of all inputs. Once past the limit, it extrapolates from a random sample."""
    total = counted_itemsizes = 0
    for rules in random.Random(seed).sample(chosen, len(chosen)):
        total += _size(rules, seed, effort)
        counted_itemsizes += rules.dtype.itemsize
        if total > limit:
            break
    return total * sum(rules.dtype.itemsize for rules in chosen) / counted_itemsizes


def affordable(
    chosen: Sequence[Rules], seed: int, effort: str | None, limit_gb: float, folder: Path
) -> str:
    """The effort asked for, or else the usual one if it fits the limit and the quick one if not."""
    limit = limit_gb * 1e9
    for tried in [effort] if effort else ["default", "quick"]:
        size = _estimate(chosen, seed, tried, limit)
        if size <= limit:
            break
    else:
        raise UsageError(
            f"effort {tried} would write about {amount(size)}, over the limit of {amount(limit)}; "
            "choose fewer cases with --op, --dtype or --effort, or raise --limit"
        )
    nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    if size > (free := shutil.disk_usage(nearest).free):
        raise UsageError(
            f"effort {tried} would write about {amount(size)}, but {nearest} has {amount(free)} "
            "free; choose fewer cases with --op, --dtype or --effort"
        )
    return tried
