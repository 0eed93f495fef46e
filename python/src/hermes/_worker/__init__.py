"""The process in which the host runs Python code. `docs/protocol.md` describes what it speaks."""

from __future__ import annotations

from hermes._worker.bytecode import keep_bytecode
from hermes._worker.connection import Connection
from hermes._worker.logs import forward_logging
from hermes._worker.process import claim_stdio
from hermes._worker.server import Server
from hermes._worker.toolbox import Toolbox


def main() -> None:
    """Serves the host until it closes standard input. Never returns."""
    connection = Connection(*claim_stdio())
    keep_bytecode()
    forward_logging(connection)
    Server(connection, Toolbox()).run()
