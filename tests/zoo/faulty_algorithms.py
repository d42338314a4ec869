"""Faults of clever algorithms: shortcuts, packed arithmetic and approximations."""

import numpy as np

from . import kit
from .registry import faulty


def long_rows(rng, op, kernel, low, high):
    return kit.with_kernel(op, kernel, kit.longer_than(kit.draw_size(rng, low, high)))


def many_rows(rng, op, kernel, low, high):
    outputs = kit.draw_size(rng, low, high)
    return kit.with_kernel(op, kernel, lambda call: call.outputs > outputs)


def two_level(rng, op, finish, low, high):
    """Right partial results for blocks, which `finish` turns into one value a row."""
    block = kit.draw_size(rng, low, high)
    return kit.with_kernel(
        op, lambda rows: finish(kit.partials(op, rows, block)), kit.longer_than(block)
    )


def keep_bits(x, precision):
    """`x` rounded to `precision` significant bits, with its range intact."""
    fraction, exponent = np.frexp(x)
    return np.ldexp(np.rint(np.ldexp(fraction, precision)), exponent - precision)


def shift_and_terms(rows):
    shift = kit.finite_or_zero(kit.fold("max", rows))
    return shift, np.exp(rows - shift[:, None])


@faulty("sum", "float64")
def sum_sends_partials_as_two_floats(rng):
    """Partials cross the device as a float32 pair, which carries about 48 bits."""
    return two_level(rng, "sum", lambda parts: kit.fold("sum", keep_bits(parts, 48)), 500, 50_000)


@faulty("sum", "float32")
def sum_keeps_ready_flag_in_low_bit_of_partials(rng):
    """A look-back scheme takes the last bit of each partial for its status."""

    def finish(parts):
        return kit.fold("sum", (kit.bits(parts) & ~np.uint32(1)).view(parts.dtype))

    return two_level(rng, "sum", finish, 1000, 60_000)


@faulty("sum", "float32")
def sum_skips_blocks_of_negligible_size(rng):
    """Partials below the machine epsilon are not worth an atomic add."""

    def finish(parts):
        return kit.fold("sum", np.where(np.abs(parts) < np.finfo(np.float32).eps, 0, parts))

    return two_level(rng, "sum", finish, 256, 50_000)


@faulty("sum", "float64")
def sum_takes_nan_partial_for_unwritten_slot(rng):
    """The workspace is filled with NaN to mark idle workers."""
    return two_level(rng, "sum", lambda parts: np.nansum(parts, axis=1), 2000, 100_000)


@faulty("sum", "float32")
def sum_keeps_first_infinite_partial(rng):
    """The merge stops at an infinity, before one of the other sign can make a NaN."""

    def finish(parts):
        first = parts[np.arange(len(parts)), np.isinf(parts).argmax(axis=1)]
        stopped = np.isinf(first) & ~np.isnan(parts).any(axis=1)
        return np.where(stopped, first, kit.fold("sum", parts))

    return two_level(rng, "sum", finish, 256, 50_000)


@faulty("sum", "bfloat16")
def sum_of_many_rows_rounds_ties_away(rng):
    """The packed store adds 0x8000 and truncates."""

    def kernel(rows):
        total = kit.fold("sum", rows)
        stored = ((kit.bits(total) + 0x8000) & 0xFFFF0000).view(np.float32)
        return np.where(np.isnan(total), total, stored)

    return many_rows(rng, "sum", kernel, 64, 20_000)


@faulty("sum", "int64")
def sum_of_long_rows_picks_width_from_largest_value(rng):
    """Values are packed into 32 bits when the maximum fits; the minimum is not looked at."""

    def kernel(rows):
        return kit.fold("sum", rows.astype(np.int32) if rows.max() < 2**31 else rows)

    return long_rows(rng, "sum", kernel, 500, 50_000)


@faulty("sum", "int8")
def sum_of_long_byte_rows_saturates_lowest(rng):
    """Bytes are negated for a subtracting dot product, and -128 saturates to 127."""
    return long_rows(rng, "sum", lambda rows: kit.fold("sum", np.maximum(rows, -127)), 500, 60_000)


@faulty("sum", "uint16")
def sum_of_tall_columns_spills_32_bit_lanes_late(rng):
    """Signed 32-bit lanes are spilled at the interval that suits unsigned ones."""
    block = rng.choice([40_000, 50_000, 65_536])
    return kit.with_kernel(
        "sum",
        lambda rows: kit.fold("sum", kit.partials("sum", rows, block).astype(np.int32)),
        kit.on_path("outer"),
    )


@faulty("sum", "bool")
def sum_of_long_bool_rows_wraps_on_full_blocks(rng):
    """Byte counters are spilled every 256 steps, one too late for a lane that is all true."""
    lanes = kit.draw_lanes(rng)

    def kernel(rows):
        body, rest = kit.split_tail(rows, 256 * lanes)
        counts = body.reshape(len(rows), -1, 256, lanes).sum(axis=2, dtype=np.uint8)
        return counts.sum(axis=(1, 2), dtype=np.int64) + kit.fold("sum", rest)

    return kit.with_kernel("sum", kernel, kit.longer_than(256 * lanes))


