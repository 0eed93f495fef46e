"""The tool, made to spend half a second of CPU: it shows whether the worker's time is counted."""

import time

import weather

from hermes import tool


@tool
def get_weather(city: str) -> str:
    """Look up a city's weather."""
    end = time.process_time() + 0.5
    while time.process_time() < end:
        pass
    return weather.get_weather(city)
