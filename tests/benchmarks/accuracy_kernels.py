"""Right implementations, which share no code with the simulation that judges them.

A kernel takes a `Machine` and a matrix in its type, and reduces each row. The usual bound was
developed against `tuning`, and first met `held_out` when it was finished.
"""

import math
from functools import partial

import numpy as np

from oracle.arrays.dtypes import as_dtype


class Machine:
    """Arithmetic in an accumulator: NumPy's own, or cut down after each operation."""

    def __init__(self, working, flushes=False):
        self.working, self.flushes = working, flushes
        self.dtype = as_dtype("float64" if working.truncates else working.name)
        self.native = not (working.truncates or flushes)

    def fit(self, values):
        values = np.asarray(values).astype(self.dtype, copy=False)
        if self.working.truncates:
            fraction, exponent = np.frexp(values)
            bits = self.working.precision
            values = np.ldexp(np.trunc(np.ldexp(fraction, bits)), exponent - bits)
            values = np.where(np.isinf(values.astype(np.float32)), values * np.inf, values)
        if self.flushes:
            values = np.where(abs(values) < self.working.smallest_normal, 0 * values, values)
        return values.astype(self.dtype, copy=False)

    def divide(self, values, count):
        return self.fit(values.astype(np.float64) / count)


# Orders: each folds the last axis with a ufunc.


def sequential(machine, ufunc, x):
    if machine.native:
        return ufunc.accumulate(x, axis=-1, dtype=x.dtype)[..., -1]
    result = x[..., 0]
    for i in range(1, x.shape[-1]):
        result = machine.fit(ufunc(result, x[..., i]))
    return result


def backward(machine, ufunc, x):
    return sequential(machine, ufunc, x[..., ::-1])


def pairwise(machine, ufunc, x):
    while x.shape[-1] > 1:
        even = x.shape[-1] // 2 * 2
        pairs = machine.fit(ufunc(x[..., 0:even:2], x[..., 1:even:2]))
        x = np.concatenate([pairs, x[..., even:]], -1)
    return x[..., 0]


def halving(machine, ufunc, x):
    """The tree of a GPU's shared memory: each term meets the one half a row away."""
    while x.shape[-1] > 1:
        half = x.shape[-1] // 2
        pairs = machine.fit(ufunc(x[..., :half], x[..., half : 2 * half]))
        x = np.concatenate([pairs, x[..., 2 * half :]], -1)
    return x[..., 0]


def in_blocks(ufunc, x, size):
    size = min(size, x.shape[-1])
    padding = np.full((*x.shape[:-1], -x.shape[-1] % size), ufunc.identity, x.dtype)
    return np.concatenate([x, padding], -1).reshape(*x.shape[:-1], -1, size)


def laned(lanes, finish=sequential):
    def order(machine, ufunc, x):
        partials = sequential(machine, ufunc, in_blocks(ufunc, x, lanes).swapaxes(-1, -2))
        return finish(machine, ufunc, partials)

    return order


def blocked(size, inner=sequential, outer=sequential):
    def order(machine, ufunc, x):
        return outer(machine, ufunc, inner(machine, ufunc, in_blocks(ufunc, x, size)))

    return order


def shuffled(seed, then=sequential):
    def order(machine, ufunc, x):
        return then(machine, ufunc, x[..., np.random.default_rng(seed).permutation(x.shape[-1])])

    return order


