"""The one event loop that all async functions share."""

from __future__ import annotations

import _thread
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from collections.abc import Callable
    from typing import Any


class Loop:
    """Starts on first use: importing `asyncio` takes longer than starting Python."""

    def __init__(self) -> None:
        self._starting = _thread.allocate_lock()
        self._loop: AbstractEventLoop | None = None
        self._adopted: AbstractEventLoop | None = None
        self._thread: int | None = None
        self._spare: Loop | None = None
        self.waits_for_host = False
        """Whether async code has made a blocking callback, and so holds up the loop."""
        self.waiting_request: str | None = None

    def of_this_thread(self) -> Loop | None:
        """This loop or one of its spares, if the caller runs on it."""
        if self._thread == _thread.get_ident():
            return self
        return self._spare.of_this_thread() if self._spare else None

    def for_call(self, context: dict[str, Any]) -> Loop:
        """A spare loop, if this one may be waiting for the very call that is to run. Only one thread asks."""
        if not self.waits_for_host:
            return self
        if not context.get("chain") and self.waiting_request not in (None, context.get("request_id")):
            return self
        self._spare = self._spare or Loop()
        return self._spare.for_call(context)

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
                self._thread = _thread.start_new_thread(_run, (self._loop,))
        self._loop.call_soon_threadsafe(job)


def _run(loop: AbstractEventLoop) -> None:
    while True:
        try:
            loop.run_forever()
        except (SystemExit, KeyboardInterrupt):
            pass  # asyncio lets these out of a task, but has made them that task's outcome first.
