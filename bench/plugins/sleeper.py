"""A plugin that takes a second to start, and whose tool needs all the others to have started too."""

import time
from pathlib import Path

from hermes import Plugin, tool

FOLDER = Path(__file__).parent


class Subject(Plugin):
    def initialize(self) -> None:
        time.sleep(1)
        (FOLDER / "started").touch()

    @tool
    def get_weather(self, city: str) -> str:
        """Look up a city's weather."""
        # Otherwise a host that started them one by one, this one first, would look as quick.
        while not all((folder / "started").exists() for folder in FOLDER.parent.iterdir()):
            time.sleep(0.005)
        return f"Sunny in {city}."
