"""How plugins find each other."""

from __future__ import annotations

from hermes._host import current_host, has_host
from hermes._plain import plain

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    Registered = TypeVar("Registered")


class PluginRegistry:
    """Gives the real object for a plugin in this process, and a `PluginProxy` for any other."""

    @classmethod
    def get_instance(cls) -> PluginRegistry:
        return cls()

    def register(self, plugin: Registered, metadata: object = None) -> Registered:
        """Announces a plugin or its class. `metadata` may give `name`, `version`, `description`, `type`."""
        registrations.append(Registration(plugin, metadata))
        return plugin

    def get_plugin(self, name: str) -> Any:
        """None if no active plugin has that name."""
        local = _local_plugins().get(name)
        if local is not None:
            return local.plugin
        return next((PluginProxy(listed) for listed in _listed() if listed["name"] == name), None)

    def get_plugins_by_type(self, type: str) -> list[Any]:
        """Those that provide `tools`, `memory`, `context_engine`, `model_provider` and so on."""
        wanted, local = type_name(type), _local_plugins()
        found = [entry.plugin for entry in local.values() if wanted in entry.types()]
        for listed in _listed():
            provides = [*listed.get("provides", ()), *(["tools"] if listed.get("tools") else [])]
            if listed["name"] not in local and wanted in provides:
                found.append(PluginProxy(listed))
        return found


class PluginProxy:
    """A plugin in another process. Its public methods block, and take and give what JSON can hold."""

    def __init__(self, listed: dict[str, Any]) -> None:
        self.name: str = listed["name"]
        self.version: str | None = listed.get("version")
        self.description: str | None = listed.get("description")

    def __getattr__(self, method: str) -> Callable[..., Any]:
        if method.startswith("_"):
            raise AttributeError(f"`{method}` is private to its plugin")

        def invoke(*args: object, **kwargs: object) -> Any:
            params = {"plugin": self.name, "method": method, "args": plain(args), "kwargs": plain(kwargs)}
            return current_host().ask("plugin.invoke", params).get("value")

        return invoke

    def __repr__(self) -> str:
        return f"<plugin {self.name}>"


class Registration:
    def __init__(self, plugin: Any, metadata: object) -> None:
        self.plugin = plugin
        self.metadata = metadata

    def declared(self, key: str) -> str | None:
        """The `name`, `version`, `description` or `type` that the plugin gives itself, in any style."""
        for source in (self.metadata, _read(self.plugin, "meta"), self.plugin):
            value = source.get(key) if isinstance(source, dict) else _read(source, key)
            if value and isinstance(value, (str, int, float)):
                return str(value)
        return None

    def types(self) -> list[str]:
        from hermes._plugin.offer import types_of

        return [*types_of(self.plugin), type_name(self.declared("type") or "")]


registrations: list[Registration] = []
"""What this process holds, oldest first."""


def type_name(spelling: str) -> str:
    name = spelling.lower().replace("-", "_")
    return {"model_providers": "model_provider", "tool": "tools"}.get(name, name)


def _read(holder: Any, name: str) -> Any:
    try:
        value = getattr(holder, name, None)
        if isinstance(value, property):  # Of a class with no instance yet. Most such properties are constant.
            return getattr(object.__new__(holder), name)
        return value
    except Exception:
        return None


def _local_plugins() -> dict[str | None, Registration]:
    return {entry.declared("name"): entry for entry in registrations if not isinstance(entry.plugin, type)}


def _listed() -> list[dict[str, Any]]:
    return list(current_host().ask("plugins.list", {})["plugins"]) if has_host() else []
