"""The one tool, the same function for every agent."""


def get_weather(city: str) -> str:
    """Look up a city's weather.

    Args:
        city: The city's name.
    """
    return f"Sunny in {city}."
