"""An interruption, a signal or an error of ours loses no finding and leaves no process behind."""

import json
import os
import signal
import socket
import subprocess
import sys
import tracemalloc
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import oracle
from oracle.cli import main
from tests.isolation.test_workers import eventually, running
from tests.support import cli, only, python, write

QUICK = "--dtype", "int32", "--effort", "quick", "--seed", "0"
WRONG = "def max(x, axis=None, keepdims=False): return x.max(axis, keepdims=keepdims, initial=0)\n"


def findings_of(*arguments, **options):
    done = cli("check", *arguments, *QUICK, "--json", "out.json", **options)
    assert (done.returncode, done.stderr) == (1, "")
    return json.loads(Path("out.json").read_text())["findings"]


@pytest.mark.slow
def test_a_result_that_hangs_when_it_is_converted_times_out():
    write(
        "mine.py",
        """
        import time
        class Lazy:
            def __array__(self, dtype=None, copy=None): time.sleep(1000)
        def sum(x, **k): return Lazy() if x.size > 2 else x.sum(**k)
        """,
    )
    assert findings_of("mine", "--timeout", "1", "-x")[0]["kind"] == "timed out"


def started(*arguments):
    def default_signals():
        for number in (signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)

    command = [sys.executable, "-m", "oracle", "check", *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=default_signals)


@pytest.mark.parametrize("sent", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
@pytest.mark.sampled(3)
def test_a_signal_ends_a_kernel_that_holds_the_gil(sent):
    write(
        "mine.py",
        f"""
        import ctypes, os
        {WRONG.replace("max(x,", "min(x,").replace("x.max", "x.min").strip()}
        def max(x, **k):
            with open("draft", "w") as file:
                file.write(str(os.getpid()))
            os.rename("draft", "pid")
            ctypes.PyDLL(None).sleep(1000)
        """,
    )
    process = started("mine", *QUICK, "--jobs", "1")
    eventually(Path("pid").exists)
    process.send_signal(sent)
    eventually(lambda: not running(Path("pid").read_text()))
    shown, _ = process.communicate(timeout=60)
    if sent != signal.SIGKILL:
        assert process.returncode == 128 + sent
        assert "FAIL  MIN int32" in shown and "interrupted" in shown


STALLS_WHILE_SHRINKING = """
    import time
    failures = []

    def sum(x, **k):
        if x.size > 5000:
            failures.append(x.size)
            if x.size < failures[0] and len(set(failures)) > 2:
                {stall}
        return x.sum(**k) + (x.size > 5000)
"""


def test_ctrl_c_while_minimising_saves_the_failure_as_far_as_it_was_shrunk():
    stall = "open('first', 'w').write(str(failures[0])); open('stalled', 'w'); time.sleep(1000)"
    write("mine.py", STALLS_WHILE_SHRINKING.format(stall=stall))
    process = started("mine", *QUICK)
    eventually(Path("stalled").exists)
    eventually(lambda: Path("first").read_text())
    process.send_signal(signal.SIGINT)
    shown, _ = process.communicate(timeout=60)
    assert process.returncode == 130 and "FAIL  ADD int32: wrong value" in shown
    (saved,) = Path(".oracle").iterdir()
    assert 5000 < oracle.load_case(saved).x.size <= int(Path("first").read_text())


def test_ctrl_c_in_this_process_saves_the_failure_and_shows_it():
    write("stalling.py", STALLS_WHILE_SHRINKING.format(stall="raise KeyboardInterrupt"))
    with pytest.raises(KeyboardInterrupt) as caught:
        oracle.check("stalling.py", dtypes="int32", effort="quick", seed=0, store="saved")
    assert "FAIL  ADD int32" in caught.value.__notes__[0]
    assert len(list(Path("saved").iterdir())) == 1
    write("pytest.ini", "[pytest]")
    done = python("-m", "pytest", "--oracle=stalling", "--oracle-effort=quick", "-k", "int32")
    assert "FAIL  ADD int32" in done.stdout


def test_a_long_temporary_folder():
    write("mine.py", WRONG)
    (folder := Path("t" * 120).resolve()).mkdir()
    assert findings_of("mine", env=os.environ | {"TMPDIR": str(folder)})
    assert not list(folder.iterdir())


@pytest.mark.parametrize("target", ["mine", "mine.py"])
def test_a_target_that_changes_folder_on_import(target):
    Path("elsewhere").mkdir()
    write("mine.py", f"import os; os.chdir({str(Path('elsewhere').resolve())!r})\n{WRONG}")
    (finding,) = findings_of(target)
    assert Path(finding["case_file"]).exists() and not finding["earlier"]
    assert not list(Path("elsewhere").iterdir())


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_costs_only_the_json():
    write("mine.py", WRONG)
    done = cli("check", "mine", *QUICK, "--json", "/dev/full")
    assert done.returncode == 2 and "FAIL  MAX int32" in done.stdout
    assert done.stderr == "oracle: cannot write /dev/full: No space left on device\n"


@pytest.mark.parametrize(
    ("mishap", "got"),
    [
        ("raise type('Odd', (Exception,), {'__str__': lambda self: 1 / 0})()", "Odd: (its message"),
        ("os.kill(os.getpid(), 40)", "killed by signal 40"),
        ("return np.broadcast_to(np.int64(0), (10**7, 10**7))", "(10000000, 10000000)"),
    ],
)
@pytest.mark.sampled(3)
def test_odd_mishaps_are_findings(mishap, got):
    write("mine.py", f"import os, numpy as np\ndef sum(x, **k): {mishap}")
    assert got in findings_of("mine", "-x")[0]["actual"]


@pytest.mark.parametrize("target", ["array", "array.py"])
def test_a_target_with_the_name_of_a_standard_module(target):
    write("array.py", WRONG)
    write("random.py", "raise SystemExit('this is not the standard module')")
    assert findings_of(target)[0]["looks"] == "as if it starts from, or pads with, 0"


def test_an_error_of_ours_shows_what_was_found_and_does_not_exit_1():
    write(
        "mine.py",
        WRONG + "import oracle.diagnose.investigate as ours\nours.needs_of = lambda *_: 1 / 0",
    )
    done = cli("check", "mine", *QUICK)
    assert done.returncode == 2 and "FAIL  MAX int32" in done.stdout
    assert "ZeroDivisionError" in done.stderr and "an error of its own" in done.stderr


def test_every_rank_that_a_contract_lists_is_tried():
    seen = set()

    def total(x, **arguments):
        seen.add(x.ndim)
        return np.sum(x, **arguments)

    contract = {"ranks": range(33), "bad_axis": "raise"}
    assert oracle.check({"sum": total}, dtypes="int8", contract=contract, effort="quick")
    assert seen >= set(range(9, 33))
    assert oracle.check({"sum": total}, dtypes="int8", contract={"ranks": [32]}, effort="quick")


@settings(max_examples=1, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 9))
def test_a_check_inside_a_property_test(seed):
    assert oracle.check({"any": np.any}, dtypes="bool", seed=seed)


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_torch_tensors_in_assert_reduction(dtype):
    torch = pytest.importorskip("torch")
    x = torch.arange(6, dtype=getattr(torch, dtype)).reshape(2, 3).requires_grad_()
    oracle.assert_reduction(x.T.sum(1), "sum", x.T, axis=1)
    with pytest.raises(AssertionError, match="wrong value"):
        oracle.assert_reduction(x.sum(1) + 1, "sum", x, axis=1)


