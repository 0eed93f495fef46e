name: my-plugin
version: 0.1.0
description: Keeps history in a JSON file
entry: plugin:MyPlugin
type: memory
config_schema:
  file: {type: string, default: data/my-plugin.json}
