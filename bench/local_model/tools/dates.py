from datetime import date

from hermes import tool


@tool
def days_between(start: str, end: str) -> str:
    """Count the days between two dates.

    Args:
        start: The first date, as YYYY-MM-DD.
        end: The second date, as YYYY-MM-DD.
    """
    return f"{abs((date.fromisoformat(end) - date.fromisoformat(start)).days)} days"