def from_the_middle(machine, ufunc, x):
    return sequential(machine, ufunc, np.roll(x, x.shape[-1] // 2, -1))


TUNING_ORDERS = {
    "sequential": sequential,
    "backward": backward,
    "pairwise": pairwise,
    "shuffled": shuffled(100),
    **{f"{lanes} lanes": laned(lanes) for lanes in (2, 4, 9, 32, 256)},
    **{f"blocks of {size}": blocked(size) for size in (4, 128, 4096)},
}

HELD_OUT_ORDERS = {
    "halving": halving,
    "from the middle": from_the_middle,
    "another shuffle": shuffled(200),
    "shuffled into 4 lanes": shuffled(201, laned(4)),
    **{f"{lanes} lanes": laned(lanes) for lanes in (10, 11, 24, 48, 100)},
    **{f"{lanes} lanes, then a tree": laned(lanes, halving) for lanes in (128, 512, 3456)},
    **{f"blocks of {size}": blocked(size) for size in (7, 16, 1000)},
    "trees of 8 in sequence": blocked(8, pairwise),
    "trees of 32, by atomics": blocked(32, halving, shuffled(202)),
    "blocks of 2048 in 8 lanes": blocked(2048, laned(8)),
}


# Algorithms


def plain_sum(order, machine, x):
    return order(machine, np.add, x)


def product(order, machine, x):
    return order(machine, np.multiply, x)


def sum_of_squares(order, machine, x):
    return order(machine, np.add, machine.fit(x * x))


def divide_last(order, machine, x):
    return machine.divide(order(machine, np.add, x), x.shape[-1])


def divide_first(order, machine, x):
    return order(machine, np.add, machine.divide(x, x.shape[-1]))


def logaddexp(order, machine, x):
    return order(machine, np.logaddexp, x)


def max_shifted(order, machine, x):
    peak = x.max(-1)
    total = order(machine, np.add, machine.fit(np.exp(machine.fit(x - peak[..., None]))))
    return machine.fit(peak + machine.fit(np.log(total)))


def kahan(machine, x):
    total, lost = np.zeros((2, len(x)), x.dtype)
    for column in x.T:
        term = machine.fit(column - lost)
        following = machine.fit(total + term)
        total, lost = following, machine.fit(machine.fit(following - total) - term)
    return total


def running_mean(machine, x):
    mean = np.zeros(x.shape[:-1], x.dtype)
    for i in range(x.shape[-1]):
        mean = machine.fit(mean + machine.divide(machine.fit(x[..., i] - mean), i + 1))
    return mean


def reweighted_mean(machine, x):
    """`mean = mean * (k - 1) / k + term / k`."""
    mean = np.zeros(len(x), x.dtype)
    for i, column in enumerate(x.T):
        kept = machine.fit(mean * machine.fit(i / (i + 1)))
        mean = machine.fit(kept + machine.divide(column, i + 1))
    return mean


def remultiplied_mean(machine, x):
    """`mean = (mean * (k - 1) + term) / k`."""
    mean = np.zeros(len(x), x.dtype)
    for i, column in enumerate(x.T):
        total = machine.fit(machine.fit(mean.astype(np.float64) * i) + column)
        mean = machine.divide(total, i + 1)
    return mean


def mean_of_means(parts, inner, machine, x):
    parts = math.gcd(parts, x.shape[-1])
    return divide_last(sequential, machine, inner(machine, x.reshape(len(x), parts, -1)))


def running_mean_in_lanes(machine, x):
    lanes = x.reshape(len(x), -1, math.gcd(4, x.shape[-1])).swapaxes(1, 2)
    return divide_last(pairwise, machine, running_mean(machine, lanes))


def online(block, machine, x):
    """One pass, which rescales the sum whenever the maximum rises."""
    peak, total = x[:, 0], np.zeros(len(x), x.dtype)
    for left in range(0, x.shape[1], block):
        part = x[:, left : left + block]
        higher = np.maximum(peak, part.max(1))
        kept = machine.fit(total * machine.fit(np.exp(machine.fit(peak - higher))))
        weights = machine.fit(np.exp(machine.fit(part - higher[:, None])))
        peak, total = higher, machine.fit(kept + pairwise(machine, np.add, weights))
    return machine.fit(peak + machine.fit(np.log(total)))


def split_logsumexp(size, machine, x):
    """Shifted within blocks, whose results a chain of logaddexp joins."""
    parts = max_shifted(pairwise, machine, in_blocks(np.logaddexp, x, size))
    return sequential(machine, np.logaddexp, parts)


def _in_orders(op, orders):
    algorithms = {
        "sum": [plain_sum],
        "prod": [product],
        "sum_of_squares": [sum_of_squares],
        "mean": [divide_last, divide_first],
        "logsumexp": [logaddexp, max_shifted],
    }
    return {
        f"{algorithm.__name__}, {name}": partial(algorithm, order)
        for algorithm in algorithms[op]
        for name, order in orders.items()
    }


def tuning(op, loops=True):
    """With `loops`, also the kernels that take a step in Python for each term."""
    looping = {
        "sum": {"Kahan": kahan},
        "mean": {"running": running_mean},
        "logsumexp": {"online": partial(online, 1)},
    }
    return _in_orders(op, TUNING_ORDERS) | (looping.get(op, {}) if loops else {})


def held_out(op, loops=True):
    looping = {
        "mean": {
            "reweighted": reweighted_mean,
            "remultiplied": remultiplied_mean,
            "running in 4 lanes": running_mean_in_lanes,
            "mean of 5 running means": partial(mean_of_means, 5, running_mean),
            "mean of 100 means": partial(mean_of_means, 100, partial(divide_last, sequential)),
        },
        "logsumexp": {
            "online in blocks of 4": partial(online, 4),
            "online in blocks of 64": partial(online, 64),
            "chain of shifted blocks": partial(split_logsumexp, 16),
        },
    }
    return _in_orders(op, HELD_OUT_ORDERS) | (looping.get(op, {}) if loops else {})
