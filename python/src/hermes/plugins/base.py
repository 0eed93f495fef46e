"""`BasePlugin` is another spelling of `hermes.Plugin`."""

from hermes import ExecutionContext, PluginExecutionError, PluginInitializationError
from hermes._base import AnyPlugin

__all__ = ["BasePlugin", "ExecutionContext", "PluginExecutionError", "PluginInitializationError"]


class BasePlugin(AnyPlugin):
    """A plugin, with `config` and `log`."""
