name: my-plugin
version: 0.1.0
description: Greets people
entry: plugin:MyPlugin
type: tools
config_schema:
  greeting: {type: string, default: Hello}
