"""Installed outside the checkout, from a wheel and from a git URL."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from .support import ROOT, python, write

pytest.importorskip("hatchling", reason="building needs the extra [test]")


def from_wheel():
    python(
        "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "-w", "dist", ROOT, check=True
    )
    return next(Path("dist").glob("*.whl"))


def from_git():
    if not (ROOT / ".git").exists() or not shutil.which("git"):
        pytest.skip("not a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [from_wheel, from_git])
@pytest.mark.sampled(2)
def test_the_installed_command_finds_a_module_in_the_current_folder(source):
    geometry = Path("site").resolve()
    options = "--no-deps", "--no-build-isolation", "--no-index", "--target", geometry
    python("-m", "pip", "install", *options, source(), check=True)
    assert (geometry / "oracle/py.typed").exists()
    environment = os.environ | {"PYTHONPATH": str(geometry)}
    where = python("-c", "import oracle; print(oracle.__file__)", env=environment).stdout
    assert where.startswith(str(geometry))
    for start, status in [("", 0), (", initial=0", 1)]:
        write(
            "mymodule.py",
            f"def max(x, axis, keepdims): return x.max(axis, keepdims=keepdims{start})",
        )
        for program in [sys.executable, "-m", "oracle"], [geometry / "bin/oracle"]:
            command = [*program, "check", "mymodule", "--dtype", "int8", "--effort", "quick"]
            assert (
                subprocess.run(command, env=environment, capture_output=True).returncode == status
            )
