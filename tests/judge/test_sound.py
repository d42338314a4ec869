"""No false alarms: whatever some order of evaluation gives is accepted.

The arithmetic here is simulated on fractions, so it owes nothing to NumPy or to the judge.
"""

import math
from fractions import Fraction
from functools import cache, partial
from itertools import combinations, permutations

import mpmath
import numpy as np
import pytest

import oracle
from oracle import Case, Contract
from oracle.arrays.dtypes import FORMATS, as_dtype
from oracle.judge import judge

SETTINGS = [
    ("float16", "native", "keep"),
    ("float16", "native", "flush"),
    ("float16", "default", "keep"),
    ("float16", "default", "flush"),
    ("float16", "bfloat16", "keep"),
    ("float16", "float64", "keep"),
    ("bfloat16", "native", "keep"),
    ("bfloat16", "native", "flush"),
    ("bfloat16", "default", "keep"),
    ("bfloat16", "float16", "keep"),
    ("bfloat16", "float16", "flush"),
    ("bfloat16", "float64", "keep"),
    ("float32", "native", "keep"),
    ("float32", "tf32", "keep"),
    ("float32", "bfloat16", "flush"),
    ("float32", "float64", "keep"),
    ("float64", "native", "keep"),
    ("float64", "native", "flush"),
    ("float64", "float32", "keep"),
]
every_setting = pytest.mark.parametrize("setting", SETTINGS, ids="-".join)


def rules_for(op, setting):
    dtype, accumulator, subnormals = setting
    return Contract(accumulator=accumulator, subnormals=subnormals).rules(op, dtype)


