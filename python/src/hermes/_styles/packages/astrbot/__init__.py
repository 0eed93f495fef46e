"""Another spelling of `hermes`, for plugins with a `plugin.json`."""
