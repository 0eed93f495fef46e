name: brief-context
version: 1.0.0
description: Shows the model only the latest turns
entry: brief_context:BriefContext
type: context_engine
config_schema:
  turns: {type: integer, default: 4, description: How many of the user's messages to keep}
  result_chars: {type: integer, default: 500, description: How much of a tool's result to keep on overflow}
