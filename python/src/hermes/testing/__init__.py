"""Test a plugin with no host and no model.

    with load(Path(__file__).parent, config={"greeting": "Hi"}) as plugin:
        assert plugin.call("greet", name="Ada") == "Hi, Ada!"

The plugin goes through the same loader and adapters as in a worker. Importing this module also makes
`hermes_agent` and `astrbot` importable.
"""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from hermes._errors import PluginInitializationError
from hermes._plugin.source import Source
from hermes._styles import install_styles
from hermes.testing._host import ScriptedHost
from hermes.testing._loaded import LoadedPlugin
from hermes.types import Message

__all__ = ["LoadedPlugin", "load"]

install_styles()


def load(
    plugin: str | os.PathLike[str] | Callable[..., Any] | object,
    config: Mapping[str, Any] | None = None,
    *,
    entry: str | None = None,
    name: str | None = None,
    replies: Iterable[str | Exception] | Callable[[list[Message]], str] = (),
    tools: Mapping[str, object] | None = None,
    plugins: Mapping[str, object] | None = None,
    metadata: Mapping[str, Any] | None = None,
) -> LoadedPlugin:
    """Loads and initialises a plugin. Raises `PluginInitializationError` with what the user would read.

    Args:
        plugin: A folder, a class, a factory or an object. A folder's `plugin.json` is read. A `plugin.yaml`
            is not, since that would take a YAML library: give `config`, and `entry` if it is needed.
        config: The settings. They are not checked against a `config_schema`.
        entry: As in a manifest. With none, the plugin is looked for in the folder.
        name: The plugin's name, if not the folder's.
        replies: What `complete` gives or raises, in turn, or a function from the messages to the reply.
        tools: Other plugins' tools by name, for `get_tool`: each a function, or its fixed result.
        plugins: Other plugins' objects by name, for `PluginRegistry`.
        metadata: For the `ExecutionContext` of every call.
    """
    folder = Path(plugin).resolve() if isinstance(plugin, (str, os.PathLike)) else None
    manifest = _manifest_in(folder) if folder else None
    settings = {**_defaults(manifest or {}), **(manifest or {}), **(config or {})}
    name = name or settings.get("name") or (folder.name if folder else getattr(plugin, "__name__", "plugin"))
    start = entry or settings.get("entry") or settings.get("entry_point") if folder else plugin
    source = Source(str(name), str(folder) if folder else None, start, None if manifest is None else settings)
    host = ScriptedHost(settings, replies, tools or {}, plugins or {}, metadata or {})
    return LoadedPlugin(source, _types_in(manifest or {}), host)


def _manifest_in(folder: Path) -> dict[str, Any] | None:
    if not folder.is_dir():
        raise PluginInitializationError(f"{folder} is not a folder: give a plugin's folder, or its class")
    file = folder / "plugin.json"
    if not file.is_file():
        return {} if (folder / "plugin.yaml").is_file() or (folder / "plugin.yml").is_file() else None
    try:
        return {**json.loads(file.read_text(encoding="utf-8-sig"))}
    except (ValueError, TypeError) as error:
        raise PluginInitializationError(f"{file} does not hold a JSON object: {error}") from None


def _defaults(manifest: dict[str, Any]) -> dict[str, Any]:
    schema = manifest.get("config_schema") or {}
    keys = schema.get("properties", schema)
    return {
        key: rule["default"] for key, rule in keys.items() if isinstance(rule, dict) and "default" in rule
    }


def _types_in(manifest: dict[str, Any]) -> list[str]:
    claims = [manifest.get("type") or [], manifest.get("capabilities") or []]
    return [word for claim in claims for word in ([claim] if isinstance(claim, str) else claim)]
