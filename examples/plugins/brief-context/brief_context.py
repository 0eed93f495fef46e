from hermes import Plugin
from hermes.types import Message


class BriefContext(Plugin):
    def build_context(self, messages: list[Message]) -> list[Message]:
        return latest(messages, max(self.config["turns"], 1))

    def compress_context(self, messages: list[Message]) -> list[Message]:
        kept, limit = latest(messages, turns=1), self.config["result_chars"]
        for message in kept:
            if message["role"] == "tool" and len(message["content"]) > limit:
                message["content"] = message["content"][:limit] + " [cut]"
        return kept


def latest(messages: list[Message], turns: int) -> list[Message]:
    """Cuts only before a user's message, so that no tool call is parted from its result."""
    starts = [at for at, message in enumerate(messages) if message["role"] == "user"]
    first = starts[-turns] if len(starts) > turns else 0
    return [message for at, message in enumerate(messages) if at >= first or message["role"] == "system"]
