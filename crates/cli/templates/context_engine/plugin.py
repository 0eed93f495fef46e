from hermes import ExecutionContext, Plugin
from hermes.types import Message


class MyPlugin(Plugin):
    def build_context(self, messages: list[Message], context: ExecutionContext) -> list[Message]:
        """Runs before each call to the model."""
        system = [message["content"] for message in messages if message["role"] == "system"]
        others = [message for message in messages if message["role"] != "system"]
        return [{"role": "system", "content": "\n\n".join([*system, self.config["note"]])}, *others]

    def compress_context(self, messages: list[Message], context: ExecutionContext) -> list[Message]:
        """Runs when the messages prove too long. This keeps the system message and the latest turn."""
        turn = max((at for at, message in enumerate(messages) if message["role"] == "user"), default=0)
        return [message for at, message in enumerate(messages) if at >= turn or message["role"] == "system"]
