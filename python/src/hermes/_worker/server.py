"""Hands each message from the host to the thread that should deal with it."""

from __future__ import annotations

import _thread
import sys

from hermes._errors import Fault, describe
from hermes._worker import process
from hermes._worker.call import Call
from hermes._worker.loop import Loop
from hermes._worker.threads import Threads

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn, Protocol

    from hermes._worker.call import Target
    from hermes._worker.connection import Connection

    class Service(Protocol):
        """What this process offers. Either method may raise a `Fault`."""

        def initialize(self, config: dict[str, Any]) -> dict[str, Any]: ...

        def target(self, method: str, params: dict[str, Any]) -> Target: ...


PROTOCOL = 1


class Server:
    """One thread only reads, so that a cancel or the host's exit is noticed whatever user code is doing.

    The main thread imports that code, runs its exit handlers and takes any sync call that finds it free,
    so that what is tied to a thread, such as a `sqlite3` connection, works as it would in a script.
    """

    def __init__(self, connection: Connection, service: Service) -> None:
        self._connection = connection
        self._service = service
        self._main = process.MainThread()
        self._threads = Threads()
        self._loop = Loop()
        self._calls: dict[int, Call] = {}
        self._main_call: int | None = None
        self._sync_calls: set[int] = set()
        self._loading = False

    def run(self) -> NoReturn:
        process.ignore_interrupts()
        _thread.start_new_thread(self._read, ())
        self._main.run()

    def _read(self) -> None:
        try:
            for message in self._connection.messages():
                self._receive(message.get("id"), message.get("method"), message.get("params") or {})
        except Exception as error:
            print(f"the worker can't read from the host: {describe(error)}", file=sys.stderr)
        finally:
            self._stop()

    def _stop(self) -> None:
        process.exit_after_grace()
        # Exit handlers would pull resources from under code that is still running, or wait for it.
        if self._loading or self._calls:
            process.leave(run_exit_handlers=False)
        self._main.submit(lambda: process.leave(run_exit_handlers=True))

    def _receive(self, id: int | None, method: str | None, params: dict[str, Any]) -> None:
        if id is None:
            if method == "$/cancel" and (call := self._calls.get(params.get("id", -1))):
                call.cancel()
        elif method == "initialize":
            self._loading = True
            self._main.submit(lambda: self._initialize(id, params))
        elif method is not None:
            try:
                self._begin(id, self._service.target(method, params), params)
            except Exception as error:
                self._finish(id, _as_fault(error))

    def _initialize(self, id: int, params: dict[str, Any]) -> None:
        outcome: dict[str, Any] | Fault
        try:
            if params.get("protocol") != PROTOCOL:
                message = f"this SDK speaks protocol {PROTOCOL}, and the host {params.get('protocol')}"
                raise Fault("protocol", message, "use the SDK that came with the host")
            outcome = {"protocol": PROTOCOL, **self._service.initialize(params.get("config") or {})}
        except Exception as error:
            outcome = _as_fault(error)
        self._loop.adopt_import_time_loop()
        # Not sooner: a handler has to wait for the main thread, which an import may never give back.
        process.on_terminate(self._stop)
        self._loading = False
        self._connection.respond(id, outcome)

    def _begin(self, id: int, target: Target, params: dict[str, Any]) -> None:
        call = Call(target, params, self._connection, self._loop, lambda outcome: self._finish(id, outcome))
        self._calls[id] = call
        if target.is_async:
            self._loop.submit(call.run)
        elif self._main_call not in self._calls:
            self._main_call = id
            self._main.submit(call.run)
        else:
            self._sync_calls.add(id)
            self._threads.submit(call.run, demand=len(self._sync_calls))

    def _finish(self, id: int, outcome: dict[str, Any] | Fault) -> None:
        # In this order, so that a host that has all its answers finds the worker idle.
        self._calls.pop(id, None)
        self._sync_calls.discard(id)
        self._connection.respond(id, outcome)


def _as_fault(error: Exception) -> Fault:
    return error if isinstance(error, Fault) else Fault("failed", describe(error))
