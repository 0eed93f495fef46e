"""One hook that lets every message pass."""

from __future__ import annotations

from hermes import Plugin


class Subject(Plugin):
    def on_message(self, text: str) -> str | None:
        return None
