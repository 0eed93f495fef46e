"""Hums for a second a call, in two halves. A file named after it says how to go wrong."""

import json
import math
import struct
import time
from pathlib import Path

from hermes import Plugin

HALF = struct.pack("<11025h", *(round(8000 * math.sin(n / 8)) for n in range(11025)))


def read(order):
    """A test may take the order back at any moment."""
    try:
        return order.read_text()
    except FileNotFoundError:
        return ""


class Mouth(Plugin):
    def synthesize_text(self, text, context):
        name = self.config["name"]
        with open(f"{name}.calls", "a") as calls:
            print(json.dumps({"text": text, "voice": context.voice, "speed": context.speed}), file=calls)
        order = Path(f"{name}.order")
        match = read(order)
        if match == "raise":
            raise ValueError("lost its voice")
        yield HALF
        while match in ("hold", "break") and order.exists():
            time.sleep(0.02)
        if match == "break":
            raise ValueError("lost its voice")
        yield HALF
