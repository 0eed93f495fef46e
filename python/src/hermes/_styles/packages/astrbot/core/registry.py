"""This `PluginRegistry` is the one in `hermes`."""

from hermes import PluginRegistry

__all__ = ["PluginRegistry"]