def test_a_wrong_logsumexp_of_a_long_row_is_confirmed_in_bounded_memory():
    x = np.random.default_rng(0).standard_normal(10**6)
    tracemalloc.start()
    with pytest.raises(AssertionError, match=r"want   14\.31"):
        oracle.assert_reduction(np.float64(14), "logsumexp", x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * x.nbytes


@pytest.mark.skipif(pytest.version_tuple < (9, 2), reason="the table takes both types from 9.2")
@pytest.mark.parametrize("seconds", ["1", "1.0", "'1'"])
@pytest.mark.sampled(3)
def test_the_timeout_in_pytests_own_table_takes_effect(seconds):
    write("pyproject.toml", f"[tool.pytest]\noracle_timeout = {seconds}\noracle = ['mine']")
    write("mine.py", "import time\ncontract = {'dtypes': ['int8']}\ndef sum(x): time.sleep(1000)")
    assert "nothing after 1 s" in python("-m", "pytest", "--oracle-effort=quick").stdout


def test_a_pipe_that_breaks_as_on_windows(monkeypatch, capsys):
    def poll(pipe, timeout=0):
        ready = usual_poll(pipe, timeout)
        with socket.socket(fileno=os.dup(pipe.fileno())) as end:
            if ready and not end.recv(1, socket.MSG_PEEK):
                raise BrokenPipeError
        return ready

    usual_poll = Connection.poll
    monkeypatch.setattr(Connection, "poll", poll)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    write("mine.py", "import os\ndef sum(x, **k): os.abort()")
    assert main(["check", "mine.py", *QUICK, "-x"]) == 1
    assert "FAIL  ADD int32: crashed" in capsys.readouterr().out


def test_a_rerun_command_is_quoted_for_windows(monkeypatch):
    write("my folder/mine.py", WRONG)
    monkeypatch.setattr("oracle.arrays.formatting.sys", type("sys", (), {"platform": "win32"}))
    report = oracle.check("my folder/mine.py", dtypes="int32", effort="quick", store="saved")
    assert 'replay "my folder/mine.py" saved' in only(report.findings).rerun


def test_pytest_needs_no_relative_path_to_its_root():
    write("root/mine.py", WRONG + "contract = {'dtypes': ['int8']}")
    write("here/conftest.py", "import os\ndef relpath(*_): raise ValueError('on another drive')")
    code = "import os, pytest, conftest, oracle.pytest.checks; os.path.relpath = conftest.relpath\n"
    code += (
        "pytest.main(['--rootdir=../root', '--oracle=../root/mine.py', '--oracle-effort=quick'])"
    )
    python("-c", code, cwd="here")
    assert len(list(Path("root/.oracle").iterdir())) == 1


@pytest.mark.skipif(os.cpu_count() < 2, reason="one core gets one worker anyway")
def test_a_target_on_an_accelerator_gets_one_worker():
    note = "import os; open(f'{os.getpid()}.pid', 'w')"
    write("mine.py", f"{note}\nfrom numpy import sum, max, min\non_accelerator = True")
    assert cli("check", "mine", *QUICK).returncode == 0
    assert len(list(Path().glob("*.pid"))) == 1
