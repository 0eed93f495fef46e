"""Threads for sync functions, made as they are needed and then kept."""

from __future__ import annotations

import _thread
from _queue import SimpleQueue

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

MAX_THREADS = 63  # With the main thread, 64 calls at once.


class Threads:
    def __init__(self) -> None:
        self._jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._started = 0

    def submit(self, job: Callable[[], None], demand: int) -> None:
        """Only one thread may submit. `demand` is how many jobs want a thread now, this one included."""
        if self._started < min(demand, MAX_THREADS):
            try:
                _thread.start_new_thread(self._work, ())
                self._started += 1
            except RuntimeError:  # The system allows no more, so the job waits for one that exists.
                if not self._started:
                    raise
        self._jobs.put(job)

    def _work(self) -> None:
        while True:
            self._jobs.get()()
