name: lab
version: 1.0.0
concurrency: 8
slo_p95_ms: 60000
config_schema:
  greeting: {type: string, default: Hello}
  api_key: {type: string, default: none}
