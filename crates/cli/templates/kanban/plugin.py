"""The agent gets each method as a tool, such as `my_plugin_list_cards`."""

from __future__ import annotations

from typing import Any

from hermes import Plugin, PluginExecutionError

Card = dict[str, Any]


class MyPlugin(Plugin):
    def initialize(self) -> None:
        self.cards: dict[int, Card] = {}

    def list_cards(self, column: str | None = None) -> list[Card]:
        return [card for card in self.cards.values() if column in (None, card["column"])]

    def create_card(self, title: str, description: str = "", column: str | None = None) -> Card:
        card_id = len(self.cards) + 1
        self.cards[card_id] = {"id": card_id, "title": title, "description": description, "comments": []}
        return self.move_card(card_id, column or "todo")

    def move_card(self, card_id: int, column: str) -> Card:
        card = self._find(card_id)
        card["column"] = column
        return card

    def comment_card(self, card_id: int, text: str) -> Card:
        card = self._find(card_id)
        card["comments"].append(text)
        return card

    def _find(self, card_id: int) -> Card:
        if card_id not in self.cards:
            raise PluginExecutionError(f"there is no card {card_id}")
        return self.cards[card_id]
