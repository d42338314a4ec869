"""Faults that changes to a tensor library's graph compiler might introduce."""

import math

import numpy as np

from . import kit
from .kit import (
    Call,
    draw_lanes,
    draw_size,
    fold,
    longer_than,
    merge,
    on_path,
    partials,
    right,
    split_tail,
    with_kernel,
    with_load,
    with_result,
    with_values,
)
from .registry import faulty


def _extents(call):
    return [call.x.shape[axis] for axis in call.axes]


def _expanded(call):
    """The reduced axes that repeat one element."""
    return [axis for axis in call.axes if call.x.strides[axis] == 0 and call.x.shape[axis] > 1]


def _first_along(x, axes):
    return x[tuple(slice(1 if axis in axes else None) for axis in range(x.ndim))]


def _rows_of(x, call):
    """`x` as a matrix for the axes of `call`."""
    return Call(call.op, x, call.axes).rows


def _remembering(key, fact):
    """A function that gives `fact(call)` for the first recent call with the same `key(call)`."""
    cache = {}

    def recall(call):
        if len(cache) > 256:
            cache.clear()
        return cache.setdefault(key(call), fact(call))

    return recall


# One condition.


@faulty("sum_of_squares", "int32")
def unit_reduction_elided_with_its_prologue(rng):
    """A reduction over one element is replaced by a reshape, and the fused square goes with it."""
    return with_kernel("sum_of_squares", lambda rows: rows[:, 0], lambda c: c.length == 1)


@faulty("logsumexp", "float32")
def broadcast_hoisted_without_log_of_extent(rng):
    """A broadcast is moved past the reduction without adding the logarithm of its extent."""
    return with_values(
        "logsumexp",
        lambda c: fold("logsumexp", _rows_of(_first_along(c.x, _expanded(c)), c)),
        _expanded,
    )


@faulty("min", "int16")
def minimum_canonicalised_to_negated_maximum(rng):
    """The minimum is rewritten as a negated maximum, which loses the lowest integer."""
    return with_kernel("min", lambda rows: -fold("max", -rows))


@faulty("all", "float32")
def all_lowered_to_nonzero_minimum(rng):
    """The op is lowered to a test of the minimum, so a negative value hides a zero."""
    return with_kernel("all", lambda rows: fold("min", rows) != 0)


@faulty("any", "int32")
def comparison_sunk_below_integer_sum(rng):
    """The test against zero is moved after an integer sum, in which values can cancel."""
    return with_kernel("any", lambda rows: fold("sum", rows) != 0)


@faulty("mean", "float64")
def symbolic_count_adds_its_extents(rng):
    """The symbolic element count of several reduced axes is their sum instead of their product."""
    return with_values("mean", lambda c: fold("sum", c.rows) / sum(_extents(c)))


@faulty("prod", "uint8")
def range_analysis_bounds_product_like_sum(rng):
    """Range analysis bounds a product as it would a sum and picks a 32-bit accumulator."""
    return with_kernel("prod", lambda rows: fold("prod", rows) & 0xFFFFFFFF)


@faulty("max", "float64")
def infinite_literal_printed_as_float_limit(rng):
    """The code printer spells the initial value as the lowest float32, even for doubles."""
    lowest = float(np.finfo(np.float32).min)
    return with_kernel("max", lambda rows: np.maximum(fold("max", rows), lowest))


@faulty("min", "int64")
def initial_value_serialised_through_double(rng):
    """The initial value passes through a double and is clamped below the largest integers."""
    return with_kernel("min", lambda rows: np.minimum(fold("min", rows), 2**63 - 1024))


@faulty("sum", "float64")
def loop_peeling_repeats_the_first_iteration(rng):
    """Long loops have their first iteration peeled, and their lower bound stays at zero."""
    trips = draw_size(rng, 64, 50000)
    return with_kernel("sum", lambda rows: fold("sum", rows) + rows[:, 0], longer_than(trips))


@faulty("sum_of_squares", "bfloat16")
def split_pass_clones_prologue_into_combiner(rng):
    """The pass that splits a long reduction copies the fused square into the second stage."""
    split = draw_size(rng, 256, 32768)
    return with_kernel(
        "sum_of_squares",
        lambda rows: fold("sum_of_squares", partials("sum_of_squares", rows, split)),
        longer_than(split),
    )


