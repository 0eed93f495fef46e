"""Chooses the event loop for an async function."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_choosing = threading.Lock()
_own: dict[asyncio.AbstractEventLoop, threading.Thread] = {}
_blocked: list[asyncio.AbstractEventLoop | None] = []


@contextmanager
def blocking() -> Iterator[None]:
    """Says that this thread's loop, if it has one, waits for an agent and so can run nothing for it."""
    loop = None
    with suppress(RuntimeError):
        loop = asyncio.get_running_loop()
    _blocked.append(loop)
    try:
        yield
    finally:
        _blocked.remove(loop)


def choose(callers: asyncio.AbstractEventLoop | None) -> asyncio.AbstractEventLoop:
    """The caller's if it can serve, else one of ours, which is kept because clients and locks bind to it."""
    if callers is not None and callers.is_running() and callers not in _blocked:
        return callers
    with _choosing:
        for loop, thread in _own.items():
            if loop not in _blocked and thread.is_alive():
                return loop
        loop = asyncio.new_event_loop()
        _own[loop] = threading.Thread(target=loop.run_forever, name="hermes-loop", daemon=True)
        _own[loop].start()
        return loop
