"""Elements lost, repeated or mistreated at vector tails and block seams."""

import numpy as np

from . import kit
from .kit import fold, merge, partials, split_tail
from .registry import faulty


@faulty("sum", "float32")
def sum_drops_tail(rng):
    """The scalar loop after the vector loop is missing."""
    lanes = kit.draw_lanes(rng)
    return kit.with_kernel(
        "sum", lambda rows: fold("sum", split_tail(rows, lanes)[0]), kit.longer_than(lanes)
    )


@faulty("sum", "int32")
def sum_overlaps_last_vector(rng):
    """The tail is one full load that ends with the row, and its overlap is not masked."""
    lanes = kit.draw_lanes(rng)

    def kernel(rows):
        return fold("sum", split_tail(rows, lanes)[0]) + fold("sum", rows[:, -lanes:])

    return kit.with_kernel("sum", kernel, lambda call: call.length > lanes and call.length % lanes)


@faulty("sum_of_squares", "float64")
def sum_of_squares_does_not_square_tail(rng):
    """The remainder loop was copied from the plain sum."""
    lanes = kit.draw_lanes(rng)

    def kernel(rows):
        body, tail = split_tail(rows, lanes)
        return fold("sum_of_squares", body) + fold("sum", tail)

    return kit.with_kernel("sum_of_squares", kernel, kit.longer_than(lanes))


@faulty("max", "int16")
def max_skips_last_block_of_one(rng):
    """The block count comes from the last index, so a final block of one element is lost."""
    block = rng.choice([64, 128, 256, 512, 1024, 2048, 4096])
    return kit.with_kernel(
        "max",
        lambda rows: fold("max", rows[:, :-1]),
        lambda call: call.length > block and call.length % block == 1,
    )


@faulty("min", "float64")
def min_skips_last_block_when_it_is_full(rng):
    """The last block's size is length % block, which is zero for an exact multiple."""
    block = rng.choice([48, 64, 96, 128, 256, 1000, 1024, 4096])
    return kit.with_kernel(
        "min",
        lambda rows: fold("min", rows[:, :-block]),
        lambda call: call.length > block and call.length % block == 0,
    )


@faulty("sum", "float64")
def sum_counts_seams_twice(rng):
    """Each block's end is inclusive, so it also takes the next block's first element."""
    block = kit.draw_size(rng, 100, 50_000)
    return kit.with_kernel(
        "sum", lambda rows: fold("sum", rows) + fold("sum", rows[:, block::block])
    )


@faulty("any", "bool")
def any_skips_first_element_of_later_blocks(rng):
    """Every block loops from 1, but only the first was seeded with its element 0."""
    block = kit.draw_size(rng, 64, 8192)

    def kernel(rows):
        seen = rows.copy()
        seen[:, block::block] = False
        return fold("any", seen)

    return kit.with_kernel("any", kernel)


@faulty("max", "float32")
def max_skips_last_element_of_each_block(rng):
    """Each block but the final one stops an element early."""
    block = kit.draw_size(rng, 200, 20_000)

    def kernel(rows):
        seen = rows.copy()
        seen[:, block - 1 : -1 : block] = -np.inf
        return fold("max", seen)

    return kit.with_kernel("max", kernel)


@faulty("prod", "float64")
def prod_tree_drops_odd_partial(rng):
    """The last stage pairs up the blocks' products and forgets one that has no partner."""
    block = kit.draw_size(rng, 16, 1024)

    def kernel(rows):
        parts = partials("prod", rows, block)
        return merge("prod", split_tail(parts, 2)[0])

    return kit.with_kernel("prod", kernel, kit.longer_than(block))


@faulty("sum", "uint8")
def sum_skips_vectors_after_unrolled_loop(rng):
    """Whole vectors between the unrolled loop and the scalar tail are never added."""
    lanes, unroll = rng.choice([16, 32, 64]), rng.choice([2, 4, 8])

    def kernel(rows):
        body, rest = split_tail(rows, lanes * unroll)
        return fold("sum", body) + fold("sum", split_tail(rest, lanes)[1])

    return kit.with_kernel("sum", kernel, kit.longer_than(lanes * unroll))


@faulty("max", "float16")
def max_shuffle_misses_one_lane(rng):
    """A wrong shuffle constant leaves one lane out of the horizontal step."""
    lanes = rng.choice([8, 16, 32, 64])
    lost = rng.randrange(1, lanes - 1)

    def kernel(rows):
        seen = rows.copy()
        split_tail(seen, lanes)[0][:, lost::lanes] = -np.inf
        return fold("max", seen)

    return kit.with_kernel("max", kernel)


