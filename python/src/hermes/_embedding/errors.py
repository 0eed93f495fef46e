"""What an embedded agent raises."""

from __future__ import annotations


class HermesError(Exception):
    """A cause and, where one is known, a remedy.

    Attributes:
        kind: What went wrong, in one word: `config`, `input`, `timeout`, `auth`, `unavailable` and so on.
        message: The cause.
        remedy: What to do about it, or None.
    """

    def __init__(self, kind: str, message: str, remedy: str | None = None) -> None:
        super().__init__(kind, message, remedy)
        self.kind = kind
        self.message = message
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.message}\n  help: {self.remedy}" if self.remedy else self.message


class ConfigError(HermesError):
    """The agent can't be loaded."""


class InputError(HermesError):
    """What the agent was given is wrong, or past a limit."""


class TaskError(HermesError):
    """The task failed. The agent can take another."""


class ClosedError(HermesError):
    """The agent is closed, or belongs to the process that this one was forked from."""
