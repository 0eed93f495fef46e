"""Keeps each session's history as one JSON value in Redis."""

from __future__ import annotations

import json
from typing import Any

import redis
from astrbot.core.memory import BaseMemory

from hermes import PluginInitializationError
from hermes.types import Message

PREFIX = "hermes-plugin:history:"


class RedisMemory(BaseMemory):
    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__(config)
        self._redis: Any = redis.Redis.from_url(config["url"], decode_responses=True, socket_timeout=5)

    def initialize(self, config: object = None) -> None:
        try:
            self._redis.ping()
        except redis.RedisError as error:
            remedy = "start Redis, or correct the setting `url`"
            raise PluginInitializationError(f"Redis does not answer: {error}", remedy=remedy) from error

    def teardown(self) -> None:
        self._redis.close()

    def store(self, session_id: str, messages: list[Message]) -> None:
        self._redis.set(PREFIX + session_id, json.dumps(messages), ex=self.config["ttl"] or None)

    def retrieve(self, session_id: str, limit: int = 100) -> list[Message]:
        return self._history(session_id)[-limit:]

    def search(self, query: str, session_id: str | None = None) -> list[dict[str, Any]]:
        keys = [PREFIX + session_id] if session_id else self._redis.scan_iter(f"{PREFIX}*")
        return [
            {**message, "session": session, "position": position}
            for session in sorted({key.removeprefix(PREFIX) for key in keys})
            for position, message in enumerate(self._history(session))
            if query.casefold() in message["content"].casefold()
        ]

    def clear(self, session_id: str) -> None:
        self._redis.delete(PREFIX + session_id)

    def _history(self, session_id: str) -> list[Message]:
        return list(json.loads(self._redis.get(PREFIX + session_id) or "[]"))


def main(config: dict[str, Any]) -> RedisMemory:
    return RedisMemory(config)
