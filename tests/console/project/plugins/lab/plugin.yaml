name: lab
version: 1.0.0
description: Tools for the tests
concurrency: 4
slo_p95_ms: 60000
