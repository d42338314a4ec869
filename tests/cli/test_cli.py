"""The command line, as a user runs it."""

import json
import os
import pty
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import cli, python, write

QUICK = ("--effort", "quick", "--dtype", "float32", "--jobs", "1")
RIGHT = """
    import os, sys, warnings
    import numpy as np

    print("chatter at import")

    def max(x, axis=None, keepdims=False):
        print("chatter")
        os.write(2, b"chatter")
        warnings.warn("chatter")
        return np.max(x, axis=axis, keepdims=keepdims)
"""
WRONG = RIGHT.replace("keepdims=keepdims", "keepdims=keepdims, initial=0")


def test_a_right_module_passes_in_plain_text():
    write("mymodule.py", RIGHT)
    done = cli("check", "mymodule", *QUICK, "--seed", "12", "--json", "out.json")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.split()[:3] == ["float32", "MAX", "ok"]
    assert "seed 12" in done.stdout
    assert "chatter" not in done.stdout
    assert "\x1b" not in done.stdout
    report = json.loads(Path("out.json").read_text())
    assert (report["ok"], report["findings"], report["results"][0]["status"]) == (
        True,
        [],
        "passed",
    )


def test_a_wrong_module_fails_and_its_command_and_code_reproduce_it():
    write("my folder/mymodule.py", WRONG)
    done = cli(
        "check", "my folder/mymodule.py", *QUICK, "--contract", "nan=ignore", "--json", "out.json"
    )
    assert done.returncode == 1
    report = json.loads(Path("out.json").read_text())
    finding = report["findings"][0]
    assert not report["ok"]
    assert (finding["op"], finding["dtype"], finding["kind"]) == ("MAX", "float32", "value")
    assert finding["rerun"] in done.stdout
    assert "AssertionError: 0.0" in python("-c", finding["reproducer"]).stderr
    rerun = shlex.split(finding["rerun"])[1:]
    assert rerun[-2:] == ["--contract", "nan=ignore"]
    assert python(*rerun).returncode == 1
    write("my folder/mymodule.py", RIGHT)
    assert python(*rerun).returncode == 0


@pytest.mark.slow
def test_jobs_do_not_change_the_findings_and_x_stops_at_the_first():
    write("mymodule.py", WRONG)

    def findings(*options):
        cli("check", "mymodule", "--effort", "quick", "--seed", "1", "--json", "out.json", *options)
        return json.loads(Path("out.json").read_text())["findings"]

    assert len(findings("--jobs", "1", "-x")) == 1
    assert findings("--jobs", "1") == findings("--jobs", "2") != []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["check", "absent"], "No module named 'absent'"),
        (["check", "absent.py"], "no such file"),
        (["check", "broken"], "cannot import broken: ZeroDivisionError: division by zero"),
        (["check", "leaves"], "cannot import leaves: SystemExit: 0"),
        (["check", "aborts"], "killed by SIGABRT"),
        (["check", "empty"], "functions named sum, sum_of_squares"),
        (["check", "empty:nothing"], "no attribute 'nothing'"),
        (["check", "refuses", *QUICK], "nothing was judged: NotImplementedError: \\x1b[2J"),
        (["check", "numpy", "--op", "summ"], "choose from ADD (sum)"),
        (["check", "numpy", "--dtype", "float"], "choose from bool, int8"),
        (["check", "numpy", "--contract", "nans=ignore"], "choose from ops, dtypes"),
        (["check", "numpy", "--contract", "nan=skip"], "choose from propagate"),
        (["check", "numpy", "--contract", "nan"], "KEY=VALUE"),
        (["check", "numpy", "--jobs", "0"], "--jobs"),
        (["check", "aborts", "--json", "absent/out.json"], "cannot write absent/out.json"),
        (["check", "aborts", "--json", "."], "cannot write ."),
        (["replay", "numpy", "empty.py"], "cannot load empty.py"),
        ([], "COMMAND"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(arguments, message):
    write("broken.py", "1 / 0")
    write("leaves.py", "raise SystemExit(0)")
    write("aborts.py", "import os; os.abort()")
    write("empty.py", "")
    write("refuses.py", "def sum(x): raise NotImplementedError('\\x1b[2J')")
    done = cli(*arguments)
    assert done.returncode == 2
    assert message in done.stderr
    assert done.stderr.count("\n") == 1


def test_a_damaged_saved_case_is_named():
    write(".oracle/add-float32-0.json", "{")
    done = cli("check", "numpy", "--op", "sum", *QUICK)
    assert done.returncode == 2
    assert "add-float32-0.json" in done.stderr


def test_a_failed_start_leaves_an_earlier_report_alone():
    write("out.json", "earlier")
    assert cli("check", "absent", "--json", "out.json").returncode == 2
    assert Path("out.json").read_text() == "earlier"


def test_an_error_message_stays_text():
    write(
        "mymodule.py",
        """
        def sum(x, axis=None, keepdims=False):
            if x.size > 20:
                raise ValueError("[bold]\\x1b[2J[/oops] \\N{SNOWMAN}")
            return x.sum(axis, keepdims=keepdims)
    """,
    )
    done = cli("check", "mymodule", *QUICK, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert done.returncode == 1
    assert r"ValueError: [bold]\x1b[2J[/oops] \u2603" in done.stdout
    assert 'mymodule.py", line 4, in sum' in done.stdout
    assert "runner.py" not in done.stdout


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_a_progress_bar_unless_no_color_is_set(no_color):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "oracle", "check", "numpy", "--op", "sum", *QUICK]
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": no_color}
    subprocess.run(command, stdout=theirs, env=environment, check=True)
    shown = os.read(ours, 10**5).decode()
    assert ("checking" in shown, "\x1b[" in shown) == (not no_color, not no_color)