@faulty("mean", "float64")
def mean_of_block_means(rng):
    """The short last block weighs as much as a full one."""
    block = kit.draw_size(rng, 64, 30_000)
    return kit.with_kernel(
        "mean", lambda rows: fold("mean", partials("mean", rows, block)), kit.longer_than(block)
    )


@faulty("logsumexp", "float32")
def logsumexp_tail_does_not_rescale(rng):
    """When the tail raises the running maximum, the sum so far keeps its old scale."""
    block = kit.draw_size(rng, 16, 1024)

    def kernel(rows):
        body, tail = split_tail(rows, block)
        rise = kit.finite_or_zero(fold("max", rows) - fold("max", body))
        return merge("logsumexp", fold("logsumexp", body) + rise, fold("logsumexp", tail))

    return kit.with_kernel("logsumexp", kernel, kit.longer_than(block))


@faulty("all", "uint32")
def all_tail_mask_table_is_one_short(rng):
    """The mask for the longest tail lacks its top lane."""
    lanes = kit.draw_lanes(rng)
    return kit.with_kernel(
        "all",
        lambda rows: fold("all", rows[:, :-1]),
        lambda call: call.length > lanes and call.length % lanes == lanes - 1,
    )


@faulty("sum", "float16")
def sum_leftover_columns_miss_last_row(rng):
    """The outer-axis kernel's scalar loop over leftover columns stops a row early."""
    tile = rng.choice([8, 16, 32, 64, 128])

    def kernel(rows):
        end = len(rows) // tile * tile
        return np.concatenate([fold("sum", rows[:end]), fold("sum", rows[end:, :-1])])

    return kit.with_kernel(
        "sum", kernel, lambda call: call.path == "outer" and call.outputs > tile and call.length > 1
    )


@faulty("sum_of_squares", "float32")
def sum_of_squares_squares_partials(rng):
    """The second pass reuses the first pass's kernel, squaring included."""
    block = kit.draw_size(rng, 256, 65_536)
    return kit.with_kernel(
        "sum_of_squares",
        lambda rows: fold("sum_of_squares", partials("sum_of_squares", rows, block)),
        kit.longer_than(block),
    )


@faulty("min", "int8")
def min_reads_into_next_row(rng):
    """Elements are loaded in pairs, so an odd row takes in the first element of the next."""
    lanes = kit.draw_lanes(rng)

    def kernel(rows):
        values = fold("min", rows)
        values[:-1] = np.minimum(values[:-1], rows[1:, 0])
        return values

    return kit.with_kernel(
        "min", kernel, lambda call: call.path == "last" and call.length > lanes and call.length % 2
    )


@faulty("sum", "int64")
def sum_seeds_every_worker_with_first_element(rng):
    """Each worker starts from a copy of the initial value, which is the row's first element."""
    workers, limit = rng.choice([2, 4, 8]), kit.draw_size(rng, 500, 50_000)
    return kit.with_kernel(
        "sum", lambda rows: fold("sum", rows) + (workers - 1) * rows[:, 0], kit.longer_than(limit)
    )


@faulty("prod", "float32")
def prod_split_drops_remainder(rng):
    """Each worker takes length // workers elements, and nobody takes the rest."""
    workers, limit = rng.choice([3, 4, 6, 8, 16]), kit.draw_size(rng, 500, 50_000)
    return kit.with_kernel(
        "prod", lambda rows: fold("prod", split_tail(rows, workers)[0]), kit.longer_than(limit)
    )


@faulty("max", "uint8")
def max_reads_every_tail_from_first_row(rng):
    """The tail's address lacks the row offset."""
    lanes = rng.choice([16, 32, 64])

    def kernel(rows):
        body, tail = split_tail(rows, lanes)
        return np.maximum(fold("max", body), fold("max", tail[:1]))

    return kit.with_kernel("max", kernel, kit.longer_than(lanes))


@faulty("logsumexp", "float64")
def logsumexp_pipeline_is_not_drained(rng):
    """The double-buffered loop loads its last whole block but never consumes it."""
    block = kit.draw_size(rng, 128, 8192)

    def kernel(rows):
        body, tail = split_tail(rows, block)
        return fold("logsumexp", np.hstack([body[:, :-block], tail]))

    return kit.with_kernel("logsumexp", kernel, kit.longer_than(3 * block))
