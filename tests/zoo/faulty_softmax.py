"""Ways to get softmax and log-softmax wrong."""

import ml_dtypes
import numpy as np

from . import row_kernels as rk
from .registry import faulty
from .row_kernels import as_softmax, finite_or_zero, peak, total


def with_shift(choose):
    def kernel(rows):
        terms = np.exp(rows - choose(rows))
        return terms / total(terms)

    return as_softmax(kernel)


def online_blocks(rows, block, rescale):
    """The maximum and the shifted sum. `rescale(old, new)` corrects the sum for a new maximum."""
    top, mass = np.full_like(rows[:, :1], -np.inf), np.zeros_like(rows[:, :1])
    for values in rk.chunks(rows, block):
        risen = np.maximum(top, peak(values))
        top, mass = (
            risen,
            mass * rescale(top, risen) + total(np.exp(values - finite_or_zero(risen))),
        )
    return top, mass


def online_softmax(block, rescale):
    def kernel(rows):
        top, mass = online_blocks(rows, block, rescale)
        return np.exp(rows - top) / mass

    return as_softmax(kernel)


@faulty("softmax", "float32")
def softmax_does_not_shift(rng):
    """Exponentiates the logits as they are."""
    return with_shift(lambda rows: 0)


@faulty("softmax", "float32")
def softmax_maximum_starts_from_zero(rng):
    """The running maximum starts from zero, so very negative rows give 0 / 0."""
    return with_shift(lambda rows: np.maximum(peak(rows), 0))


@faulty("softmax", "float64")
def softmax_shares_maximum_across_tile(rng):
    """A tile of rows shares one maximum, so a row far below its neighbours underflows."""
    height = rng.choice([4, 8, 16])

    def choose(rows):
        tops = peak(rk.tiles(finite_or_zero(peak(rows)).T, height, -np.inf))
        return np.repeat(tops, height)[: len(rows), None]

    return with_shift(choose)


