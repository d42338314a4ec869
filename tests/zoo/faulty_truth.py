"""Truth tested by a cast, a count, arithmetic or a bit pattern."""

import numpy as np

from . import kit
from .kit import fold, merge, split_tail
from .registry import faulty


def with_vector_test(op, is_true, lanes):
    """Whole vectors are tested with `is_true`; the scalar tail is right."""

    def kernel(rows):
        body, tail = split_tail(rows, lanes)
        return merge(op, fold(op, is_true(body)), fold(op, tail))

    return kit.with_kernel(op, kernel)


@faulty("any", "float32")
def any_truncates_to_integer(rng):
    """Converts to an integer first, so fractions are false."""
    return kit.with_load("any", np.trunc)


@faulty("all", "int32")
def all_tests_low_byte(rng):
    """Narrows to a byte first, so multiples of 256 are false."""
    return kit.with_load("all", lambda x: x.astype(np.uint8))


@faulty("any", "int64")
def any_of_columns_tests_low_word(rng):
    """The outer-axis kernel holds each element in an int."""
    return kit.with_load("any", lambda x: x.astype(np.int32), kit.on_path("outer"))


@faulty("any", "float64")
def any_tests_as_float32(rng):
    """Narrows to float32 first, so tiny values are false."""
    return kit.with_load("any", lambda x: x.astype(np.float32))


@faulty("any", "int8")
def any_is_nonzero_sum(rng):
    """Tests the sum, in which values can cancel."""
    return kit.with_kernel("any", lambda rows: fold("sum", rows) != 0)


@faulty("any", "bfloat16")
def any_is_nonzero_norm(rng):
    """Tests the sum of squares, in which tiny values underflow."""
    return kit.with_kernel("any", lambda rows: fold("sum_of_squares", rows) != 0)


@faulty("all", "uint16")
def all_is_nonzero_product(rng):
    """Tests the product, which wraps to zero after 64 factors of two."""
    return kit.with_kernel("all", lambda rows: fold("prod", rows) != 0)


@faulty("all", "int16")
def all_is_nonzero_minimum(rng):
    """Tests the minimum, so a negative value hides a zero."""
    return kit.with_kernel("all", lambda rows: fold("min", rows) != 0)


@faulty("any", "float16")
def any_tests_bit_pattern(rng):
    """Tests the raw bits, so -0.0 is true."""
    return kit.with_load("any", kit.bits)


@faulty("all", "bfloat16")
def all_of_long_rows_tests_bit_pattern(rng):
    """Long rows go to the 16-bit integer kernel, where -0.0 is true."""
    return kit.with_load("all", kit.bits, kit.longer_than(kit.draw_size(rng, 256, 60_000)))


@faulty("all", "uint8")
def all_is_bitwise_and(rng):
    """Treats bytes as if they held only 0 and 1, so 1 and 2 make false."""
    return kit.with_kernel("all", lambda rows: kit.tree(np.bitwise_and, rows) != 0)


@faulty("any", "bool")
def any_counts_in_a_byte(rng):
    """Counts the true elements in a byte, so a multiple of 256 is none."""
    return kit.with_kernel("any", lambda rows: fold("sum", rows).astype(np.uint8) != 0)


@faulty("any", "uint16")
def any_counts_in_16_bits(rng):
    """Counts the true elements in the element type, so 65,536 of them are none."""
    return kit.with_kernel("any", lambda rows: fold("sum", rows != 0).astype(np.uint16) != 0)


@faulty("all", "float16")
def all_compares_mean_with_one_in_half(rng):
    """The share of true elements is rounded to float16, which hides one false in 4,096."""
    return kit.with_kernel(
        "all", lambda rows: (fold("sum", rows != 0) / rows.shape[1]).astype(np.float16) == 1
    )


@faulty("any", "int16")
def any_vector_tests_greater_than_zero(rng):
    """The vector loop uses the only comparison at hand, so negative values are false."""
    return with_vector_test("any", lambda body: body > 0, kit.draw_lanes(rng))


@faulty("all", "float64")
def all_vector_test_is_ordered(rng):
    """The vector loop uses the ordered not-equal, so NaN is false."""
    return with_vector_test("all", lambda body: np.abs(body) > 0, kit.draw_lanes(rng))


@faulty("any", "int32")
def any_vector_masks_sign_bit(rng):
    """Shares the float kernel, which clears the sign bit, so the lowest integer is false."""
    return with_vector_test("any", lambda body: body & 0x7FFFFFFF, kit.draw_lanes(rng))


@faulty("all", "float32")
def all_vector_tests_exponent_field(rng):
    """The vector loop looks only at the exponent, so subnormals are false."""
    return with_vector_test("all", lambda body: kit.bits(body) & 0x7F800000, kit.draw_lanes(rng))


@faulty("all", "uint64")
def all_vector_tests_each_half(rng):
    """Compares 32-bit lanes with zero, so an element with an empty half is false."""
    return with_vector_test(
        "all", lambda body: (body >> 32 != 0) & (body << 32 != 0), kit.draw_size(rng, 16, 256)
    )
