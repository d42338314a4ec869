"""Integers that pass through floats, wrap early or take the wrong sign."""

import numpy as np

from . import kit
from .kit import fold, merge, partials, split_tail
from .registry import faulty


def through_float(x, dtype):
    """`x` after a round trip through a float type, with a saturating conversion back."""
    floats, top = x.astype(dtype), np.iinfo(x.dtype).max
    return np.where(floats >= float(top), top, floats.astype(x.dtype))


@faulty("sum", "int64")
def sum_loads_int64_as_double(rng):
    """Each element passes through a double, as in a JavaScript binding."""
    return kit.with_load("sum", lambda x: through_float(x, np.float64))


@faulty("sum", "int32")
def sum_of_long_int_rows_uses_float32(rng):
    """Long rows are sent to the float32 kernel."""
    limit = kit.draw_size(rng, 1000, 100_000)
    return kit.with_kernel(
        "sum", lambda rows: fold("sum", rows.astype(np.float32)), kit.longer_than(limit)
    )


@faulty("max", "int32")
def max_compares_ints_as_float32(rng):
    """Rows of at least a vector use the float maximum instruction."""
    return kit.with_load(
        "max", lambda x: through_float(x, np.float32), kit.longer_than(kit.draw_lanes(rng))
    )


@faulty("min", "uint64")
def min_of_columns_compares_as_double(rng):
    """The outer-axis kernel mixes uint64 with a signed constant, which promotes to float64."""
    return kit.with_load("min", lambda x: through_float(x, np.float64), kit.on_path("outer"))


@faulty("prod", "int64")
def prod_returns_through_double(rng):
    """The result is handed back in a double."""
    return kit.with_kernel("prod", lambda rows: through_float(fold("prod", rows), np.float64))


@faulty("sum_of_squares", "uint32")
def sum_of_squares_squares_with_pow(rng):
    """Squares with the floating-point pow, which rounds above 2**53."""
    return kit.with_kernel(
        "sum_of_squares", lambda rows: fold("sum", (rows.astype(np.float64) ** 2).astype(np.uint64))
    )


@faulty("sum", "int32")
def sum_wraps_at_32_bits(rng):
    """Widens the result, not the accumulator."""
    return kit.with_kernel("sum", lambda rows: fold("sum", rows).astype(np.int32))


@faulty("sum", "uint8")
def sum_spills_16_bit_lanes_too_late(rng):
    """Bytes add up in 16-bit lanes for more than the 257 steps that are safe."""
    lanes, steps = rng.choice([8, 16, 32]), rng.choice([288, 320, 512])

    def kernel(rows):
        body, tail = split_tail(rows, lanes * steps)
        counters = body.reshape(len(rows), -1, steps, lanes).sum(axis=2, dtype=np.uint16)
        return fold("sum", counters.reshape(len(rows), -1)) + fold("sum", tail)

    return kit.with_kernel("sum", kernel, kit.longer_than(lanes * steps))


@faulty("sum", "int16")
def sum_of_shorts_trusts_32_bits(rng):
    """An int32 accumulator looks roomy, but wraps after 65,536 large elements."""
    return kit.with_kernel("sum", lambda rows: fold("sum", rows).astype(np.int32))


@faulty("sum", "int8")
def sum_zero_extends_tail(rng):
    """The remainder loop reads plain char, which is unsigned on ARM."""
    lanes = rng.choice([16, 32, 64])

    def kernel(rows):
        body, tail = split_tail(rows, lanes)
        return fold("sum", body) + fold("sum", kit.bits(tail)).astype(np.int64)

    return kit.with_kernel("sum", kernel, kit.longer_than(lanes))


@faulty("sum_of_squares", "int16")
def sum_of_squares_overflows_in_pair_multiply_add(rng):
    """The pairwise multiply-add wraps when both neighbours are -32768."""
    lanes = rng.choice([8, 16, 32])

    def kernel(rows):
        body, tail = split_tail(rows, lanes)
        squares = np.square(body, dtype=np.int32)
        return fold("sum", squares[:, ::2] + squares[:, 1::2]) + fold("sum_of_squares", tail)

    return kit.with_kernel("sum_of_squares", kernel)


