"""The command `rewrite`."""

from argparse import Namespace

from ..report import Report
from ..rewrites import run
from ..search import Options, choose_seed
from .output import Destinations, conclude, shown_if_cut_short


def rewrite(a: Namespace) -> int:
    files = Destinations.of(a)
    options = Options(choose_seed(a.seed), a.effort or "default", True, a.fail_fast, a.store)
    report = Report(a.target, options.seed)
    with shown_if_cut_short([report], files):
        run(a.target, options, report)
    graphs, changed = (sum(vars(each)[n] for each in report.results) for n in ("graphs", "changed"))
    print(f"the pass changed {changed:,} of {graphs:,} graphs\n")
    return conclude([report], files)
