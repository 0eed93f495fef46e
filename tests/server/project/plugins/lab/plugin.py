import os
import time
from pathlib import Path

from hermes import Block, Plugin, current_context, tool


class Lab(Plugin):
    @tool
    def context(self) -> dict:
        """Give what this call knows."""
        context = current_context()
        self.log.warning("asked for the context")
        return {"request_id": context.request_id, "metadata": context.metadata, "pid": os.getpid()}

    @tool
    def greet(self) -> str:
        """Give the configured greeting."""
        return self.config["greeting"]

    @tool
    def confess(self) -> str:
        """Log this plugin's key, and fail with it."""
        self.log.warning("my key is %s", self.config["api_key"])
        raise ValueError("my key is " + self.config["api_key"])

    @tool
    def wait(self, name: str) -> str:
        """Make NAME.began, and wait for NAME.go."""
        Path(f"{name}.began").touch()
        while not Path(f"{name}.go").exists():
            time.sleep(0.02)
        return "waited"

    def on_message(self, text):
        if "forbidden" in text:
            return Block("that word is not allowed")
        return text.replace("4111-1111", "[card]") if "4111-1111" in text else None