@faulty("prod", "float32")
def zero_sized_operand_folded_to_zeros(rng):
    """Every node with an empty operand is folded to zeros, although an empty product is one."""
    return with_result("prod", lambda c: c.finish(np.zeros(c.outputs)), lambda c: c.length == 0)


@faulty("sum", "int8")
def convert_commuted_past_unrolled_adds(rng):
    """A short sum is unrolled into adds, and the widening conversion is moved after them."""
    unroll = draw_size(rng, 4, 16)
    return with_kernel("sum", lambda rows: kit.tree(np.add, rows), lambda c: c.length <= unroll)


@faulty("max", "uint64")
def signless_lowering_defaults_to_signed_maximum(rng):
    """The lowering to signless integers has no entry for uint64 and emits a signed maximum."""
    return with_load("max", lambda x: x.view(np.int64))


@faulty("any", "bool")
def one_bit_addition_stands_in_for_or(rng):
    """The partial results of a split reduction are added as one-bit integers, which is parity."""
    split = draw_size(rng, 32, 8192)
    return with_kernel("any", lambda rows: fold("sum", partials("any", rows, split)) % 2)


@faulty("sum", "uint32")
def folded_transpose_leaves_outputs_permuted(rng):
    """A transpose is folded into the reduction, and its output order is never restored."""

    def values(call):
        order = np.argsort([-abs(call.x.strides[axis]) for axis in call.kept], kind="stable")
        return fold("sum", call.rows).reshape(call.kept_shape).transpose(order).ravel()

    return with_values("sum", values, lambda c: len(c.kept) > 1)


@faulty("logsumexp", "float64")
def finite_guard_on_shift_simplified_away(rng):
    """The select that guards an infinite shift is simplified away, so infinities give NaN."""
    return with_kernel("logsumexp", lambda rows: kit.shifted_logsumexp(rows, fold("max", rows)))


@faulty("mean", "float16")
def reciprocal_constant_emitted_in_half(rng):
    """The reciprocal of the count is a half literal that the device flushes once subnormal."""

    def kernel(rows):
        return fold("sum", rows) * kit.flush_subnormals(np.float16([1 / rows.shape[1]]))

    return with_kernel("mean", kernel, longer_than(1 << 14))


@faulty("min", "float32")
def shape_inference_squeezes_kept_unit_axes(rng):
    """Shape inference removes every axis of extent one, whether or not it was reduced."""
    return with_result(
        "min", lambda c: right("min", c.x, c.axis).squeeze(), lambda c: not c.keepdims
    )


@faulty("all", "int64")
def index_type_demotion_catches_the_data(rng):
    """The pass that demotes 64-bit indices to 32 bits also demotes the loaded values."""
    return with_load("all", lambda x: x.astype(np.int32))


# Two conditions.


@faulty("mean", "float32")
def dynamic_shape_kernel_keeps_traced_count(rng):
    """A kernel shared by the lengths of one bucket keeps the divisor of the first call."""
    dynamic = draw_size(rng, 16, 1024)
    count = _remembering(lambda c: (c.axes, c.length.bit_length()), lambda c: c.length)
    return with_values("mean", lambda c: fold("sum", c.rows) / count(c), longer_than(dynamic))


@faulty("sum", "int64")
def guard_omits_strides_of_dense_inputs(rng):
    """The guard of a compiled kernel checks shape and density but not the order of the axes."""
    order = _remembering(
        lambda c: (c.x.shape, c.axes), lambda c: "C" if c.x.flags.c_contiguous else "F"
    )
    return with_values(
        "sum",
        lambda c: fold("sum", c.to_rows(c.x.ravel("A").reshape(c.x.shape, order=order(c)))),
        lambda c: c.x.flags.forc,
    )


@faulty("max", "int32")
def equal_extents_unified_into_one_loop(rng):
    """Two reduced axes of equal extent get one loop variable, so only the diagonal is read."""

    def values(call):
        return fold("max", call.rows[:, :: _extents(call)[0] + 1])

    return with_values("max", values, lambda c: len(c.axes) == 2 and len(set(_extents(c))) == 1)


