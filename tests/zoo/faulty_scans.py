"""Faults of cumulative ops."""

import numpy as np

from . import rowwise as rw
from .registry import faulty


def with_carries(name, block, carries):
    return rw.scanning(name, lambda rows: rw.block_scan(rw.SCANS[name], rows, block, carries))


def exclusive(op, totals):
    return rw.shifted(rw.running(op, totals), rw.identity(op, totals.dtype))


@faulty("cumsum", "float32")
def cumsum_carries_only_previous_block(rng):
    """The carry is assigned, where it should be added to."""
    return with_carries("cumsum", rw.power_of_two(rng, 64, 4096), lambda t: rw.shifted(t, 0))


@faulty("cumsum", "int32")
def cumsum_has_no_third_level(rng):
    """Block totals are scanned in blocks too, and nothing joins those."""
    block = rw.power_of_two(rng, 64, 512)

    def carries(totals):
        local = rw.running("sum", rw.tiles(totals, block, 0))
        return rw.shifted(rw.untiled(local, totals.shape[1]), 0)

    return with_carries("cumsum", block, carries)


@faulty("cummax", "float32")
def cummax_third_level_is_inclusive(rng):
    """At the top level a group's carry includes the group itself."""
    block = rw.power_of_two(rng, 32, 256)

    def carries(totals):
        inner = rw.block_scan("max", totals, block, lambda top: rw.running("max", top))
        return rw.shifted(inner, -np.inf)

    return with_carries("cummax", block, carries)


@faulty("cumsum", "float64")
def cumsum_gets_carry_by_subtraction(rng):
    """The exclusive scan of totals is the inclusive one less the total, so the future leaks."""
    block = rw.power_of_two(rng, 32, 2048)
    return with_carries("cumsum", block, lambda t: rw.running("sum", t) - t)


@faulty("cumprod", "float32")
def cumprod_gets_carry_by_division(rng):
    """The exclusive product is the inclusive one over the total, which may be zero."""
    block = rw.power_of_two(rng, 16, 1024)
    return with_carries("cumprod", block, lambda t: rw.running("prod", t) / t)


@faulty("cumsum", "float16")
def cumsum_reads_carry_back_from_half_output(rng):
    """Each block starts from the rounded last output of the block before."""
    block = rw.power_of_two(rng, 128, 1024)
    return with_carries(
        "cumsum", block, lambda t: exclusive("sum", t.astype(np.float16)).astype(t.dtype)
    )


@faulty("cumsum", "bfloat16")
def cumsum_of_columns_accumulates_in_bfloat16(rng):
    """Along an outer axis each output row is the previous output row plus an input row."""
    right = rw.scanning("cumsum", lambda rows: rw.running("sum", rows))
    return lambda x, axis: (
        rw.running("sum", x, axis) if rw.leading_axis(x, axis) else right(x, axis)
    )


@faulty("cumsum", "int32")
def cumsum_publishes_totals_in_32_bits(rng):
    """Look-back packs a block's total and its status into one 64-bit word."""
    block = rw.power_of_two(rng, 128, 8192)
    return with_carries(
        "cumsum", block, lambda t: exclusive("sum", t.astype(np.int32).astype(t.dtype))
    )


@faulty("cumsum", "float64")
def cumsum_stores_carries_in_float32(rng):
    """The workspace is declared as float for every element type."""
    block = rw.power_of_two(rng, 256, 32768)
    return with_carries("cumsum", block, lambda t: exclusive("sum", t).astype(np.float32))


@faulty("cummax", "int32")
def cummax_first_carry_is_zero(rng):
    """Rows of several blocks start from a cleared carry."""
    block = rw.power_of_two(rng, 64, 16384)
    return with_carries("cummax", block, lambda t: rw.shifted(rw.running("max", t), 0))


@faulty("cummin", "float32")
def cummin_carry_drops_nan(rng):
    """Totals are joined with fmin, so a NaN lasts only to the end of its block."""
    block = rw.power_of_two(rng, 32, 8192)
    return with_carries("cummin", block, lambda t: exclusive("min", rw.without_nan(t, np.inf)))


@faulty("cummin", "int64")
def cummin_has_too_few_doubling_steps(rng):
    """A fixed number of Hillis-Steele steps makes it a sliding minimum."""
    reach = rw.power_of_two(rng, 1024, 65536)
    return rw.scanning("cummin", lambda rows: rw.doubling_scan("min", rows, reach))


@faulty("cumsum", "uint8")
def cumsum_scans_vectors_in_bytes(rng):
    """The scan within a register happens before widening."""
    lanes = rw.power_of_two(rng, 8, 32)

    def kernel(rows):
        local = rw.running("sum", rw.tiles(rows, lanes, 0)) & np.uint64(255)
        return rw.untiled(local + exclusive("sum", local[:, :, -1])[:, :, None], rows.shape[1])

    return rw.scanning("cumsum", kernel)


