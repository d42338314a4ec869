"""python -m tests.benchmarks [SECTION...] [--seeds N]: each figure beside its baseline."""

import argparse
import contextlib
import platform
import tempfile
import warnings

import hypothesis
import numpy as np

from . import accepting, accuracy, interfaces, ops, scores, targets

SECTIONS = {
    "targets": targets.run,
    "zoo": scores.run,
    "accepting": accepting.run,
    "ops": ops.run,
    "shapes": interfaces.shapes,
    "scaling": interfaces.scaling,
    "commands": interfaces.commands,
    "libraries": interfaces.libraries,
    "accuracy": accuracy.run,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--seeds", type=int, default=1, help="for the zoo (default: 1)")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"no section {', '.join(unknown)}")
    warnings.simplefilter("ignore")
    versions = platform.python_version(), np.__version__, hypothesis.__version__
    print("Python {}, NumPy {}, Hypothesis {}".format(*versions))
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name in options.sections or SECTIONS:
            print(f"\n== {name}", flush=True)
            SECTIONS[name](options)
