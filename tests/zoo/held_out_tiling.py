"""Held-out faults in how work is divided: tails, tiles, splits, passes and size gates."""

import numpy as np

from . import kit
from .kit import draw_lanes, draw_size, fold, merge, partials, split_tail, with_kernel, with_values
from .registry import faulty

# One condition.


@faulty("sum", "float32")
def unrolled_loop_lacks_single_vector_cleanup(rng):
    """Whole vectors between the four-way unrolled loop and the scalar tail are never added."""
    lanes = draw_lanes(rng)

    def kernel(rows):
        body, rest = split_tail(rows, 4 * lanes)
        return merge("sum", fold("sum", body), fold("sum", split_tail(rest, lanes)[1]))

    return with_kernel("sum", kernel, kit.longer_than(4 * lanes))


@faulty("sum_of_squares", "float64")
def backed_up_last_vector_is_unmasked(rng):
    """The last load is moved back to end with the row, and the overlap is counted again."""
    lanes = draw_lanes(rng)
    return with_kernel(
        "sum_of_squares",
        lambda rows: fold(
            "sum_of_squares", np.hstack([split_tail(rows, lanes)[0], rows[:, -lanes:]])
        ),
        lambda c: c.length > 2 * lanes and c.length % lanes,
    )


@faulty("max", "int8")
def full_tail_mask_shifts_to_nothing(rng):
    """The mask `(1 << n % width) - 1` is empty when the last vector is full."""
    width = rng.choice([32, 64])
    return with_kernel(
        "max", lambda rows: fold("max", rows[:, :-width]), lambda c: c.length % width == 0
    )


@faulty("min", "float32")
def warp_results_halved_from_odd_count(rng):
    """The tree over warp results assumes that their number is a power of two."""
    warp = rng.choice([32, 64])

    def kernel(rows):
        parts = partials("min", rows, warp)
        return fold("min", parts[:, : 1 << (parts.shape[1].bit_length() - 1)])

    return with_kernel("min", kernel, lambda c: warp < c.length <= 1024)


@faulty("sum", "int32")
def finishing_block_takes_one_partial_a_thread(rng):
    """The second pass has no loop, so partials beyond its thread count are lost."""
    block, threads = rng.choice([256, 512, 1024]), rng.choice([128, 256, 512])
    return with_kernel("sum", lambda rows: fold("sum", partials("sum", rows, block)[:, :threads]))


@faulty("mean", "float64")
def chunk_means_weigh_the_same(rng):
    """The mean of chunk means gives a short last chunk the weight of a full one."""
    chunk = draw_size(rng, 1000, 40000)
    return with_kernel("mean", lambda rows: fold("mean", partials("mean", rows, chunk)))


