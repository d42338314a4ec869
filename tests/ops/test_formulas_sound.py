"""Random formulas, run in real arithmetic and in several orders, land inside their radius."""

import random
import warnings

import numpy as np
import pytest

import oracle
from oracle import Case, Contract
from oracle.generate import Recipe, expand, patterns_for
from oracle.judge import judge

UNARY = ["-{}", "abs({})", "np.sqrt(abs({}))", "np.exp({})", "np.exp2({})", "np.expm1({})", "{}**2"]
UNARY += [
    "np.log(abs({}) + 0.1)",
    "np.log2({}**2 + 1)",
    "np.log1p(abs({}))",
    "np.tanh({})",
    "{}**3",
]
UNARY += [
    "np.clip({}, -1.5, 0.3)",
    "{}.astype(np.float16).astype(x.dtype)",
    "np.sqrt({})",
    "1 / {}",
]
BINARY = ["{} + {}", "{} - {}", "{} * {}", "{} / {}", "np.maximum({}, {})", "np.minimum({}, {})"]
BINARY += ["np.where({} > 0.3, {}, y)"]
ALONG_ROWS = ["add({})", "mean({})", "{}.max(-1, keepdims=True)", "{}.min(-1, keepdims=True)"]
ALONG_ROWS += ["np.cumsum({}, -1)", "np.prod(np.tanh({}) + 1, -1, keepdims=True)"]
ALONG_ROWS += ["np.maximum.accumulate({}, -1)", "np.logaddexp.reduce({}, -1, keepdims=True)"]


def expression(rng, depth):
    if not depth:
        return rng.choice(["x", "x", "y", "(x * 0.7)", "(y + 3)"])
    template = rng.choice(rng.choice([UNARY, BINARY, BINARY, ALONG_ROWS]))
    parts = (
        expression(rng, depth - rng.choice([1, 1, depth])) for _ in range(template.count("{}"))
    )
    return f"({template.format(*parts)})"


def in_turn(a):
    return np.cumsum(a, -1)[..., -1:]


def in_lanes(a):
    return in_turn(np.concatenate([in_turn(a[..., i::4]) for i in range(min(a.shape[-1], 4))], -1))


ORDERS = [in_turn, lambda a: in_turn(a[..., ::-1]), in_lanes, lambda a: a.sum(-1, keepdims=True)]


def defined(source, add, mean):
    return eval(f"lambda x, y: {source} + 0 * y", {"np": np, "add": add, "mean": mean})


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("seed", range(40))
def test_real_arithmetic_lands_inside(seed, dtype):
    rng = random.Random(f"{seed} {dtype}")
    source = expression(rng, rng.randint(2, 4))
    plain = defined(source, ORDERS[-1], lambda a: a.mean(-1, keepdims=True))
    rules = Contract(accumulator="native").rules(oracle.formula(plain), dtype)
    names, decided = tuple(patterns_for(rules)), 0
    for length in (1, 3, 40, 300):
        case = expand(Recipe((len(names), length), -1, False, names, rng.getrandbits(32)), rules)
        for add in ORDERS:
            kernel = defined(source, add, lambda a, add=add: add(a) / a.shape[-1])
            with warnings.catch_warnings(action="ignore"):
                got = kernel(case.x, case.arguments["y"])
            verdict = judge(Case(rules.op, case.x, **case.arguments), got, rules, confirm=False)
            assert verdict.failure is None, (source, length, verdict.failure)
            decided += verdict.exact + verdict.bounded
    assert decided, source
