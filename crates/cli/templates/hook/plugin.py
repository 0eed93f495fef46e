from __future__ import annotations

from hermes import Block, ExecutionContext, Plugin


class MyPlugin(Plugin):
    # The other hooks: on_tool_call, on_response, on_session_start, on_session_end and on_error.
    def on_message(self, text: str, context: ExecutionContext) -> str | Block | None:
        """Return None to let the message pass, a string to replace it, or a `Block`."""
        if self.config["forbidden"].lower() in text.lower():
            return Block("the message holds a forbidden word")
        return None
