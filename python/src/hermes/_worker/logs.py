"""Sends the records of Python's `logging` to the host, without being the one to import it."""

from __future__ import annotations

import os
import sys
from _contextvars import ContextVar
from _frozen_importlib_external import PathFinder

from hermes._errors import describe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any

    from hermes._worker.call import Call
    from hermes._worker.connection import Connection

current_call: ContextVar[Call | None] = ContextVar("current_call", default=None)


def forward_logging(connection: Connection) -> None:
    if "logging" in sys.modules:
        _install(connection)
    else:
        sys.meta_path.insert(0, _AfterLoggingImport(connection))


class _AfterLoggingImport:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name) if name == "logging" else None
        if spec is not None:
            loader: Any = spec.loader

            def execute(module: object) -> None:
                del loader.exec_module
                loader.exec_module(module)
                _install(self._connection)

            loader.exec_module = execute
        return spec


def _install(connection: Connection) -> None:
    import logging

    worker = os.getpid()

    class Forwarder(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            levels = (("error", logging.ERROR), ("warning", logging.WARNING), ("info", logging.INFO))
            level = next((name for name, floor in levels if record.levelno >= floor), "debug")
            try:
                if os.getpid() == worker:
                    call = current_call.get()
                    connection.log(level, self.format(record), call.request_id if call else None)
                else:  # A forked child has no wire.
                    print(self.format(record), file=sys.stderr)
            except Exception:
                self.handleError(record)

    forwarder = Forwarder()
    logging.root.addHandler(forwarder)
    logging.root.setLevel(logging.INFO)
    basic_config = logging.basicConfig

    def configure(**options: Any) -> None:
        # `basicConfig` does nothing once there is a handler, which would cost the user their log file.
        if options.keys() & {"filename", "handlers"}:
            logging.root.removeHandler(forwarder)
        basic_config(**options)
        logging.root.addHandler(forwarder)

    logging.basicConfig = configure


def traceback_of(error: BaseException) -> str:
    """The traceback, less the SDK's own frames."""
    try:
        import traceback

        report = traceback.TracebackException.from_exception(error)
        sdk = os.path.dirname(os.path.dirname(__file__)) + os.sep
        report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(sdk)]
        return "".join(report.format()).rstrip()
    except Exception:  # Such as when the failure was for want of memory or file descriptors.
        return describe(error)
