name: rule-model
version: 1.0.0
description: A model made of three rules, for trying an agent with no real one
entry: rule_model:RuleModel
type: model_provider
concurrency: 8
