"""Measures Hermes beside other agents, against one scripted model. See docs/benchmarks.md."""
