"""Choose it in config.yaml with `memory: {type: my-plugin}`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from hermes import Plugin
from hermes.types import Message


class MyPlugin(Plugin):
    def initialize(self) -> None:
        self.file = Path(self.config["file"])
        self.file.parent.mkdir(parents=True, exist_ok=True)

    def store(self, session_id: str, messages: list[Message]) -> None:
        """Replaces the session's whole history."""
        self._write({**self._read(), session_id: messages})

    def retrieve(self, session_id: str, limit: int = 100) -> list[Message]:
        return self._read().get(session_id, [])[-limit:]

    def search(self, query: str, session_id: str | None = None) -> list[dict[str, Any]]:
        return [
            {**message, "session": session}
            for session, messages in self._read().items()
            for message in messages
            if session_id in (None, session) and query.lower() in message["content"].lower()
        ]

    def clear(self, session_id: str) -> None:
        self._write({session: kept for session, kept in self._read().items() if session != session_id})

    def _read(self) -> dict[str, list[Message]]:
        return json.loads(self.file.read_bytes()) if self.file.exists() else {}

    def _write(self, sessions: dict[str, list[Message]]) -> None:
        draft = self.file.with_suffix(".draft")
        draft.write_text(json.dumps(sessions))
        draft.replace(self.file)