@faulty("mean", "float64")
def mean_of_many_rows_refines_reciprocal_once(rng):
    """One Newton step from a float32 estimate leaves the reciprocal some bits short."""

    def kernel(rows):
        count = rows.shape[1]
        guess = float(np.nextafter(np.float32(1 / count), np.float32(0)))
        return kit.fold("sum", rows) * (guess * (2 - count * guess))

    return many_rows(rng, "mean", kernel, 64, 20_000)


@faulty("mean", "float32")
def mean_of_long_rows_centres_on_first_element(rng):
    """The first element is subtracted for accuracy, even when it is infinite."""

    def kernel(rows):
        return np.where(np.isinf(rows[:, 0]), np.nan, kit.fold("mean", rows))

    return long_rows(rng, "mean", kernel, 500, 50_000)


@faulty("mean", "float32")
def mean_of_long_rows_flushes_subnormal_quotient(rng):
    """The second pass divides with the fast instruction, which flushes its result."""

    def kernel(rows):
        return kit.flush_subnormals(kit.fold("mean", rows))

    return long_rows(rng, "mean", kernel, 200, 20_000)


@faulty("mean", "float64")
def mean_weights_blocks_in_float32(rng):
    """Each block's mean is weighted by its share of the row, held as a float."""
    block = kit.draw_size(rng, 256, 30_000)

    def kernel(rows):
        count = rows.shape[1]
        sizes = np.minimum(block, count - np.arange(0, count, block))
        weights = kit.rounded(sizes / count, np.float32)
        return kit.fold("sum", kit.partials("mean", rows, block) * weights)

    return kit.with_kernel("mean", kernel, kit.longer_than(block))


@faulty("prod", "float64")
def prod_of_long_rows_adds_logarithms(rng):
    """With only an atomic add to hand, partials are merged as logarithms and signs."""

    def finish(parts):
        size = np.exp(kit.fold("sum", np.log(np.abs(parts))))
        return size * kit.fold("prod", np.sign(parts))

    return two_level(rng, "prod", finish, 256, 50_000)


@faulty("prod", "float32")
def prod_of_long_rows_gives_subnormals_a_hidden_bit(rng):
    """Exponent and fraction are split by masking, as if every number were normal."""

    def kernel(rows):
        tiny = np.finfo(np.float32).smallest_normal
        subnormal = (rows != 0) & (np.abs(rows) < tiny)
        return kit.fold("prod", np.where(subnormal, (rows + np.copysign(tiny, rows)) / 2, rows))

    return long_rows(rng, "prod", kernel, 32, 10_000)


@faulty("prod", "float32")
def prod_merges_signs_of_blocks_with_or(rng):
    """The sign bits of partials are or-ed where they should be xor-ed."""

    def finish(parts):
        return np.abs(kit.fold("prod", parts)) * np.where((parts < 0).any(axis=1), -1, 1)

    return two_level(rng, "prod", finish, 2000, 60_000)


@faulty("prod", "int64")
def prod_exits_when_low_word_of_partial_is_zero(rng):
    """The early exit for zero tests 32 bits of a 64-bit partial."""

    def finish(parts):
        return kit.fold("prod", parts) * kit.fold("all", parts.astype(np.int32))

    return two_level(rng, "prod", finish, 128, 30_000)


@faulty("prod", "float64")
def prod_skips_partials_close_to_one(rng):
    """A partial within float epsilon of one is not worth a compare-and-swap."""

    def finish(parts):
        return kit.fold("prod", np.where(np.abs(parts - 1) < 2.0**-23, 1, parts))

    return two_level(rng, "prod", finish, 128, 30_000)


@faulty("sum_of_squares", "float32")
def sum_of_squares_of_long_rows_squares_the_norm(rng):
    """The norm routine is reused, and its square root does not undo exactly."""

    def kernel(rows):
        return np.sqrt(kit.fold("sum_of_squares", rows)) ** 2

    return long_rows(rng, "sum_of_squares", kernel, 500, 60_000)


@faulty("sum_of_squares", "float64")
def sum_of_squares_of_long_rows_omits_low_by_low_product(rng):
    """Each value is split at 24 bits, and the square of the low part is left out."""

    def kernel(rows):
        low = kit.finite_or_zero(rows - keep_bits(rows, 24))
        return kit.fold("sum", rows * rows - kit.finite_or_zero(low * low))

    return long_rows(rng, "sum_of_squares", kernel, 64, 10_000)


@faulty("sum_of_squares", "uint32")
def sum_of_squares_of_many_rows_multiplies_as_signed(rng):
    """The widening multiply is the signed one."""

    def kernel(rows):
        return kit.fold("sum_of_squares", kit.bits(rows, "i"))

    return many_rows(rng, "sum_of_squares", kernel, 200, 30_000)


