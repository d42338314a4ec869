"""A spawned process that holds a target and runs what it is sent.

Spawned, since forking after any computation hangs torch and jax.
"""

import contextlib
import faulthandler
import multiprocessing
import os
import pickle
import signal
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from ..adapters import Target
from ..errors import UsageError
from ..judge import Failure, Kind

_SPAWN = multiprocessing.get_context("spawn")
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
    scratch: dict[str, Any]


class Process:
    """`loader` is a pickled function that returns the target."""

    def __init__(self, loader: bytes, *, leader: bool = True) -> None:
        self._log = tempfile.NamedTemporaryFile(prefix="oracle-", suffix=".log")  # noqa: SIM115
        self.progress = _SPAWN.RawArray("d", 2)
        self.pipe, far_end = _SPAWN.Pipe()
        self._leader = leader
        arguments = far_end, loader, self._log.name, self.progress, leader
        self._process = _SPAWN.Process(target=_serve, args=arguments)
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
        return self._process.is_alive()

    def hung(self, seconds: float) -> GoneError:
        self.close()
        return GoneError(Failure(Kind.TIMED_OUT, f"nothing after {seconds:g} s", Limit(seconds)))

    def _died(self) -> GoneError:
        self._process.join(2)
        code = self._process.exitcode or 0
        self._log.seek(max(os.path.getsize(self._log.name) - 4000, 0))
        last_words = self._log.read().decode(errors="replace").splitlines()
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
        self._log.close()


def _their_part(lines: list[str]) -> str:
    """The end of the error stream, down to the first of our own frames in a crash dump."""
    package = os.path.dirname(os.path.dirname(__file__))
    end = next((i for i, line in enumerate(lines) if package in line), len(lines))
    return "\n".join([line for line in lines[:end] if line.strip()][-6:])


def _die_with_parent(leader: bool) -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    if leader and hasattr(os, "killpg"):
        os.killpg(0, signal.SIGKILL)
    os._exit(1)


def _serve(pipe: Connection, loader: bytes, log: str, progress: Any, leader: bool) -> None:
    # In a group of its own, it and all that it starts can be killed at once.
    if leader and hasattr(os, "setsid"):
        os.setsid()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_die_with_parent, args=(leader,), daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND | getattr(os, "O_TEMPORARY", 0)), 2)
    faulthandler.enable(sys.stderr, all_threads=False)
    try:
        post = Post(pickle.loads(loader)(), loader, pipe.send, progress, {})
        pipe.send(None)
        while True:
            job, arguments = pipe.recv()
            pipe.send(job(post, *arguments))
    except UsageError as error:
        pipe.send(UsageError(str(error)))
    except Exception:
        pipe.send(RuntimeError(f"in a worker process:\n{traceback.format_exc()}"))
