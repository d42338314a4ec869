"""`[tool.oracle]` in pyproject.toml, and reports that stay short."""

import json
import os
import re
from pathlib import Path

import pytest

from tests.support import cli, python, write

TABLE = """
[tool.oracle]
targets = ["kernels/a.py", "b"]
effort = "quick"
budget = 300

[tool.oracle.contract]
dtypes = ["float32"]
lengths = "8:65:8"
max.nan = "ignore"
"""


@pytest.fixture(autouse=True)
def _project():
    write("kernels/a.py", "import numpy as np\ndef max(x, axis): return np.fmax.reduce(x, axis)")
    write(
        "b.py",
        "def sum(x, axis):\n    y = x.sum(axis)\n    assert x.size <= 64 * y.size\n    return y",
    )
    Path("pyproject.toml").write_text(TABLE, "utf-8-sig", newline="\r\n")


def test_the_command_line_takes_it_from_any_folder_below():
    done = cli("check", "--json", "../r.json", cwd="kernels")
    assert done.returncode == 0, done
    reports = json.loads(Path("r.json").read_text())
    assert [(each["target"], len(each["results"])) for each in reports] == [("a", 1), ("b", 1)]
    assert all(each["cases"] < 1000 for each in reports)


def test_an_option_wins_over_it():
    assert cli("check", "kernels/a.py", "--contract", "max.nan=propagate").returncode == 1


def test_the_plugin_takes_it_too():
    write("pyproject.toml", TABLE)  # pytest itself takes no byte order mark
    assert "2 passed" in python("-m", "pytest").stdout


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("effort =", "efort =", "unknown key 'efort'"),
        ('"quick"', '"fast"', "unknown effort 'fast'"),
        ("300", '"5 min"', "budget must be"),
        ("lengths", "length", "unknown contract key 'length'"),
        ("[tool.oracle]", "[tool.oracle", "cannot read"),
    ],
)
def test_a_mistake_is_named(old, new, said):
    write("pyproject.toml", TABLE.replace(old, new))
    done = cli("check")
    assert done.returncode == 2 and said in done.stderr and "pyproject.toml" in done.stderr
    done = python("-m", "pytest")
    assert done.returncode and "pyproject.toml" in done.stdout + done.stderr


def test_one_cause_is_told_once_for_all_its_ops():
    Path("pyproject.toml").unlink()
    names = "sum", "prod", "all", "any"
    body = "def {0}(x, axis): return np.{0}(x, None if axis == () else axis)"
    write("c.py", "\n".join(["import numpy as np", *map(body.format, names)]))
    done = cli("check", "c.py", "--effort", "quick", "--dtype", "int8", "--dtype", "float32")
    assert done.stdout.count("FAIL  ADD float32, int8: wrong shape") == 1
    assert len(re.findall("^FAIL  ", done.stdout, re.M)) == 1
    (option,) = re.findall(r"--contract (\S+)", done.stdout)
    assert option == "ADD.MUL.AND.OR.axes=nonempty"
    again = cli("check", "c.py", "--effort", "quick", "--dtype", "int8", "--contract", option)
    assert again.returncode == 0


def test_the_table_of_every_op_fits_a_terminal():
    Path("pyproject.toml").unlink()
    write(
        "every.py",
        """
        import oracle
        from oracle.model.operation import every_op

        class Adapter:
            ops, contract = every_op(), oracle.Contract()
            def reduce(self, case):
                raise NotImplementedError
        """,
    )
    done = cli("check", "every.py:Adapter", env=os.environ | {"COLUMNS": "80"})
    table = done.stdout.partition("\n\n")[0].splitlines()
    table = [line for line in table if not line.startswith("[")]
    assert len(table) <= 24 and max(map(len, table)) <= 80
    assert "LAYER_NORM" in done.stdout


def test_a_users_text_stays_text_in_markdown():
    text = "``` <script>|[a](b)"
    write("bad.py", f"def sum(x):\n    raise RuntimeError({text!r})")
    assert cli("check", "bad.py", "--markdown", "summary.md").returncode == 1
    page = Path("summary.md").read_text()
    assert text in page and "| ADD | **FAIL** |" in page
    assert "script" not in re.sub(r"(?s)````text\n.*?\n````", "", page)
