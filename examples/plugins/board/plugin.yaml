name: board
version: 1.0.0
description: A kanban board in a JSON file
entry: board:Board
type: kanban
config_schema:
  file: {type: string, default: data/board.json}
  columns: {type: array, items: {type: string}, default: [todo, doing, done]}
