name: script
version: 1.0.0
type: model_provider
concurrency: 8
