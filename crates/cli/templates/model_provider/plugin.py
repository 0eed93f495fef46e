"""Choose it in config.yaml with `model: {provider: my-plugin}`."""

from collections.abc import Iterator
from typing import Any

from hermes import ExecutionContext, Plugin
from hermes.types import Message, ToolSpec


class MyPlugin(Plugin):
    def complete_chat(
        self,
        messages: list[Message],
        tools: list[ToolSpec],
        options: dict[str, Any],
        context: ExecutionContext,
    ) -> Iterator[str]:
        """To call a tool, end with `yield {"tool_calls": [{"name": ..., "arguments": {...}}]}`."""
        yield "You said: "
        yield messages[-1]["content"]
