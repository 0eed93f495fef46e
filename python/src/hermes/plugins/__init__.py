"""The names under which plugins with a `plugin.yaml` have long imported the SDK."""
