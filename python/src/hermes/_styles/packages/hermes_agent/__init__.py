"""Another spelling of `hermes`, for code that was written against it."""

from .plugin import Plugin
from .tools import tool

__all__ = ["Plugin", "tool"]
