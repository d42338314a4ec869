"""Running the command line and reproducers as a user would."""

import subprocess
import sys
import textwrap
import warnings
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)


def cli(*arguments, **options):
    return python("-m", "oracle", *arguments, **options)


def write(name, source):
    """A file in the test's own folder."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(textwrap.dedent(source))


def error_of(reproducer, target):
    """Run a finding's reproducer here. Returns what it raised, and fails if it raised nothing."""
    with pytest.raises(Exception) as caught, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        exec(reproducer, {"target": target})
    return caught.value


def only(items):
    assert len(items) == 1, "\n".join(f"{each.case}: {each.diagnosis}" for each in items)
    return items[0]
