"""Makes the plugin's object, and gives it its settings."""

from __future__ import annotations

from hermes._base import settings_source
from hermes._errors import Fault, HostError, LoadError
from hermes._host import current_host
from hermes._plugin.asynchrony import start_with_loop
from hermes._plugin.methods import call_with_config, config_parameter
from hermes._registry import Registration, registrations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from hermes._plugin.source import Source


class Maker:
    """With no manifest, the settings come from the host, under the name that the plugin's code declares.

    Attributes:
        config: The settings that were last given out.
        refusal: Why the host gave none, such as that the plugin is disabled.
    """

    def __init__(self, source: Source) -> None:
        self.config = source.config or {}
        self.refusal: Fault | None = None
        self._source = source
        self._asked_as: str | None = None
        self._is_reading_name = False
        self._has_passed_config = False

    def make(self) -> Any:
        token = settings_source.set(self._settings_for)
        try:
            found = self._source.find()
            plugin = self._build(found)
            guessed, given = self._asked_as, self.config
            # Its constructor needed settings before it told its name, and got those of the folder's name.
            if self._settings_for(plugin) != given and guessed is not None and plugin is not found:
                plugin = self._build(found, self.config)
            self._attach_settings(plugin)
            return plugin
        finally:
            settings_source.reset(token)

    def declared(self, plugin: Any, key: str) -> str | None:
        entries = [entry for entry in registrations if entry.plugin is plugin or entry.plugin is type(plugin)]
        values = (entry.declared(key) for entry in (*reversed(entries), Registration(plugin, None)))
        return next(filter(None, values), None)

    def _build(self, found: Any, config: dict[str, Any] | None = None) -> Any:
        # A function or a partial, as against a plugin that happens to be callable.
        if (
            callable(found)
            and type(found).__module__ in ("builtins", "functools")
            and not isinstance(found, type)
        ):
            product = self._call(found, config)
            found = self._source.registered() if product is None or product is True else product
        if isinstance(found, type):
            found = self._call(found, config)
        if type(found).__module__ == "builtins":
            message = f"the entry `{self._source.entry}` gives {type(found).__name__}, not a plugin"
            raise LoadError(message, "name the plugin's class, or a function that returns the plugin")
        return found

    def _call(self, function: Any, config: dict[str, Any] | None) -> Any:
        takes_config = config_parameter(function) is not None
        self._has_passed_config |= takes_config
        if config is None and (takes_config or self.declared(function, "name")):
            config = self._settings_for(function)
        given = self.config if config is None else config
        return start_with_loop(function, function, lambda: call_with_config(function, given))

    def _settings_for(self, plugin: Any) -> dict[str, Any]:
        if self._source.config is not None or self._is_reading_name:
            return self.config
        self._is_reading_name = True  # A `meta` property may itself read `config`.
        name = self.declared(plugin, "name") or self._asked_as or self._source.name
        self._is_reading_name = False
        if name != self._asked_as:
            try:
                self.config = current_host().ask("plugin.settings", {"name": name}).get("config") or {}
            except HostError as error:
                self.refusal = Fault(error.kind, str(error), error.remedy)
                raise
            self._asked_as = name
        return self.config

    def _attach_settings(self, plugin: Any) -> None:
        """A plugin that has made something of its own of `config` keeps that, with any defaults in it."""
        current = getattr(plugin, "config", None)
        if current is self.config or not hasattr(plugin, "__dict__"):
            return
        if current is None or current == {}:
            vars(plugin)["config"] = self.config
        elif type(current) is dict and not self._has_passed_config:
            vars(plugin)["config"] = {**current, **self.config}
