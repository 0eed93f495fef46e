"""What a handler is given."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Task:
    """One request to the agent. `Task("some text")` is enough to test a handler.

    Attributes:
        input: The goal, in the user's words. Also `goal`, `text` and `str(task)`.
        id: What `hermes trace` knows the task by.
        agent: The agent's name.
        session: The session's name, if the task has one.
        metadata: Context from the caller, such as who is asking.
        params: Parameters for the handler.
        history: The session's earlier messages, oldest first, each with a `role` and a `content`.
    """

    def __init__(
        self,
        input: str,
        *,
        id: str = "",
        agent: str = "",
        session: str | None = None,
        metadata: dict[str, Any] | None = None,
        params: dict[str, Any] | None = None,
        history: list[dict[str, Any]] | None = None,
    ) -> None:
        self.input = input
        self.id = id
        self.agent = agent
        self.session = session
        self.metadata = metadata or {}
        self.params = params or {}
        self.history = history or []

    @property
    def goal(self) -> str:
        return self.input

    @property
    def text(self) -> str:
        return self.input

    def __str__(self) -> str:
        return self.input

    def __repr__(self) -> str:
        return f"Task({self.input!r}, id={self.id!r}, agent={self.agent!r}, session={self.session!r})"
