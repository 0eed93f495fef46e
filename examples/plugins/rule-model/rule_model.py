"""`call TOOL {"key": "value"}` calls a tool, whose result is then reported. Anything else is echoed."""

from __future__ import annotations

import re
from collections.abc import Iterator

from hermes import Plugin
from hermes.types import Message, Reply, ToolSpec


class RuleModel(Plugin):
    def complete_chat(self, messages: list[Message], tools: list[ToolSpec]) -> Iterator[str | Reply]:
        last = messages[-1]
        order = re.fullmatch(r"call (\S+)\s*(.*)", last["content"].strip(), re.DOTALL)
        words = []
        if last["role"] == "tool":
            words = split(f"The tool said: {last['content']}")
        elif order is None:
            words = split(f"You said: {last['content']}")
        elif order[1] not in [tool["name"] for tool in tools]:
            words = split(f"I have no tool named {order[1]}.")
        else:
            yield {"tool_calls": [{"name": order[1], "arguments": order[2]}]}
        yield from words
        read = sum(len(split(message["content"])) for message in messages)
        yield {"usage": {"input_tokens": read, "output_tokens": len(words)}}


def split(text: str) -> list[str]:
    return re.findall(r"\S+\s*", text)
