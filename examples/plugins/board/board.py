from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from hermes import Plugin, PluginExecutionError


@dataclass
class Card:
    id: int
    title: str
    description: str
    column: str
    comments: list[str] = field(default_factory=list)


class Board(Plugin):
    """Reads the file for each call, since another run of the agent may have changed it."""

    def initialize(self) -> None:
        self._file = Path(self.config["file"])
        self._file.parent.mkdir(parents=True, exist_ok=True)

    def list_cards(self, column: str | None = None) -> list[Card]:
        wanted = column and self._checked(column)
        return [card for card in self._read().values() if not wanted or card.column == wanted]

    def create_card(self, title: str, description: str = "", column: str | None = None) -> Card:
        card_id = max(self._read(), default=0) + 1
        return self._save(
            Card(card_id, title, description, self._checked(column or self.config["columns"][0]))
        )

    def move_card(self, card_id: int, column: str) -> Card:
        card = self._find(card_id)
        card.column = self._checked(column)
        return self._save(card)

    def comment_card(self, card_id: int, text: str) -> Card:
        card = self._find(card_id)
        card.comments.append(text)
        return self._save(card)

    def _checked(self, column: str) -> str:
        if column not in self.config["columns"]:
            raise PluginExecutionError(
                f"there is no column `{column}`; use {', '.join(self.config['columns'])}"
            )
        return column

    def _find(self, card_id: int) -> Card:
        card = self._read().get(card_id)
        if card is None:
            raise PluginExecutionError(f"there is no card {card_id}; list the cards to see their ids")
        return card

    def _read(self) -> dict[int, Card]:
        stored = json.loads(self._file.read_bytes()) if self._file.exists() else []
        return {fields["id"]: Card(**fields) for fields in stored}

    def _save(self, card: Card) -> Card:
        cards = {**self._read(), card.id: card}
        draft = self._file.with_suffix(".draft")
        draft.write_text(json.dumps([asdict(each) for each in cards.values()], indent=2))
        draft.replace(self._file)
        return card
