"""JSON-RPC messages, one a line. Any thread may send."""

from __future__ import annotations

import _thread
import os
import sys

from hermes._codec import cut, decode, encode
from hermes._errors import Fault, HostError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

MAX_LINE_BYTES = 32 << 20
MAX_MESSAGE_BYTES = 64 << 10
_ERROR_CODES = {"not_found": -32601, "input": -32602}


class Connection:
    def __init__(self, input: int, output: int) -> None:
        self._input = input
        self._output = output
        # Re-entrant, since a finaliser that logs may run on any line.
        self._writing = _thread.RLock()

    def messages(self) -> Iterator[dict[str, Any]]:
        """Ends when the host closes its side."""
        with open(self._input, "rb", buffering=64 << 10, closefd=False) as lines:
            for line in lines:
                try:
                    message = decode(line.decode())
                except ValueError:
                    message = None
                if isinstance(message, dict):
                    yield message
                elif line.strip():
                    print(f"ignored a line that is not JSON-RPC: {line[:200]!r}", file=sys.stderr)

    def respond(self, id: int, outcome: dict[str, Any] | Fault) -> None:
        """A result that is too large for a line becomes an error, so the host is always answered."""
        if isinstance(outcome, Fault):
            error = {
                "code": _ERROR_CODES.get(outcome.kind, -32000),
                "message": cut(outcome.message, MAX_MESSAGE_BYTES),
                "data": {"kind": outcome.kind, "remedy": outcome.remedy},
            }
            return self._write(_line({"jsonrpc": "2.0", "id": id, "error": error}))
        line = _line({"jsonrpc": "2.0", "id": id, "result": outcome})
        if len(line) > MAX_LINE_BYTES:
            message = f"a result of {len(line)} bytes is over the limit of {MAX_LINE_BYTES}"
            return self.respond(id, Fault("failed", message, "return less"))
        self._write(line)

    def log(self, level: str, message: str, request_id: str | None) -> None:
        params = {"level": level, "message": cut(message, MAX_MESSAGE_BYTES)}
        if request_id:
            params["request_id"] = request_id
        self.notify("log", params)

    def notify(self, method: str, params: dict[str, Any]) -> None:
        self._send({"jsonrpc": "2.0", "method": method, "params": params})

    def request(self, id: int, method: str, params: dict[str, Any]) -> None:
        self._send({"jsonrpc": "2.0", "id": id, "method": method, "params": params})

    def _send(self, message: dict[str, Any]) -> None:
        line = _line(message)
        if len(line) > MAX_LINE_BYTES:
            reason = f"a message of {len(line)} bytes is over the limit of {MAX_LINE_BYTES}"
            raise HostError(reason, kind="input", remedy="send less")
        self._write(line)

    def _write(self, line: bytes) -> None:
        with self._writing:
            try:
                while line:
                    line = line[os.write(self._output, line) :]
            except BrokenPipeError:
                pass  # The host has gone, which the reader is about to find out.


def _line(message: dict[str, Any]) -> bytes:
    # Lone surrogates become "?": they are not UTF-8, and the host would refuse them as escapes too.
    return (encode(message) + "\n").encode(errors="replace")
