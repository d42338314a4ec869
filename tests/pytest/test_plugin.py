"""The pytest plugin."""

import re
from xml.etree import ElementTree

import pytest

MODULE = """
    import numpy as np
    import oracle

    contract = oracle.Contract(dtypes=["uint8", "float32"])
    sum = np.sum

    def max(x, axis=None, keepdims=False):
        return np.max(x, axis=axis, keepdims=keepdims, initial=0)
"""


@pytest.fixture
def run(pytester):
    pytester.makepyfile(mymodule=MODULE)
    return lambda *options: pytester.runpytest_subprocess("--oracle-effort=quick", *options)


def test_no_test_code_is_needed(run, pytester):
    result = run("--oracle", "mymodule", "--oracle-seed=5", "--junitxml=out.xml")
    result.assert_outcomes(passed=3, failed=1)
    result.stdout.fnmatch_lines(
        ["*_ mymodule-MAX-float32 _*", "FAIL  MAX float32: wrong value", "*--oracle-seed=5"]
    )
    assert "session.py" not in result.stdout.str()
    names = [
        case.get("name") for case in ElementTree.parse(pytester.path / "out.xml").iter("testcase")
    ]
    assert names == [f"mymodule-{op}-{d}" for op in ("ADD", "MAX") for d in ("uint8", "float32")]


def test_selection_by_keyword_marker_and_last_failed(run, pytester):
    pytester.makeini("[pytest]\noracle = mymodule")
    pytester.makepyfile(test_other="def test_other(): assert 1")
    run("-k", "mymodule-ADD-float32").assert_outcomes(passed=1, deselected=4)
    run("-m", "oracle").assert_outcomes(passed=3, failed=1, deselected=1)
    outcomes = run("--lf").parseoutcomes()
    assert (outcomes["failed"], outcomes.get("passed")) == (1, None)


def test_a_split_run_covers_the_same_cases_and_finds_the_same(run, pytester):
    pytest.importorskip("xdist")
    pytester.makepyfile(
        logged="""
        import os, zlib
        import mymodule

        contract = mymodule.contract

        def logged(fn):
            def call(x, axis, keepdims):
                values = x.dtype, x.shape, x.strides, zlib.crc32(x.tobytes())
                with open(f"calls-{os.getpid()}.log", "a") as log:
                    print(fn.__name__, values, axis, keepdims, file=log)
                return fn(x, axis=axis, keepdims=keepdims)
            return call

        sum, max = logged(mymodule.sum), logged(mymodule.max)
    """
    )

    def calls_and_findings(*options):
        result = run("--oracle", "logged", *options)
        logs = list(pytester.path.glob("calls-*.log"))
        calls = sorted(line for log in logs for line in log.read_text().splitlines())
        for path in [*logs, *pytester.path.glob(".oracle/*")]:
            path.unlink()
        text = result.stdout.str()
        return len(logs), calls, re.search(r"^FAIL  .*?seed=\d+", text, re.S | re.M)[0]

    workers, *split = calls_and_findings("-n", "2")
    seed = split[1].rpartition("=")[2]
    assert workers == 2
    assert calls_and_findings(f"--oracle-seed={seed}") == (1, *split)


def test_the_decorator_with_known_stale_and_unsupported(run, pytester):
    pytester.makepyfile(
        test_mine="""
        import numpy as np
        import oracle
        import mymodule

        known = [
            oracle.Known("starts from 0", witness=oracle.Case("max", np.float32([-1])), when=bool),
            oracle.Known("long mended", witness=oracle.Case("sum", np.float32([1])), when=bool),
        ]

        def absent(x):
            raise NotImplementedError

        @oracle.parametrize_with_checks(mymodule, known=known)
        def test_module(check):
            check()

        @oracle.parametrize_with_checks({"max": mymodule.max, "min": absent}, dtypes="int8")
        def test_that_forgets_to_call(check):
            pass
    """
    )
    result = run("-v", "-rxs")
    result.assert_outcomes(passed=3, xfailed=1, failed=1, skipped=1, warnings=1)
    result.stdout.fnmatch_lines(
        [
            "*test_module?mymodule-ADD-float32? PASSED*",
            "*remove Known('long mended')*",
            "XFAIL*starts from 0",
        ]
    )


def test_isolation_survives_a_crash(run, pytester):
    pytester.makepyfile(
        crashing="""
        import os
        import numpy as np
        from mymodule import contract

        def sum(x, axis=None, keepdims=False):
            if x.dtype == np.uint8 and x.size > 2:
                os.abort()
            return np.sum(x, axis=axis, keepdims=keepdims)
        """,
        test_mine="""
        import oracle, crashing

        closure = {"sum": lambda x, **k: crashing.sum(x, **k)}

        @oracle.parametrize_with_checks(closure, dtypes="uint8")
        def test_closure(check):
            check()
        """,
    )
    result = run("--oracle", "crashing", "--oracle-isolate")
    result.assert_outcomes(passed=1, failed=2)
    result.stdout.fnmatch_lines(["FAIL  ADD uint8: crashed", "*uint8?3? = ?1, 1, 1?*"])


def test_a_bad_target_is_one_line(run):
    result = run("--oracle", "absent")
    assert result.ret == pytest.ExitCode.INTERRUPTED
    result.stdout.fnmatch_lines(["cannot import absent: ModuleNotFoundError*"])
    assert "loading.py" not in result.stdout.str()


def test_a_run_that_judged_nothing_fails(run, pytester):
    pytester.makepyfile(refusing="def mean(x): raise NotImplementedError")
    result = run("--oracle", "refusing")
    assert result.ret == pytest.ExitCode.TESTS_FAILED
    result.stdout.fnmatch_lines(["oracle: nothing was judged*"])


def test_a_run_that_does_not_use_us_imports_nothing_heavy(pytester):
    pytester.makepyfile("""
        import sys

        def test_light():
            ours = {name for name in sys.modules if name.startswith("oracle")}
            assert ours == {"oracle", "oracle.plugin", "oracle.project", "oracle.errors"}
            assert "numpy" not in sys.modules
    """)
    pytester.runpytest_subprocess("-p", "oracle.plugin").assert_outcomes(passed=1)
