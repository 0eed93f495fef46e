"""The one plugin model, which the worker and the test kit share: finding a plugin, and calling it."""