@faulty("any", "bool")
def worker_shares_round_down(rng):
    """Above the grain size each worker takes `n // workers`, and nobody takes the remainder."""
    grain, workers = draw_size(rng, 8192, 65536), rng.choice([4, 6, 8, 12])
    return with_kernel(
        "any",
        lambda rows: fold("any", rows[:, : rows.shape[1] // workers * workers]),
        kit.longer_than(grain),
    )


@faulty("prod", "float64")
def slice_ends_are_inclusive(rng):
    """Each slice runs to its end inclusive, so the element at a seam is multiplied in twice."""
    size = draw_size(rng, 128, 4096)
    return with_kernel("prod", lambda rows: fold("prod", rows) * fold("prod", rows[:, size::size]))


@faulty("max", "float16")
def row_grid_clamped_at_launch_limit(rng):
    """The grid is clamped to 65535 rows with no loop over the rest, which stay zero."""
    return with_kernel(
        "max", lambda rows: np.where(np.arange(len(rows)) < 65535, fold("max", rows), 0)
    )


@faulty("logsumexp", "float32")
def streaming_total_not_rescaled(rng):
    """The running total is not rescaled when a later tile raises the running maximum."""
    tile = draw_size(rng, 128, 2048)

    def kernel(rows):
        shift = kit.finite_or_zero(np.maximum.accumulate(partials("max", rows, tile), axis=1))
        each = np.repeat(shift, tile, axis=1)[:, : rows.shape[1]]
        return np.log(fold("sum", np.exp(rows - each))) + shift[:, -1]

    return with_kernel("logsumexp", kernel, kit.longer_than(tile))


@faulty("all", "uint8")
def each_page_overwrites_the_verdict(rng):
    """The verdict is assigned for each page and not combined, so the last page decides."""
    page = draw_size(rng, 1024, 16384)
    return with_kernel("all", lambda rows: partials("all", rows, page)[:, -1])


@faulty("sum", "float64")
def cascade_top_level_never_drained(rng):
    """The cascade's final drain stops one level short and loses all that reached the top."""
    span = rng.choice([16, 32, 64]) ** 3
    return with_kernel("sum", lambda rows: fold("sum", split_tail(rows, span)[1]))


@faulty("min", "uint16")
def horizontal_step_omits_upper_half(rng):
    """The horizontal minimum reads only the lower half of the wide register."""
    lanes = rng.choice([16, 32])

    def kernel(rows):
        at = np.arange(rows.shape[1])
        return fold("min", rows[:, (at % lanes < lanes // 2) | (at >= len(at) // lanes * lanes)])

    return with_kernel("min", kernel)


@faulty("sum_of_squares", "float32")
def combine_pass_reapplies_the_square(rng):
    """The second pass reuses the first pass's kernel and squares the partial sums."""
    block = draw_size(rng, 2048, 65536)
    return with_kernel(
        "sum_of_squares",
        lambda rows: fold("sum_of_squares", partials("sum_of_squares", rows, block)),
        kit.longer_than(block),
    )


@faulty("mean", "bfloat16")
def persistent_kernel_gate_one_too_wide(rng):
    """The single-tile kernel is chosen by the last index, so it gets a row one too long."""
    tile = rng.choice([256, 512, 1024, 2048])
    return with_kernel(
        "mean",
        lambda rows: fold("sum", rows[:, :tile]) / (tile + 1),
        lambda c: c.length == tile + 1,
    )


# Two conditions.


@faulty("sum", "float16")
def column_strip_remainder_misses_last_row(rng):
    """In a column reduction the columns after the last whole strip stop one row early."""
    strip = rng.choice([8, 16, 32])

    def kernel(rows):
        whole = len(rows) // strip * strip
        return np.concatenate([fold("sum", rows[:whole]), fold("sum", rows[whole:, :-1])])

    return with_kernel("sum", kernel, lambda c: c.path == "outer" and c.outputs > strip)


@faulty("max", "float32")
def split_workspace_read_transposed(rng):
    """With several long rows, partials are stored split-major and read back row-major."""
    split = draw_size(rng, 2048, 16384)
    return with_kernel(
        "max", lambda rows: fold("max", partials("max", rows, split).T.reshape(len(rows), -1))
    )


@faulty("sum", "int16")
def peeled_head_is_also_in_the_body(rng):
    """On a long misaligned buffer the aligned body does not skip the head that was peeled."""
    gate, align = draw_size(rng, 64, 512), rng.choice([16, 32, 64])

    def values(c):
        head = -kit.address(c.x) % align // c.x.itemsize
        return fold("sum", c.rows) + fold("sum", c.rows[:, :head])

    return with_values(
        "sum",
        values,
        lambda c: c.length > gate and c.x.flags.c_contiguous and kit.address(c.x) % 16,
    )


@faulty("mean", "float32")
def tall_columns_divide_by_padded_height(rng):
    """The split column kernel divides by the height rounded up to whole splits."""
    gate, split = draw_size(rng, 512, 2048), rng.choice([128, 256])
    return with_values(
        "mean",
        lambda c: fold("sum", c.rows) / (-(-c.length // split) * split),
        lambda c: c.path == "outer" and c.length > gate,
    )


@faulty("min", "int32")
def short_rows_share_a_warp_unsegmented(rng):
    """When many short rows share a warp, the padding lane reads the next row's first element."""
    many = draw_size(rng, 64, 1024)

    def kernel(rows):
        out = fold("min", rows)
        out[:-1] = np.minimum(out[:-1], rows[1:, 0])
        return out

    return with_kernel(
        "min", kernel, lambda c: c.outputs > many and c.length < 16 and c.length & (c.length - 1)
    )


@faulty("prod", "int64")
def idle_workers_leave_zero_partials(rng):
    """A wide column product with fewer rows than workers multiplies in their zeroed slots."""
    wide, workers = draw_size(rng, 2048, 32768), rng.choice([4, 8, 16])
    return with_values(
        "prod",
        lambda c: np.zeros(c.outputs),
        lambda c: c.path == "outer" and c.outputs > wide and c.length < workers,
    )


@faulty("any", "int32")
def early_exit_flag_shared_by_row_group(rng):
    """Long rows in one group share an exit flag, so one row's hit ends its neighbours' search."""
    tile, group = draw_size(rng, 256, 4096), rng.choice([2, 4, 8])

    def kernel(rows):
        first = fold("any", rows[:, :tile])
        stop = np.repeat(partials("any", first[None], group)[0], group)[: len(rows)]
        return np.where(stop, first, fold("any", rows))

    return with_kernel("any", kernel, kit.longer_than(tile))


@faulty("logsumexp", "float64")
def one_element_split_has_no_work(rng):
    """In a long split row, a last split of exactly one element is taken to be empty."""
    split = rng.choice([256, 512, 1024])
    return with_kernel(
        "logsumexp",
        lambda rows: fold("logsumexp", rows[:, :-1]),
        lambda c: c.length > 4 * split and c.length % split == 1,
    )


@faulty("sum_of_squares", "bfloat16")
def middle_kernel_reuses_first_inner_tile(rng):
    """The middle-axis kernel omits the tile offset, so wide inner extents repeat the first tile."""
    tile = rng.choice([64, 128, 256])

    def values(c):
        inner = int(np.prod(c.x.shape[c.axes[0] + 1 :]))
        return fold("sum_of_squares", c.rows).reshape(-1, inner)[:, np.arange(inner) % tile]

    return with_values("sum_of_squares", values, kit.on_path("middle"))


@faulty("all", "bool")
def paired_rows_leave_odd_row_true(rng):
    """Long rows are taken in pairs, and an odd last row keeps its initial value."""
    gate = draw_size(rng, 64, 1024)
    return with_kernel(
        "all",
        lambda rows: np.append(fold("all", rows[:-1]), True),
        lambda c: c.length > gate and c.outputs > 1 and c.outputs % 2,
    )


# Three conditions.


@faulty("sum", "bfloat16")
def corner_tile_of_column_kernel_skipped(rng):
    """A large column reduction handles ragged edges but not the corner where the two meet."""
    high, wide = rng.choice([64, 128, 256]), rng.choice([16, 32, 64])

    def kernel(rows):
        rows = rows.copy()
        rows[len(rows) // wide * wide :, rows.shape[1] // high * high :] = 0
        return fold("sum", rows)

    return with_kernel(
        "sum", kernel, lambda c: c.path == "outer" and c.length > high and c.outputs > wide
    )


@faulty("max", "int64")
def few_long_rows_split_without_remainder(rng):
    """A few long rows are each split between blocks, and an uneven split loses its end."""
    gate, few = draw_size(rng, 4096, 32768), rng.choice([8, 16])
    return with_kernel(
        "max",
        lambda rows: fold("max", split_tail(rows, 8)[0]),
        lambda c: c.path == "last" and 1 < c.outputs <= few and c.length > gate,
    )


@faulty("mean", "float16")
def half_pairs_straddle_odd_rows(rng):
    """Paired loads round the address down, so every other long odd row starts one early."""
    gate = draw_size(rng, 32, 256)

    def kernel(rows):
        seen = rows.copy()
        seen[1::2, -1] = rows[:-1:2, -1]
        return fold("mean", seen)

    return with_kernel(
        "mean",
        kernel,
        lambda c: c.path == "last" and c.x.flags.c_contiguous and c.length > gate and c.length % 2,
    )


@faulty("min", "float64")
def batched_split_counter_not_per_batch(rng):
    """A batched, split middle axis shares one arrival counter: later batches see one split."""
    split = draw_size(rng, 256, 2048)

    def values(c):
        inner = int(np.prod(c.x.shape[c.axes[0] + 1 :]))
        return np.concatenate([fold("min", c.rows[:inner]), fold("min", c.rows[inner:, :split])])

    return with_values("min", values, lambda c: c.path == "middle" and c.length > split)


@faulty("sum", "uint32")
def gather_buffer_keeps_previous_fill(rng):
    """A long strided row is staged in a buffer whose last, short fill is summed whole."""
    size = rng.choice([1024, 4096, 8192])

    def kernel(rows):
        body, tail = split_tail(rows, size)
        return fold("sum", rows) + fold("sum", body[:, -size:][:, tail.shape[1] :])

    return with_kernel(
        "sum", kernel, lambda c: not c.x.flags.forc and c.length > size and c.length % size
    )
