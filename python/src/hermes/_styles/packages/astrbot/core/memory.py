"""The base class of a memory plugin."""

from ._life_cycle import LifeCycle


class BaseMemory(LifeCycle):
    """A subclass has `store` and `retrieve`, and may have `search` and `clear`."""

    __hermes_types__ = ("memory",)
