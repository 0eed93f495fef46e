name: my-plugin
version: 0.1.0
description: Adds a note to what the model sees
entry: plugin:MyPlugin
type: context_engine
config_schema:
  note: {type: string, default: Answer briefly.}