@faulty("sum_of_squares", "int32")
def sum_of_squares_wraps_squares_at_32_bits(rng):
    """Squares first and widens afterwards."""
    return kit.with_kernel("sum_of_squares", lambda rows: fold("sum", rows * rows))


@faulty("max", "uint32")
def max_compares_vectors_as_signed(rng):
    """The vector loop uses the signed instruction; the scalar one is right."""
    lanes = kit.draw_lanes(rng)

    def kernel(rows):
        body, tail = split_tail(rows, lanes)
        return np.maximum(kit.bits(fold("max", kit.bits(body, "i"))), fold("max", tail))

    return kit.with_kernel("max", kernel, kit.longer_than(lanes))


@faulty("min", "int8")
def min_merges_blocks_as_unsigned(rng):
    """Blocks are right, but the atomic that merges them compares unsigned bytes."""
    block = kit.draw_size(rng, 256, 30_000)
    return kit.with_kernel("min", lambda rows: merge("min", kit.bits(partials("min", rows, block))))


@faulty("max", "int64")
def max_compares_low_words_as_signed(rng):
    """The comparison is built from 32-bit ones, and ties on the high word go by signed order."""
    return kit.with_kernel("max", lambda rows: fold("max", rows ^ (1 << 31)) ^ (1 << 31))


@faulty("min", "int32")
def min_is_negated_max(rng):
    """Computes -max(-x), and the lowest value is its own negation."""
    return kit.with_kernel("min", lambda rows: -fold("max", -rows))


@faulty("max", "int64")
def max_compares_by_subtraction(rng):
    """Tests the sign of a - b, which overflows for distant values."""
    return kit.with_kernel(
        "max", lambda rows: kit.tree(lambda a, b: np.where(a - b < 0, b, a), rows)
    )


@faulty("sum", "uint64")
def sum_merges_blocks_without_carry(rng):
    """The 64-bit atomic add is two 32-bit ones, with no carry between them."""
    block = kit.draw_size(rng, 256, 50_000)

    def kernel(rows):
        parts = partials("sum", rows, block)
        return fold("sum", parts >> 32) << 32 | fold("sum", parts) & 0xFFFFFFFF

    return kit.with_kernel("sum", kernel)


@faulty("sum", "uint64")
def sum_saturates(rng):
    """Sticks at the largest value in place of wrapping."""
    return kit.with_kernel("sum", lambda rows: kit.tree(lambda a, b: a + np.minimum(b, ~a), rows))


@faulty("prod", "int16")
def prod_wraps_between_axes(rng):
    """The temporary between two axes has the element type."""

    def values(call):
        return kit.axis_by_axis(call, lambda rows: fold("prod", rows.astype(np.int16)))

    return kit.with_values("prod", values)


@faulty("sum", "bool")
def sum_counts_columns_in_bytes(rng):
    """The vector outer-axis kernel counts in byte lanes and never spills them."""
    lanes = kit.draw_lanes(rng)
    return kit.with_kernel(
        "sum",
        lambda rows: fold("sum", rows).astype(np.uint8),
        lambda call: call.path == "outer" and call.outputs >= lanes,
    )


@faulty("sum", "uint32")
def sum_on_middle_axis_sign_extends(rng):
    """The middle-axis kernel is chosen by element size alone."""
    return kit.with_load("sum", lambda x: kit.bits(x, "i"), kit.on_path("middle"))


@faulty("prod", "uint32")
def prod_multiplies_only_low_words_of_partials(rng):
    """Blocks are merged with the 32 x 32 -> 64 bit multiply."""
    block = kit.draw_size(rng, 16, 2048)
    return kit.with_kernel(
        "prod",
        lambda rows: merge("prod", partials("prod", rows, block).astype(np.uint32)),
        kit.longer_than(block),
    )
