"""The weather tool, in a plugin that starts at once."""

from hermes import Plugin, tool


class Subject(Plugin):
    @tool
    def get_weather(self, city: str) -> str:
        """Look up a city's weather."""
        return f"Sunny in {city}."
