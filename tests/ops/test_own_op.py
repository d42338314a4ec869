"""An op that is defined in one file outside the package, through every interface."""

import json
import shlex
import shutil
from pathlib import Path

import pytest

from tests.support import ROOT, cli, python, write


@pytest.fixture(autouse=True)
def _own_op():
    Path("kernels").mkdir()
    shutil.copy(ROOT / "docs/examples/own_op.py", "kernels")


def test_it_is_checked_minimised_saved_and_replayed():
    done = cli(
        "check", "kernels/own_op.py", "--op", "checksum", "--dtype", "int32", "--json", "r.json"
    )
    assert done.returncode == 1, done.stderr
    (finding,) = json.loads(Path("r.json").read_text())["findings"]
    assert finding["case"].startswith("int32[501]")
    assert finding["looks"] == "as if the last 5 elements are left out"
    assert "AssertionError" in python("-c", finding["reproducer"]).stderr
    rerun = shlex.split(finding["rerun"])[1:]
    assert python(*rerun).returncode == 1
    source = Path("kernels/own_op.py").read_text()
    write("kernels/own_op.py", source.replace("x.size // 16 * 16", "x.size"))
    assert python(*rerun).returncode == 0
    assert cli("check", "kernels/own_op.py", "--effort", "quick").returncode == 0


def test_it_works_in_python_and_pytest():
    write(
        "kernels/test_it.py",
        """
        import numpy as np
        from hypothesis import given

        import oracle
        from own_op import XOR

        def right(x, axis=None, keepdims=False):
            return np.bitwise_xor.reduce(x, axis, keepdims=keepdims)

        @oracle.parametrize_with_checks({XOR: right}, effort="quick", isolate=True)
        def test_checks(check):
            check()

        @given(oracle.strategies.cases(XOR))
        def test_cases(case):
            got = oracle.reduce(XOR, case.x, case.axis)
            assert np.array_equal(got, right(case.x, case.axis))
            oracle.assert_reduction(got, "checksum", case.x, case.axis)
        """,
    )
    assert "3 passed" in python("-m", "pytest", "kernels").stdout


def test_it_is_exported_by_name_and_verified():
    op = "--op", "kernels/own_op.py:XOR"
    done = cli("export", "vectors", *op, "--dtype", "uint8", "--effort", "quick")
    assert "verify vectors --op kernels/own_op.py:XOR" in done.stdout
    write(
        "answer.py",
        """
        import numpy as np
        from pathlib import Path
        from tests.vectors.test_vectors import reader
        xor = np.bitwise_xor.reduce
        kernel = lambda case, x: xor(x, tuple(case["axes"]), keepdims=case["keepdims"])
        reader.answer(Path("vectors"), kernel)
        """,
    )
    python("-c", f"import sys; sys.path.append({str(ROOT)!r}); import answer", check=True)
    assert cli("verify", "vectors", *op).returncode == 0
    done = cli("verify", "vectors")
    assert done.returncode == 2 and "--op FILE.py:NAME" in done.stderr


def test_a_built_in_name_is_not_taken_over():
    write("clash.py", "from oracle.ops import Reducer\nReducer('sum')")
    assert "is the name of the built-in op ADD" in cli("check", "clash.py").stderr
