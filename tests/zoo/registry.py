"""How an implementation enters the zoo."""

import random
from collections.abc import Callable
from dataclasses import dataclass

FAULTY = []
CORRECT = []


@dataclass(frozen=True)
class Specimen:
    """A recipe for one implementation of one op.

    `make(rng)` draws block sizes and thresholds from a `random.Random` and returns a fresh
    `fn(x, axis=None, keepdims=False)`. `contract` holds keywords for `oracle.Contract`.
    """

    make: Callable
    op: str
    dtypes: tuple
    contract: dict

    @property
    def name(self):
        return self.make.__name__

    def build(self, seed):
        return self.make(random.Random(f"{self.name}-{seed}"))


def _register(shelf, op, dtypes, contract):
    def decorate(make):
        shelf.append(Specimen(make, op, dtypes, contract))
        return make

    return decorate


def faulty(op, dtype, **contract):
    """Register an implementation that is wrong for `dtype`."""
    return _register(FAULTY, op, (dtype,), contract)


def correct(op, *dtypes, **contract):
    """Register an implementation that is right for each of `dtypes`."""
    return _register(CORRECT, op, dtypes, contract)
