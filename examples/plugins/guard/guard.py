from __future__ import annotations

import re
from fnmatch import fnmatchcase

from hermes import Block, Plugin, PluginInitializationError

SECRETS = [
    r"(?<![A-Za-z0-9])sk-[A-Za-z0-9_-]{16,}",
    r"gh[opsu]_[A-Za-z0-9]{30,}",
    r"AKIA[0-9A-Z]{16}",
    r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)",
]


class Guard(Plugin):
    def initialize(self) -> None:
        try:
            self._secrets = [re.compile(pattern) for pattern in SECRETS + self.config["patterns"]]
        except re.error as error:
            message = f"{error.pattern!r} is not a regular expression: {error}"
            raise PluginInitializationError(message, remedy="correct it in `patterns`") from error

    def on_message(self, text: str) -> str:
        return self._redact(text)

    def on_response(self, text: str) -> str:
        return self._redact(text)

    def on_tool_call(self, name: str) -> Block | None:
        if any(fnmatchcase(name, pattern) for pattern in self.config["blocked_tools"]):
            return Block(f"the tool `{name}` is not allowed here")
        return None

    def _redact(self, text: str) -> str:
        for secret in self._secrets:
            text = secret.sub("[redacted]", text)
        return text
