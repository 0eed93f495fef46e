"""The event loop of a plugin under test."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Awaitable
from concurrent.futures import ThreadPoolExecutor
from typing import Any


class PluginLoop:
    """The test's thread plays a worker's main thread, and so runs the loop of a plugin that is all async."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._holder: threading.Thread | None = None
        self._stand_in: asyncio.AbstractEventLoop | None = None
        self._starting = threading.Lock()

    def hold(self) -> asyncio.AbstractEventLoop | None:
        if self._thread.ident is not None or asyncio._get_running_loop():  # The latter in an async test.
            return None
        if self._loop.is_closed():  # Sync code may take it for its own.
            self._loop = asyncio.new_event_loop()
            self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._holder = threading.current_thread()
        asyncio.set_event_loop(self._loop)
        return self._loop

    def release(self) -> None:
        with self._starting:
            if self._holder is threading.current_thread() and self.hold():
                self._stand_in = asyncio.new_event_loop()  # For sync code that runs a loop itself.
                asyncio.set_event_loop(self._stand_in)
            self._holder = None
            if self._thread.ident is None:
                self._thread.start()

    def run(self, awaitable: Awaitable[Any]) -> Any:
        async def result() -> Any:
            return await awaitable

        if asyncio._get_running_loop() is self._loop:
            with ThreadPoolExecutor(1) as spare:  # Async code has made a blocking callback that needs a loop.
                return spare.submit(lambda: asyncio.run(result())).result()
        if self._holder is threading.current_thread() and self.hold():
            return self._loop.run_until_complete(result())
        if not self._loop.is_running():
            self.release()
        return asyncio.run_coroutine_threadsafe(result(), self._loop).result()

    def close(self) -> None:
        async def cancel_tasks() -> None:
            tasks = asyncio.all_tasks() - {asyncio.current_task()}
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

        self.run(cancel_tasks())
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
        self._loop.close()
        if self._stand_in:
            self._stand_in.close()
        if self._stand_in or self._holder:
            asyncio.set_event_loop(None)  # As `asyncio.run` leaves it.
