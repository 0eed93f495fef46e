"""The process in which the host runs Python code. `docs/protocol.md` describes what it speaks."""

from __future__ import annotations

from hermes._styles import install_styles
from hermes._worker.bytecode import keep_bytecode
from hermes._worker.connection import Connection
from hermes._worker.logs import forward_logging
from hermes._worker.process import claim_stdio
from hermes._worker.server import Server

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from hermes._worker.server import Service


def main() -> None:
    """Serves the host until it closes standard input. Never returns."""
    connection = Connection(*claim_stdio())
    keep_bytecode()
    install_styles()
    forward_logging(connection)
    Server(connection, lambda config: _service_for(config, connection)).run()


def _service_for(config: dict[str, Any], connection: Connection) -> Service:
    if config.get("plugin"):
        from hermes._worker.plugin import PluginService

        return PluginService(connection)
    from hermes._worker.toolbox import Toolbox

    return Toolbox()
