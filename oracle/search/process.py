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
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from ..adapters import Target
from ..errors import UsageError
from ..judge import Failure, Kind

_LOG = "stderr"
_START_LIMIT = 300.0  # seconds for importing the target


class Limit(NamedTuple):
    """What a call that timed out should have kept to."""

    seconds: float

    def __str__(self) -> str:
        return f"a result within {self.seconds:g} s"


class GoneError(Exception):
    """The process died or hung, and has been cleared away."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class Post(NamedTuple):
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
    context.set_forkserver_preload([f"{__package__}.isolation", "numpy.random", "cloudpickle"])
    return context


@contextlib.contextmanager
def _temporary_files_in(folder: str) -> Iterator[None]:
    before, tempfile.tempdir = tempfile.tempdir, folder
    try:
        yield
    finally:
        tempfile.tempdir = before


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
        with _temporary_files_in(folder or self._folder.name):
            self._process.start()
        far_end.close()
        self._ready = False

    def await_start(self) -> None:
        if not self._ready:
            try:
                self.receive(_START_LIMIT)
            except GoneError as gone:
                raise UsageError(f"cannot import the target: {gone.failure.got}") from None
            self._ready = True

    def submit(self, job: Callable[..., Any], *arguments: Any) -> None:
        """Have the process call `job(post, *arguments)` and send back what it returns."""
        self.await_start()
        with contextlib.suppress(OSError):  # `receive` will say what became of it
            self.pipe.send((job, arguments))

    def receive(self, timeout: float | None = None) -> Any:
        deadline = None if timeout is None else time.monotonic() + timeout
        # A child of the target may keep the pipe open, so its end is no sure sign of death.
        while not self.pipe.poll(0.05) and self.alive:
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

    @property
    def alive(self) -> bool:
        return bool(self._process.is_alive())

    def hung(self, seconds: float) -> GoneError:
        self.close()
        return GoneError(Failure(Kind.TIMED_OUT, f"nothing after {seconds:g} s", Limit(seconds)))

    def _died(self) -> GoneError:
        self._process.join(2)
        code = self._process.exitcode or 0
        with open(os.path.join(self._folder.name, _LOG), "a+b") as log:
            log.seek(max(log.tell() - 4000, 0))
            last_words = log.read().decode(errors="replace").splitlines()
        self.close()
        got = f"killed by {signal.Signals(-code).name}" if code < 0 else f"exit with status {code}"
        return GoneError(Failure(Kind.CRASHED, got, "a result", frames=_their_part(last_words)))

    def close(self) -> None:
        if self._leader and hasattr(os, "killpg") and not self.pipe.closed:
            with contextlib.suppress(OSError):
                os.killpg(self._process.pid or 0, signal.SIGKILL)
        self._process.kill()
        self._process.join()
        self.pipe.close()
        self._folder.cleanup()


def _their_part(lines: list[str]) -> str:
    """The end of the error stream, down to the first of our own frames in a crash dump."""
    package = os.path.dirname(os.path.dirname(__file__))
    end = next((i for i, line in enumerate(lines) if package in line), len(lines))
    return "\n".join([line for line in lines[:end] if line.strip()][-6:])


def _die_with_parent(leader: bool, folder: str) -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    shutil.rmtree(folder, ignore_errors=True)
    if leader and hasattr(os, "killpg"):
        os.killpg(0, signal.SIGKILL)
    os._exit(1)


def _serve(pipe: Connection, loader: bytes, folder: str, progress: Any, leader: bool) -> None:
    # In a group of its own, it and all that it starts can be killed at once.
    if leader and hasattr(os, "setsid"):
        os.setsid()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_die_with_parent, args=(leader, folder), daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    os.dup2(os.open(os.path.join(folder, _LOG), os.O_WRONLY | os.O_CREAT), 2)
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # spinning threads starve other workers
    faulthandler.enable(sys.stderr, all_threads=False)
    try:
        post = Post(pickle.loads(loader)(), loader, pipe.send, progress, folder, {})
        pipe.send(None)
        while True:
            job, arguments = pipe.recv()
            pipe.send(job(post, *arguments))
    except UsageError as error:
        pipe.send(UsageError(str(error)))
    except Exception:
        pipe.send(RuntimeError(f"in a worker process:\n{traceback.format_exc()}"))
