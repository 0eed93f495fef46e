name: guard
version: 1.0.0
description: Redacts secrets, and blocks chosen tools
entry: guard:Guard
# Before other hooks, so that none of them sees a secret. If it fails, nothing passes unchecked.
priority: 10
fail_closed: true
config_schema:
  blocked_tools: {type: array, items: {type: string}, default: [], description: Names or patterns such as delete_*}
  patterns: {type: array, items: {type: string}, default: [], description: Regular expressions for more secrets}
