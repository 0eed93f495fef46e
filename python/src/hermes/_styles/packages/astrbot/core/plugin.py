"""A plugin that describes itself in `meta`, and announces itself with a decorator."""

from __future__ import annotations

from hermes import PluginRegistry

from ._life_cycle import LifeCycle

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class PluginMeta:
    def __init__(
        self, name: str, version: str = "", description: str = "", author: str = "", **details: object
    ) -> None:
        self.name = name
        self.version = version
        self.description = description
        self.author = author
        vars(self).update(details)


class BasePlugin(LifeCycle):
    """A plugin of any type."""


class PluginManager:
    def register(self, plugin: Any = None, metadata: object = None, /, **details: object) -> Any:
        """Decorates a class, bare or called with a name, a `PluginMeta` or its keywords."""
        if isinstance(plugin, str):
            plugin, metadata = None, {"name": plugin, **details}
        elif isinstance(plugin, (dict, PluginMeta)):
            plugin, metadata = None, plugin
        if plugin is None:
            return lambda plugin: self.register(plugin, metadata, **details)
        return PluginRegistry.get_instance().register(plugin, metadata or details.get("meta") or details)


plugin_manager = PluginManager()
