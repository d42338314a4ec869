"""Crashes, hangs, interruptions and state that only a new process forgets."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.search.test_zoo import CACHED_FOR_GOOD
from tests.support import ROOT, cli, python, write

MODULE = """
    import ctypes, os, sys, time
    import numpy as np

    def sum(x, axis=None, keepdims=False):
        if x.size > 100:
            {mishap}
        return np.sum(x, axis=axis, keepdims=keepdims)

    def max(x, axis=None, keepdims=False):
        return np.max(x, axis=axis, keepdims=keepdims, initial=0)

    min = np.min
"""


def check(*options, **keywords):
    done = cli("check", "mymodule", "--seed", "0", "--json", "out.json", *options, **keywords)
    assert (done.returncode, done.stderr) == (1, "")
    return json.loads(Path("out.json").read_text())


@pytest.mark.parametrize(
    ("mishap", "kind", "got", "status"),
    [
        ("ctypes.string_at(0)", "crashed", "killed by SIGSEGV", -signal.SIGSEGV),
        ("os.abort()", "crashed", "killed by SIGABRT", -signal.SIGABRT),
        ("os._exit(7)", "crashed", "exit with status 7", 7),
        ("sys.exit(3)", "crashed", "sys.exit(3)", 3),
        ("time.sleep(1000)", "timed out", "nothing after 2 s", 1),
    ],
)
@pytest.mark.sampled(3)
def test_a_mishap_is_a_minimal_finding_and_the_rest_goes_on(mishap, kind, got, status):
    write("mymodule.py", MODULE.format(mishap=mishap))
    report = check("--dtype", "int32", "--effort", "quick", "--timeout", "2")
    assert [result["status"] for result in report["results"]] == ["failed", "passed", "failed"]
    finding, _ = report["findings"]
    assert (finding["kind"], finding["actual"]) == (kind, got)
    assert finding["case"] == "int32[101], all 1; axis=None"
    assert finding["needs"][0] == "101 or more elements (100 pass)"
    assert python("-c", finding["reproducer"]).returncode == status
    assert cli("replay", "mymodule", finding["case_file"], "--timeout", "2").returncode == 1


def test_a_crash_after_another_finding_is_pinned_on_its_own_case():
    source = MODULE.format(mishap="os.abort()")
    write("mymodule.py", source.replace("np.sum(x,", "(x.size == 3) + np.sum(x,"))
    findings = check("--op", "sum", "--dtype", "int32", "--effort", "quick")["findings"]
    assert [(each["kind"], each["case"][:10]) for each in findings] == [
        ("value", "int32[3] ="),
        ("crashed", "int32[101]"),
    ]


@pytest.mark.parametrize("size", ["0", "100"])
def test_a_crash_that_does_not_recur_is_still_reported(size):
    once = "os.path.exists('once') or (open('once', 'w'), os.abort())"
    write("mymodule.py", MODULE.format(mishap=once).replace("100", size))
    (finding,) = check("--op", "sum", "--dtype", "int32", "--effort", "quick")["findings"]
    assert finding["kind"] == "crashed"
    assert "did not recur" in finding["needs"][-1]


def test_a_known_crash_is_not_a_finding():
    write(
        "mymodule.py",
        MODULE.format(mishap="os.abort()")
        + """
    import oracle
    witness = oracle.Case("sum", np.ones(101, "int32"))
    known = [oracle.Known("aborts", kind="crashed", witness=witness, when=lambda c: c.x.size > 100)]
    """,
    )
    report = check("--dtype", "int32", "--effort", "quick")
    assert [result["status"] for result in report["results"]] == ["known", "passed", "failed"]


@pytest.mark.parametrize("name", CACHED_FOR_GOOD)
@pytest.mark.sampled(4)
def test_the_call_that_filled_a_cache_is_found(name):
    write(
        "mymodule.py",
        f"""
        from tests.zoo import FAULTY
        (specimen,) = (each for each in FAULTY if each.name == {name!r})
        globals()[specimen.op] = specimen.build(7)
        contract = {{"dtypes": specimen.dtypes}}
    """,
    )
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    (finding,) = check("-x", env=environment)["findings"]
    assert len(finding["earlier"]) == 1
    assert "AssertionError" in python("-c", finding["reproducer"], env=environment).stderr
    assert cli("replay", "mymodule", finding["case_file"], env=environment).returncode == 1


@pytest.mark.parametrize(("megabytes", "workers"), [((300, 0, 0), 1), ((0, 300, 0), 2)])
def test_a_worker_is_replaced_if_it_grows_after_its_first_check(megabytes, workers):
    write(
        "mymodule.py",
        f"""
        import os
        import numpy as np

        sizes, kernels = dict(zip(("int8", "int16", "int32"), {megabytes})), {{}}

        def max(x, axis=None, keepdims=False):
            if x.dtype not in kernels:
                kernels[x.dtype] = np.ones(sizes[x.dtype.name] << 20, np.uint8)
                open(f"{{os.getpid()}}.pid", "w").close()
            return np.max(x, axis=axis, keepdims=keepdims)
    """,
    )
    dtypes = "--dtype", "int8", "--dtype", "int16", "--dtype", "int32"
    assert cli("check", "mymodule", *dtypes, "--effort", "quick", "--jobs", 1).returncode == 0
    assert len(list(Path().glob("*.pid"))) == workers


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_no_process_and_ctrl_c_shows_what_was_found(sent):
    write(
        "mymodule.py",
        """
        import os, subprocess, time
        import numpy as np

        def max(x, axis=None, keepdims=False):
            if x.size > 100_000:
                child = subprocess.Popen(["sleep", "1000"])
                with open("draft", "w") as file:
                    file.write(f"{os.getpid()} {child.pid}")
                os.rename("draft", "pids")
                time.sleep(1000)
            return np.max(x, axis=axis, keepdims=keepdims, initial=0)
    """,
    )
    command = [sys.executable, "-m", "oracle", "check", "mymodule", "--dtype", "int32"]
    process = subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    eventually(Path("pids").exists)
    time.sleep(0.5)  # for the finding to arrive
    process.send_signal(sent)
    shown, _ = process.communicate(timeout=60)
    eventually(lambda: not any(map(running, Path("pids").read_text().split())))
    if sent == signal.SIGINT:
        assert process.returncode == 130
        assert "FAIL  MAX int32" in shown
        assert "interrupted" in shown