@faulty("sum_of_squares", "int32")
def sum_of_squares_merges_blocks_in_52_bits(rng):
    """Partials are merged with the 52-bit integer multiply-add."""

    def finish(parts):
        return kit.fold("sum", parts & (2**52 - 1))

    return two_level(rng, "sum_of_squares", finish, 500, 50_000)


@faulty("logsumexp", "float32")
def logsumexp_of_long_rows_drops_terms_below_cutoff(rng):
    """Terms that are small one by one are skipped, however many there are."""
    cutoff = np.exp(-rng.choice([9.0, 10.0, 11.0]))

    def kernel(rows):
        shift, terms = shift_and_terms(rows)
        return np.log(kit.fold("sum", np.where(terms < cutoff, 0, terms))) + shift

    return long_rows(rng, "logsumexp", kernel, 64, 2000)


@faulty("logsumexp", "float64")
def logsumexp_of_many_rows_uses_short_log_polynomial(rng):
    """The vector logarithm is good to about 40 bits."""
    precision = rng.randint(38, 42)

    def kernel(rows):
        shift, terms = shift_and_terms(rows)
        return keep_bits(np.log(kit.fold("sum", terms)), precision) + shift

    return many_rows(rng, "logsumexp", kernel, 64, 20_000)


@faulty("logsumexp", "float64")
def logsumexp_of_long_rows_holds_shift_in_float32(rng):
    """The maximum is shared through a float atomic, too coarse for large values."""

    def kernel(rows):
        shift = kit.rounded(kit.fold("max", rows), np.float32)
        return kit.shifted_logsumexp(rows, kit.finite_or_zero(shift))

    return long_rows(rng, "logsumexp", kernel, 256, 50_000)


@faulty("logsumexp", "float32")
def logsumexp_of_long_rows_clamps_nan_away(rng):
    """The vector exponential clamps its argument with a max that returns the bound for NaN."""

    def kernel(rows):
        return kit.fold("logsumexp", np.fmax(rows, -np.inf))

    return long_rows(rng, "logsumexp", kernel, 2000, 100_000)


@faulty("logsumexp", "float32")
def logsumexp_of_long_rows_skips_shift_for_moderate_maximum(rng):
    """No shift is made while each exponential fits, though their sum may not."""

    def kernel(rows):
        top = kit.finite_or_zero(kit.fold("max", rows))
        return kit.shifted_logsumexp(rows, np.where(np.abs(top) < 87, 0, top))

    return long_rows(rng, "logsumexp", kernel, 64, 10_000)


@faulty("max", "float64")
def max_merges_blocks_by_high_word(rng):
    """Partials are ranked by their top 32 bits, and a tie goes to the earlier block."""

    def finish(parts):
        keys = (kit.bits(parts) >> 32 << 32).view(np.float64)
        return parts[np.arange(len(parts)), keys.argmax(axis=1)]

    return two_level(rng, "max", finish, 256, 50_000)


@faulty("min", "int32")
def min_takes_lowest_partial_for_empty_slot(rng):
    """The workspace marks idle workers with INT_MIN, as it does for max."""

    def finish(parts):
        limits = np.iinfo(np.int32)
        return kit.fold("min", np.where(parts == limits.min, limits.max, parts))

    return two_level(rng, "min", finish, 1000, 100_000)


@faulty("max", "uint16")
def max_of_long_rows_stops_at_signed_limit(rng):
    """The scan ends at the first block that reaches the limit of the signed type."""

    def finish(parts):
        full = parts >= np.iinfo(np.int16).max
        return kit.fold("max", np.where(np.cumsum(full, axis=1) > full, 0, parts))

    return two_level(rng, "max", finish, 256, 50_000)


@faulty("any", "int32")
def any_of_long_rows_combines_halves_with_xor(rng):
    """The two halves of a row are combined with xor, so equal values cancel."""

    def kernel(rows):
        half = rows.shape[1] // 2
        paired = kit.fold("any", rows[:, :half] ^ rows[:, half : 2 * half])
        return paired | kit.fold("any", rows[:, 2 * half :])

    return long_rows(rng, "any", kernel, 256, 50_000)


@faulty("any", "int64")
def any_of_long_rows_misses_lowest_integer(rng):
    """The test is abs(x) > 0, and the absolute value of the lowest integer is negative."""
    return long_rows(rng, "any", lambda rows: kit.fold("any", np.abs(rows) > 0), 256, 50_000)


@faulty("all", "uint8")
def all_of_long_rows_finds_zero_bytes_without_masking_high_bit(rng):
    """The has-zero-byte trick omits its and-not, so bytes above 128 look like zero."""
    return long_rows(rng, "all", lambda rows: kit.fold("all", rows - 1 < 128), 256, 60_000)


@faulty("all", "bfloat16")
def all_of_many_rows_tests_in_half(rng):
    """The packed comparison converts to float16, where small values vanish."""
    return many_rows(rng, "all", lambda rows: kit.fold("all", rows.astype(np.float16)), 200, 30_000)
