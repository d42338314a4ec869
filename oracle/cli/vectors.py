"""The commands `export` and `verify`."""

import shlex
from argparse import Namespace

from .. import vectors
from ..errors import printable
from ..vectors.exporting import CONTIGUOUS
from .output import conclude, refuse_unwritable


def export(a: Namespace) -> int:
    done = vectors.export(
        a.folder,
        ops=a.ops,
        dtypes=a.dtypes,
        contract=CONTIGUOUS.with_settings(a.settings),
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
    verify = shlex.join(["python", "-m", "oracle", "verify", str(a.folder)])
    lines.append(f"have your program answer each case in manifest.json, then run: {verify}")
    print(printable("\n".join(lines)))
    return 0


def verify(a: Namespace) -> int:
    refuse_unwritable(a.json)
    report = vectors.verify(a.folder, ops=a.ops, dtypes=a.dtypes, settings=a.settings)
    return conclude(report, a.json)
