"""What each op and formula costs, beside ADD and beside NumPy's own run of it."""

from functools import partial

import numpy as np

import oracle
from oracle import Op

from .measure import best, duration, row, timed

FORMULAS = [
    "var",
    "l1_norm",
    "l2_norm",
    "vecdot",
    "softmax",
    "log_softmax",
    "rms_norm",
    "layer_norm",
]


def segment_sum(x, segment_ids, num_segments):
    y = np.zeros((num_segments, *x.shape[1:]), x.dtype)
    np.add.at(y, segment_ids, x)
    return y


def checks():
    row("default check, float32", "time", "against ADD")
    names = "sum count_nonzero argmax nansum nanmean nanargmax cumsum cumprod cummax logcumsumexp"
    runs = [("numpy", op) for op in names.split()] + [({"segment_sum": segment_sum}, "segment_sum")]
    runs += [({op: Op(op)}, op) for op in FORMULAS]
    check = partial(oracle.check, dtypes="float32", seed=1)
    check("numpy", ops="max")  # the first one imports
    times = {op: timed(check, target, ops=op)[0] for target, op in runs}
    for op, seconds in times.items():
        row(op, duration(seconds), f"{seconds / times['sum']:.1f}x")


def judging():
    x = np.random.default_rng(0).standard_normal(10**6).astype(np.float32)
    shapes = (1000, 1000), (125_000, 8), (10**6,)
    row("assert_reduction against the float64 formula", *map(str, shapes))
    for op in map(Op, FORMULAS):
        cells = []
        for shape in shapes:
            arrays = {"x": x.reshape(shape)} | dict.fromkeys(
                op.operands, x[::-1].reshape(shape).copy()
            )
            wide = {name: array.astype(np.float64) for name, array in arrays.items()}
            ours = best(oracle.assert_reduction, op(**arrays, axis=-1), op, axis=-1, **arrays)
            cells.append(f"{duration(ours)}, {ours / best(op, **wide, axis=-1):.0f}x")
        row(op, *cells)


def scaling():
    row("assert_reduction, integers as float32", "10^6", "10^7")
    for op in ("argmax", "nansum", "cumsum", "cummax", "segment_sum"):
        cells = []
        for n in (10**6, 10**7):
            x = np.random.default_rng(0).integers(-1, 2, n).astype(np.float32)
            more = (
                {"segment_ids": np.arange(n) * 7 % 1000, "num_segments": 1000} if "_" in op else {}
            )
            function = {"segment_sum": segment_sum, "cummax": np.maximum.accumulate}.get(op)
            got = (function or getattr(np, op))(x, **more)
            cells.append(duration(best(oracle.assert_reduction, got, op, x, repeats=2, **more)))
        row(op, *cells)


def run(options):
    checks()
    judging()
    scaling()
