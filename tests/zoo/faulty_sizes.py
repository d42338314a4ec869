"""Faults in kernels that are picked only for some sizes, or some sizes on one axis path."""

import numpy as np

from . import kit
from .kit import fold, merge, partials
from .registry import faulty


def without_last_element(op, when):
    return kit.with_kernel(op, lambda rows: fold(op, rows[:, :-1]), when)


@faulty("sum", "bfloat16")
def sum_stops_at_grid_limit(rng):
    """The grid is capped and there is no grid-stride loop, so the end of a long row is lost."""
    limit = kit.draw_size(rng, 16_384, 100_000)
    return kit.with_kernel("sum", lambda rows: fold("sum", rows[:, :limit]))


@faulty("max", "float32")
def max_leaves_outputs_past_grid_limit_unwritten(rng):
    """One block is launched for each output, up to the grid's limit."""
    limit = rng.choice([16_384, 32_767, 65_535])

    def kernel(rows):
        values = fold("max", rows)
        values[limit:] = 0
        return values

    return kit.with_kernel("max", kernel)


@faulty("sum", "int8")
def sum_holds_length_in_16_bits(rng):
    """The row length is passed to the kernel as a uint16."""
    return kit.with_kernel("sum", lambda rows: fold("sum", rows[:, : rows.shape[1] % 65_536]))


@faulty("any", "uint8")
def any_holds_row_number_in_16_bits(rng):
    """Outputs past 65,535 read the rows at the start again."""
    return kit.with_kernel("any", lambda rows: fold("any", rows)[np.arange(len(rows)) % 65_536])


