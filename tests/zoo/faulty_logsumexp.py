"""Ways to get the shift in logsumexp wrong."""

import numpy as np

from . import kit
from .kit import fold, merge, partials, split_tail
from .registry import faulty


def shifted_by(choose, when=kit.always):
    """Shift by `choose(rows)` in place of each row's maximum."""

    def kernel(rows):
        rows = kit.widen("logsumexp", rows)
        return kit.shifted_logsumexp(rows, kit.finite_or_zero(choose(rows)))

    return kit.with_kernel("logsumexp", kernel, when)


def nan_where(poisoned, when=kit.always):
    """Right, except for the rows that `poisoned` marks as meeting inf - inf."""
    return kit.with_kernel(
        "logsumexp", lambda rows: np.where(poisoned(rows), np.nan, fold("logsumexp", rows)), when
    )


def no_shift(rows):
    return np.zeros_like(rows[:, 0])


@faulty("logsumexp", "float64")
def logsumexp_does_not_shift(rng):
    """Computes log(sum(exp(x))) as written."""
    return shifted_by(no_shift)


@faulty("logsumexp", "float16")
def logsumexp_of_half_columns_does_not_shift(rng):
    """The outer-axis kernel trusts float32 to hold exp of any float16."""
    return shifted_by(no_shift, kit.on_path("outer"))


@faulty("logsumexp", "float32")
def logsumexp_shifts_by_first_element(rng):
    """Saves a pass by taking the first element for the maximum."""
    return shifted_by(lambda rows: rows[:, 0])


@faulty("logsumexp", "float32")
def logsumexp_shifts_by_global_maximum(rng):
    """One shift serves all rows, so rows far below the largest underflow."""
    return shifted_by(lambda rows: np.full_like(rows[:, 0], kit.finite_or_zero(rows).max()))


@faulty("logsumexp", "float64")
def logsumexp_shifts_by_largest_magnitude(rng):
    """Reuses an absolute-maximum kernel for the shift."""
    return shifted_by(lambda rows: fold("max", np.abs(kit.finite_or_zero(rows))))


@faulty("logsumexp", "bfloat16")
def logsumexp_shift_starts_from_zero(rng):
    """The running maximum starts from zero, so very negative rows underflow."""
    return shifted_by(lambda rows: np.maximum(fold("max", rows), 0))


@faulty("logsumexp", "float32")
def logsumexp_shifts_by_first_block(rng):
    """Estimates the maximum of a long row from its first block."""
    block = kit.draw_size(rng, 128, 30_000)
    return shifted_by(lambda rows: fold("max", rows[:, :block]))


@faulty("logsumexp", "float64")
def logsumexp_shift_leaves_out_tail(rng):
    """The pass that finds the maximum skips the tail; the pass that sums does not."""
    lanes = kit.draw_lanes(rng)
    return shifted_by(lambda rows: fold("max", split_tail(rows, lanes)[0]), kit.longer_than(lanes))


@faulty("logsumexp", "float32")
def logsumexp_of_many_rows_shares_shift_between_neighbours(rng):
    """Two rows share a warp, and the shuffle that finds the maximum spans both."""
    limit = kit.draw_size(rng, 256, 20_000)

    def choose(rows):
        tops = fold("max", rows)
        neighbours = tops[np.minimum(np.arange(len(tops)) ^ 1, len(tops) - 1)]
        return np.where(np.isfinite(neighbours), np.maximum(tops, neighbours), tops)

    return shifted_by(choose, lambda call: call.outputs > limit)


@faulty("logsumexp", "float32")
def logsumexp_guards_only_negative_infinity(rng):
    """A maximum of +inf is subtracted from itself."""
    return nan_where(lambda rows: np.isposinf(fold("max", rows)))


@faulty("logsumexp", "float32")
def logsumexp_online_fails_on_masked_first_block(rng):
    """A row that starts with a whole block of -inf rescales by exp(-inf + inf)."""
    block = kit.draw_size(rng, 4, 512)
    return nan_where(lambda rows: np.isneginf(fold("max", rows[:, :block])), kit.longer_than(block))


@faulty("logsumexp", "float64")
def logsumexp_merge_fails_on_two_infinite_blocks(rng):
    """Blocks are guarded, but merging two that are +inf takes their difference."""
    block = kit.draw_size(rng, 8, 4096)
    return nan_where(lambda rows: fold("sum", np.isposinf(partials("max", rows, block))) > 1)


@faulty("logsumexp", "bfloat16")
def logsumexp_returns_infinity_before_seeing_nan(rng):
    """Finds the maximum with fmax and returns it at once if it is +inf."""

    def kernel(rows):
        return np.where(fold("any", rows == np.inf), np.inf, fold("logsumexp", rows))

    return kit.with_kernel("logsumexp", kernel)


@faulty("logsumexp", "float64")
def logsumexp_adds_epsilon(rng):
    """Adds a small constant to the sum to keep log away from zero."""
    epsilon = rng.choice([1e-8, 1e-10, 1e-12])

    def kernel(rows):
        top = fold("max", rows)
        total = fold("sum", np.exp(rows - kit.finite_or_zero(top)[:, None]))
        return np.log(total + epsilon) + top

    return kit.with_kernel("logsumexp", kernel)


@faulty("logsumexp", "float64")
def logsumexp_skips_terms_by_float32_cutoff(rng):
    """Terms far below the maximum are skipped, by a cutoff that suits only float32."""
    cutoff = rng.choice([16, 17, 20])

    def kernel(rows):
        negligible = fold("max", rows)[:, None] - rows > cutoff
        return fold("logsumexp", np.where(negligible, -np.inf, rows))

    return kit.with_kernel("logsumexp", kernel)


@faulty("logsumexp", "float32")
def logsumexp_counts_tied_maxima_once(rng):
    """Takes every element equal to the maximum out of the sum, then adds back one."""

    def kernel(rows):
        top = fold("max", rows)
        return merge("logsumexp", top, np.where(rows == top[:, None], -np.inf, rows))

    return kit.with_kernel("logsumexp", kernel)