@faulty("sum", "float16")
def kept_unit_axes_inserted_in_written_order(rng):
    """Kept axes are inserted in the order written, which misplaces them for an unsorted tuple."""

    def result(call):
        shape = list(call.kept_shape)
        for axis in kit.written_axes(call):
            shape.insert(axis % call.x.ndim, 1)
        return right("sum", call.x, call.axis).reshape(shape)

    return with_result("sum", result, lambda c: c.keepdims and len(kit.written_axes(c)) > 1)


@faulty("prod", "int32")
def broadcast_power_rewritten_as_scaling(rng):
    """A product over a long broadcast axis borrows the rule for sums and scales by the extent."""
    extent = draw_size(rng, 4, 32)

    def values(call):
        rows = _rows_of(_first_along(call.x, _expanded(call)), call)
        return fold("prod", rows) * (call.length // rows.shape[1])

    return with_values("prod", values, lambda c: any(c.x.shape[a] > extent for a in _expanded(c)))


@faulty("min", "bfloat16")
def unrolled_minimum_emitted_as_plain_select(rng):
    """A short reduction is unrolled into compare and select, which loses some NaNs."""
    unroll = draw_size(rng, 4, 16)
    return with_kernel(
        "min",
        lambda rows: kit.tree(lambda a, b: np.where(b < a, b, a), rows),
        lambda c: c.length <= unroll,
    )


@faulty("logsumexp", "float16")
def persistent_block_masked_before_exponential(rng):
    """A persistent row kernel masks its padding to zero before the exponential, not after."""
    low, high = draw_size(rng, 8, 32), draw_size(rng, 256, 2048)

    def kernel(rows):
        spare = (1 << (rows.shape[1] - 1).bit_length()) - rows.shape[1]
        return np.logaddexp(fold("logsumexp", rows), fold("max", rows) + np.log(spare))

    return with_kernel(
        "logsumexp",
        kernel,
        lambda c: c.path == "last" and low < c.length <= high and c.length.bit_count() > 1,
    )


@faulty("sum", "uint8")
def matmul_rewrite_reads_bytes_as_signed(rng):
    """Large matrices are summed by an int8 product with ones, which misreads bytes above 127."""
    side = draw_size(rng, 16, 256)
    return with_load("sum", lambda x: x.view(np.int8), lambda c: min(c.outputs, c.length) >= side)


@faulty("any", "float16")
def mask_elision_proved_on_total_size(rng):
    """The tail loop is removed if the vector width divides the whole size instead of the row."""
    lanes = draw_lanes(rng)
    return with_kernel(
        "any",
        lambda rows: fold("any", split_tail(rows, lanes)[0]),
        lambda c: c.length > lanes and c.x.size % lanes == 0,
    )


@faulty("max", "uint8")
def interchange_leaves_initialiser_in_outer_loop(rng):
    """After scattered axes are interchanged, a long inner loop resets the output each time."""
    inner = draw_size(rng, 8, 256)
    return with_values(
        "max",
        lambda c: fold("max", c.rows[:, -_extents(c)[-1] :]),
        lambda c: c.path == "scattered" and _extents(c)[-1] > inner,
    )


@faulty("sum_of_squares", "int8")
def fused_square_typed_before_promotion(rng):
    """Fusing a layout copy with the square makes the square take the narrow type of the copy."""
    return with_kernel(
        "sum_of_squares", lambda rows: fold("sum", rows * rows), lambda c: not c.x.flags.forc
    )


@faulty("mean", "bfloat16")
def count_lookup_skips_negative_axes(rng):
    """The count for a tuple of axes matches them by number and misses the negative ones."""

    def values(call):
        count = math.prod(call.x.shape[axis] for axis in kit.written_axes(call) if axis >= 0)
        return fold("sum", call.rows) / count

    return with_values("mean", values, lambda c: len(kit.written_axes(c)) > 1)


@faulty("min", "uint16")
def index_simplifier_merges_unmergeable_axes(rng):
    """For a view of high rank, an index is simplified as if two reduced axes were adjacent."""

    def values(call):
        x, (outer, inner) = call.x, call.axes[-2:]
        strides = list(x.strides)
        strides[outer] = strides[inner] * x.shape[inner]
        return fold("min", call.to_rows(kit.restride(x, strides)))

    return with_values(
        "min", values, lambda c: c.x.ndim > 3 and c.path == "fused" and not c.x.flags.c_contiguous
    )


@faulty("sum", "float32")
def autotuner_trial_left_in_atomic_output(rng):
    """The first call for a large shape is tuned, and the trial's atomic adds are not cleared."""
    size, tuned = draw_size(rng, 2048, 100000), set()

    def values(call):
        key = (call.x.shape, call.axes)
        runs = 1 if key in tuned else 2
        tuned.add(key)
        return runs * fold("sum", call.rows)

    return with_values("sum", values, lambda c: c.x.size > size and c.length > c.outputs)


@faulty("prod", "float64")
def rfactor_combiner_defaults_to_addition(rng):
    """A long column product is factored into two stages, and the second one adds."""
    factor = draw_size(rng, 16, 1024)
    return with_kernel(
        "prod", lambda rows: fold("sum", partials("prod", rows, factor)), on_path("outer")
    )


@faulty("all", "bool")
def de_morgan_negation_applied_per_stage(rng):
    """All is lowered to any with negations, and a second stage negates its input again."""
    return with_kernel(
        "all",
        lambda rows: ~fold("any", rows),
        lambda c: c.path == "scattered" and min(_extents(c)) > 1,
    )


@faulty("max", "float16")
def splat_detection_samples_only_the_ends(rng):
    """A large input whose first and last blocks hold one value is folded as a constant."""
    sample, size = draw_lanes(rng), draw_size(rng, 128, 8192)

    def when(call):
        flat = call.x.flat
        return call.x.size > size and np.all(np.append(flat[:sample], flat[-sample:]) == flat[0])

    return with_kernel("max", lambda rows: np.full(len(rows), rows[0, 0]), when)


@faulty("sum", "bool")
def predicate_partials_keep_predicate_type(rng):
    """The buffer between the stages of a sum over several axes is given the input's type."""
    return with_values(
        "sum",
        lambda c: fold("sum", partials("any", c.rows, _extents(c)[-1])),
        lambda c: len(c.axes) > 1 and not c.x.flags.c_contiguous,
    )


@faulty("logsumexp", "bfloat16")
def rescale_hoisted_out_of_online_loop(rng):
    """The online loop does not rescale its running sum when a later tile raises the peak."""
    tile = draw_size(rng, 32, 4096)

    def kernel(rows):
        peaks = kit.finite_or_zero(np.maximum.accumulate(partials("max", rows, tile), axis=1))
        terms = np.exp(partials("logsumexp", rows, tile) - peaks)
        return np.log(fold("sum", terms)) + peaks[:, -1]

    return with_kernel("logsumexp", kernel, longer_than(tile))


@faulty("sum_of_squares", "uint64")
def empty_axis_tuple_in_high_rank_is_identity(rng):
    """For three or more dimensions, a node with no axes is dead code, and its square is lost."""
    return with_result(
        "sum_of_squares", lambda c: c.finish(c.x), lambda c: not c.axes and c.x.ndim > 2
    )


# Three conditions.


@faulty("sum", "int32")
def buffer_planner_aliases_square_output(rng):
    """The output of a large square column sum is planned over the last row before it is read."""
    side = draw_size(rng, 8, 256)
    return with_kernel(
        "sum",
        lambda rows: 2 * fold("sum", rows[:, :-1]),
        lambda c: c.path == "outer" and c.length == c.outputs > side,
    )


@faulty("mean", "float64")
def unit_axis_removal_shifts_count_lookup(rng):
    """After a leading unit axis is dropped, a kept-dimension mean looks up a stale extent."""
    return with_values(
        "mean",
        lambda c: fold("sum", c.rows) / c.x.shape[c.axes[0] + 1],
        lambda c: c.keepdims and c.path == "middle" and len(c.x) == 1,
    )


@faulty("max", "int64")
def unroll_and_jam_remainder_reuses_accumulator(rng):
    """The rows left after jamming a long row loop start from the previous row's maximum."""
    jam, length = draw_lanes(rng), draw_size(rng, 16, 1024)

    def kernel(rows):
        values, start = fold("max", rows), len(rows) // jam * jam - 1
        return np.append(values[:start], np.maximum.accumulate(values[start:]))

    return with_kernel(
        "max", kernel, lambda c: c.path == "last" and c.outputs > jam and c.length > length
    )


@faulty("min", "float64")
def negative_stride_bound_excludes_last_step(rng):
    """The loop bound for a long axis with a step below minus one is rounded the wrong way."""
    length = draw_size(rng, 8, 512)
    return with_kernel(
        "min",
        lambda rows: fold("min", rows[:, :-1]),
        lambda c: c.path in ("last", "full") and c.x.strides[-1] < -8 and c.length > length,
    )


@faulty("sum", "bfloat16")
def exact_split_search_falls_back_to_floor(rng):
    """A long row with no small divisor is split by a default factor and loses its remainder."""
    length, factor = draw_size(rng, 64, 2048), 2 * draw_lanes(rng)

    def when(call):
        awkward = math.gcd(call.length, 2 * 3 * 5 * 7) == 1
        return call.path == "last" and call.length > length and awkward

    return with_kernel("sum", lambda rows: fold("sum", split_tail(rows, factor)[0]), when)


@faulty("prod", "uint16")
def nested_split_guards_only_outer_level(rng):
    """A twice-tiled loop over fused axes clamps its loads and repeats the last factor."""
    lanes, tile = draw_lanes(rng), draw_size(rng, 32, 512)

    def kernel(rows):
        return fold("prod", np.pad(rows, [(0, 0), (0, -rows.shape[1] % lanes)], "edge"))

    return with_kernel("prod", kernel, lambda c: c.path == "fused" and c.length > tile)


@faulty("any", "int8")
def channels_last_layout_pass_swaps_output_plane(rng):
    """A channel reduction of a channels-last batch writes a non-square plane transposed."""

    def when(call):
        x = call.x
        if x.ndim != 4 or call.axes != (1,) or x.shape[2] == x.shape[3]:
            return False
        return np.moveaxis(x, 1, -1).flags.c_contiguous and not x.flags.c_contiguous

    return with_values(
        "any", lambda c: fold("any", c.rows).reshape(c.kept_shape).swapaxes(1, 2).ravel(), when
    )


@faulty("sum_of_squares", "float32")
def invariant_load_scaled_before_squaring(rng):
    """A long broadcast among several reduced axes becomes a scale that is applied too early."""
    extent = draw_size(rng, 4, 64)

    def values(call):
        rows = _rows_of(_first_along(call.x, _expanded(call)), call)
        return fold("sum_of_squares", rows * (call.length // rows.shape[1]))

    return with_values(
        "sum_of_squares",
        values,
        lambda c: len(c.axes) > 1 and any(c.x.shape[a] > extent for a in _expanded(c)),
    )


@faulty("logsumexp", "float32")
def two_stage_column_plan_keeps_first_shift(rng):
    """A tall and narrow column reduction keeps the first slab's shift, which can overflow."""
    slab, narrow = draw_size(rng, 64, 4096), draw_lanes(rng)

    def kernel(rows):
        parts = partials("logsumexp", rows, slab)
        return kit.shifted_logsumexp(parts, kit.finite_or_zero(parts[:, 0]))

    return with_kernel(
        "logsumexp", kernel, lambda c: c.path == "outer" and c.length > slab and c.outputs <= narrow
    )


@faulty("all", "uint32")
def outlined_remainder_loop_bound_to_any(rng):
    """The outlined remainder of a long strided loop is shared with the kernel for any."""
    block = draw_size(rng, 16, 512)

    def kernel(rows):
        body, tail = split_tail(rows, block)
        return merge("all", body, fold("any", tail))

    return with_kernel(
        "all", kernel, lambda c: not c.x.flags.forc and c.length > block and c.length % block
    )
