"""The command line. Exit status: 0 nothing wrong, 1 findings, 2 could not run, 130 interrupted."""

import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from ..errors import UsageError, printable
from .arguments import parser


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        arguments = parser().parse_args(argv)
        # NumPy and the rest load only once the arguments are good.
        home = import_module(f".{arguments.home}", __name__)
        status: int = getattr(home, arguments.command)(arguments)
    except UsageError as error:
        print(f"oracle: {printable(' '.join(str(error).splitlines()))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # whoever read the report has gone, and exit must not flush to them
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 2
    return status
