"""The command line.

Exit status: 0 nothing wrong, 1 findings, 2 could not run or judge, 128 + n stopped by signal n.
"""

import io
import os
import signal
import sys
import time
import traceback
from argparse import Namespace
from collections.abc import Sequence
from importlib import import_module
from types import FrameType

from ..errors import UsageError, printable
from .arguments import parser


class _Stopped(KeyboardInterrupt):
    """A signal that ends the run as Ctrl-C does, with the report so far."""

    def __init__(self, number: int) -> None:
        self.number = number


def _stop(number: int, frame: FrameType | None) -> None:
    raise _Stopped(number)


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number is not None and signal.getsignal(number) == signal.SIG_DFL:  # `nohup` ignores one
            signal.signal(number, _stop)
    try:
        arguments = parser().parse_args(argv, Namespace(started=time.monotonic()))
        # NumPy and the rest load only once the arguments are good.
        home = import_module(f".{arguments.home}", __name__)
        status: int = getattr(home, arguments.command)(arguments)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt as stop:
        return 128 + (stop.number if isinstance(stop, _Stopped) else signal.SIGINT)
    except UsageError as error:
        print(f"oracle: {printable(' '.join(str(error).splitlines()))}", file=sys.stderr)
    except BrokenPipeError:  # whoever read the report has gone
        pass
    except Exception:  # Python would exit with 1, which means that the target is at fault
        print(printable(traceback.format_exc()), file=sys.stderr)
        print("oracle: the run failed with an error of its own, not the target's", file=sys.stderr)
    try:
        sys.stdout.flush()
    except OSError:  # at exit, Python would try again and change the status
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 2
