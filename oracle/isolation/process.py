"""A process that holds a target and runs what it is sent.

It is never a fork of one that has met the target: that hangs torch and jax.
"""

import contextlib
import faulthandler
import multiprocessing
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from functools import cache
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import psutil

from ..adapters import Target
from ..errors import UsageError
from ..judge import Failure
from ..judge.failures import PACKAGE, Crashed, TimedOut

_LOG = "stderr"
_SAFE_PATH, _ONLY_TO_START = "PYTHONSAFEPATH", "oracle"
_START_LIMIT = 300.0  # seconds for importing the target
_SMALL, _MOST_GROWTH = 300 << 20, 100 << 20  # bytes of resident memory


class GoneError(Exception):
    """The process died or hung, and has been cleared away."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class Worker(NamedTuple):
    """What a job gets, inside the process."""

    target: Target
    loader: bytes
    send: Callable[[Any], None]
    progress: Any  # shared: when the call under way began (0 between calls), and its position
    folder: str  # for temporary files; the parent removes it
    scratch: dict[str, Any]


def _context(restarts_often: bool) -> Any:
    """A fork server has only NumPy and this package loaded, and starts a process in no time."""
    if not restarts_often or sys.platform != "linux":
        return multiprocessing.get_context("spawn")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([f"{__package__}.remote", "numpy.random", "cloudpickle"])
    return context


@cache
def _short_name(folder: str) -> str:
    """A fork server's socket lies in this folder, and its whole path must fit in 108 bytes."""
    if sys.platform != "linux" or not os.path.isdir("/proc/self/fd"):
        return folder
    return f"/proc/{os.getpid()}/fd/{os.open(folder, os.O_RDONLY)}"


@contextlib.contextmanager
def _starting(folder: str | None) -> Iterator[None]:
    """A new Python must not take a file in the current folder for a standard module."""
    before, safe = tempfile.tempdir, os.environ.get(_SAFE_PATH)
    tempfile.tempdir = before if folder is None else _short_name(folder)
    os.environ[_SAFE_PATH] = safe or _ONLY_TO_START
    try:
        yield
    finally:
        tempfile.tempdir = before
        _restore_safe_path()


def _restore_safe_path() -> None:
    if os.environ.get(_SAFE_PATH) == _ONLY_TO_START:
        del os.environ[_SAFE_PATH]


