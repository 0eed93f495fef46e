"""The base class of a memory plugin."""

from .plugin import BasePlugin


class BaseMemory(BasePlugin):
    """A subclass has `store` and `retrieve`, and may have `search` and `clear`."""

    __hermes_types__ = ("memory",)