def awkward(rng, rules, n):
    """Terms near ties, near each other's last bit, and near the ends of the formats' ranges."""
    formats = rules.element, rules.working
    near = formats[rng.integers(2)]
    top, p = near.max_exponent, near.precision
    edges = [0, 0, 0, 3, top, top, top - 1, 1 - top, 3 - top - p, top // 2, -(top + p) // 2]
    base, scattered, one_sign = rng.choice(edges), rng.random() < 0.25, rng.random() < 0.4
    row = []
    for _ in range(n):
        ulp = 2.0 ** (1 - formats[rng.integers(2)].precision)
        mantissas = [1, 1, 1 + ulp, 2 - ulp, 1 + ulp / 2, 1.5, 1.75, *(1 + rng.random(3))]
        exponent = rng.choice(edges) if scattered else base
        exponent -= rng.choice([0, 0, 0, 0, 1, 2, p - 1, p, p + 1])
        value = math.ldexp(rng.choice(mantissas), int(min(exponent, formats[0].max_exponent)))
        if rng.random() < 0.07:
            value = rng.choice([0, 0, 1, math.inf, math.inf, math.nan])
        row.append(value if one_sign or rng.random() < 0.5 else -value)
    with np.errstate(all="ignore"):
        return np.array(row).astype(rules.dtype)


def rounded(value, to, flush=False):
    """One rounding. Finite values are fractions here, and the others floats."""
    if isinstance(value, float) or not value:
        return value
    exponent = abs(value.numerator).bit_length() - value.denominator.bit_length()
    exponent -= abs(value) < power(exponent)
    spacing = power(max(exponent, 1 - to.max_exponent) + 1 - to.precision)
    value = (math.trunc if to.truncates else round)(value / spacing) * spacing
    if abs(value) >= power(to.max_exponent + 1):
        return math.inf if value > 0 else -math.inf
    return Fraction(0) if flush and abs(value) < power(1 - to.max_exponent) else value


@cache
def power(exponent):
    return Fraction(2) ** exponent


def lift(value):
    return Fraction(value) if math.isfinite(value) else math.nan if value != value else value


def stand_in(value):
    """A float that behaves as `value` does beside an infinity."""
    return value if isinstance(value, float) else float((value > 0) - (value < 0))


def plus(a, b):
    return lift(stand_in(a) + stand_in(b)) if float in (type(a), type(b)) else a + b


def times(a, b):
    return lift(stand_in(a) * stand_in(b)) if float in (type(a), type(b)) else a * b


class Machine:
    """Each step rounds to the accumulator; if `mixed`, it may round to a wider format instead."""

    def __init__(self, rules, mixed=False):
        self.rules, self.mixed = rules, mixed
        wider = (FORMATS[name] for name in ("float32", "float64"))
        self.wider = next(each for each in wider if each.holds(rules.working))

    def round(self, value):
        return rounded(value, self.rules.working, self.rules.flushes)

    def step(self, value):
        if not self.mixed:
            return {self.round(value)}
        wide = rounded(value, self.wider)
        return {self.round(value), wide, self.round(wide)}

    def load(self, term):
        value = lift(term)
        flushed = rounded(value, self.rules.element, self.rules.flushes)
        return {self.round(flushed), value if self.mixed else self.round(value)}

    def trees(self, combine, leaves):
        """What every tree over every order gives. Each leaf is a set of values."""

        @cache
        def over(members):
            first, *rest = members
            results = set() if rest else leaves[first]
            for size in range(len(rest)):
                for others in combinations(rest, size):
                    right = over(tuple(i for i in rest if i not in others))
                    exact = {combine(a, b) for a in over((first, *others)) for b in right}
                    results.update(*map(self.step, exact))
            return results

        return over(tuple(range(len(leaves))))


def sums(machine, row):
    return machine.trees(plus, [machine.load(term) for term in row])


def products(machine, row):
    return machine.trees(times, [machine.load(term) for term in row])


def sums_of_squares(machine, row):
    squares = [{times(value, value) for value in machine.load(term)} for term in row]
    # A square that is not rounded before it is added is a fused multiply-add.
    leaves = [each | set(map(machine.round, each)) for each in squares]
    return set(map(machine.round, machine.trees(plus, leaves)))


def means(machine, row):
    share = Fraction(1, len(row))
    results = set()
    for factor in (share, machine.round(share)):  # a division, or a product with a reciprocal
        results |= {machine.round(times(total, factor)) for total in sums(machine, row)}
        leaves = [{machine.round(times(v, factor)) for v in machine.load(term)} for term in row]
        results |= machine.trees(plus, leaves)
    return results


def log_sums(machine, row):
    """Trees of logaddexp, and the shift by the maximum, with each operation rounded."""

    def apply(function, value):
        with mpmath.workprec(80):
            result = function(mpmath.mpf(value.numerator) / value.denominator)
        return machine.round(int(mpmath.sign(result)) * int(result.man) * power(int(result.exp)))

    @cache
    def weight(value, peak):
        gap = machine.round(plus(value, -peak))
        return Fraction(0) if gap < -800 else apply(mpmath.exp, gap)

    def logaddexp(a, b):
        if float in (type(a), type(b)):
            return math.nan if a != a or b != b else max(a, b)
        return max(a, b) + apply(mpmath.log1p, weight(min(a, b), max(a, b)))

    values = [machine.round(lift(term)) for term in row]
    results = machine.trees(logaddexp, [{value} for value in values])
    if float not in map(type, values):
        peak = max(values)
        totals = machine.trees(plus, [{weight(value, peak)} for value in values])
        results |= {machine.round(peak + apply(mpmath.log, total)) for total in totals}
    return results


FORMS = {
    "ADD": sums,
    "SQUARE_ADD": sums_of_squares,
    "MUL": products,
    "MEAN": means,
    "LOG_ADD": log_sums,
}


def assert_all_accepted(results, row, rules):
    stored = {
        rounded(each, rules.element, flush) for each in results for flush in {False, rules.flushes}
    }
    got = np.array([float(each) for each in stored], rules.dtype)
    case = Case(rules.op, np.tile(row, (len(got), 1)), 1)
    for confirm in (True, False):
        failure = judge(case, got, rules, confirm).failure
        assert failure is None, f"{row.tolist()} gave {failure.got}, not {failure.want}"


@every_setting
@pytest.mark.parametrize("op", FORMS)
def test_every_tree_over_every_order_is_accepted(op, setting, seed=0, rounds=6):
    rng, rules = np.random.default_rng(seed), rules_for(op, setting)
    longest = 5 if op in ("ADD", "MUL") else 4
    for n in (1, 2, 2, 3, 3) * rounds + (4, longest):
        row = awkward(rng, rules, n)
        assert_all_accepted(FORMS[op](Machine(rules), row.tolist()), row, rules)


@every_setting
@pytest.mark.parametrize("op", ["ADD", "SQUARE_ADD", "MUL", "MEAN"])
def test_precisions_may_be_mixed_from_step_to_step(op, setting, seed=1, rounds=4):
    rng, rules = np.random.default_rng(seed), rules_for(op, setting)
    for n in (2, 3) * rounds:
        row = awkward(rng, rules, n)
        assert_all_accepted(FORMS[op](Machine(rules, mixed=True), row.tolist()), row, rules)


@pytest.mark.parametrize(
    ("op", "row", "expected"),
    [
        ("ADD", [2048, 1, 1], {2048, 2050}),
        ("ADD", [6e4, 6e4, -6e4, -6e4], {0, math.inf, -math.inf, math.nan}),
        ("MUL", [2.0**15, 2.0**15, 2.0**-15, 2.0**-15], {1, 0, math.inf, math.nan}),
        ("MUL", [2.0**-24, 0.5, math.inf], {math.inf, math.nan}),
        ("SQUARE_ADD", [3 * 2.0**-14] * 2, {2.0**-24, 2.0**-23}),
    ],
)
def test_the_orders_that_overflow_underflow_and_round_are_among_those_tried(op, row, expected):
    rules = rules_for(op, ("float16", "native", "keep"))
    results = FORMS[op](Machine(rules), row)
    assert results == expected
    assert_all_accepted(results, np.array(row, np.float16), rules)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
@pytest.mark.parametrize("op", ["ADD", "MEAN", "SQUARE_ADD", "MUL", "LOG_ADD"])
def test_long_chains_whose_errors_all_lean_one_way(op, dtype):
    rules = rules_for(op, (dtype, "native", "keep"))
    u = rules.working.unit
    tail = {"SQUARE_ADD": math.sqrt(u), "MUL": 1 + 2 * u, "LOG_ADD": 1 + math.log(u)}.get(op, u)
    ufunc = {"MUL": np.multiply, "LOG_ADD": np.logaddexp}.get(op, np.add)
    for n in (20, 200, 5000):
        for factor in (1, 1 + 4 * u):
            x = np.array([1] + [tail * factor] * n).astype(rules.dtype)
            with np.errstate(all="ignore"):
                y = ufunc.accumulate(x * x if op == "SQUARE_ADD" else x)[-1]
            y = rules.dtype.type(float(y) / len(x)) if op == "MEAN" else y
            assert judge(Case(op, x), y, rules).failure is None, (n, factor)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_a_running_mean_and_a_mean_of_means_are_accepted(dtype):
    rules, rng = rules_for("MEAN", (dtype, "native", "keep")), np.random.default_rng(2)
    number = rules.dtype.type
    x = rng.normal(1, 1, (500, 3, 7)).astype(rules.dtype)
    running = np.zeros(len(x), rules.dtype)
    for i, column in enumerate(x.reshape(len(x), -1).T):
        running += (column - running) / number(i + 1)
    nested = np.add.reduce(np.add.reduce(x.T) * number(1 / 7)) * number(1 / 3)
    for got in (running, nested):
        oracle.assert_reduction(got, "mean", x, (1, 2), contract=Contract(accumulator="native"))


@pytest.mark.parametrize(
    ("op", "dtype", "row"),
    [
        ("ADD", "float16", [32768, 17, 17, 32688]),  # by rounding up twice
        ("MUL", "float32", [1e5, 0.25]),  # on the way into the accumulator
    ],
)
def test_an_overflow_that_exact_arithmetic_would_not_have(op, dtype, row):
    rules = rules_for(op, (dtype, "float16", "keep"))
    results = FORMS[op](Machine(rules), row)
    assert math.inf in results
    assert_all_accepted(results, np.array(row, dtype), rules)


def test_float64_squares_that_overflow_in_one_order_only():
    root = math.sqrt(FORMATS["float64"].largest)
    rules, mixed = rules_for("SQUARE_ADD", ("float64", "native", "keep")), 0
    for scale in np.linspace(0.5, 1.2, 15):
        for row in set(permutations([root] + [scale * 2.0**485] * 3)):
            results = sums_of_squares(Machine(rules), row)
            mixed += math.inf in results and len(results) > 1
            assert_all_accepted(results, np.array(row), rules)
    assert mixed


@pytest.mark.parametrize("op", ["ADD", "SQUARE_ADD", "MUL", "MEAN"])
@pytest.mark.parametrize("row", [[2**53 + 1, -(2**53)], [2**53 + 1] * 7, [2**60 + 127, 2**60]])
def test_integers_that_float64_rounds_may_be_reduced_before_or_after(op, row):
    contract = Contract(result_dtype=lambda op, dtype: "float64")
    reduce = partial(oracle.reduce, op, dtype="float64")
    for got in (reduce(row), reduce(np.array(row, float))):
        assert judge(Case(op, row), got, contract.rules(op, "int64")).failure is None


def test_both_routes_from_float64_to_sixteen_bits_are_accepted():
    for name, p in (("float16", 11), ("bfloat16", 8)):
        rules = rules_for("ADD", (name, "float64", "keep"))
        x = np.array([2.0**10, 2.0 ** (10 - p), 2.0**-20]).astype(as_dtype(name))
        assert_all_accepted({power(10), power(10) + power(11 - p)}, x, rules)
