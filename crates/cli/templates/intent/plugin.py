from __future__ import annotations

from hermes import ExecutionContext, Plugin
from hermes.types import Rule


class MyPlugin(Plugin):
    def classify_intent(self, text: str, rules: list[Rule], context: ExecutionContext) -> str | None:
        """Runs when no pattern has matched. None leaves the choice to other plugins and the model."""
        words = text.lower().split()
        return next((rule["name"] for rule in rules if rule["name"].lower() in words), None)