class Process:
    """`loader` is a pickled function that returns the target.

    A process that is started by a worker gets that worker's `folder`, and dies with it.
    """

    def __init__(self, loader: bytes, folder: str | None = None) -> None:
        self._leader = folder is None
        self._folder = tempfile.TemporaryDirectory(prefix="oracle-", dir=folder)
        context = _context(restarts_often=not self._leader)
        self.progress = context.RawArray("d", 2)
        self.pipe, far_end = context.Pipe()
        arguments = far_end, loader, self._folder.name, self.progress, self._leader
        self._process = context.Process(target=_serve, args=arguments)
        with _starting(folder):
            self._process.start()
        far_end.close()
        self.ready = False
        self._first_size: int | None = None

    def await_start(self) -> None:
        if not self.ready:
            try:
                self.receive(_START_LIMIT)
            except GoneError as gone:
                raise UsageError(f"cannot import the target: {gone.failure.got}") from None
            self.ready = True

    def submit(self, job: Callable[..., Any], *arguments: Any) -> None:
        """Have the process call `job(worker, *arguments)` and send back what it returns."""
        self.await_start()
        with contextlib.suppress(OSError):  # `receive` will say what became of it
            self.pipe.send((job, arguments))

    def receive(self, timeout: float | None = None) -> Any:
        deadline = None if timeout is None else time.monotonic() + timeout
        # A child of the target may keep the pipe open, so its end is no sure sign of death.
        while not self.has_news(0.05):
            if timeout is not None and deadline is not None and time.monotonic() > deadline:
                raise self.hung(timeout)
        try:
            if not self.pipe.poll():
                raise EOFError
            message = self.pipe.recv()
        except (EOFError, OSError):
            raise self._died() from None
        if isinstance(message, Exception):
            raise message
        return message

    def has_news(self, wait: float = 0) -> bool:
        """Whether `receive` would end at once, with a message or with the process's death."""
        try:
            return self.pipe.poll(wait) or not self._process.is_alive()
        except OSError:  # on Windows, once the far end is closed
            return True

    def has_grown(self) -> bool:
        """Whether it holds much more memory than after its first job, as a JIT's cache makes it.

        The first job is the measure because a device's libraries load at the first call.
        """
        try:
            size: int = psutil.Process(self._process.pid).memory_info().rss
        except psutil.Error:  # it has just died
            return False
        self._first_size = self._first_size or size
        return size > max(_SMALL, self._first_size + _MOST_GROWTH)

    def hung(self, seconds: float) -> GoneError:
        self.close()
        return GoneError(TimedOut.after(seconds))

    def _died(self) -> GoneError:
        self._process.join(2)
        code = self._process.exitcode or 0
        with open(os.path.join(self._folder.name, _LOG), "a+b") as log:
            log.seek(max(log.tell() - 4000, 0))
            last_words = log.read().decode(errors="replace").splitlines()
        self.close()
        return GoneError(Crashed(_cause_of_death(code), frames=_their_part(last_words)))

    def close(self) -> None:
        if self._leader and hasattr(os, "killpg") and not self.pipe.closed:
            with contextlib.suppress(OSError):
                os.killpg(self._process.pid or 0, signal.SIGKILL)
        self._process.kill()
        self._process.join()
        self.pipe.close()
        self._folder.cleanup()


def _cause_of_death(code: int) -> str:
    if code >= 0:
        return f"exit with status {code}"
    names = {each.value: each.name for each in signal.Signals}
    return f"killed by {names.get(-code, f'signal {-code}')}"


def _their_part(lines: list[str]) -> str:
    """The end of the error stream, down to the first of our own frames in a crash dump."""
    end = next((i for i, line in enumerate(lines) if str(PACKAGE) in line), len(lines))
    return "\n".join([line for line in lines[:end] if line.strip()][-6:])


def _die_with_parent(leader: bool, folder: str) -> None:
    """Have this process, and all that it starts, end when its parent does for whatever reason."""
    parent = multiprocessing.parent_process()
    assert parent is not None

    def watch() -> None:
        parent.join()
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(1)

    if not hasattr(os, "setsid"):
        threading.Thread(target=watch, daemon=True).start()
    elif leader:
        os.setsid()  # in a group of their own, they can all be killed at once
        # The watcher is a process, since no thread gets to run while a kernel holds the GIL.
        script = 'read -r line; rm -rf -- "$0"; kill -s KILL 0'
        quiet = subprocess.DEVNULL
        subprocess.Popen(
            ["/bin/sh", "-c", script, folder], stdin=parent.sentinel, stdout=quiet, stderr=quiet
        )


def _serve(pipe: Connection, loader: bytes, folder: str, progress: Any, leader: bool) -> None:
    _die_with_parent(leader, folder)
    _restore_safe_path()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    os.dup2(os.open(os.path.join(folder, _LOG), os.O_WRONLY | os.O_CREAT), 2)
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # spinning threads starve other workers
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or jax takes 75% of a GPU
    faulthandler.enable(sys.stderr, all_threads=False)
    try:
        worker = Worker(pickle.loads(loader)(), loader, pipe.send, progress, folder, {})
        pipe.send(None)
        while True:
            job, arguments = pipe.recv()
            pipe.send(job(worker, *arguments))
    except UsageError as error:
        pipe.send(UsageError(str(error)))
    except Exception:
        pipe.send(RuntimeError(f"in a worker process:\n{traceback.format_exc()}"))
