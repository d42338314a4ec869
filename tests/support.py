"""Running the command line and reproducers as a user would."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)


def cli(*arguments, **options):
    return python("-m", "oracle", *arguments, **options)
