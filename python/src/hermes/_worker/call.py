"""One of the host's calls, from its arrival to its one answer."""

from __future__ import annotations

import _thread

from hermes._errors import Fault, PluginExecutionError, as_fault, describe
from hermes._worker.logs import current_call, traceback_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from asyncio import Future
    from collections.abc import Awaitable, Callable
    from typing import Any, Protocol

    from hermes._worker.connection import Connection
    from hermes._worker.loop import Loop
    from hermes._worker.stream import Stream

    class Target(Protocol):
        """User code that a call can run."""

        is_async: bool

        def call(self, params: dict[str, Any]) -> Any: ...

        def answer(self, result: object) -> dict[str, Any]: ...


class Call:
    def __init__(
        self,
        id: int,
        target: Target,
        params: dict[str, Any],
        connection: Connection,
        loop: Loop,
        finish: Callable[[dict[str, Any] | Fault], None],
    ) -> None:
        self.id = id
        self.loop = loop
        self.context: dict[str, Any] = params.get("context") or {}
        self.request_id: str | None = self.context.get("request_id")
        self.stream: Stream | None = None
        self.is_background = False
        self._target = target
        self._params = params
        self._connection = connection
        self._finish = finish
        # Whichever of `run` and `cancel` takes this first answers the call.
        self._claim = _thread.allocate_lock()
        self.is_cancelled = False
        self._interruptions: list[Callable[[], object]] = []

    def run(self) -> None:
        if not self._claim.acquire(blocking=False):
            return
        current_call.set(self)
        try:
            result = self._target.call(self._params)
            # Not only from `async def`: a sync decorator around one returns its coroutine.
            if hasattr(type(result), "__await__"):
                return self.loop.submit(lambda: self._await(result))
        except BaseException as error:
            return self._fail(error)
        self._succeed(result)

    def cancel(self) -> None:
        """A sync function that has begun can't be stopped, and is answered when it ends."""
        self.is_cancelled = True
        if self._claim.acquire(blocking=False):
            self._finish(Fault("cancelled", "cancelled"))
        self._interrupt()

    def on_cancel(self, interruption: Callable[[], object]) -> None:
        """Runs `interruption` once the call is cancelled, which it may be already."""
        self._interruptions.append(interruption)
        if self.is_cancelled:
            self._interrupt()

    def _interrupt(self) -> None:
        while True:
            try:
                interruption = self._interruptions.pop(0)
            except IndexError:  # Not a test for emptiness, since two threads may be here.
                return
            interruption()

    def _await(self, awaitable: Awaitable[Any]) -> None:
        import asyncio

        try:
            task = asyncio.ensure_future(awaitable, loop=asyncio.get_running_loop())
        except ValueError as error:  # A future of some other loop.
            return self._fail(error)
        task.add_done_callback(self._settle)
        self.on_cancel(lambda: self.loop.submit(task.cancel))

    def _settle(self, task: Future[Any]) -> None:
        if self.is_cancelled and task.cancelled():
            return self._finish(Fault("cancelled", "cancelled"))
        try:
            result = task.result()
        except BaseException as error:
            return self._fail(error)
        self._succeed(result)

    def _succeed(self, result: object) -> None:
        try:
            answer = self._target.answer(result)
        except BaseException as error:
            return self._fail(error)
        self._finish(answer)

    def _fail(self, error: BaseException) -> None:
        if isinstance(error, Fault):
            return self._finish(error)
        if isinstance(error, PluginExecutionError):
            return self._finish(as_fault(error))
        self._connection.log("error", traceback_of(error), self.request_id)
        self._finish(Fault("failed", describe(error)))
