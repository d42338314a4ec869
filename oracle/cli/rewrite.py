"""The command `rewrite`."""

from argparse import Namespace

from ..report import Report
from ..rewrites import run
from ..search import Options, choose_seed
from .output import conclude, shown_if_cut_short, writable


def rewrite(a: Namespace) -> int:
    json_path = writable(a.json)
    options = Options(choose_seed(a.seed), a.effort, True, a.fail_fast, a.store)
    report = Report(a.target, options.seed)
    with shown_if_cut_short(report, json_path):
        run(a.target, options, report)
    graphs, changed = (sum(vars(each)[n] for each in report.results) for n in ("graphs", "changed"))
    print(f"the pass changed {changed:,} of {graphs:,} graphs\n")
    return conclude(report, json_path)
