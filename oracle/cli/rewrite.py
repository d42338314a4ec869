"""The command `rewrite`."""

from argparse import Namespace

from ..report import Report
from ..rewrites import run
from ..search import Options, choose_seed
from .output import conclude, refuse_unwritable


def rewrite(a: Namespace) -> int:
    refuse_unwritable(a.json)
    options = Options(choose_seed(a.seed), a.effort, True, a.fail_fast, a.store)
    report = Report(a.target, options.seed)
    try:
        run(a.target, options, report)
    except KeyboardInterrupt:
        report.finished = False
    graphs, changed = (sum(vars(each)[n] for each in report.results) for n in ("graphs", "changed"))
    print(f"the pass changed {changed:,} of {graphs:,} graphs\n")
    return conclude(report, a.json)
