"""What a tool or a plugin may ask of the agent."""

from __future__ import annotations

from hermes._host import ExecutionContext, current_host, has_host
from hermes._plain import plain

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import Any

    Prompt = str | Sequence[Mapping[str, Any]]


class RemoteTool:
    """One of the agent's tools. A call passes the same hooks and approvals as the model's would."""

    def __init__(self, name: str) -> None:
        self.name = name

    def run(self, /, **arguments: object) -> str:
        """The text that the model would read. Raises `PluginExecutionError` if the call fails."""
        return str(current_host().ask("tool.call", self._params(arguments))["content"])

    async def arun(self, /, **arguments: object) -> str:
        """`run`, for async code."""
        return str((await current_host().begin("tool.call", self._params(arguments)))["content"])

    def _params(self, arguments: dict[str, object]) -> dict[str, Any]:
        return {"name": self.name, "arguments": plain(arguments)}


def get_tool(name: str) -> RemoteTool:
    """Any of the agent's tools, whoever provides it. Whether it exists shows when it is run."""
    return RemoteTool(name)


def complete(prompt: Prompt) -> str:
    """The reply of the agent's model to a text, or to chat messages. Raises `PluginExecutionError`."""
    return _reply(current_host().ask("model.complete", _request(prompt)))


async def acomplete(prompt: Prompt) -> str:
    """`complete`, for async code."""
    return _reply(await current_host().begin("model.complete", _request(prompt)))


def current_context() -> ExecutionContext:
    """The context of the call being served. Outside any call, an empty one."""
    return current_host().context() if has_host() else ExecutionContext()


def _request(prompt: Prompt) -> dict[str, Any]:
    from hermes._plugin.messages import wire_messages

    messages = wire_messages(prompt if isinstance(prompt, (list, tuple)) else [prompt])
    if not messages:
        raise TypeError(f"a prompt is a string, or a list of messages with `role` and `content`: {prompt!r}")
    return {"messages": messages}


def _reply(result: dict[str, Any]) -> str:
    return str(result["message"].get("content") or "")
