"""Ways to get vector norms, RMS norm and layer norm wrong."""

import ml_dtypes
import numpy as np

from . import row_kernels as rk
from .registry import faulty
from .row_kernels import as_layer_norm, as_norm, as_rms_norm, as_unweighted, mean, peak, total


def l1(rows):
    return total(np.abs(rows))


def l2(rows):
    return np.sqrt(total(rows * rows))


@faulty("l1_norm", "float32")
def l1_norm_tail_keeps_signs(rng):
    """The remainder loop after the vector loop forgets the absolute value."""
    width = rng.choice([8, 16, 64])

    def kernel(rows):
        body = rows.shape[1] // width * width or rows.shape[1]
        return l1(rows[:, :body]) + total(rows[:, body:])

    return as_norm(kernel)


@faulty("l1_norm", "float32")
def l1_norm_copies_single_terms(rng):
    """A reduction over one term is taken for a copy, sign included."""
    return as_norm(lambda rows: rows if rows.shape[1] == 1 else l1(rows))


@faulty("l1_norm", "float32")
def l1_norm_by_comparisons_loses_nan(rng):
    """Adds the terms above zero and subtracts those below, and a NaN is neither."""
    return as_norm(lambda rows: l1(np.where((rows > 0) | (rows < 0), rows, 0)))


@faulty("l1_norm", "float16")
def l1_norm_accumulates_in_half(rng):
    """Each lane adds in float16."""
    lanes = rng.choice([2, 8, 16])
    return as_norm(lambda rows: rk.narrow_total(np.abs(rows), np.float16, lanes))


@faulty("l1_norm", "float64")
def l1_norm_of_two_axes_is_matrix_norm(rng):
    """A pair of axes gives the largest column sum, as `linalg.norm` does."""
    right = as_norm(l1)

    def fn(x, axis=None, keepdims=False):
        if not (isinstance(axis, tuple) and len(axis) == 2):
            return right(x, axis, keepdims)
        return right(x, axis[0], True).max(axis, keepdims=keepdims, initial=0)

    return fn


@faulty("l2_norm", "float32")
def l2_norm_adds_norms_of_splits(rng):
    """Each split of a long row takes its own root, and the roots are added."""
    block = rng.choice([4096, 16_384, 65_536])
    return as_norm(lambda rows: sum(l2(chunk) for chunk in rk.chunks(rows, block)))


@faulty("l2_norm", "float16")
def l2_norm_squares_in_half(rng):
    """Squares before widening, which overflows from 256 on."""
    return as_norm(lambda rows: np.sqrt(total(rk.through(rows * rows, np.float16))))


@faulty("l2_norm", "float32")
def l2_norm_scales_zero_row(rng):
    """Divides by the largest magnitude even when that is zero."""

    def kernel(rows):
        scale = peak(np.abs(rows))
        scale[np.isinf(scale)] = 1
        return scale * l2(rows / scale)

    return as_norm(kernel)


@faulty("l2_norm", "float32")
def l2_norm_rescales_by_unsquared_ratio(rng):
    """When a block raises the running scale, the sum shrinks by the ratio and not its square."""
    block = rng.choice([256, 512, 2048])

    def kernel(rows):
        scale = np.full((len(rows), 1), np.finfo(rows.dtype).tiny)
        squares = np.zeros_like(scale)
        for values in rk.chunks(rows, block):
            risen = np.maximum(scale, rk.finite_or_zero(peak(np.abs(values))))
            scale, squares = risen, squares * (scale / risen) + total(np.square(values / risen))
        return scale * np.sqrt(squares)

    return as_norm(kernel)


@faulty("l2_norm", "float32")
def l2_norm_has_hidden_epsilon(rng):
    """Adds a constant under the root to keep the gradient finite."""
    tiny = rng.choice([1e-12, 1e-16, 1e-20])
    return as_norm(lambda rows: np.sqrt(total(rows * rows) + tiny))


@faulty("l2_norm", "float32")
def l2_norm_takes_empty_tuple_for_all_axes(rng):
    """Tests the axes for truth, so an empty tuple reduces everything."""
    right = as_norm(l2)
    return lambda x, axis=None, keepdims=False: right(x, None if axis == () else axis, keepdims)


@faulty("rms_norm", "float32")
def rms_norm_adds_eps_outside_root(rng):
    """Divides by rms + eps."""
    return as_rms_norm(lambda rows, eps: rows / (np.sqrt(mean(rows * rows)) + eps))


@faulty("rms_norm", "float32")
def rms_norm_hard_codes_eps(rng):
    """Ignores the argument in favour of a constant."""
    fixed = rng.choice([1e-5, 1e-6])
    return as_unweighted(lambda rows, eps: rk.rms_norm(rows, fixed))


@faulty("rms_norm", "bfloat16")
def rms_norm_takes_eps_for_floor(rng):
    """Uses max(mean square, eps), which differs only where the two are close."""
    return as_rms_norm(lambda rows, eps: rows / np.sqrt(np.maximum(mean(rows * rows), eps)))


@faulty("rms_norm", "float32")
def rms_norm_divides_by_padded_length(rng):
    """Averages over whole blocks once a row needs more than one."""
    block = rng.choice([64, 256, 1024])

    def kernel(rows, eps):
        n = rows.shape[1]
        padded = n + rk.padding(rows, min(block, n))
        return rows / np.sqrt(total(rows * rows) / padded + eps)

    return as_rms_norm(kernel)


