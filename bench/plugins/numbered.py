"""A tool that says which save it comes from."""

import time

from hermes import Plugin, tool

NUMBER = 0


class Subject(Plugin):
    @tool
    def get_weather(self, city: str) -> str:
        """Look up a city's weather."""
        # Long enough that most reloads take over in the middle of a call.
        time.sleep(0.005)
        return f"Save {NUMBER}."
