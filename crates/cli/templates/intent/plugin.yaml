name: my-plugin
version: 0.1.0
description: Picks the router rule that a text names
entry: plugin:MyPlugin
type: intent
