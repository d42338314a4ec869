"""`assert_reduction` on ordinary data, beside `assert_allclose` at torch's default tolerances."""

import math
from collections import Counter, defaultdict
from functools import partial
from importlib.util import find_spec

import numpy as np

import oracle
from oracle import Case, Contract
from oracle.adapters import resolve
from oracle.arrays.dtypes import FORMATS, as_dtype
from oracle.judge import judge

from . import accuracy_data as data
from . import accuracy_kernels as kernels
from .interfaces import peak_bytes
from .measure import best, duration, row

OPS = "sum", "mean", "sum_of_squares", "logsumexp", "prod"

# The rtol and atol of torch.testing.assert_close.
TOLERANCES = {
    "float16": (1e-3, 1e-5),
    "bfloat16": (1.6e-2, 1e-5),
    "float32": (1.3e-6, 1e-5),
    "float64": (1e-7, 1e-7),
}

# The input's type, the accumulator, subnormals, and the longest row.
SETTINGS = [
    ("float32", "float32", "keep", 10**6),
    ("float64", "float64", "keep", 10**5),
    ("float16", "float32", "keep", 10**4),
    ("bfloat16", "float32", "keep", 10**4),
    ("float16", "float16", "keep", 10**4),
    ("bfloat16", "bfloat16", "keep", 10**4),
    ("float32", "tf32", "keep", 1000),
    ("float32", "bfloat16", "keep", 1000),
    ("float32", "float64", "keep", 1000),
    ("float64", "float32", "keep", 10**4),
    ("float16", "float16", "flush", 1000),
    ("float16", "float32", "flush", 1000),
]

# For each length, how many rows of each kind of data.
REPEATS = {24: 8, 100: 8, 300: 6, 1000: 6, 4096: 3, 10**4: 2, 10**5: 1, 10**6: 1}


def verdict_on(got, op, x, contract):
    """What `assert_reduction` decides, short of confirming a refusal and wording a warning."""
    case = Case(op, x, tuple(range(1, x.ndim)))
    rules = contract.rules(op, x.dtype)
    return judge(case, got, rules, False, usual=rules.order == "usual")


def refused_rows(got, op, x, contract):
    """Which rows are refused, and how many of the others are undecided."""
    verdict = verdict_on(got, op, x, contract)
    if not verdict.failure:
        return [], verdict.undecided
    assert verdict.failure.index is not None, verdict.failure
    wrong = verdict.failure.index
    refused, undecided = [wrong], 0
    for start, stop in ((0, wrong), (wrong + 1, len(x))):
        rows, count = refused_rows(got[start:stop], op, x[start:stop], contract)
        refused += [start + each for each in rows]
        undecided += count
    return refused, undecided


def reference(op, x):
    """In NumPy's widest float, pairwise."""
    wide = x.astype(np.float64).astype(np.longdouble).reshape(len(x), -1)
    if op == "logsumexp":
        peak = wide.max(1)
        return peak + np.log(np.exp(wide - peak[:, None]).sum(1))
    return (wide * wide).sum(1) if op == "sum_of_squares" else getattr(wide, op)(1)


def rounded(values, dtype):
    return values.astype(np.float64).astype(dtype)


def not_close(got, want):
    rtol, atol = TOLERANCES[got.dtype.name]
    return ~np.isclose(got.astype(np.float64), want.astype(np.float64), rtol, atol)


