"""The ways in which real arrays lie in memory."""

import math
import random

from ..arrays.axes import Shape
from ..arrays.layout import PLAIN, Layout, strides_for

LAYOUTS = (
    "contiguous",
    "offset",
    "unaligned",
    "read-only",
    "transposed",
    "permuted",
    "channels last",
    "stepped",
    "padded",
    "reversed",
    "flipped",
    "broadcast",
    "overlapping",
    "tangled",
)


def _repeated(long: list[int], rng: random.Random) -> list[int]:
    """One axis of a matrix; at higher ranks, all but one or two."""
    return rng.sample(long, max(len(long) - 1 - (len(long) == 3), 1))


def layout_named(name: str, shape: Shape, rng: random.Random) -> Layout:
    """A layout of the named kind for `shape`."""
    if name == "offset":
        return Layout(offset=rng.choice((1, 3, 5, 7)))
    if name == "unaligned":
        return Layout(skew=1)
    if name == "read-only":
        return Layout(writeable=False)
    if name == "contiguous" or not shape or 0 in shape:
        return PLAIN
    axes = list(range(len(shape)))
    long = [i for i in axes if shape[i] > 1] or axes
    shuffled, some = rng.sample(axes, len(axes)), rng.sample(long, rng.randint(1, len(long)))
    match name:
        case "transposed":
            strides = strides_for(shape, order=axes[::-1])
        case "permuted":
            strides = strides_for(
                shape, order=shuffled if shuffled != axes else axes[1:] + axes[:1]
            )
        case "channels last":  # axis 1 innermost
            strides = strides_for(shape, order=axes[:1] + axes[2:] + axes[1:2])
        case "stepped":
            strides = strides_for(shape, gaps={axes[-1]: rng.randint(1, 2)})
        case "padded":  # slices of a larger array, whose innermost stride is still 1
            strides = strides_for(shape, gaps={i: rng.randint(1, 9) for i in axes[:-1]})
        case "reversed":
            strides = strides_for(shape, backward=axes)
        case "flipped":
            strides = strides_for(shape, backward=[rng.choice(long)])
        case "first axis flipped":
            strides = strides_for(shape, backward=long[:1])
        case "broadcast":
            strides = strides_for(shape, broadcast=_repeated(long, rng))
        case "overlapping":  # sliding windows
            strides = strides_for(shape, gaps={len(shape) - 2: 1 - shape[-1]})
        case _:
            strides = strides_for(shape, order=shuffled, gaps={rng.choice(long): 1}, backward=some)
    return Layout(
        None if strides == strides_for(shape) else strides,
        offset=rng.randrange(4) if name == "tangled" else 0,
        writeable=name not in ("broadcast", "overlapping"),
    )


def with_unit_stride(layout: Layout, shape: Shape, kind: str, rng: random.Random) -> Layout:
    """An axis of length 1 may have any stride, and the array is contiguous all the same."""
    if kind == "plain" or 1 not in shape or 0 in shape:
        return layout
    size = math.prod(shape)
    free = 0 if kind == "zero" else rng.choice((size + 1, 2 * size + 1, -size - 1, 7))
    strides = zip(shape, layout.strides or strides_for(shape), strict=True)
    return layout._replace(strides=tuple(free if n == 1 else stride for n, stride in strides))
