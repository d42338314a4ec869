"""Kinds of ordinary data. Each maker gives one row of `n` float64 values, different on each call.

The usual bound was developed against `TUNING`, and first met `HELD_OUT` when it was finished.
"""

import numpy as np


def periodic(rng, n, periods, centred):
    pattern = rng.normal(size=rng.choice(periods))
    return np.resize(pattern - pattern.mean() if centred else pattern, n)


def mirrored(values, n):
    return np.resize(np.concatenate([values, -values]), n)


def spiked(rng, values, *spikes):
    values[rng.integers(len(values), size=len(spikes))] = spikes
    return values


TUNING = {
    "normal": lambda rng, n: rng.normal(size=n),
    "uniform": lambda rng, n: rng.random(n),
    "logits": lambda rng, n: rng.normal(0, rng.uniform(2, 6), n),
    "constant": lambda rng, n: np.full(n, rng.uniform(-3, 3)),
    "ones": lambda rng, n: np.ones(n),
    "tenths": lambda rng, n: np.full(n, rng.integers(1, 10) / 10),
    "alternating": lambda rng, n: np.resize([1, -1], n) * rng.random(),
    "periodic": lambda rng, n: periodic(rng, n, range(2, 20), False),
    "periodic, cancelling": lambda rng, n: periodic(rng, n, range(2, 20), True),
    "sine": lambda rng, n: np.sin(np.arange(n) * 2 * np.pi / rng.choice([32, 100, 256, n])),
    "sorted": lambda rng, n: np.sort(rng.normal(size=n)),
    "ramp": lambda rng, n: np.linspace(0, rng.uniform(0.5, 20), n),
    "falling ramp": lambda rng, n: np.linspace(rng.uniform(0.5, 20), -1, n),
    "cancelling halves": lambda rng, n: mirrored(rng.random(n // 2), n),
    "lognormal": lambda rng, n: rng.lognormal(0, 2, n),
    "Cauchy": lambda rng, n: rng.standard_cauchy(n),
    "quantised": lambda rng, n: rng.integers(-127, 128, n) * rng.uniform(0.01, 0.03),
    "sparse": lambda rng, n: rng.normal(size=n) * (rng.random(n) < 0.05),
    "offset": lambda rng, n: rng.normal(100, 0.01, n),
    "spike": lambda rng, n: spiked(rng, rng.random(n) * 1e-3, 1000),
    "small": lambda rng, n: rng.normal(size=n) * 1e-4,
}

HELD_OUT = {
    "exponential": lambda rng, n: rng.exponential(size=n),
    "Student's t": lambda rng, n: rng.standard_t(2, n),
    "Pareto, falling": lambda rng, n: np.sort(rng.pareto(1.5, n))[::-1],
    "rectified": lambda rng, n: np.maximum(rng.normal(size=n), 0),
    "log-probabilities": lambda rng, n: np.log(rng.dirichlet(np.ones(n))),
    "probabilities": lambda rng, n: rng.dirichlet(np.full(n, 0.3)),
    "reciprocal of the length": lambda rng, n: np.full(n, 1 / n),
    "harmonic": lambda rng, n: rng.uniform(1, 2) / np.arange(1, n + 1),
    "alternating harmonic": lambda rng, n: np.resize([1, -1], n) / np.arange(1, n + 1),
    "decay": lambda rng, n: np.exp(-np.arange(n) * rng.uniform(1, 30) / n),
    "random walk": lambda rng, n: rng.normal(size=n).cumsum() / np.sqrt(n),
    "sawtooth": lambda rng, n: np.arange(n) % rng.integers(3, 300) * 0.01 - rng.random(),
    "square wave": lambda rng, n: np.sign(np.sin(np.arange(n) * rng.random() + 0.1)) * 0.7,
    "chirp": lambda rng, n: np.cos(np.arange(n) ** 2 * rng.random() / n),
    "long period": lambda rng, n: periodic(rng, n, [24, 48, 50, 97, 128, 384, 768], True),
    "steps": lambda rng, n: rng.normal(size=8)[np.arange(n) * 8 // n],
    "sorted runs": lambda rng, n: np.resize(np.sort(rng.random(max(n // 7, 1))), n),
    "parabola": lambda rng, n: np.linspace(-1, rng.uniform(1, 3), n) ** 2,
    "pixels": lambda rng, n: rng.integers(0, 256, n) / 255,
    "prices": lambda rng, n: np.round(rng.lognormal(1, 1, n), 2),
    "two values": lambda rng, n: rng.choice(rng.normal(size=2), n),
    "counts": lambda rng, n: rng.poisson(3, n).astype(float),
    "cancelling pairs": lambda rng, n: np.outer(rng.normal(size=n), [1, -1]).ravel()[:n],
    "opposite outliers": lambda rng, n: spiked(rng, rng.normal(size=n), 3000, -3000),
    "padded": lambda rng, n: rng.normal(1, 1, n) * (np.arange(n) < rng.integers(1, n)),
    "many scales": lambda rng, n: rng.normal(size=n) * 10 ** rng.uniform(-6, 2, n),
}


def as_factors(rng, row):
    """The same pattern about 1, at any strength from a few float32 roundings to a factor of e."""
    strength = 10 ** rng.uniform(-6.5, 0)
    return np.exp(row * strength / max(abs(row).max(), 1e-30))


def draw(kinds, op, length, repeats, rng):
    """`repeats` rows of each kind in turn."""
    rows = [make(rng, length) for make in kinds.values() for _ in range(repeats)]
    return np.array([as_factors(rng, row) for row in rows] if op == "prod" else rows)
