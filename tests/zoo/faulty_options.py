"""Faults in the handling of where, initial, dtype and out."""

import numpy as np

from . import rowwise as rw
from .registry import faulty


def with_mask(op, change):
    """A reduction that first passes its input and its mask through `change`."""

    def fn(x, axis=None, keepdims=False, where=True):
        with np.errstate(all="ignore"):
            x, where = change(x, np.asarray(where), axis)
        return rw.masked(op, x, axis, keepdims, where)

    return fn


def with_store(op, store):
    """A reduction that writes to `out` through `store(result, out, x, axis)`."""

    def fn(x, axis=None, keepdims=False, out=None):
        result = rw.masked(op, x, axis, keepdims)
        if out is None:
            return result
        with np.errstate(all="ignore"):
            store(result, out, x, axis)
        return out

    return fn


def row_length(x, axis):
    return int(np.prod([x.shape[a] for a in rw.axes_of(x, axis)]))


@faulty("sum", "float32")
def sum_applies_where_by_multiplying(rng):
    """A masked NaN or infinity still reaches the sum."""
    return with_mask("sum", lambda x, where, axis: (x * where, True))


@faulty("sum", "int32")
def sum_ignores_where_in_tail(rng):
    """The scalar loop after the vector loop does not read the mask."""
    lanes = rw.power_of_two(rng, 8, 128)

    def change(x, where, axis):
        mask = np.broadcast_to(where, x.shape).copy()
        if x.ndim and x.shape[-1] > lanes:
            mask[..., x.shape[-1] // lanes * lanes :] = True
        return x, mask

    return with_mask("sum", change)


@faulty("sum", "float64")
def sum_broadcasts_where_by_repeating_it(rng):
    """The mask is indexed modulo its size, which is right only for leading axes."""
    return with_mask("sum", lambda x, where, axis: (x, np.resize(where, x.shape)))


@faulty("any", "bool")
def any_reads_where_with_strides_of_input(rng):
    """A Fortran-ordered input and a C-ordered mask are walked as two flat buffers."""

    def change(x, where, axis):
        if where.shape == x.shape and x.flags.f_contiguous and where.flags.c_contiguous:
            where = where.ravel().reshape(x.shape, order="F")
        return x, where

    return with_mask("any", change)


@faulty("prod", "float64")
def prod_skips_block_by_first_mask_word(rng):
    """A block whose first eight mask bytes are clear is taken for wholly masked."""
    block = rw.power_of_two(rng, 32, 512)

    def change(x, where, axis):
        mask = np.broadcast_to(where, x.shape).flatten()
        blocks = mask[: mask.size // block * block].reshape(-1, block)
        blocks &= blocks[:, :8].any(1, keepdims=True)
        return x, mask.reshape(x.shape)

    return with_mask("prod", change)


@faulty("all", "int32")
def all_of_columns_takes_masked_terms_for_false(rng):
    """The column kernel's masked load gives zero."""

    def change(x, where, axis):
        return (x * where, True) if rw.leading_axis(x, axis) else (x, where)

    return with_mask("all", change)


@faulty("mean", "float32")
def mean_counts_where_before_broadcasting(rng):
    """The count is a sum over the mask as given, whose reduced axes may have length one."""

    def fn(x, axis=None, keepdims=False, where=True):
        if np.ndim(where) == 0:
            return rw.masked("mean", x, axis, keepdims, where)
        mask = where.reshape((1,) * (x.ndim - where.ndim) + where.shape)
        with np.errstate(all="ignore"):
            total = rw.masked("sum", x, axis, keepdims, where)
            return (total / rw.masked("sum", mask, axis, keepdims)).astype(x.dtype)

    return fn


@faulty("max", "float32")
def max_sees_nan_behind_where(rng):
    """The separate test for NaN does not read the mask."""

    def fn(x, axis=None, keepdims=False, where=True, initial=None):
        return (
            np.max(x, axis, keepdims=keepdims, where=where | np.isnan(x), initial=initial)
            if (initial is not None)
            else np.max(x, axis, keepdims=keepdims, where=where)
        )

    return fn


@faulty("sum", "int64")
def sum_adds_initial_in_every_block(rng):
    """Each worker starts from `initial`."""
    block = rw.power_of_two(rng, 256, 65536)

    def fn(x, axis=None, keepdims=False, initial=None):
        if initial is not None:
            initial = np.asarray(initial, np.int64) * max(1, -(-row_length(x, axis) // block))
        return rw.masked("sum", x, axis, keepdims, initial=initial)

    return fn


@faulty("prod", "float32")
def prod_applies_initial_for_each_axis(rng):
    """A tuple of axes is a loop of reductions, each given every option."""

    def fn(x, axis=None, keepdims=False, initial=None):
        result = x
        for a in axis if isinstance(axis, tuple) and axis else (axis,):
            result = rw.masked("prod", result, a, True, initial=initial)
        return rw.shaped(result, x, axis, keepdims)

    return fn


@faulty("min", "int32")
def min_takes_initial_zero_for_none(rng):
    """`if initial:` is false for zero."""

    def fn(x, axis=None, keepdims=False, initial=None):
        return rw.masked("min", x, axis, keepdims, initial=initial or None)

    return fn


@faulty("max", "int64")
def max_passes_initial_as_double(rng):
    """The scalar crosses the binding as a double."""

    def fn(x, axis=None, keepdims=False, initial=None):
        initial = None if initial is None else min(int(float(initial)), 2**63 - 1)
        return rw.masked("max", x, axis, keepdims, initial=initial)

    return fn


@faulty("sum", "float64")
def sum_of_nothing_ignores_initial(rng):
    """The shortcut for an empty input fills the result with zeros."""

    def fn(x, axis=None, keepdims=False, initial=None):
        return rw.masked("sum", x, axis, keepdims, initial=initial if x.size else None)

    return fn


@faulty("sum", "float32")
def sum_with_where_and_initial_forgets_initial(rng):
    """The masked kernel has no argument for a starting value."""

    def fn(x, axis=None, keepdims=False, where=True, initial=None):
        return rw.masked("sum", x, axis, keepdims, where, initial if where is True else None)

    return fn


@faulty("sum", "float32")
def sum_casts_to_dtype_afterwards(rng):
    """`dtype` changes the result's type and not the accumulator."""

    def fn(x, axis=None, keepdims=False, dtype=None):
        with np.errstate(all="ignore"):
            return rw.masked("sum", x, axis, keepdims).astype(x.dtype if dtype is None else dtype)

    return fn


@faulty("mean", "float32")
def mean_of_long_rows_ignores_dtype_in_partials(rng):
    """Blocks are summed in the input's type, and only their totals in `dtype`."""
    block = rw.power_of_two(rng, 256, 8192)

    def fn(x, axis=None, keepdims=False, dtype=None):
        rows = rw.rows_of(x, axis)
        if dtype is None or rows.shape[1] <= block:
            return rw.masked("mean", x, axis, keepdims, dtype=dtype)
        with np.errstate(all="ignore"):
            total = rw.masked("sum", rw.tiles(rows, block, 0).sum(2), 1, False, dtype=dtype)
            return rw.shaped((total / np.float64(rows.shape[1])).astype(dtype), x, axis, keepdims)

    return fn


@faulty("prod", "int16")
def prod_widens_requested_dtype(rng):
    """The cast comes first, and the default promotion then applies to its result."""

    def fn(x, axis=None, keepdims=False, dtype=None):
        return rw.masked("prod", x if dtype is None else x.astype(dtype), axis, keepdims)

    return fn


@faulty("cumsum", "float32")
def cumsum_with_dtype_keeps_carries_in_input_type(rng):
    """The workspace is allocated like the input."""
    block = rw.power_of_two(rng, 64, 4096)

    def fn(x, axis, dtype=None):
        def carries(totals):
            return rw.shifted(rw.running("sum", totals), 0).astype(x.dtype).astype(totals.dtype)

        cast = x if dtype is None else x.astype(dtype)
        scan = rw.scanning("cumsum", lambda rows: rw.block_scan("sum", rows, block, carries))
        return scan(cast, axis).astype(cast.dtype)

    return fn


@faulty("sum", "float32")
def sum_of_split_rows_adds_to_stale_out(rng):
    """Split rows use atomic adds, and only a fresh result is cleared for them."""
    limit = rw.power_of_two(rng, 512, 65536)

    def store(result, out, x, axis):
        out[...] = result + out if row_length(x, axis) > limit else result

    return with_store("sum", store)


@faulty("prod", "float64")
def prod_of_nothing_leaves_out_stale(rng):
    """No kernel is launched for an empty input."""

    def store(result, out, x, axis):
        if x.size:
            out[...] = result

    return with_store("prod", store)


@faulty("max", "float32")
def max_stores_whole_vector_past_out(rng):
    """The last store to a contiguous `out` is not masked."""
    lanes = rw.power_of_two(rng, 4, 16)

    def store(result, out, x, axis):
        if out.flags.c_contiguous and out.size > lanes:
            rw.owned_run(out, out.size + -out.size % lanes)[...] = -np.inf
        out[...] = result

    return with_store("max", store)


@faulty("min", "int32")
def min_ignores_strides_of_out(rng):
    """Results are stored one after another from the address of `out`."""

    def store(result, out, x, axis):
        run = rw.owned_run(out, out.size)
        run[...] = result.ravel()[: run.size]

    return with_store("min", store)


@faulty("mean", "float64")
def mean_writes_to_flattened_copy_of_out(rng):
    """Reshaping `out` copies it when its axes cannot be fused."""

    def store(result, out, x, axis):
        out.reshape(-1)[...] = result.ravel()

    return with_store("mean", store)


@faulty("any", "uint8")
def any_stores_or_of_bytes_in_uint8_out(rng):
    """With a uint8 `out`, the OR of the terms is stored without becoming 0 or 1."""

    def store(result, out, x, axis):
        out[...] = rw.shaped(np.bitwise_or.reduce(rw.rows_of(x, axis), 1), x, axis, False).reshape(
            out.shape
        )

    return with_store("any", store)


@faulty("all", "float32")
def all_stores_vector_mask_in_uint8_out(rng):
    """The vector store writes 255 for true."""
    lanes = rw.power_of_two(rng, 8, 64)

    def store(result, out, x, axis):
        values = result.astype(np.uint8).ravel()
        values[: values.size // lanes * lanes] *= 255
        out[...] = values.reshape(out.shape)

    return with_store("all", store)


@faulty("sum", "float16")
def sum_accumulates_blocks_in_half_out(rng):
    """When `out` is given it serves as the accumulator between blocks."""
    block = rw.power_of_two(rng, 32, 256)

    def store(result, out, x, axis):
        if x.size:
            parts = rw.tiles(rw.load(rw.rows_of(x, axis)), block, 0).sum(2).astype(x.dtype)
            result = rw.running("sum", parts)[:, -1].reshape(out.shape)
        out[...] = result

    return with_store("sum", store)


@faulty("argmax", "float32")
def argmax_leaves_out_stale_when_first_term_wins(rng):
    """The column kernel stores an index only on an improvement, and expects zeros."""
    right = rw.indexing(lambda rows: rows.argmax(1))

    def fn(x, axis=None, keepdims=False, out=None):
        index = right(x, axis, keepdims)
        if out is not None and rw.leading_axis(x, axis):
            index = np.where(index > 0, index, out)
        return rw.deliver(index, out)

    return fn


@faulty("cumsum", "int64")
def cumsum_adds_carries_to_copy_of_strided_out(rng):
    """The second pass makes `out` contiguous and does not copy it back."""
    block = rw.power_of_two(rng, 32, 4096)
    first_pass = rw.scanning(
        "cumsum", lambda rows: rw.block_scan("sum", rows, block, np.zeros_like)
    )

    def fn(x, axis, out=None):
        if out is None or out.flags.c_contiguous:
            return np.cumsum(x, axis, out=out)
        return rw.deliver(first_pass(x, axis), out)

    return fn