@faulty("softmax", "float32")
def softmax_maximum_misses_tail(rng):
    """The pass for the maximum has no remainder loop, which shows only when exp overflows."""
    width = rng.choice([8, 16, 32])

    def choose(rows):
        return finite_or_zero(peak(rows[:, : rows.shape[1] // width * width or None]))

    return with_shift(choose)


@faulty("softmax", "float32")
def softmax_pads_with_zero(rng):
    """Lanes past the end of the row load zero in place of -inf."""
    block = rng.choice([16, 64, 128])

    def kernel(rows):
        n = rows.shape[1]
        spare = rk.padding(rows, min(block, 1 << (n - 1).bit_length()))
        return rk.softmax(np.pad(rows, [(0, 0), (0, spare)]))[:, :n]

    return as_softmax(kernel)


@faulty("softmax", "float32")
def softmax_pads_with_finite_mask(rng):
    """Lanes past the end of the row load -10,000, which lower logits lose to."""
    width = rng.choice([4, 8])

    def kernel(rows):
        padded = np.pad(rows, [(0, 0), (0, rk.padding(rows, width))], constant_values=-1e4)
        return rk.softmax(padded)[:, : rows.shape[1]]

    return as_softmax(kernel)


@faulty("softmax", "float32")
def softmax_of_long_rows_drops_tail_from_sum(rng):
    """The looping kernel for long rows leaves the last partial block out of the denominator."""
    limit, block = rng.choice([4096, 16_384, 32_768]), rng.choice([256, 1024])

    def add(terms):
        n = terms.shape[1]
        return total(terms[:, : n - n % block] if n > limit else terms)

    return as_softmax(lambda rows: rk.softmax(rows, add))


@faulty("softmax", "float32")
def softmax_online_does_not_rescale(rng):
    """The running sum keeps its old scale when the maximum rises."""
    return online_softmax(rng.choice([256, 1024, 2048]), lambda old, new: 1)


@faulty("softmax", "float32")
def softmax_online_rescales_in_base_two(rng):
    """The correction uses exp2 without the factor of log2(e)."""
    block = rng.choice([256, 512, 4096])
    return online_softmax(block, lambda old, new: np.exp2(old - finite_or_zero(new)))


@faulty("softmax", "float32")
def softmax_online_trips_on_masked_first_block(rng):
    """A first block that is wholly masked makes the correction exp(-inf + inf)."""
    return online_softmax(rng.choice([256, 512, 1024]), lambda old, new: np.exp(old - new))


@faulty("softmax", "bfloat16")
def softmax_accumulates_in_bfloat16(rng):
    """Each lane keeps its share of the denominator in bfloat16."""
    lanes = rng.choice([4, 8, 32])
    return as_softmax(
        lambda rows: rk.softmax(rows, lambda t: rk.narrow_total(t, ml_dtypes.bfloat16, lanes))
    )


@faulty("softmax", "float16")
def softmax_stores_denominator_in_half(rng):
    """The denominator passes through float16, and overflows on a long flat row."""
    return as_softmax(lambda rows: rk.softmax(rows, lambda t: rk.through(total(t), np.float16)))


@faulty("softmax", "float32")
def softmax_clamps_logits(rng):
    """Guards exp by clamping the logits before the shift."""
    limit = rng.choice([50, 80, 88])
    return as_softmax(lambda rows: rk.softmax(np.minimum(rows, limit)))


@faulty("softmax", "float32")
def softmax_leaks_into_masked_entries(rng):
    """A fast exp clamps its argument from below, so masked entries get some probability."""
    floor = rng.choice([-15, -20, -30])

    def kernel(rows):
        terms = np.exp(np.maximum(rows - peak(rows), floor))
        return terms / total(terms)

    return as_softmax(kernel)


@faulty("softmax", "float32")
def softmax_treats_nan_as_masked(rng):
    """The test `x > -inf` for a live entry is false for a NaN too."""
    return as_softmax(lambda rows: rk.softmax(np.where(rows > -np.inf, rows, -np.inf)))


@faulty("softmax", "float32")
def softmax_of_square_divides_columns(rng):
    """Matches the sums to an axis by their length, which picks the wrong one of a square."""

    def add(terms):
        return total(terms).T if terms.shape[0] == terms.shape[1] else total(terms)

    return as_softmax(lambda rows: rk.softmax(rows, add))


@faulty("softmax", "float32")
def softmax_flattens_trailing_axes(rng):
    """Coerces the input to a matrix at a middle axis, and normalises all axes from there on."""
    right = as_softmax(rk.softmax)

    def fn(x, axis):
        axis %= x.ndim
        if axis == 0 or x.size == 0:
            return right(x, axis)
        return right(x.reshape(*x.shape[:axis], -1), -1).reshape(x.shape)

    return fn


@faulty("softmax", "float32")
def softmax_grid_stops_at_limit(rng):
    """Launches one program for each row, up to the limit of the grid."""
    limit = rng.choice([32_767, 65_535])

    def kernel(rows):
        out = np.zeros_like(rows)
        out[:limit] = rk.softmax(rows[:limit])
        return out

    return as_softmax(kernel)


@faulty("softmax", "float16")
def softmax_returns_working_type(rng):
    """Does not cast the float32 result back."""
    right = as_softmax(rk.softmax)
    return lambda x, axis: right(rk.widen(x), axis)


@faulty("log_softmax", "float32")
def log_softmax_is_log_of_softmax(rng):
    """Takes the logarithm of probabilities that may have underflowed."""
    return as_softmax(lambda rows: np.log(rk.softmax(rows)))


@faulty("log_softmax", "float32")
def log_softmax_adds_maximum_back(rng):
    """Subtracts max + log(sum) in one piece, where a large maximum absorbs the logarithm."""
    return as_softmax(lambda rows: rows - (peak(rows) + np.log(total(np.exp(rows - peak(rows))))))


@faulty("log_softmax", "float32")
def log_softmax_normalises_each_split(rng):
    """A row too long for one program is split, and the pieces never share their sums."""
    block = rng.choice([8192, 32_768, 65_536])
    return as_softmax(lambda rows: np.hstack([rk.log_softmax(c) for c in rk.chunks(rows, block)]))


@faulty("log_softmax", "float64")
def log_softmax_takes_logarithm_in_single(rng):
    """Calls logf in the float64 kernel."""

    def kernel(rows):
        shifted = rows - peak(rows)
        return shifted - np.log(total(np.exp(shifted)).astype(np.float32))

    return as_softmax(kernel)


@faulty("log_softmax", "float32")
def log_softmax_counts_overlap_twice(rng):
    """The last vector load steps back to stay in bounds, and its overlap is not masked."""
    width = rng.choice([8, 16, 64])

    def add(terms):
        n = terms.shape[1]
        again = terms[:, n - width : n - n % width] if n > width and n % width else terms[:, :0]
        return total(terms) + total(again)

    return as_softmax(lambda rows: rk.log_softmax(rows, add))


@faulty("log_softmax", "float32")
def log_softmax_of_single_entry_is_zero(rng):
    """A shortcut for rows of one entry writes zeros without reading them, and loses a NaN."""
    return as_softmax(
        lambda rows: np.zeros_like(rows) if rows.shape[1] == 1 else rk.log_softmax(rows)
    )


@faulty("log_softmax", "bfloat16")
def log_softmax_skips_small_terms(rng):
    """Skips exponentials too small to show in bfloat16, however many there are."""
    cutoff = 2.0 ** -rng.choice([8, 9, 10])
    return as_softmax(
        lambda rows: rk.log_softmax(rows, lambda t: total(np.where(t < cutoff, 0, t)))
    )
