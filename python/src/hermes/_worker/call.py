"""One of the host's calls, from its arrival to its one answer."""

from __future__ import annotations

import _thread

from hermes._errors import Fault, describe
from hermes._worker.logs import current_request, traceback_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from asyncio import Future
    from collections.abc import Awaitable, Callable
    from typing import Any, Protocol

    from hermes._worker.connection import Connection
    from hermes._worker.loop import Loop

    class Target(Protocol):
        """User code that a call can run."""

        is_async: bool

        def call(self, params: dict[str, Any]) -> Any: ...

        def answer(self, result: object) -> dict[str, Any]: ...


class Call:
    def __init__(
        self,
        target: Target,
        params: dict[str, Any],
        connection: Connection,
        loop: Loop,
        finish: Callable[[dict[str, Any] | Fault], None],
    ) -> None:
        self._target = target
        self._params = params
        self._connection = connection
        self._loop = loop
        self._finish = finish
        self._request_id: str | None = (params.get("context") or {}).get("request_id")
        # Whichever of `run` and `cancel` takes this first answers the call.
        self._claim = _thread.allocate_lock()
        self._cancelled = False
        self._task: Future[Any] | None = None

    def run(self) -> None:
        if not self._claim.acquire(blocking=False):
            return
        current_request.set(self._request_id)
        try:
            result = self._target.call(self._params)
            # Not only from `async def`: a sync decorator around one returns its coroutine.
            if hasattr(type(result), "__await__"):
                return self._loop.submit(lambda: self._await(result))
        except BaseException as error:
            return self._fail(error)
        self._succeed(result)

    def cancel(self) -> None:
        """A sync function that has begun can't be stopped, and is answered when it ends."""
        self._cancelled = True
        if self._claim.acquire(blocking=False):
            self._finish(Fault("cancelled", "cancelled"))
        elif self._task is not None:
            self._loop.submit(self._task.cancel)

    def _await(self, awaitable: Awaitable[Any]) -> None:
        import asyncio

        try:
            self._task = asyncio.ensure_future(awaitable, loop=asyncio.get_running_loop())
        except ValueError as error:  # A future of some other loop.
            return self._fail(error)
        self._task.add_done_callback(self._settle)
        if self._cancelled:
            self._task.cancel()

    def _settle(self, task: Future[Any]) -> None:
        if self._cancelled and task.cancelled():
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
        try:
            report = traceback_of(error)
        except Exception:  # Such as when the failure was for want of memory or file descriptors.
            report = describe(error)
        self._connection.log("error", report, self._request_id)
        self._finish(Fault("failed", describe(error)))
