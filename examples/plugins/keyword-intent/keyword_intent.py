from __future__ import annotations

from hermes import Plugin, PluginInitializationError
from hermes.types import Rule


class KeywordIntent(Plugin):
    def initialize(self) -> None:
        for name, words in self.config["keywords"].items():
            if not isinstance(words, list):
                remedy = f"write `keywords: {{{name}: [one, another]}}`"
                raise PluginInitializationError(f"the keywords of `{name}` are not a list", remedy=remedy)

    def classify_intent(self, text: str, rules: list[Rule]) -> str | None:
        scores = {rule["name"]: self._score(text, rule["name"]) for rule in rules}
        top = max(scores.values(), default=0)
        best = [name for name, score in scores.items() if score == top]
        # A tie is left to the model.
        return best[0] if top and len(best) == 1 else None

    def _score(self, text: str, rule: str) -> int:
        """A rule with no keywords has its name for one."""
        return sum(
            str(word).casefold() in text.casefold() for word in self.config["keywords"].get(rule, [rule])
        )
