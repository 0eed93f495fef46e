"""The SDK's own errors, and the wording that they share."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable


class Fault(Exception):
    """A failure that is fully explained, and so needs no traceback. `kind` is the wire's error kind."""

    def __init__(self, kind: str, message: str, remedy: str | None = None) -> None:
        super().__init__(message)
        self.kind = kind
        self.message = message
        self.remedy = remedy


class LoadError(Exception):
    """Why a tool or handler can't be offered."""

    def __init__(self, message: str, remedy: str) -> None:
        super().__init__(message)
        self.message = message
        self.remedy = remedy


def describe(error: BaseException) -> str:
    """`TypeName: text`."""
    try:
        text = str(error)
    except Exception:  # User code may have broken `__str__` too.
        text = ""
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def closest(word: str, known: Iterable[str]) -> str | None:
    """What a misspelt word may have meant."""
    from difflib import get_close_matches

    by_lower_case = {name.lower(): name for name in known}
    matches = get_close_matches(word.lower(), by_lower_case, n=1)
    return by_lower_case[matches[0]] if matches else None
