"""The one event loop that all async functions share."""

from __future__ import annotations

import _thread
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from collections.abc import Callable


class Loop:
    """Starts on first use: importing `asyncio` takes longer than starting Python."""

    def __init__(self) -> None:
        self._starting = _thread.allocate_lock()
        self._loop: AbstractEventLoop | None = None
        self._adopted: AbstractEventLoop | None = None

    def adopt_import_time_loop(self) -> None:
        """Python 3.9 ties a module's `asyncio.Lock()` to the loop of the thread that imported it."""
        if sys.version_info[:2] == (3, 9) and (asyncio := sys.modules.get("asyncio")):
            try:
                loop = asyncio.get_event_loop()
            except RuntimeError:  # `asyncio.run` leaves the thread with none.
                return
            self._adopted = None if loop.is_closed() or loop.is_running() else loop

    def submit(self, job: Callable[[], object]) -> None:
        """Runs `job` on the loop's thread, in the caller's context. Any thread may submit."""
        with self._starting:
            if self._loop is None:
                import asyncio

                self._loop = self._adopted or asyncio.new_event_loop()
                _thread.start_new_thread(_run, (self._loop,))
        self._loop.call_soon_threadsafe(job)


def _run(loop: AbstractEventLoop) -> None:
    while True:
        try:
            loop.run_forever()
        except (SystemExit, KeyboardInterrupt):
            pass  # asyncio lets these out of a task, but has made them that task's outcome first.
