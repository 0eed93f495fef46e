name: my-plugin
version: 0.1.0
description: A board that lasts as long as its process
entry: plugin:MyPlugin
type: kanban