def layouts(x):
    """The same rows along the last axis, along the first, and over two axes in several ways."""
    cube = x.reshape(len(x), -1, math.gcd(x.shape[1], 200) // 2)
    yield "rows", x
    yield "columns", np.asfortranarray(x)
    yield "two axes, Fortran order", np.asfortranarray(cube)
    yield "two axes, swapped", cube.swapaxes(1, 2)
    yield "outer and inner axes", np.ascontiguousarray(cube.swapaxes(0, 1)).swapaxes(0, 1)


def library_results(op, x):
    """A name, the input as it was laid out, the results, and the library's own contract."""
    for library in filter(find_spec, ("numpy", "torch", "jax")):
        # Their float16 logsumexp works in float16, which their contracts count as a fault.
        target = resolve(library, {"accumulator": {"logsumexp": "native"}})
        for name, laid_out in layouts(x):
            case = Case(op, laid_out, tuple(range(1, laid_out.ndim)) if laid_out.ndim > 2 else 1)
            if target.contract.rules(op, x.dtype).allows(case):
                got = np.asarray(target.adapter.reduce(case))
                yield f"{library}, {name}", laid_out, got, target.contract
    if x.itemsize > 2 and op in ("sum", "sum_of_squares"):
        ones = np.ones(x.shape[1], x.dtype)
        dots = [each @ (ones if op == "sum" else each) for each in x]
        yield "BLAS dot", x, np.array(dots), Contract()
        if op == "sum":
            yield "BLAS matrix times ones", x, x @ ones, Contract()
            yield "BLAS ones times matrix", x, ones @ np.ascontiguousarray(x.T), Contract()


def kernel_results(make_kernels, op, x, contract):
    rules = contract.rules(op, x.dtype)
    machine = kernels.Machine(rules.working, rules.flushes)
    taken = np.where(abs(x) < rules.element.smallest_normal, 0 * x, x) if rules.flushes else x
    operands = machine.fit(taken)
    for name, kernel in make_kernels(op, loops=x.shape[1] <= 10**5).items():
        yield name, x, kernel(machine, operands).astype(x.dtype), contract


def right_results(held_out, seed, settings=SETTINGS, ops=OPS):
    """Counts for each setting and for each length, and what was refused."""
    kinds = data.HELD_OUT if held_out else data.TUNING
    make_kernels = kernels.held_out if held_out else kernels.tuning
    counts, refusals = defaultdict(Counter), Counter()
    for dtype, accumulator, subnormals, longest in settings:
        setting = f"{dtype} in {accumulator}{', flushed' if subnormals == 'flush' else ''}"
        contract = Contract(accumulator=accumulator, subnormals=subnormals)
        for op in ops:
            for length in (each for each in REPEATS if each <= longest):
                rng = np.random.default_rng([seed, length])
                names = list(kinds)
                if length == 10**6:  # a quarter of the kinds, to keep the run short
                    names = list(rng.choice(names, len(names) // 4, replace=False))
                chosen = {name: kinds[name] for name in names}
                x = data.draw(chosen, op, length, REPEATS[length], rng).astype(as_dtype(dtype))
                want = rounded(reference(op, x), x.dtype)
                results = list(kernel_results(make_kernels, op, x, contract))
                if held_out and dtype == accumulator and subnormals == "keep":
                    results += library_results(op, x)
                for kernel, laid_out, got, promised in results:
                    tally, refused = score(got, want, op, laid_out, promised)
                    counts[setting].update(tally)
                    counts[length].update(tally)
                    for i in refused:
                        refusals[setting, op, length, kernel, names[i // REPEATS[length]]] += 1
    return counts, refusals


def score(got, want, op, x, contract):
    """Results outside even the proven bound are no test of the usual one, and are set aside."""
    refused, undecided = refused_rows(got, op, x, contract)
    proven = contract.replace(order="any")
    aside = [i for i in refused if verdict_on(got[i : i + 1], op, x[i : i + 1], proven).failure]
    tally = {
        "results": len(got) - len(aside),
        "refused": len(refused) - len(aside),
        "undecided": undecided,
        "allclose": np.count_nonzero(np.delete(not_close(got, want), aside)),
        "aside": len(aside),
    }
    return tally, [i for i in refused if i not in aside]


def print_right_results(title, counts, refusals):
    columns = "results", "refused", "undecided", "allclose", "aside"
    row(title, "results", "refused", "undecided", "by allclose", "set aside")
    settings = [key for key in counts if isinstance(key, str)]
    for setting in settings:
        row(setting, *(f"{counts[setting][column]:,}" for column in columns))
    for length in (each for each in REPEATS if each in counts):
        row(f"{length:,} terms", *(f"{counts[length][column]:,}" for column in columns))
    row("all", *(f"{sum(counts[key][column] for key in settings):,}" for column in columns))
    for what, times in refusals.most_common(60):
        print(f"  refused {times} of", *what, sep=" | ")


def in_narrower_type(op, x):
    """Pairwise, with about half the bits that the default contract promises."""
    machine = kernels.Machine(FORMATS["float32" if x.dtype == np.float64 else "bfloat16"])
    kernel = next(each for name, each in kernels.tuning(op).items() if "pairwise" in name)
    return kernel(machine, machine.fit(x))


FAULTS = {
    "the last term dropped": lambda op, x: reference(op, x[:, :-1]),
    "the last 2% dropped": lambda op, x: reference(op, x[:, : x.shape[1] * 49 // 50]),
    "32 terms read twice": lambda op, x: reference(op, np.hstack([x, x[:, :32]])),
    "0.2% too large": lambda op, x: reference(op, x) * 1.002,
    "a narrower accumulator": in_narrower_type,
}


def wrong_results(seed):
    """Faults that leave the correctly rounded result as it is are not counted."""
    counts = defaultdict(Counter)
    for dtype in TOLERANCES:
        for op in OPS:
            for length in (100, 1000, 10**4, 10**5):
                rng = np.random.default_rng([seed, length])
                names = rng.choice(list(data.HELD_OUT), 8, replace=False)
                chosen = {name: data.HELD_OUT[name] for name in names}
                x = data.draw(chosen, op, length, 1, rng).astype(as_dtype(dtype))
                want = rounded(reference(op, x), x.dtype)
                for fault, compute in FAULTS.items():
                    got = rounded(compute(op, x), x.dtype)
                    wrong = np.flatnonzero(got != want)
                    tally = Counter(
                        wrong=len(wrong), allclose=np.count_nonzero(not_close(got, want)[wrong])
                    )
                    for order in ("usual", "any"):
                        for i in wrong:
                            arguments = got[i : i + 1], op, x[i : i + 1], Contract(order=order)
                            if verdict_on(*arguments).failure:
                                tally[order] += 1
                    counts[dtype].update(tally)
                    if dtype == "float32":
                        counts[f"float32, {fault}"].update(tally)
                        counts[f"float32, {length:,} terms"].update(tally)
    row("wrong results caught", "results", "usual orders", 'order="any"', "allclose")
    for what, tally in sorted(counts.items()):
        shares = (f"{tally[key] / tally['wrong']:.0%}" for key in ("usual", "any", "allclose"))
        row(what, f"{tally['wrong']:,}", *shares)


def dropped_logits(seed):
    row("logsumexp of 50,257 with 1,105 dropped", "results", "usual orders", 'order="any"')
    for spread in (1, 2, 3, 4, 5):
        x = np.random.default_rng(seed).normal(0, spread, (100, 50_257)).astype(np.float32)
        got = rounded(reference("logsumexp", x[:, :-1105]), x.dtype)
        caught = Counter()
        for order in ("usual", "any"):
            for i in range(len(x)):
                arguments = got[i : i + 1], "logsumexp", x[i : i + 1], Contract(order=order)
                if verdict_on(*arguments).failure:
                    caught[order] += 1
        row(f"normal logits, standard deviation {spread}", len(x), caught["usual"], caught["any"])


def speed():
    row("float32", "proven bound", "a right result", "every order", "MB")
    million = 1, 10**6
    calls = [("sum", shape) for shape in [(1, 10), (10**5, 10), (10**4, 100), (1, 10**7)]]
    calls += [(op, million) for op in OPS] + [("mean", (1, 100, 100, 100))]
    for op, shape in calls:
        low, high = (0.999, 1.001) if op == "prod" else (0, 1)
        x = np.random.default_rng(0).uniform(low, high, shape).astype(np.float32)
        right = rounded(reference(op, x), x.dtype)
        # Just inside the proven bound, so that every order runs on every row.
        wrong = right * np.float32(1 + 0.9 * x[0].size * 2.0**-24)
        refuse = partial(verdict_on, wrong, op, x, Contract())
        times = (
            best(verdict_on, right, op, x, Contract(order="any")),
            best(oracle.assert_reduction, right, op, x, tuple(range(1, x.ndim))),
            best(refuse, repeats=2),
        )
        what = f"{op}, {' x '.join(f'{side:,}' for side in shape)}"
        row(what, *map(duration, times), f"{peak_bytes(refuse) / 1e6:.0f}")


@np.errstate(all="ignore")
def run(options):
    for seed in range(options.seeds):
        print_right_results("right results, tuning set", *right_results(False, seed))
        print_right_results("right results, held-out set", *right_results(True, seed))
        wrong_results(seed)
        dropped_logits(seed)
    speed()