@faulty("cumprod", "int64")
def cumprod_tail_of_one_gets_no_carry(rng):
    """The fix-up pass counts its blocks from the last index and rounds it up."""
    block = rw.power_of_two(rng, 16, 1024)

    def kernel(rows):
        result = rw.running("prod", rows)
        if rows.shape[1] % block == 1:
            result[:, -1] = rows[:, -1]
        return result

    return rw.scanning("cumprod", kernel)


@faulty("cumsum", "float32")
def cumsum_carry_survives_into_next_row(rng):
    """Past the grid limit a worker takes a second row without clearing its carry."""
    grid = rng.choice([1024, 4096, 32768, 65535])

    def kernel(rows):
        result = rw.running("sum", rows)
        result[grid:] += result[:-grid, -1:].copy()
        return result

    return rw.scanning("cumsum", kernel)


@faulty("cumsum", "float32")
def cumsum_by_triangular_matmul(rng):
    """Zeros of the triangular matrix turn a later infinity into NaN in earlier outputs."""
    tile = rw.power_of_two(rng, 8, 32)

    def kernel(rows):
        blocks = rw.tiles(rows, tile, 0)
        ones = np.triu(np.ones((blocks.shape[2],) * 2, rows.dtype))
        local = np.einsum("mbi,ij->mbj", blocks, ones)
        return rw.untiled(local + exclusive("sum", local[:, :, -1])[:, :, None], rows.shape[1])

    return rw.scanning("cumsum", kernel)


@faulty("cumprod", "float64")
def cumprod_fills_with_zero_after_zero(rng):
    """Blocks whose carry is zero are cleared unread, which hides a later NaN or infinity."""
    block = rw.power_of_two(rng, 16, 2048)

    def kernel(rows):
        blocks = rw.tiles(rw.running("prod", rows), block, 1)
        blocks[exclusive("any", blocks[:, :, -1] == 0)] = 0
        return rw.untiled(blocks, rows.shape[1])

    return rw.scanning("cumprod", kernel)


@faulty("logcumsumexp", "float32")
def logcumsumexp_shifts_by_row_maximum(rng):
    """One shift for the whole row makes early, smaller prefixes underflow."""

    def kernel(rows):
        shift = np.where(np.isfinite(rows), rows, -np.inf).max(1, keepdims=True)
        shift = np.where(np.isfinite(shift), shift, 0).astype(np.float64)
        return np.log(np.cumsum(np.exp(rows - shift), 1)) + shift

    return rw.scanning("logcumsumexp", kernel)


@faulty("logcumsumexp", "float64")
def logcumsumexp_fails_on_two_masked_blocks(rng):
    """The merge of totals subtracts -inf from -inf."""
    block = rw.power_of_two(rng, 16, 1024)

    def carries(totals):
        result = rw.running("logsumexp", totals)
        result[np.isneginf(totals[:, :2]).all(1), 1:] = np.nan
        return rw.shifted(result, -np.inf)

    return with_carries("logcumsumexp", block, carries)


@faulty("logcumsumexp", "float32")
def logcumsumexp_first_carry_is_zero(rng):
    """Rows of several blocks start from 0, which is one more term of weight 1."""
    block = rw.power_of_two(rng, 128, 16384)
    return with_carries("logcumsumexp", block, lambda t: np.logaddexp(exclusive("logsumexp", t), 0))


@faulty("cummax", "float64")
def cummax_of_reversed_view_scans_in_memory_order(rng):
    """The iterator flips negative strides, which is harmless only for a reduction."""
    right = rw.scanning("cummax", lambda rows: rw.running("max", rows))

    def fn(x, axis):
        if x.ndim and x.strides[axis] < 0:
            return np.flip(right(np.flip(x, axis), axis), axis)
        return right(x, axis)

    return fn


@faulty("cumsum", "int16")
def cumsum_over_unit_axis_does_not_widen(rng):
    """An axis of length one is answered with a copy."""
    return lambda x, axis: x.copy() if x.ndim and x.shape[axis] == 1 else np.cumsum(x, axis)


@faulty("cummin", "int32")
def cummin_moves_axis_back_the_same_way(rng):
    """The transposition is applied twice, not inverted; it is its own inverse on the last two."""

    def fn(x, axis):
        result = rw.running("min", np.moveaxis(np.atleast_1d(x), axis, -1))
        return np.moveaxis(result, axis, -1).reshape(np.atleast_1d(x).shape)

    return fn


@faulty("cumsum", "float32", accumulator="native")
def cumsum_of_large_input_scans_in_place(rng):
    """A large writable input serves as the workspace."""
    large = rng.randint(2000, 100_000)

    def fn(x, axis):
        if x.size > large and x.flags.writeable and x.flags.c_contiguous:
            return np.cumsum(x, axis, out=x).copy()
        return np.cumsum(x, axis)

    return fn
