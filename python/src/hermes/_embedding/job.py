"""One piece of work that the agent was asked for, and the ways to wait for it."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from concurrent.futures import Future, InvalidStateError
from contextlib import contextmanager, suppress
from contextvars import copy_context
from itertools import count
from typing import TYPE_CHECKING, Any

from hermes._embedding import loops, main_thread
from hermes._embedding.call import Caller
from hermes._embedding.errors import HermesError, InputError, TaskError
from hermes._embedding.logs import logger

if TYPE_CHECKING:
    from hermes._embedding.link import Link

_ids = count()


class Job:
    """Nothing is sent before the first wait. A stream is waited for once for each piece."""

    def __init__(self, link: Link, work: dict[str, Any]) -> None:
        self.id = next(_ids)
        self.caller = Caller(copy_context())
        self._link = link
        self._work = work
        self._outcome: Future[Any] | None = None

    def wait(self) -> Any:
        is_main_thread = main_thread.is_here()
        with loops.blocking(), self._asking(None, is_main_thread) as outcome:
            if is_main_thread:
                main_thread.serve_until(outcome)
            return _opened(outcome.result())

    async def await_(self) -> Any:
        with self._asking(asyncio.get_running_loop(), False) as outcome:
            return _opened(await asyncio.wrap_future(outcome))

    def settle(self, outcome: dict[str, Any] | HermesError) -> None:
        if self._outcome is not None:
            with suppress(InvalidStateError):
                self._outcome.set_result(outcome)

    def close(self) -> None:
        """Cancels the work, if it isn't over. It takes no lock, since the garbage collector calls it too."""
        if self._link.jobs.pop(self.id, None):
            self._link.send({"cancel": self.id})

    @contextmanager
    def _asking(self, loop: asyncio.AbstractEventLoop | None, is_main_thread: bool) -> Iterator[Future[Any]]:
        if self._outcome is not None and not self._outcome.done():
            raise InputError("input", "the stream is being read elsewhere", "give each stream one reader")
        begin = {"job": self.id, "work": self._work, "log_level": logger.getEffectiveLevel()}
        order = {"begin": begin} if self._outcome is None else {"more": self.id}
        self.caller = Caller(self.caller.context, loop, is_main_thread)
        self._outcome = Future()
        try:
            self._link.ask(self, order)
            yield self._outcome
        except BaseException:
            self.close()
            raise


def _opened(outcome: dict[str, Any] | HermesError) -> Any:
    if isinstance(outcome, HermesError):
        raise outcome
    if failure := outcome.get("Err"):
        raise (InputError if failure["kind"] == "input" else TaskError)(**failure)
    return outcome["Ok"]
