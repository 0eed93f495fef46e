"""Says what it was given. A file named after it, in the project's folder, says how to go wrong."""

import json
import os
import time
from pathlib import Path

from hermes import Plugin, PluginExecutionError


def read(order):
    """A test may take the order back at any moment."""
    try:
        return order.read_text()
    except FileNotFoundError:
        return ""


class Ear(Plugin):
    def initialize(self):
        time.sleep(self.config.get("starts_after", 0))

    def process_audio(self, audio_bytes, context):
        name = self.config["name"]
        call = {
            "bytes": len(audio_bytes),
            "format": context.format,
            "head": audio_bytes[:4].decode("latin-1"),
        }
        with open(f"{name}.calls", "a") as calls:
            print(json.dumps({**call, "language": context.language, "at": time.time()}), file=calls)
        order = Path(f"{name}.order")
        match = read(order)
        if match.endswith(" once"):
            order.unlink()
        if match.startswith("die"):
            os._exit(9)
        if match == "hang":
            time.sleep(600)
        if match == "raise":
            raise ValueError("the model is confused")
        if match == "down":
            raise PluginExecutionError(f"no route, with {self.config.get('api_key')}", kind="unavailable")
        if match.startswith("throttle"):
            raise PluginExecutionError("slow down", kind="rate_limited", retry_after=1)
        while match == "hold" == read(order):
            time.sleep(0.02)
        return self.config.get("says", f"{name} heard")
