name: event-log
version: 1.0.0
description: Writes every event to a file, as a line of JSON
entry: event_log:EventLog
type: observability
config_schema:
  file: {type: string, default: data/events.jsonl}
