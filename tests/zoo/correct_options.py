"""Right implementations that take where, initial, dtype and out."""

import numpy as np

from . import rowwise as rw
from .registry import correct


def selected(op, x, axis, where):
    """Rows in which masked terms are the identity."""
    return rw.rows_of(np.where(where, x, rw.identity(op, x.dtype)), axis)


def initial_as_a_term(op, block):
    def fn(x, axis=None, keepdims=False, where=True, initial=None, dtype=None, out=None):
        final = rw.result_type(op, x.dtype) if dtype is None else np.dtype(dtype)
        with np.errstate(all="ignore"):
            rows = selected(op, rw.load(x.astype(final)), axis, where)
            if initial is not None:
                first = rw.load(np.full((len(rows), 1), np.asarray(initial).astype(final)))
                rows = np.concatenate([first, rows], 1)
            parts = rw.fold(op, rw.tiles(rows, block, rw.identity(op, rows.dtype)))
            return rw.deliver(rw.shaped(rw.fold(op, parts).astype(final), x, axis, keepdims), out)

    return fn


@correct("sum", *rw.FLOATS, *rw.INTEGERS)
def sum_with_initial_as_first_term(rng):
    """A blocked sum with every option."""
    return initial_as_a_term("sum", rng.randint(16, 4000))


@correct("prod", "float16", "float32", "float64", "int16")
def prod_with_initial_as_first_term(rng):
    """A blocked product with every option."""
    return initial_as_a_term("prod", rng.randint(16, 4000))


@correct("max", *rw.FLOATS, *rw.INTEGERS)
def max_with_initial_in_every_lane(rng):
    """A maximum is idempotent, so `initial` may pad the row and stand for masked terms."""
    lanes = rw.power_of_two(rng, 4, 64)

    def fn(x, axis=None, keepdims=False, where=True, initial=None, out=None):
        if initial is None and where is not True:
            raise ValueError("where needs initial")
        start = rw.identity("max", x.dtype) if initial is None else initial
        with np.errstate(all="ignore"):
            start = rw.load(np.asarray(start).astype(x.dtype))
            blocks = rw.tiles(rw.rows_of(np.where(where, rw.load(x), start), axis), lanes, start)
            best = np.maximum(rw.fold("max", rw.fold("max", blocks, 1)), start)
            return rw.deliver(rw.shaped(best.astype(x.dtype), x, axis, keepdims), out)

    return fn


@correct("min", "bfloat16", "float32", "int64")
def min_with_initial_applied_last(rng):
    """Masked terms become the identity, and `initial` joins the finished result."""

    def fn(x, axis=None, keepdims=False, where=True, initial=None, out=None):
        return rw.deliver(rw.masked("min", x, axis, keepdims, where, initial), out)

    return fn


@correct("mean", *rw.FLOATS, "int32")
def mean_counting_broadcast_mask(rng):
    """The divisor is the count of the mask after broadcasting."""

    def fn(x, axis=None, keepdims=False, where=True, dtype=None, out=None):
        return rw.deliver(rw.masked("mean", x, axis, keepdims, where, dtype=dtype), out)

    return fn


@correct("all", "bool", "float32", "uint8")
def all_as_no_selected_zero(rng):
    """True unless some selected term is zero."""

    def fn(x, axis=None, keepdims=False, where=True, out=None):
        found = rw.rows_of(np.asarray((x == 0) & where), axis).any(1)
        return rw.deliver(rw.shaped(~found, x, axis, keepdims), out)

    return fn


@correct("any", "bool", "float64", "int32")
def any_by_clearing_then_setting_out(rng):
    """The result is cleared, and rows with a selected nonzero term set their flag."""

    def fn(x, axis=None, keepdims=False, where=True, out=None):
        found = rw.rows_of(np.asarray((x != 0) & where), axis).any(1)
        found = rw.shaped(found, x, axis, keepdims)
        out = np.empty(found.shape, bool) if out is None else out
        out[...] = False
        np.copyto(out, True, where=found)
        return out

    return fn