@faulty("rms_norm", "float16")
def rms_norm_stores_mean_square_in_half(rng):
    """The mean square passes through float16, so large activations give zeros."""
    return as_rms_norm(
        lambda rows, eps: rows / np.sqrt(rk.through(mean(rows * rows), np.float16) + eps)
    )


@faulty("rms_norm", "float32")
def rms_norm_indexes_weight_within_block(rng):
    """Loads the weight without the block's offset, so every block gets the first one's."""
    block = rng.choice([128, 1024, 4096])

    def epilogue(normed, weight, bias):
        return normed if weight is None else normed * weight[np.arange(len(weight)) % block]

    return as_rms_norm(rk.rms_norm, epilogue)


@faulty("rms_norm", "float32")
def rms_norm_ignores_weight_stride(rng):
    """Reads the weight as if it were contiguous."""

    def epilogue(normed, weight, bias):
        return normed if weight is None else normed * rk.as_if_contiguous(weight)

    return as_rms_norm(rk.rms_norm, epilogue)


@faulty("rms_norm", "float32")
def rms_norm_weights_last_axis_when_it_fits(rng):
    """Broadcasts the weight along the last axis whenever that has the right length."""
    right = as_rms_norm(rk.rms_norm)

    @rk.quietly
    def fn(x, axis, eps, weight=None):
        if weight is not None and len(weight) == x.shape[-1]:
            return right(x, axis, eps) * weight
        return right(x, axis, eps, weight)

    return fn


@faulty("rms_norm", "float32")
def rms_norm_guard_swallows_nan(rng):
    """Scales by zero unless the root is positive, so a NaN does not spread along its row."""

    def kernel(rows, eps):
        root = np.sqrt(mean(rows * rows) + eps)
        return rows * np.where(root > 0, 1 / root, 0)

    return as_rms_norm(kernel)


@faulty("rms_norm", "float32")
def rms_norm_does_not_refine_rsqrt(rng):
    """Uses the hardware's estimate of the reciprocal root with no Newton step."""
    dropped = rng.choice([12, 15])

    def kernel(rows, eps):
        bits = (1 / np.sqrt(mean(rows * rows) + eps)).astype(np.float32).view(np.uint32)
        return rows * (bits >> dropped << dropped).view(np.float32)

    return as_rms_norm(kernel)


@faulty("layer_norm", "float32")
def layer_norm_one_pass_variance(rng):
    """Takes the variance as mean(x * x) - mean(x) ** 2, clamped at zero."""

    def kernel(rows, eps):
        spread = np.maximum(mean(rows * rows) - np.square(mean(rows)), 0)
        return (rows - mean(rows)) / np.sqrt(spread + eps)

    return as_layer_norm(kernel)


@faulty("layer_norm", "float32")
def layer_norm_uses_sample_variance(rng):
    """Divides the squared deviations by n - 1."""

    def kernel(rows, eps):
        return (rows - mean(rows)) / np.sqrt(rk.variance(rows, int(rows.shape[1] > 1)) + eps)

    return as_unweighted(kernel)


@faulty("layer_norm", "float32")
def layer_norm_centres_padding(rng):
    """Subtracts the mean from the padding lanes too, and each adds its square to the variance."""
    width = rng.choice([4, 8, 32])

    def kernel(rows, eps):
        m2 = rk.squared_deviations(rows) + rk.padding(rows, width) * np.square(mean(rows))
        return (rows - mean(rows)) / np.sqrt(m2 / rows.shape[1] + eps)

    return as_layer_norm(kernel)


@faulty("layer_norm", "float32")
def layer_norm_adds_bias_before_weight(rng):
    """Computes (normed + bias) * weight."""
    return as_layer_norm(
        rk.layer_norm, lambda normed, w, b: rk.affine(rk.affine(normed, None, b), w, None)
    )


@faulty("layer_norm", "float32")
def layer_norm_needs_weight_for_bias(rng):
    """One flag switches both parameters, so a bias without a weight is dropped."""
    return as_layer_norm(
        rk.layer_norm, lambda normed, w, b: normed if w is None else rk.affine(normed, w, b)
    )


@faulty("layer_norm", "bfloat16")
def layer_norm_stores_mean_in_bfloat16(rng):
    """Rounds the mean to bfloat16 before it subtracts it."""
    return as_layer_norm(
        lambda rows, eps: rk.rms_norm(rows - rk.through(mean(rows), ml_dtypes.bfloat16), eps)
    )


@faulty("layer_norm", "float64")
def layer_norm_passes_eps_as_single(rng):
    """The float64 kernel declares eps as a float."""
    return as_layer_norm(lambda rows, eps: rk.layer_norm(rows, float(np.float32(eps))))


@faulty("layer_norm", "float32")
def layer_norm_reuses_statistics_of_first_wave(rng):
    """In a grid-stride loop over rows, later rows read the scale of their program's first row."""
    programs = rng.choice([108, 528, 2048])

    def kernel(rows, eps):
        root = np.sqrt(rk.variance(rows, 0) + eps)
        return (rows - mean(rows)) / root[np.arange(len(rows)) % programs]

    return as_layer_norm(kernel)


@faulty("layer_norm", "float32")
def layer_norm_of_long_rows_skips_bias_in_tail(rng):
    """The remainder loop of the kernel for long rows does not add the bias."""
    limit, width = rng.choice([1024, 2048, 8192]), rng.choice([4, 8])

    def epilogue(normed, weight, bias):
        n = normed.shape[1]
        if bias is not None and n > limit:
            bias = np.where(np.arange(n) < n - n % width, bias, 0)
        return rk.affine(normed, weight, bias)

    return as_layer_norm(rk.layer_norm, epilogue)
