"""Right implementations of segment reductions."""

import numpy as np

from . import rowwise as rw
from .registry import correct


def sort_and_fold(op, x, ids, n):
    values, owners = rw.fold_runs(op, *rw.by_id(x, ids))
    result = np.full((n, x.shape[1]), rw.identity(op, x.dtype))
    result[owners] = values
    return result


@correct("segment_sum", *rw.FLOATS, *rw.INTEGERS)
def segment_sum_by_atomics(rng):
    """Terms are scattered in a shuffled order."""
    seed = rng.getrandbits(32)

    def kernel(x, ids, n):
        order = np.random.default_rng(seed).permutation(len(x))
        return rw.scatter("sum", x[order], ids[order], n)

    return rw.segmented("sum", kernel)


@correct("segment_sum", *rw.FLOATS, "int32")
def segment_sum_by_runs_in_blocks(rng):
    """Each block folds its runs of equal ids, and scatters one total a run."""
    block = rw.power_of_two(rng, 32, 1024)
    return rw.segmented(
        "sum", lambda x, ids, n: rw.scatter("sum", *rw.fold_runs("sum", x, ids, block), n)
    )


@correct("segment_prod", *rw.FLOATS, "int8", "uint64")
def segment_prod_by_sort(rng):
    """Sort by id, then fold each run."""
    return rw.segmented("prod", lambda x, ids, n: sort_and_fold("prod", x, ids, n))


@correct("segment_max", *rw.FLOATS, *rw.INTEGERS)
def segment_max_in_private_tables(rng):
    """Each worker scatters to a table of its own, and the tables are merged."""
    workers = rng.randint(2, 6)

    def kernel(x, ids, n):
        tables = [rw.scatter("max", x[w::workers], ids[w::workers], n) for w in range(workers)]
        return rw.fold("max", np.stack(tables), 0)

    return rw.segmented("max", kernel)


@correct("segment_min", *rw.FLOATS, *rw.INTEGERS)
def segment_min_by_segmented_scan(rng):
    """Sort by id, scan within runs by doubling, and keep the end of each run."""

    def kernel(x, ids, n):
        x, ids = rw.by_id(x, ids)
        offset = 1
        while (same := ids[offset:] == ids[:-offset]).any():
            x[offset:] = np.where(same[:, None], np.minimum(x[offset:], x[:-offset]), x[offset:])
            offset *= 2
        ends = np.flatnonzero(np.diff(ids, append=n))
        return rw.scatter("min", x[ends], ids[ends], n)

    return rw.segmented("min", kernel)


@correct("segment_mean", *rw.FLOATS, "int32")
def segment_mean_by_sort(rng):
    """Sums of sorted runs over their lengths. An empty segment gives NaN."""
    return rw.segmented(
        "mean", lambda x, ids, n: sort_and_fold("sum", x, ids, n) / rw.sizes(ids, n)
    )


@correct("segment_mean", *rw.FLOATS, "int64")
def segment_mean_by_scatter(rng):
    """Scattered sums over a histogram of the ids. An empty segment gives 0."""
    return rw.segmented(
        "mean", lambda x, ids, n: rw.scatter("sum", x, ids, n) / rw.sizes(ids, n).clip(1)
    )