@faulty("mean", "float16")
def mean_of_split_rows_divides_by_share(rng):
    """Each worker divides by its own count, and the results are added."""
    workers, limit = rng.choice([2, 4, 8]), kit.draw_size(rng, 4096, 100_000)

    def kernel(rows):
        return fold("sum", partials("mean", rows, -(-rows.shape[1] // workers)))

    return kit.with_kernel("mean", kernel, kit.longer_than(limit))


@faulty("min", "float32")
def min_of_mid_sized_rows_drops_last_element(rng):
    """The kernel between the one-warp and the multi-block ones stops an element early."""
    low = kit.draw_size(rng, 300, 40_000)
    return without_last_element("min", lambda call: low < call.length <= 2 * low)


@faulty("sum", "uint16")
def sum_in_narrow_window_drops_first_element(rng):
    """One entry of a tuning table, half an octave wide, picks a kernel that loops from 1."""
    low = kit.draw_size(rng, 100, 20_000)
    return kit.with_kernel(
        "sum", lambda rows: fold("sum", rows[:, 1:]), lambda call: low < call.length <= 1.5 * low
    )


@faulty("sum", "float32")
def sum_of_many_long_rows_drops_last_element(rng):
    """The two-dimensional tiling, used when both sides are large, stops an element early."""
    outputs = kit.draw_size(rng, 32, 1024)
    length = kit.draw_size(rng, 100_000, 400_000) // outputs
    return without_last_element("sum", lambda call: call.outputs > outputs and call.length > length)


@faulty("max", "int32")
def max_of_many_long_rows_repeats_a_row_at_the_edge(rng):
    """In the large tiled kernel the last output of a partial tile comes from the row before."""
    outputs, length = kit.draw_size(rng, 64, 512), kit.draw_size(rng, 128, 1024)

    def kernel(rows):
        values = fold("max", rows)
        values[-1] = values[-2]
        return values

    return kit.with_kernel(
        "max",
        kernel,
        lambda call: call.outputs > outputs and call.length > length and call.outputs % 8,
    )


@faulty("any", "float32")
def any_of_tall_columns_drops_last_row(rng):
    """The split outer-axis kernel stops a row early."""
    limit = kit.draw_size(rng, 1000, 60_000)
    return without_last_element("any", lambda call: call.path == "outer" and call.length > limit)


@faulty("prod", "int64")
def prod_of_long_rows_adds_partials(rng):
    """Blocks publish their products with an atomic add."""
    block = kit.draw_size(rng, 1024, 100_000)
    return kit.with_kernel("prod", lambda rows: fold("sum", partials("prod", rows, block)))


@faulty("max", "float64")
def max_on_large_middle_axis_transposes_outputs(rng):
    """The large middle-axis kernel stores (inner, outer) in place of (outer, inner)."""
    limit = kit.draw_size(rng, 10_000, 500_000)

    def values(call):
        outer = np.prod(call.x.shape[: call.axes[0]])
        return fold("max", call.rows).reshape(outer, -1).T

    return kit.with_values(
        "max", values, lambda call: call.path == "middle" and call.x.size > limit
    )


@faulty("sum", "int16")
def sum_of_large_fused_axes_drops_last_line(rng):
    """The fused extent is worked out from the last index of its first axis."""
    limit = kit.draw_size(rng, 2000, 60_000)

    def values(call):
        line = call.length // call.x.shape[call.axes[0]]
        return fold("sum", call.rows[:, :-line])

    return kit.with_values("sum", values, lambda call: call.path == "fused" and call.length > limit)


@faulty("all", "int8")
def all_of_large_array_merges_with_or(rng):
    """The parallel full reduction shares its merge step with any."""
    block = kit.draw_size(rng, 8192, 100_000)
    return kit.with_kernel(
        "all", lambda rows: fold("any", partials("all", rows, block)), kit.on_path("full")
    )


@faulty("logsumexp", "float16")
def logsumexp_of_long_rows_merges_with_max(rng):
    """The second pass keeps the largest partial result in place of combining them."""
    block = kit.draw_size(rng, 1024, 32_768)
    return kit.with_kernel(
        "logsumexp", lambda rows: fold("max", partials("logsumexp", rows, block))
    )


@faulty("sum_of_squares", "bfloat16")
def sum_of_squares_of_many_short_rows_seeds_unsquared(rng):
    """The thread-per-row kernel starts from the first element, not from its square."""
    outputs, length = kit.draw_size(rng, 1000, 60_000), rng.choice([8, 16, 32])
    return kit.with_kernel(
        "sum_of_squares",
        lambda rows: rows[:, 0].astype(np.float32) + fold("sum_of_squares", rows[:, 1:]),
        lambda call: call.outputs > outputs and call.length <= length,
    )


@faulty("prod", "uint8")
def prod_with_mid_sized_output_skips_last_one(rng):
    """The kernel for a middling number of outputs leaves the last at its starting value."""
    low = kit.draw_size(rng, 100, 20_000)

    def kernel(rows):
        values = fold("prod", rows)
        values[-1] = 1
        return values

    return kit.with_kernel("prod", kernel, lambda call: low < call.outputs <= 3 * low)


@faulty("min", "uint32")
def min_second_pass_reads_one_warp_of_partials(rng):
    """The final pass assumes that there are at most 32 blocks."""
    block = rng.choice([128, 256, 512, 1024, 2048])
    return kit.with_kernel("min", lambda rows: merge("min", partials("min", rows, block)[:, :32]))


@faulty("mean", "float32")
def mean_of_large_scattered_axes_counts_last_axis(rng):
    """The two-stage kernel for separated axes divides by only one stage's count."""
    limit = kit.draw_size(rng, 5000, 300_000)
    return kit.with_values(
        "mean",
        lambda call: fold("sum", call.rows) / call.x.shape[call.axes[-1]],
        lambda call: call.path == "scattered" and call.x.size > limit,
    )


@faulty("sum_of_squares", "int32")
def sum_of_squares_of_power_of_two_rows_skips_last_stage(rng):
    """The unrolled tree for long power-of-two rows lacks its final step."""
    limit = rng.choice([512, 1024, 2048, 4096, 8192])
    return kit.with_kernel(
        "sum_of_squares",
        lambda rows: fold("sum_of_squares", rows[:, ::2]),
        lambda call: call.length >= limit and call.length.bit_count() == 1,
    )


@faulty("mean", "float64")
def mean_of_cache_sized_arrays_drops_last_element(rng):
    """The last-axis kernel for arrays between two cache sizes stops an element early."""
    low = rng.choice([256, 512, 1024, 2048]) * 1024
    return kit.with_kernel(
        "mean",
        lambda rows: fold("sum", rows[:, :-1]) / rows.shape[1],
        lambda call: call.path == "last" and low < call.x.nbytes <= 3 * low,
    )


@faulty("min", "float16")
def min_of_many_triples_reads_four(rng):
    """The kernel for many rows of three loads four elements and keeps the fourth."""
    limit = kit.draw_size(rng, 256, 30_000)

    def kernel(rows):
        values = fold("min", rows)
        values[:-1] = np.minimum(values[:-1], rows[1:, 0])
        return values

    return kit.with_kernel("min", kernel, lambda call: call.length == 3 and call.outputs > limit)


@faulty("sum", "uint32")
def sum_of_few_long_rows_shares_scratch(rng):
    """With fewer rows than workers each row is split, but the scratch is cleared only once."""
    workers, limit = rng.choice([8, 16, 32]), kit.draw_size(rng, 4096, 65_536)
    return kit.with_kernel(
        "sum",
        lambda rows: np.cumsum(fold("sum", rows)),
        lambda call: call.outputs < workers and call.length > limit,
    )


@faulty("all", "float16")
def all_on_wide_middle_axis_reads_first_slab(rng):
    """With a wide inner extent, the middle-axis kernel never advances the outer index."""
    limit = kit.draw_size(rng, 128, 8192)

    def inner(call):
        return np.prod(call.x.shape[call.axes[0] + 1 :])

    def values(call):
        return np.tile(fold("all", call.rows[: inner(call)]), call.outputs // inner(call))

    return kit.with_values(
        "all", values, lambda call: call.path == "middle" and inner(call) > limit
    )
