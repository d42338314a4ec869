"""Timing and printing."""

import time


def timed(fn, *arguments, **options):
    """Seconds of wall time, and the result."""
    start = time.perf_counter()
    result = fn(*arguments, **options)
    return time.perf_counter() - start, result


def best(fn, *arguments, repeats=5, **options):
    return min(timed(fn, *arguments, **options)[0] for _ in range(repeats))


def row(what, *cells):
    print(f"{what:<48}" + "".join(f"{cell:>16}" for cell in cells), flush=True)


def duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"
