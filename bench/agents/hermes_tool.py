"""The tool, as Hermes takes it."""

import weather

from hermes import tool

get_weather = tool(weather.get_weather)
