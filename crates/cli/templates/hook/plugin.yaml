name: my-plugin
version: 0.1.0
description: Stops messages that hold a forbidden word
entry: plugin:MyPlugin
config_schema:
  forbidden: {type: string, default: swordfish}
