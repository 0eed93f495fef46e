"""A plugin that names itself in its constructor."""

from __future__ import annotations

from hermes._base import AnyPlugin, settings_source


class Plugin(AnyPlugin):
    def __init__(
        self,
        name: str | None = None,
        version: str | None = None,
        description: str | None = None,
        **details: object,
    ) -> None:
        given = {"name": name, "version": version, "description": description, **details}
        vars(self).update({key: value for key, value in given.items() if value is not None})
        # Now, so that the rest of a disabled plugin's constructor does not run.
        if name and (source := settings_source.get()):
            source(self)
