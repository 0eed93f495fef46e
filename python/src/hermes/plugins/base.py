"""`BasePlugin` is `hermes.Plugin`."""

from hermes import ExecutionContext, PluginExecutionError, PluginInitializationError
from hermes import Plugin as BasePlugin

__all__ = ["BasePlugin", "ExecutionContext", "PluginExecutionError", "PluginInitializationError"]
