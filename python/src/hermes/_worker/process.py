"""The worker's standard streams, its signals and its exit."""

from __future__ import annotations

import _thread
import atexit
import faulthandler
import gc
import io
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from collections.abc import Callable
    from typing import NoReturn
else:
    import _signal as signal  # `signal` would bring `enum`.


def claim_stdio() -> tuple[int, int]:
    """Takes standard input and output for the wire, and returns their new, private descriptors.

    From here on, whatever is written to standard output goes to standard error, and standard input is empty.
    """
    wire = os.dup(0), os.dup(1)
    _point_at_nothing(0, inheritable=True)
    os.dup2(2, 1)
    sys.stdout.flush()
    stdout, stderr = _unbuffered(1), _unbuffered(2)
    vars(sys).update(stdout=stdout, __stdout__=stdout, stderr=stderr, __stderr__=stderr)
    faulthandler.enable()

    def release_wire() -> None:
        # A forked child that kept the wire open would hide the worker's death from the host.
        for descriptor in wire:
            _point_at_nothing(descriptor, inheritable=False)

    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=release_wire)
    return wire


def _point_at_nothing(descriptor: int, inheritable: bool) -> None:
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, descriptor, inheritable)
    os.close(nothing)


def _unbuffered(descriptor: int) -> io.TextIOWrapper:
    raw = io.FileIO(descriptor, "w", closefd=False)
    return io.TextIOWrapper(raw, encoding="utf-8", errors="backslashreplace", write_through=True)


class MainThread:
    """Runs the jobs that other threads hand it, and signal handlers."""

    def __init__(self) -> None:
        self._jobs: list[Callable[[], None]] = []
        # A pipe, because a wait on a lock misses a signal that lands just before it or on another thread.
        self._wakeups, self._waker = os.pipe()
        if os.name == "posix":
            os.set_blocking(self._waker, False)
            signal.set_wakeup_fd(self._waker)

    def submit(self, job: Callable[[], None]) -> None:
        self._jobs.append(job)
        os.write(self._waker, b"!")

    def run(self, while_idle: Callable[[int], None]) -> NoReturn:
        """`while_idle` may use the thread until the descriptor that it gets can be read."""
        while True:
            while_idle(self._wakeups)
            os.read(self._wakeups, 64)
            while self._jobs:
                self._jobs.pop(0)()


def ignore_interrupts() -> None:
    """Ctrl-C is the host's to act on. A handler, because children would inherit `SIG_IGN`."""
    signal.signal(signal.SIGINT, lambda number, frame: None)


def on_terminate(action: Callable[[], object]) -> None:
    """Runs `action` at SIGTERM, unless user code has its own plans for that signal."""
    worker = os.getpid()

    def handle(number: int, frame: object) -> None:
        if os.getpid() != worker:  # A forked child, which `multiprocessing` expects to die of this.
            signal.signal(number, signal.SIG_DFL)
            os.kill(os.getpid(), number)
        action()

    if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, handle)


def leave(run_exit_handlers: bool) -> NoReturn:
    """Exits. Python's own way out would wait for the user's threads."""
    try:
        if run_exit_handlers:
            atexit._run_exitfuncs()
        _flush_open_files()
    finally:
        os._exit(0)


def exit_after(seconds: float) -> None:
    """Bounds the time that `leave` may take."""

    def wait() -> None:
        time.sleep(seconds)
        os._exit(0)

    try:
        _thread.start_new_thread(wait, ())
    except RuntimeError:  # User code has used up the system's threads.
        os._exit(0)


def _flush_open_files() -> None:
    buffered = {io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom}
    for file in [value for value in gc.get_objects() if type(value) in buffered]:
        try:
            file.flush()
        except (OSError, ValueError):
            pass  # Closed already, or its reader has gone.
