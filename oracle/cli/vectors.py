"""The commands `export` and `verify`."""

from argparse import Namespace
from pathlib import Path

from .. import project, vectors
from ..arrays.formatting import command_line
from ..errors import printable
from ..model.contract import settings_of
from ..report import Report
from ..vectors.exporting import CONTIGUOUS
from ..vectors.verifying import verify_into
from .ops import named
from .output import Destinations, conclude, shown_if_cut_short


def export(a: Namespace) -> int:
    done = vectors.export(
        a.folder,
        ops=named(a.ops),
        dtypes=a.dtypes,
        contract=CONTIGUOUS.amended(settings_of(project.find(Path.cwd()))).with_settings(
            a.settings
        ),
        seed=a.seed,
        effort=a.effort,
        limit=a.limit,
    )
    lines = [str(done)]
    if a.effort is None and done.effort == "quick":
        lines.append(
            f"effort default finds more faults but would pass the limit of {a.limit:g} GB; "
            "to get it, choose fewer cases with --op and --dtype, or raise --limit"
        )
    own = any(":" in text for text in a.ops or ())  # a manifest holds no code
    again = [word for text in a.ops for word in ("--op", text)] if own else []
    verify = command_line("python", "-m", "oracle", "verify", str(a.folder), *again)
    lines.append(f"have your program answer each case in manifest.json, then run: {verify}")
    print(printable("\n".join(lines)))
    return 0


def verify(a: Namespace) -> int:
    files, report = Destinations.of(a), Report(str(a.folder))
    with shown_if_cut_short([report], files):
        verify_into(report, a.folder, named(a.ops), a.dtypes, a.settings)
    return conclude([report], files)
