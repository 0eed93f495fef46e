name: my-plugin
version: 0.1.0
description: Counts events, and logs the totals after each task
entry: plugin:MyPlugin
type: observability
