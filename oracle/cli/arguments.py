"""What the command line takes."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from ..errors import UsageError
from ..project import ACCEPTED, EFFORTS

_TARGET = "a built-in name such as numpy, pkg.mod, pkg.mod:attr or path/to/file.py"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see {self.prog} --help)")


def _positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def positive_number(text: str) -> float:
        if not 0 < kind(text) < math.inf:
            raise ValueError
        return kind(text)

    return positive_number


_OPTIONS: dict[str, dict[str, Any]] = {
    "--op": {
        "action": "append",
        "dest": "ops",
        "metavar": "OP",
        "help": "only this op, or FILE.py:NAME for one of your own; repeatable",
    },
    "--dtype": {
        "action": "append",
        "dest": "dtypes",
        "metavar": "D",
        "help": "only this dtype; repeatable",
    },
    "--seed": {"type": int, "metavar": "N", "help": "repeat an earlier run (default: a new seed)"},
    "--effort": {
        "choices": EFFORTS,
        "help": "how far to search",
    },
    "--budget": {
        "type": _positive(float),
        "metavar": "S",
        "help": "seconds for the whole run, which then covers as much of its plan as fits",
    },
    "--accept": {
        "action": "store_true",
        "help": f"record today's faults in {ACCEPTED}, so that later runs fail only for new ones",
    },
    "--contract": {
        "action": "append",
        "default": [],
        "dest": "settings",
        "metavar": "KEY=VALUE",
        "help": "amend the contract, such as nan=ignore or sum.accumulator=native; repeatable",
    },
    "--gradients": {"action": "store_true", "help": "also check the adapter's gradient method"},
    "--jobs": {
        "type": _positive(int),
        "metavar": "N",
        "help": "worker processes (default: the cores, or 1 for a target on an accelerator)",
    },
    "--timeout": {
        "type": _positive(float),
        "default": 60.0,
        "metavar": "S",
        "help": "seconds after which one call has hung (default: 60)",
    },
    "-x": {"action": "store_true", "dest": "fail_fast", "help": "stop at the first finding"},
    "--store": {
        "type": Path,
        "default": Path(".oracle"),
        "metavar": "DIR",
        "help": "where findings are saved and replayed from (default: .oracle)",
    },
    "--json": {"type": Path, "metavar": "FILE", "help": "also write the report as JSON"},
    "--markdown": {"type": Path, "metavar": "FILE", "help": "also write a summary for a CI page"},
}


def parser() -> argparse.ArgumentParser:
    top = _Parser(prog="oracle", description="Tells you whether your array reductions are right.")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(home: str, name: str, summary: str, *options: str) -> argparse.ArgumentParser:
        """`home` is the module of this package with the function `name`."""
        made = commands.add_parser(name, help=summary, description=summary)
        made.set_defaults(home=home)
        for option in options:
            made.add_argument(option, **_OPTIONS[option])
        return made

    check = command("targets", "check", "search a target for faults", *_OPTIONS)
    listed = f"{_TARGET} (default: the targets under [tool.oracle] in pyproject.toml)"
    check.add_argument("target", metavar="TARGET", nargs="?", help=listed)

    options: tuple[str, ...] = "--contract", "--timeout", "--json", "--markdown"
    replay = command("targets", "replay", "run saved case files on a target", *options)
    replay.add_argument("target", metavar="TARGET", help=_TARGET)
    replay.add_argument("files", metavar="CASE_FILE", nargs="+", type=Path)

    options = "--op", "--dtype", "--seed", "--contract", "--jobs", "--timeout", "--json"
    summary = "measure what a target does, and the strictest contract that it meets"
    describe = command("describe", "describe", summary, *options)
    describe.add_argument("target", metavar="TARGET", help=_TARGET)
    describe.add_argument("--plot", type=Path, metavar="FILE", help="draw error against length")

    choice = "--op", "--dtype", "--seed", "--contract"
    export = command("vectors", "export", "write cases for a program in another language", *choice)
    export.add_argument("folder", metavar="DIR", type=Path)
    export.add_argument(
        "--effort",
        choices=_OPTIONS["--effort"]["choices"],
        help="how many cases (default: default if that fits the limit, else quick)",
    )
    export.add_argument(
        "--limit",
        type=_positive(float),
        default=2.0,
        metavar="GB",
        help="the most to write (default: 2)",
    )

    options = "--op", "--dtype", "--contract", "--json", "--markdown"
    verify = command("vectors", "verify", "judge that program's outputs", *options)
    verify.add_argument("folder", metavar="DIR", type=Path)

    search = "--seed", "--effort", "-x", "--store", "--json", "--markdown"
    rewrite = command("rewrite", "rewrite", "search an ONNX pass for faults", *search)
    rewrite.add_argument("target", metavar="PASS", help="pkg.mod:fn or path/to/file.py:fn")
    return top
